import pytest

from actors.rpc.link_monitor import LinkFailure
from actors.runtime.errors import ClusterError
from actors.runtime.link_failures import LinkFailurePolicy


def build_failures(*links, was_connected=True):
    return [LinkFailure(client, listener, 20000, was_connected) for client, listener in links]


def test_link_that_never_worked_is_an_error_with_both_ends_and_the_port():
    with pytest.raises(ClusterError, match=r"^a cannot connect to b, port 20000: .*firewall"):
        LinkFailurePolicy().exclude_hosts(build_failures("ab", was_connected=False), "abcdef")


def test_exclusion_moves_to_the_host_that_the_failed_links_share():
    policy = LinkFailurePolicy()
    policy.exclude_hosts(build_failures("ac", "ca"), "abc")
    assert policy.excluded_hosts == {"c"}
    policy.exclude_hosts(build_failures("ba", was_connected=False), "abc")
    assert policy.excluded_hosts == {"a"}


def test_excluding_most_hosts_is_an_error():
    LinkFailurePolicy().exclude_hosts(build_failures("ab"), "ab")
    with pytest.raises(ClusterError, match="a lost its connection to b"):
        LinkFailurePolicy().exclude_hosts(build_failures("ab", "bc", "ca"), "abc")


def test_second_failure_of_a_link_is_an_error():
    policy = LinkFailurePolicy()
    policy.exclude_hosts(build_failures("ab"), "abcdef")
    with pytest.raises(ClusterError):
        policy.exclude_hosts(build_failures("ba"), "abcdef")
