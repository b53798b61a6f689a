"""Decide which hosts a job avoids after the network has failed between some of them."""

from collections import Counter
from collections.abc import Collection, Sequence

from actors.rpc.link_monitor import LinkFailure
from actors.runtime.errors import ClusterError


class LinkFailurePolicy:
    """Excludes one end of each failed link, as long as half of the hosts remain."""

    def __init__(self) -> None:
        self.excluded_hosts: set[str] = set()
        self._failed_links: set[frozenset[str]] = set()

    def exclude_hosts(self, failures: Sequence[LinkFailure], hosts: Collection[str]) -> None:
        """Update `excluded_hosts`, or raise ClusterError. `hosts` are all that can hold actors."""
        new_links = {failure.hosts for failure in failures}
        # A link that has never worked is a configuration error, which a recovery would hide.
        is_misconfigured = not self._failed_links and not any(f.was_connected for f in failures)
        is_repeated = not new_links.isdisjoint(self._failed_links)
        self._failed_links |= new_links
        self.excluded_hosts = _find_vertex_cover(self._failed_links)
        if is_misconfigured or is_repeated or 2 * len(self.excluded_hosts) > len(hosts):
            raise ClusterError(
                f"{failures[0]}: no response; check the network, and that the firewall allows TCP "
                "between all nodes on --ports, or on every port without that option"
            )


def _find_vertex_cover(links: set[frozenset[str]]) -> set[str]:
    """Return hosts that include an end of each link, chosen greedily by their number of links."""
    cover: set[str] = set()
    while link_counts := Counter(host for link in links if not link & cover for host in link):
        cover.add(max(link_counts, key=lambda host: (link_counts[host], host)))
    return cover
