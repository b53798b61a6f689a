"""Wait for nodes on a cluster that has no CPUs yet, such as one that autoscales from its head.

Actors reserve almost no CPU, so they alone would not make an autoscaler add enough nodes.
"""

import contextlib
import logging
import time
from collections.abc import Iterator

from actors.runtime.errors import ClusterError
from actors.runtime.head_monitor import call_head_node
from actors.runtime.node_assignment import get_cluster_capacity

MAX_DEFAULT_CORE_REQUEST = 32  # bounds the cost of a command without --workers
JOIN_TIMEOUT_S = 10.0  # for each node after the first; the request may exceed the cluster's limit
_POLL_INTERVAL_S = 0.5

_logger = logging.getLogger(__name__)


@contextlib.contextmanager
def provision_cores(core_count: int) -> Iterator[None]:
    """If no node has CPUs, request `core_count` of them until the block ends, and wait for nodes."""
    if get_cluster_capacity().node_count:
        yield
        return
    try:
        _request_cores(core_count)
        _logger.warning(
            f"No node of the cluster has CPUs. Requesting {core_count} from its autoscaler, "
            "and waiting for nodes to join."
        )
        _wait_for_cores(core_count)
        yield
    finally:
        with contextlib.suppress(ClusterError):
            _request_cores(0)  # a request outlives the process that made it


def _request_cores(core_count: int) -> None:
    from ray.autoscaler.sdk import request_resources

    call_head_node(lambda: request_resources(num_cpus=core_count))


def _wait_for_cores(core_count: int) -> None:
    """Return once there are `core_count` cores, or some and no change for `JOIN_TIMEOUT_S`."""
    joined_core_count, idle_s = 0, 0.0
    while joined_core_count < core_count and (not joined_core_count or idle_s < JOIN_TIMEOUT_S):
        time.sleep(_POLL_INTERVAL_S)
        previous_count, joined_core_count = joined_core_count, get_cluster_capacity().core_count
        idle_s = idle_s + _POLL_INTERVAL_S if joined_core_count == previous_count else 0.0
