import numpy as np
import pytest

from controller.methods.value_iteration import (
    DISCOUNT,
    TransitionCounts,
    compute_grid_distances,
    run_value_iteration,
)


def test_state_value_is_the_discounted_success_probability():
    # From 0, action 0 leads to 1. There action 1 succeeds with probability 3/4, or leads to 2.
    before, last_action, action, after, success, counts = np.array(
        [[0, -1, 0, 1, 0, 4], [1, 0, 1, 2, 1, 3], [1, 0, 1, 2, 0, 1], [2, 1, 0, 2, 0, 4]]
    ).T
    transitions = TransitionCounts(before, last_action, action, after, success > 0, counts * 10**8)
    distances = compute_grid_distances([{"direction": 0}, {"direction": 1}])
    values = run_value_iteration(transitions, distances, np.zeros((3, 3)), 5).state_values
    assert values[[0, 1, 2], [-1, 0, 1]] == pytest.approx([DISCOUNT * 0.75, 0.75, 0], abs=1e-5)


def test_grid_distance_is_finite_only_along_float_parameters():
    actions = [
        {"cm": 0.1, "door": "closed"},
        {"cm": 9.0, "door": "closed"},
        {"cm": 0.2, "door": "open"},
    ]
    assert compute_grid_distances(actions)[0].tolist() == [0, 2, np.inf]
