"""Detection of whether a table contains positions, links or trajectories."""

from typing import Literal

import numpy as np
import pyarrow.compute as pc

from motehelm_core.delimited.dialect import NUMBER_PATTERN
from motehelm_core.delimited.table import Table, match_cells
from netmodel.files.ids import INTEGER_PATTERN

TableKind = Literal["positions", "links", "trajectories"]

_PROBABILITY_PATTERN = r"0?[.,][0-9]+|[01]([.,]0*)?|.*e-[0-9]+|.*%"
_GAIN_PATTERN = r"[-−]([2-9][0-9]|[0-9]{3})([.,][0-9]*)?"


def detect_table_kind(table: Table) -> TableKind:
    if table.column_names:
        if "sender" in table.columns and "receiver" in table.columns:
            return "links"
        return "trajectories" if "frame" in table.columns else "positions"
    first, second = table.get_cells_at(0), table.get_cells_at(1)
    if table.separator == ":" or (table.width == 4 and match_cells(first, "(?i)gain").any()):
        return "links"
    if table.width > 3 and "framerate" in table.preamble.lower():  # PedPy's header keyword
        return "trajectories"
    has_repeated_ids = 4 * len(first.unique()) <= 3 * len(table)
    if table.width > 3:
        is_trajectory = has_repeated_ids and _is_majority(match_cells(second, INTEGER_PATTERN))
        if is_trajectory and table.width == 4 and _could_be_links(table, has_repeated_ids):
            return "links"
        return "trajectories" if is_trajectory else "positions"
    return "links" if _could_be_links(table, has_repeated_ids) else "positions"


def _could_be_links(table: Table, has_repeated_ids: bool) -> bool:
    first, second, third = table.get_cells_at(0), table.get_cells_at(1), table.get_cells_at(2)
    if _is_majority(~match_cells(second, f"{NUMBER_PATTERN}|−.*|")):
        return _is_majority(match_cells(third, f"{NUMBER_PATTERN}.*|−.*"))
    if not _is_majority(match_cells(second, INTEGER_PATTERN)):
        return False
    is_value = match_cells(third, _PROBABILITY_PATTERN) | match_cells(third, _GAIN_PATTERN)
    receivers_are_senders = _is_majority(pc.is_in(second, first).to_numpy(zero_copy_only=False))
    if has_repeated_ids:
        return _is_majority(is_value) or (receivers_are_senders and table.width == 3)
    # With one row per sender, as in a chain or a star, all the criteria must hold.
    return bool(
        (is_value & ~match_cells(third, r"0([.,]0*)?")).all()
        and not pc.any(pc.equal(first, second)).as_py()
        and (receivers_are_senders or len(second.unique()) == 1 < len(table))
    )


def _is_majority(mask: np.ndarray) -> bool:
    return 2 * int(mask.sum()) >= len(mask)
