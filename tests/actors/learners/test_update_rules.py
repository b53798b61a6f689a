"""Each of Tham and Renaud's equations, against a worked example."""

import numpy as np
import pytest

from actors.learners import update_rules


def test_equation_1_moves_q_towards_reward_plus_discounted_next_value():
    # 0.9 × 2 + 0.1 × (1.5 + 0.9 × 4) = 2.31, and 0.1 × (-1 + 0) = -0.1
    updated_q = update_rules.apply_q_learning(
        np.array([2.0, 0]), np.array([1.5, -1]), np.array([4.0, 0]), 0.1, 0.9
    )
    assert updated_q == pytest.approx([2.31, -0.1])


def test_equation_3_state_value_is_maximum_q():
    state_values = np.empty(2)
    update_rules.compute_state_values(np.array([[1.0, 3, 2], [-2, -5, -1]]), state_values)
    assert state_values.tolist() == [3, -1]


@pytest.mark.parametrize(("count_self", "expected"), [(True, [4, 7]), (False, [4.5, 7])])
def test_equation_4_averages_neighbours_and_falls_back_to_local_value(count_self, expected):
    # The first mote has the value 3 and received 4 and 5. The second received nothing.
    mean = update_rules.compute_neighbourhood_mean(
        np.array([3.0, 7]), np.array([9.0, 0]), np.array([2.0, 0]), count_self
    )
    assert mean.tolist() == expected


def test_equation_5_never_decreases_q():
    updated_q = update_rules.apply_optimistic_update(np.array([5.0, 5]), np.array([3.0, 6]))
    assert updated_q.tolist() == [5, 6]


def test_equation_6_keeps_policy_on_tie():
    state_values = np.array([10.0, 10, 10, np.float32(0.1)])
    should_update = update_rules.should_update_policy(state_values, np.array([9.0, 10, 11, 0.1]))
    assert should_update.tolist() == [False, False, True, False]


def test_hysteretic_update_uses_smaller_step_for_negative_error():
    updated_q = update_rules.apply_hysteretic_update(
        np.array([1.0, 1]), np.array([11.0, -9]), 0.1, 0.01
    )
    assert updated_q == pytest.approx([2, 0.9])
