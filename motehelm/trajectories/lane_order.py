"""The lane order parameter of a measured bidirectional flow."""

from typing import NamedTuple

import numpy as np

from motehelm.trajectories.flow import Flow

LANE_HALF_WIDTH_M = 0.3
CENTRAL_LENGTH_M = 4.0
_MIN_WALKERS_PER_DIRECTION = 2


class LaneOrder(NamedTuple):
    value: float  # 1 when no walker shares a lane with an oncoming one
    shuffled_value: float  # the same, with directions shuffled within each frame
    frame_count: int


def compute_lane_order(flow: Flow, seed: int = 0) -> LaneOrder | None:
    """Average over the frames with counterflow in the central section; None if there are none.

    A walker scores ((same - opposite) / (same + opposite))² over the walkers within a lateral
    distance of `LANE_HALF_WIDTH_M`, itself included. Scores are averaged within each frame first.
    """
    x_m, y_m = flow.positions_m.T
    centre_m = (x_m.min() + x_m.max()) / 2
    is_included = flow.has_direction & (np.abs(x_m - centre_m) <= CENTRAL_LENGTH_M / 2)
    _, frame = np.unique(flow.frame, return_inverse=True)
    direction_counts = [
        np.bincount(frame, is_included & (flow.direction == sign)) for sign in (1, -1)
    ]
    is_included &= (np.minimum(*direction_counts) >= _MIN_WALKERS_PER_DIRECTION)[frame]
    if not is_included.any():
        return None

    # Complex numbers sort by real part first, so one search stays within each walker's frame.
    sort_keys = frame[is_included] + 1j * y_m[is_included]
    order = np.argsort(sort_keys, kind="stable")
    sort_keys, direction = sort_keys[order], flow.direction[is_included][order]
    starts = np.searchsorted(sort_keys, sort_keys - 1j * LANE_HALF_WIDTH_M, "left")
    stops = np.searchsorted(sort_keys, sort_keys + 1j * LANE_HALF_WIDTH_M, "right")
    _, frame, walker_counts = np.unique(sort_keys.real, return_inverse=True, return_counts=True)

    def compute_mean_score(directions: np.ndarray) -> float:
        prefix_sums = np.concatenate([[0], np.cumsum(directions)])
        scores = ((prefix_sums[stops] - prefix_sums[starts]) / (stops - starts)) ** 2
        return float(np.mean(np.bincount(frame, scores) / walker_counts))

    permutation = np.lexsort((np.random.default_rng(seed).random(len(frame)), frame))
    shuffled_value = compute_mean_score(direction[permutation])
    return LaneOrder(compute_mean_score(direction), shuffled_value, len(walker_counts))
