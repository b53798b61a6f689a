"""The frame rate and length unit that the header of a trajectory file declares."""

import math
import re

from motehelm_core.delimited.dialect import NUMBER_PATTERN
from motehelm_core.delimited.table import Table
from motehelm_core.delimited.text import make_file_error
from netmodel.files.columns import METRES_PER_UNIT, find_units

_RATE = rf"(?<![\w.+-])(?P<rate>{NUMBER_PATTERN})(?=(fps|hz)?([\s,;|\")]|$))"
# In both tuples, a pattern applies only if no earlier one gives a value.
_FRAME_RATE_PATTERNS = (
    rf"^\W*frame[ _]?rate\b.*?{_RATE}",
    rf"\bframe[ _]?rate\b.*?{_RATE}",
    rf"^\W*fps\W+?{_RATE}",
    rf"^\W*?{_RATE} ?fps\W*$",
)
_UNIT_LINE_PATTERNS = (
    r"\bx(/|\W+(and )?y\b)",
    r"^(?!\W*description).*\b(coordinates?|positions?|trajector(y|ies)|units?|values)\b|^\W*in\b",
)


def resolve_scales(table: Table, fps: float | None, unit: str | None) -> tuple[float, str]:
    """`fps` and `unit` supply a value that the header lacks, or select one of several."""
    fps = _select_value(table, "--fps", fps, _find_frame_rates(table.preamble))
    column_unit = table.columns["x"].unit
    declared_units = {column_unit} if column_unit else _find_coordinate_units(table.preamble)
    unit = _select_value(table, "--unit", unit.lower() if unit else None, declared_units)
    units = ", ".join(METRES_PER_UNIT)
    if fps is None or unit is None:
        missing = ["--fps (frames per second)"] * (fps is None) + [f"--unit ({units})"] * (not unit)
        cause = f"no header gives the scale of these trajectories; pass {' and '.join(missing)}"
        raise make_file_error(table.path, cause)
    if not 0 < fps < math.inf:
        raise make_file_error(table.path, f"the frame rate (--fps) must be above 0, not {fps}")
    if unit not in METRES_PER_UNIT and unit != column_unit:
        raise make_file_error(table.path, f"--unit must be one of {units}, not {unit!r}")
    return fps, unit


def _select_value[T: (float, str)](
    table: Table, option: str, argument: T | None, declared: set[T]
) -> T | None:
    values = " and ".join(map(str, sorted(declared)))
    if argument is None and len(declared) > 1:
        raise make_file_error(
            table.path, f"the header says both {values}; pass {option} to select one"
        )
    if argument is not None and declared and argument not in declared:
        raise make_file_error(table.path, f"{option} is {argument}, but the header says {values}")
    return min(declared, default=None) if argument is None else argument


def _find_frame_rates(preamble: str) -> set[float]:
    for pattern in _FRAME_RATE_PATTERNS:
        matches = (re.search(pattern, line) for line in preamble.lower().split("\n"))
        if rates := {float(match["rate"].replace(",", ".")) for match in matches if match}:
            return rates
    return set()


def _find_coordinate_units(preamble: str) -> set[str]:
    for pattern in _UNIT_LINE_PATTERNS:
        lines = [line for line in preamble.lower().split("\n") if re.search(pattern, line)]
        if units := find_units("\n".join(lines)):
            return units
    return set()
