"""Velocities and walking directions of measured trajectories."""

from typing import NamedTuple

import numpy as np


class Flow(NamedTuple):
    """One row for each walker in each frame, with axes ordered so that the crowd moves along x."""

    walker: np.ndarray
    frame: np.ndarray
    positions_m: np.ndarray  # (rows, 2): along the flow, and across it
    velocities_m: np.ndarray  # (rows, 2), per frame
    direction: np.ndarray  # +1 or -1: the sign of the walker's net displacement along the flow
    axis: int  # the file's axis that is parallel to the flow
    has_direction: np.ndarray  # False if the walker's net displacement along the flow is 0


def compute_flow(walker: np.ndarray, frame: np.ndarray, positions_m: np.ndarray) -> Flow:
    """Rows must be ordered by walker, then frame. Velocities are central differences."""
    _, first_rows, track, track_lengths = np.unique(
        walker, return_index=True, return_inverse=True, return_counts=True
    )
    last_rows = first_rows + track_lengths - 1
    displacements_m = positions_m[last_rows] - positions_m[first_rows]
    axis = int(np.abs(displacements_m).sum(axis=0).argmax())
    aligned_m = positions_m[:, [axis, 1 - axis]]
    rows = np.arange(len(walker))
    previous_rows = np.maximum(rows - 1, first_rows[track])
    next_rows = np.minimum(rows + 1, last_rows[track])
    frame_intervals = np.maximum(frame[next_rows] - frame[previous_rows], 1)
    velocities_m = (aligned_m[next_rows] - aligned_m[previous_rows]) / frame_intervals[:, None]
    direction = np.where(displacements_m[:, axis] < 0, -1, 1)[track]
    has_direction = (displacements_m[:, axis] != 0)[track]
    return Flow(walker, frame, aligned_m, velocities_m, direction, axis, has_direction)
