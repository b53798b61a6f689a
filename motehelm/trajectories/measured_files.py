"""Trajectory tables as PeTrack, the Jülich archive and PedPy write them: id, frame, x, y."""

import math
from typing import NamedTuple

import numpy as np

from motehelm.trajectories.scales import resolve_scales
from motehelm_core.delimited.table import Table
from netmodel.files.coordinates import parse_positions_m
from netmodel.files.ids import encode_id_columns, parse_id_column, reject_duplicates

_ROLES = ("id", "frame", "x", "y")


class Tracks(NamedTuple):
    """One row for each walker in each frame, ordered by walker, then frame."""

    walker: np.ndarray  # 0-based index, in the natural order of ids
    frame: np.ndarray
    positions_m: np.ndarray  # (rows, 2)
    fps: float
    unit: str  # of the file
    skipped: dict[str, int]


def extract_tracks(table: Table, fps: float | None, unit: str | None) -> Tracks:
    """`fps` and `unit` supply what the header lacks, and may not contradict it."""
    if not table.column_names:
        extra_names = (
            f"column {number}" for number in range(len(_ROLES) + 1, table.row_widths.max() + 1)
        )
        table = table.assign_roles(*_ROLES, *extra_names)
    table.require_columns(*_ROLES)
    table.reject_short_rows()
    fps, unit = resolve_scales(table, fps, unit)
    frame = table.parse_numbers("frame")[0]
    table.reject_rows((frame % 1 != 0) | (np.abs(frame) >= 2**31), "is not a frame number", "frame")
    _, (walker,) = encode_id_columns([parse_id_column(table, "id")])
    frame = frame.astype(np.int64)
    key = walker.astype(np.int64) * 2**32 + frame
    reject_duplicates(table, key, "is in the same frame on line")
    positions_m = parse_positions_m(table, "x", "y", unit=unit)
    if not table.column_names and (
        _compute_median_step_m(frame, walker, positions_m)
        < _compute_median_step_m(walker, frame, positions_m)
    ):
        cause = (
            "the first column may be the frame, not the id; "
            "add the header `frame id x y` or `id frame x y`, and name any further columns"
        )
        raise table.make_first_row_error(cause)
    order = np.argsort(key)
    return Tracks(walker[order], frame[order], positions_m[order], fps, unit, table.skipped)


def _compute_median_step_m(track: np.ndarray, time: np.ndarray, positions_m: np.ndarray) -> float:
    """Return the median distance between consecutive rows of a track, or infinity if none."""
    order = np.lexsort((time, track))
    steps_m = np.diff(positions_m[order], axis=0)[np.diff(track[order]) == 0]
    return float(np.median(np.linalg.norm(steps_m, axis=1))) if len(steps_m) else math.inf
