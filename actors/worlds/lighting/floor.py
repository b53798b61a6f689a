"""A floor of cells as a bitmap, and each mote's 5 × 5 area of it as a 25-bit mask.

Bit 5 y + x of a mask is the cell x columns and y rows from the area's corner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from actors.worlds.layouts import Site
from motehelm_core.errors import InputError
from motehelm_core.jit import jit, jit_inline

AREA_SIDE = 5
AREA_RADIUS = AREA_SIDE // 2
MAX_CELLS = 2_000_000_000
LAMP_SIDES = np.array([0, 3, AREA_SIDE])  # of the square that OFF, LOW and HIGH light


def compute_footprints(offsets: np.ndarray) -> np.ndarray:
    """Whether each action lights the cell at each (x, y) offset: (..., 2) to (..., actions)."""
    return 2 * np.abs(offsets).max(axis=-1, keepdims=True) < LAMP_SIDES


AREA_OFFSETS = np.column_stack(np.divmod(np.arange(AREA_SIDE**2), AREA_SIDE)[::-1]) - AREA_RADIUS
_CELL_BITS = (1 << np.arange(AREA_SIDE**2)).astype(np.uint32)
LAMP_MASKS = (_CELL_BITS @ compute_footprints(AREA_OFFSETS)).astype(np.uint32)
_SQUARED_DISTANCES = (AREA_OFFSETS**2).sum(axis=1)
_MASKS_BY_DISTANCE = np.array(
    [_CELL_BITS[value == _SQUARED_DISTANCES].sum() for value in np.unique(_SQUARED_DISTANCES)],
    np.uint32,
)


class FloorBitmap(NamedTuple):
    """The floors of all replicas, concatenated, each with a margin for the lamps at its edge."""

    words: np.ndarray  # uint64, of which only the low 32 bits are used; zero between calls
    corner_bits: np.ndarray  # by mote, the index of the first bit of its area
    row_strides: np.ndarray  # by mote, the number of bits in a row of its floor
    inside_masks: np.ndarray  # by mote, the cells of its area that are inside the walls


def compute_mote_cells(site: Site, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Each mote's (column, row) from the floor's corner, and the floor's (columns, rows)."""
    cells = np.floor(site.layout.positions_m[:, :2] / cell_m)
    if site.floor_size_m is None:
        cells -= cells.min(axis=0)
        shape = cells.max(axis=0) + 1
    else:
        shape = np.ceil(np.array(site.floor_size_m) / cell_m)
    if (shape + AREA_SIDE).prod() > MAX_CELLS:
        raise InputError(
            f"world.cell_m: {cell_m} m makes a floor of {shape[0]:,.0f} × {shape[1]:,.0f} cells, "
            f"and the limit is {MAX_CELLS:,}; use larger cells"
        )
    return cells.astype(np.int64), shape.astype(np.int64)


def build_floor_bitmap(floors: Sequence[tuple[np.ndarray, np.ndarray]]) -> FloorBitmap:
    """`floors` has a result of `compute_mote_cells` for each replica. Only the bounding box is stored."""
    corner_bits, row_strides, inside_masks, bit_count = [], [], [], 0
    for cells, shape in floors:
        x, y = (coordinates - coordinates.min() for coordinates in cells.T)
        stride = x.max() + AREA_SIDE
        corner_bits.append(bit_count + y * stride + x)
        row_strides.append(np.full(len(cells), stride))
        inside_masks.append(_compute_inside_masks(cells, shape))
        bit_count += stride * (y.max() + AREA_SIDE)
    return FloorBitmap(
        np.zeros(bit_count // 32 + 2, np.uint64),
        np.concatenate(corner_bits).astype(np.uint64),
        np.concatenate(row_strides).astype(np.uint64),
        np.concatenate(inside_masks),
    )


@jit
def _compute_inside_masks(cells: np.ndarray, shape: np.ndarray) -> np.ndarray:
    masks = np.zeros(len(cells), np.uint32)
    for mote in range(len(cells)):
        for bit in range(len(AREA_OFFSETS)):
            x, y = cells[mote, 0] + AREA_OFFSETS[bit, 0], cells[mote, 1] + AREA_OFFSETS[bit, 1]
            masks[mote] |= _CELL_BITS[bit] * (0 <= x < shape[0] and 0 <= y < shape[1])
    return masks


@jit_inline
def _write_area(words: np.ndarray, corner: np.uint64, stride: np.uint64, mask: np.uint32) -> None:
    for y in range(AREA_SIDE):
        bit = corner + uint64(y) * stride
        row = ((uint64(mask) >> uint64(AREA_SIDE * y)) & uint64(31)) << (bit & uint64(31))
        words[bit >> uint64(5)] |= row & uint64(0xFFFFFFFF)
        words[(bit >> uint64(5)) + uint64(1)] |= row >> uint64(32)


@jit_inline
def _read_area(words: np.ndarray, corner: np.uint64, stride: np.uint64) -> np.uint32:
    mask = uint64(0)
    for y in range(AREA_SIDE):
        bit = corner + uint64(y) * stride
        row = words[bit >> uint64(5)] | words[(bit >> uint64(5)) + uint64(1)] << uint64(32)
        mask |= ((row >> (bit & uint64(31))) & uint64(31)) << uint64(AREA_SIDE * y)
    return np.uint32(mask)


@jit
def _clear_bitmap(bitmap: FloorBitmap) -> None:
    words, corners, strides, _ = bitmap
    if len(words) < 2 * AREA_SIDE * len(corners):
        words[:] = 0
        return
    for mote in range(len(corners)):  # on a sparse floor, clear only the motes' areas
        for y in range(AREA_SIDE):
            index = (corners[mote] + uint64(y) * strides[mote]) >> uint64(5)
            words[index] = words[index + uint64(1)] = 0


@jit
def compute_bright_masks(bitmap: FloorBitmap, actions: np.ndarray) -> np.ndarray:
    """The bright cells of each mote's area, given every mote's action."""
    words, corners, strides, inside_masks = bitmap
    for mote in range(len(actions)):
        _write_area(words, corners[mote], strides[mote], LAMP_MASKS[actions[mote]])
    masks = np.empty(len(actions), np.uint32)
    for mote in range(len(actions)):
        masks[mote] = _read_area(words, corners[mote], strides[mote]) & inside_masks[mote]
    _clear_bitmap(bitmap)
    return masks


@jit
def compute_nearest_masks(bitmap: FloorBitmap) -> np.ndarray:
    """The cells of each mote's area to which no other mote is nearer; ties go to the lowest id.

    Every cell that a lamp can light is in the area of its nearest mote, so none is omitted.
    """
    words, corners, strides, inside_masks = bitmap
    masks = np.zeros(len(corners), np.uint32)
    for ring_mask in _MASKS_BY_DISTANCE:
        for mote in range(len(corners)):
            assigned_mask = _read_area(words, corners[mote], strides[mote])
            masks[mote] |= ring_mask & inside_masks[mote] & ~assigned_mask
            _write_area(words, corners[mote], strides[mote], ring_mask)
    _clear_bitmap(bitmap)
    return masks
