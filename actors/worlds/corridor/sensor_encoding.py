"""Encodes a mote's reading of the walkers in range as the bits of its state.

A reading has four fields: the forward and backward walker counts, and then the mean speed in each
direction, from 0 (stationary) to `MAX_SPEED_LEVEL` (the maximum speed).
"""

import numpy as np

MAX_WALKERS, MAX_SPEED_LEVEL = 63, 15
FIELD_LIMITS = np.array([MAX_WALKERS, MAX_WALKERS, MAX_SPEED_LEVEL, MAX_SPEED_LEVEL])
FIELD_COUNT = len(FIELD_LIMITS)
STATE_BITS = 20
_FIELD_SHIFTS = np.array([0, 6, 12, 16])
_MAX_PAIR_COUNT = 7


def pack_readings(readings: np.ndarray) -> np.ndarray:
    """One uint32 state for each row of `readings`."""
    return (readings @ (1 << _FIELD_SHIFTS)).astype(np.uint32)


def unpack_readings(states: np.ndarray) -> np.ndarray:
    return (states[:, None] >> _FIELD_SHIFTS) & FIELD_LIMITS


def compute_lamp_states(readings: np.ndarray) -> np.ndarray:
    """The Q-table keys: the number of walker pairs, and whether they exceed half speed on average."""
    forward_count, backward_count, forward_speed, backward_speed = readings.T
    walker_count = forward_count + backward_count
    speed_sum = forward_count * forward_speed + backward_count * backward_speed
    is_flowing = 2 * speed_sum > MAX_SPEED_LEVEL * walker_count
    return (2 * np.minimum((walker_count + 1) // 2, _MAX_PAIR_COUNT) + is_flowing).astype(np.uint32)
