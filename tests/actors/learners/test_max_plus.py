import itertools

import numpy as np

from actors.learners import max_plus


def test_beliefs_select_optimal_joint_action_on_a_chain():
    rng = np.random.default_rng(0)
    link_offsets, senders = np.array([0, 1, 3, 5, 6]), [1, 0, 2, 1, 3, 2]
    is_active, is_valid = np.ones(4, bool), np.ones(6, bool)
    joint_actions = np.array(list(itertools.product(range(3), repeat=4)))
    for _ in range(10):
        node_q, edges = rng.normal(size=(4, 3)), rng.normal(size=(3, 3, 3))
        edge_q = np.array([table for edge in edges for table in (edge, edge.T)])
        graph = max_plus.CoordinationGraph(link_offsets, node_q, edge_q, *np.zeros((2, 6, 3)))
        payload = np.zeros((4, 5))
        for _ in range(60):
            max_plus.propagate_payoffs(graph, payload, is_active, payload[senders], is_valid)
        values = node_q[range(4), joint_actions].sum(1)
        values += edges[range(3), joint_actions[:, :-1], joint_actions[:, 1:]].sum(1)
        assert payload[:, 2:].argmax(axis=1).tolist() == joint_actions[values.argmax()].tolist()


def test_both_ends_update_an_edge_by_the_sum_of_their_errors():
    graph = max_plus.CoordinationGraph(
        np.arange(3), np.zeros((2, 2)), np.zeros((2, 2, 2)), *np.zeros((2, 2, 2))
    )
    payload, mask = np.array([[0.0, 0, 0, 0], [1.0, 0, 0, 0]]), np.ones(2, bool)
    max_plus.compute_errors(graph, payload, mask, payload[[1, 0]], mask, np.array([4.0, 8.0]))
    max_plus.update_q_values(graph, payload, mask, payload[[1, 0]], mask, 0.5)
    # Each error is divided between a mote's table and its one edge: 2 and 4.
    assert graph.node_q.tolist() == [[1, 0], [0, 2]]
    assert graph.edge_q.tolist() == [[[0, 3], [0, 0]], [[0, 0], [3, 0]]]


def test_reward_is_near_optimum_only_with_messages(measure_optimum_share):
    overrides = {"motes.rounds": 800, "motes.count": 20}
    assert measure_optimum_share("max-plus", overrides) > 0.93
    assert measure_optimum_share("max-plus", overrides | {"motes.silenced": True}) < 0.85
