"""The update rules, each vectorised over motes.

Equation numbers are those of Tham and Renaud, "Multi-Agent Systems on Sensor Networks: A
Distributed Reinforcement Learning Approach". Arrays have shape (motes,) unless stated otherwise.
"""

import numpy as np
from numba.extending import register_jitable

from motehelm_core.jit import jit_in_place


@register_jitable
def apply_q_learning(
    q: np.ndarray, reward: np.ndarray, next_value: np.ndarray, step_size: float, discount: float
) -> np.ndarray:
    """Equation 1. With the neighbourhood's value as `next_value` it is equation 2, that of DVF."""
    return (1 - step_size) * q + step_size * (reward + discount * next_value)


@jit_in_place
def compute_state_values(q: np.ndarray, state_values: np.ndarray) -> None:
    """Equation 3: fill `state_values` with the row maxima of `q`, of shape (motes, actions)."""
    for mote in range(len(q)):
        state_values[mote] = q[mote, 0]
    for action in range(1, q.shape[1]):
        for mote in range(len(q)):
            state_values[mote] = max(state_values[mote], q[mote, action])


@register_jitable
def compute_neighbourhood_mean(
    local_value: np.ndarray,
    neighbour_sum: np.ndarray,
    neighbour_weight: np.ndarray,
    count_self: bool,
) -> np.ndarray:
    """Equation 4, from a weighted sum. Where `neighbour_weight` is 0, it is `local_value`."""
    local_weight = 1.0 if count_self else neighbour_weight == 0
    return (neighbour_sum + local_weight * local_value) / (neighbour_weight + local_weight)


def apply_optimistic_update(q: np.ndarray, updated_q: np.ndarray) -> np.ndarray:
    """Equation 5: a Q-value never decreases."""
    return np.maximum(q, updated_q)


def should_update_policy(state_value: np.ndarray, updated_q: np.ndarray) -> np.ndarray:
    """Equation 6: the last action becomes the policy only if its Q-value exceeds the old maximum."""
    return updated_q.astype(np.float32) > state_value


def apply_hysteretic_update(
    q: np.ndarray, target: np.ndarray, step_size_up: float, step_size_down: float
) -> np.ndarray:
    """Matignon, Laurent and Le Fort-Piat (2007): the step size depends on the error's sign."""
    return q + np.where(target >= q, step_size_up, step_size_down) * (target - q)
