"""Assign actors to the nodes of a cluster.

Ray's SPREAD strategy uses one round-robin order for all callers, so a job skips nodes whenever
another job starts actors at the same time.
"""

import math
import random
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from actors.runtime.head_monitor import call_head_node
from actors.runtime.resources import Capacity

ANY_NODE = ""


class Node(NamedTuple):
    host: str
    core_count: float
    memory_bytes: float


def get_live_nodes() -> dict[str, Node]:
    """Return the live nodes that can hold actors, by node id. Ray must be running."""
    import ray

    return {
        node["NodeID"]: Node(
            node["NodeManagerAddress"],
            resources["CPU"],
            resources.get("memory", 0) + resources.get("object_store_memory", 0),
        )
        for node in call_head_node(ray.nodes)
        if node["Alive"] and (resources := node["Resources"]).get("CPU")
    }


def get_cluster_capacity() -> Capacity:
    """Return the sum over `get_live_nodes()`."""
    nodes = get_live_nodes().values()
    core_count = math.ceil(sum(node.core_count for node in nodes))
    return Capacity(core_count, int(sum(node.memory_bytes for node in nodes)), len(nodes))


class NodeAssigner:
    """Gives each node one actor of a role first, then fills nodes in proportion to their cores."""

    def __init__(
        self,
        core_counts: dict[str, float],
        assignments: Iterable[tuple[str, str]],
        excluded_nodes: set[str],
    ) -> None:
        """`assignments` has the (role, node id) of each existing actor.

        `excluded_nodes` are used only if there is no other node.
        """
        self._core_counts = core_counts
        self._node_ids = list(core_counts.keys() - excluded_nodes or core_counts)
        random.SystemRandom().shuffle(self._node_ids)  # so that small runs use different nodes
        self._assignments = Counter(assignments)
        self._actor_counts = Counter(node_id for _, node_id in self._assignments.elements())

    def assign_node(self, role: str) -> str:
        """Return a node id, or ANY_NODE if there is none: an autoscaler may add one on demand."""

        def compute_load(node_id: str) -> tuple[bool, float]:
            actors_per_core = (self._actor_counts[node_id] + 1) / self._core_counts[node_id]
            return (role, node_id) in self._assignments, actors_per_core

        node_id = min(self._node_ids, key=compute_load, default=ANY_NODE)
        self._assignments[role, node_id] += 1
        self._actor_counts[node_id] += 1
        return node_id
