from collections import Counter

from actors.runtime.node_assignment import ANY_NODE, NodeAssigner

EQUAL_NODES = {"a": 4, "b": 4, "c": 4}


def assign_nodes(assigner, role, actor_count):
    return Counter(assigner.assign_node(role) for _ in range(actor_count))


def test_each_node_gets_one_actor_of_a_role_first():
    assigner = NodeAssigner({"large": 64, "small": 1}, [], set())
    assert assigner.assign_node("network") == "large"
    assert assign_nodes(assigner, "mote", 2) == {"large": 1, "small": 1}


def test_actor_counts_are_proportional_to_core_counts():
    core_counts = {"a": 16, "b": 4, "c": 2}
    assert assign_nodes(NodeAssigner(core_counts, [], set()), "simulator", 22) == core_counts


def test_workers_prefer_nodes_without_the_coordinator():
    assigner = NodeAssigner(EQUAL_NODES, [("network", "b")], set())
    assert assign_nodes(assigner, "mote", 2) == {"a": 1, "c": 1}


def test_excluded_nodes_are_used_only_if_there_is_no_other():
    assert assign_nodes(NodeAssigner(EQUAL_NODES, [], {"b"}), "mote", 4) == {"a": 2, "c": 2}
    assigner = NodeAssigner(EQUAL_NODES, [], set(EQUAL_NODES))
    assert assign_nodes(assigner, "mote", 3) == {"a": 1, "b": 1, "c": 1}


def test_cluster_without_nodes_gives_any_node():
    assert assign_nodes(NodeAssigner({}, [], set()), "mote", 2) == {ANY_NODE: 2}


def test_ties_between_nodes_are_broken_randomly():
    assert len({NodeAssigner(EQUAL_NODES, [], set()).assign_node("network") for _ in range(50)}) > 1
