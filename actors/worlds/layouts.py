"""The built-in layouts."""

import math
from typing import NamedTuple

import numpy as np

from motehelm_core.errors import InputError
from motehelm_core.rng import derive_stream_key, sample_uniforms
from netmodel.topology.layout import Layout

MAX_CORRIDOR_MOTES = 1000  # every mote floods a reading in every round


class Site(NamedTuple):
    """The mote positions and the floor of one replica."""

    layout: Layout
    floor_size_m: tuple[float, float] | None = None  # from the origin; None is the bounding box


def _build_numbered_layout(positions_m: np.ndarray, first_id: int = 1) -> Layout:
    mote_count = len(positions_m)
    ids = np.arange(first_id, first_id + mote_count).astype(f"U{len(str(mote_count))}")
    return Layout(ids, np.column_stack([positions_m, np.zeros(mote_count)]))


def build_room() -> Site:
    """Tham and Renaud's room: M1 near the centre, and four motes whose HIGH lamps tile the floor."""
    cells = np.array([[4, 4], [2, 2], [2, 7], [7, 2], [7, 7]])
    return Site(_build_numbered_layout(cells + 0.5), floor_size_m=(10.0, 10.0))


def build_lattice(mote_count: int, spacing_m: float) -> Site:
    rows, columns = np.divmod(np.arange(mote_count), math.ceil(math.sqrt(mote_count)))
    return Site(_build_numbered_layout(np.column_stack([columns, rows]) * spacing_m))


def build_irregular_grid(spacing_m: float) -> Site:
    """Boyan and Littman's 6 × 6 grid, with ids from 0. A range of 1.35 spacings gives its links.

    Wider gaps separate the two halves, and the last row from the rest. Two bridges cross the first,
    and the last row is joined at its ends.
    """
    rows, columns = np.divmod(np.arange(36), 6)
    positions = np.column_stack([columns + 0.5 * (columns > 2), rows])
    positions[30:] = np.column_stack([1.1 * np.arange(6), np.full(6, 5.5)])
    positions[[20, 21]] += [[0.1, 0], [-0.1, 0]]
    positions[[24, 29]] += [[-0.4, 0.25], [0.4, 0.25]]
    return Site(_build_numbered_layout((positions + np.array([0.4, 0])) * spacing_m, first_id=0))


def build_corridor_grid(length_m: float, width_m: float, spacing_m: float) -> Site:
    """Mote 0 at the entrance, and one mote at the centre of each cell of a grid over the floor."""
    column_count, row_count = (
        max(1, int(side_m / spacing_m + 0.5)) for side_m in (length_m, width_m)
    )
    cell_count = column_count * row_count
    if cell_count > MAX_CORRIDOR_MOTES:
        raise InputError(
            f"{spacing_m:g} m gives {cell_count:,} motes in the corridor, "
            f"and the limit is {MAX_CORRIDOR_MOTES:,}"
        )
    cells = np.column_stack(np.divmod(np.arange(cell_count), row_count)) + 0.5
    positions_m = [[0.0, width_m / 2], *(cells * [length_m / column_count, width_m / row_count])]
    layout = _build_numbered_layout(np.array(positions_m), first_id=0)
    return Site(layout, floor_size_m=(length_m, width_m))


def build_random_layout(mote_count: int, spacing_m: float, seed: int) -> Site:
    """Uniform over a square, and numbered in strips, so that neighbours are close in memory."""
    side_m = spacing_m * math.sqrt(mote_count)
    samples = sample_uniforms(derive_stream_key(seed, "layout"), np.arange(2 * mote_count))
    positions_m = side_m * samples.reshape(-1, 2)
    order = np.lexsort([positions_m[:, 0], positions_m[:, 1] // spacing_m])
    return Site(_build_numbered_layout(positions_m[order]))


def build_named_lattice(ids: np.ndarray, spacing_m: float) -> Site:
    """A lattice for motes that have `ids` but no positions."""
    return Site(build_lattice(len(ids), spacing_m).layout._replace(ids=ids))
