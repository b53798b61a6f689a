"""The picture of a world whose actions light cells of a grid."""

from typing import NamedTuple

import numpy as np


class FloorPlan(NamedTuple):
    """What the terminal and the report need to draw a floor. Lengths are in cells."""

    shape: np.ndarray  # (columns, rows)
    positions: np.ndarray  # (motes, 2), from the floor's corner
    footprint_sides: np.ndarray  # by action, of the lit square centred on the mote; 0 if none
    action_marks: tuple[str, ...]  # by action, two characters for the terminal
    marks_legend: str

    @property
    def cells(self) -> np.ndarray:
        """Each mote's (column, row)."""
        return self.positions.astype(np.int64)

    def compute_bright_mask(self, actions: np.ndarray) -> np.ndarray:
        """The cells that `actions` light, indexed by row and then column."""
        mask = np.zeros(self.shape[::-1], bool)
        for (column, row), side in zip(self.cells, self.footprint_sides[actions], strict=True):
            left, bottom = column - side // 2, row - side // 2
            mask[max(bottom, 0) : bottom + side, max(left, 0) : left + side] = True
        return mask
