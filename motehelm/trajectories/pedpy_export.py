"""Write simulated trajectories in PedPy's text format."""

import os

import numpy as np


def write_pedpy(
    path: str | os.PathLike[str], positions_m: np.ndarray, length_m: float, fps: float
) -> None:
    """Write `positions_m`, of shape (frames, walkers, 2), so that PedPy loads it with no options.

    A walker gets a new id whenever it crosses the periodic boundary, or PedPy would read the jump
    as speed. Its first id is its index plus 1, and each crossing adds the walker count. Between
    frames it must move less than half of `length_m`.
    """
    frame_count, walker_count, _ = positions_m.shape
    x_m = positions_m[:, :, 0]
    has_crossed = np.abs(np.diff(x_m, axis=0, prepend=x_m[:1])) > length_m / 2
    ids = (np.arange(1, walker_count + 1) + walker_count * np.cumsum(has_crossed, axis=0)).ravel()
    frames = np.repeat(np.arange(frame_count), walker_count)
    write_pedpy_rows(path, ids, frames, positions_m.reshape(-1, 2), fps)


def write_pedpy_rows(
    path: str | os.PathLike[str],
    ids: np.ndarray,
    frames: np.ndarray,
    positions_m: np.ndarray,
    fps: float,
) -> None:
    """Write a row for each element of `ids`, which must be in frame order."""
    rows = np.column_stack([ids, frames, positions_m])
    np.savetxt(
        path,
        rows[np.argsort(ids, kind="stable")],
        fmt="%d %d %.6f %.6f",
        header=f"framerate: {fps} fps\nid frame x/m y/m",
    )
