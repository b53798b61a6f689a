"""Apply the corridor's `sight` detector to measured trajectories."""

import math

import numpy as np

from controller.corridor.group_detection import (
    allocate_visibility_counts,
    classify_groups,
    label_visibility_clusters,
)
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import COEFFICIENTS, Corridor
from controller.system import Batch
from motehelm.trajectories.flow import Flow

WINDOW_S = 2.0  # Shorter than a simulated window, because people cross a filmed area in seconds.
_MAX_SAMPLES_PER_WINDOW = 100
_WALKER_RADIUS_M = 0.1  # Tracked heads come closer than simulated discs do.


def detect_behaviours(flow: Flow, fps: float) -> np.ndarray:
    """Return the line and block counts of each window, with shape (windows, 2).

    Only walkers present in every frame of a window count. Windows with fewer than `min_group` of
    them are omitted, and so is an incomplete last window.
    """
    settings = CorridorSettings.model_validate({"radius_m": _WALKER_RADIUS_M})
    window_frames = max(1, round(WINDOW_S * fps))
    window = (flow.frame - flow.frame.min()) // window_frames
    rows = np.flatnonzero(window < (np.ptp(flow.frame) + 1) // window_frames)
    rows = rows[np.argsort(window[rows], kind="stable")]
    behaviours = []
    for window_rows in np.split(rows, np.flatnonzero(np.diff(window[rows])) + 1):
        frame_count = len(np.unique(flow.frame[window_rows]))
        walkers = flow.walker[window_rows]
        _, starts, row_counts = np.unique(walkers, return_index=True, return_counts=True)
        starts = starts[row_counts == frame_count]
        if len(starts) >= settings.min_group:
            offsets = np.arange(0, frame_count, math.ceil(frame_count / _MAX_SAMPLES_PER_WINDOW))
            sampled_rows = window_rows[starts + offsets[:, None]]
            behaviours.append(_detect_window_behaviour(flow, sampled_rows, settings))
    return np.array(behaviours, np.int64).reshape(-1, 2)


def _detect_window_behaviour(
    flow: Flow, rows: np.ndarray, settings: CorridorSettings
) -> np.ndarray:
    """`rows` has shape (frames, walkers). With `ms` = 0, a step only updates visibility counts."""
    x_m, y_m = flow.positions_m[rows, 0], flow.positions_m[rows, 1]
    x_m = x_m - x_m.min()
    range_m = settings.field_m + 2 * float(np.ptp(x_m, axis=0).max())
    length_m = 3 * (float(x_m.max()) + range_m)  # No walker sees across the periodic boundary.
    corridor = Corridor(settings.model_copy(update={"length_m": length_m}))
    visibility = allocate_visibility_counts(x_m[:1], np.arange(1), length_m, range_m)
    batch: Batch = {name: np.zeros((1, rows.shape[1]), np.float32) for name in COEFFICIENTS}
    batch |= {"clock": np.zeros(1, np.int64), "obstacle": np.zeros(1, np.int64)}
    batch["walked_m"] = np.zeros((1, rows.shape[1]))
    for x, y, velocities_m in zip(x_m, y_m, flow.velocities_m[rows], strict=True):
        vx, vy = velocities_m.T.astype(np.float32, order="C")[:, None]
        frame_batch = batch | {"x": x[None], "y": y[None], "vx": vx, "vy": vy}
        corridor.advance_walkers(frame_batch, 1, visibility=visibility)
    min_steps = settings.get_min_visible_steps(len(rows))
    labels = label_visibility_clusters(visibility, np.arange(1), min_steps)
    return classify_groups(labels, flow.direction[rows[0]], settings.min_group).behaviour[0]
