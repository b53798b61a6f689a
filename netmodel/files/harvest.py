"""Harvest traces: a column of light or power, with times or at a fixed step."""

import re
from dataclasses import replace

import numpy as np

from motehelm_core.delimited.columns import Column, TableSchema
from motehelm_core.delimited.dialect import MISSING_PATTERN
from motehelm_core.delimited.parser import split_table
from motehelm_core.delimited.table import Table
from motehelm_core.delimited.text import TextFile, make_file_error, read_text
from motehelm_core.delimited.times import TIME_NAME_PATTERN, has_numeric_times, parse_times_s
from motehelm_core.errors import suggest_choice
from netmodel.energy.harvest import HarvestSettings, HarvestTrace

_MAX_VALUE = 1e100  # keeps the sums of a trace finite
# The longest interval between rows that is no gap, in steps. A logger whose clock jitters skips
# single samples in normal operation.
_MAX_REGULAR_STEPS, _MAX_JITTERED_STEPS = 1.5, 2.5
_INDEX_NAME_PATTERN = "|index|unnamed0"  # as pandas writes it
_EMPTY_ROW_PATTERN = r'[\s,;|"]*|"?#[A-Z/0]+[!?]?\W*'  # or a spreadsheet's error, such as #N/A


def read_harvest_trace(settings: HarvestSettings) -> HarvestTrace:
    """Return the power of `settings.trace`. Invalid input raises InputError."""
    assert settings.trace is not None
    text = read_text(settings.trace)
    table = _assign_roles(split_table(text, _TABLE_SCHEMA), settings.column)
    role = next(role for role in table.columns if role not in ("time", "date"))
    table.reject_rows(table.is_missing(role), f"the trace has a gap: this row has no {role}")
    values = table.parse_numbers(role)[0]
    table.reject_rows(values < 0, "is negative; a harvested power is at least 0", role)
    table.reject_rows(values > _MAX_VALUE, "is too large", role)
    if "time" in table.columns:
        order, intervals_s = _sort_by_time(table)
        values = values[order]
    else:
        _reject_empty_lines(text, table)
    if settings.step_s is not None:
        durations_s = np.full(len(values), settings.step_s)
    elif "time" not in table.columns or _is_row_index(table) or len(table) == 1:
        cause = "the trace has no times that give a row's duration; set harvest.step_s"
        raise make_file_error(table.path, cause)
    else:
        durations_s = np.append(intervals_s, np.median(intervals_s))
    return HarvestTrace.from_powers(durations_s, values * settings.scale_w)


def _normalise_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _match_columns(names: list[str]) -> list[Column]:
    """Any text can name the column of values, so each name is its own role."""
    if any(re.match(r"[-+.]?\d|(?i:inf$)", name) for name in names):
        return []
    return [
        Column(name, position)
        for position, name in enumerate(names)
        if not re.fullmatch(MISSING_PATTERN, name)
    ]


_TABLE_SCHEMA = TableSchema(
    match_columns=_match_columns,
    is_sentence=lambda tokens: False,
    repeatable_roles=frozenset(),
    header_hint_roles=frozenset(),
    row_keywords=(),
    name_prefixes=(),
    min_row_width=1,
    min_header_roles=1,
)


def _assign_roles(table: Table, column_name: str | None) -> Table:
    """Keep the column of values, under its own name, and those of the time and the date."""
    if not table.column_names:
        if column_name is not None:
            cause = f"harvest.column is {column_name!r}, but no header names the columns"
            raise table.make_first_row_error(cause)
        return table.assign_roles(*("time", "value")[-table.width :])
    names = [_normalise_name(name) for name in table.column_names]
    positions = {}
    for role, pattern in (("time", TIME_NAME_PATTERN), ("date", "date")):
        if matches := [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]:
            positions[role] = matches[0]
    index_positions = [0] if re.fullmatch(_INDEX_NAME_PATTERN, names[0]) else []
    excluded = {*positions.values(), *index_positions}
    candidates = [index for index, name in enumerate(names) if name and index not in excluded]
    if "time" not in positions and excluded:
        positions = {"time": positions.get("date", 0)}
    position = _select_value_position(table, candidates, column_name)
    positions[table.column_names[position]] = position
    return replace(table, columns={role: Column(role, index) for role, index in positions.items()})


def _select_value_position(table: Table, candidates: list[int], column_name: str | None) -> int:
    names = table.column_names
    if column_name is None:
        if len(candidates) != 1:
            raise table.make_header_error("set harvest.column to the column of values")
        return candidates[0]
    key = _normalise_name(column_name)
    matches = [index for index in candidates if names[index] == column_name] or [
        index for index in candidates if _normalise_name(names[index]) == key
    ]
    if len(matches) != 1:
        advice = suggest_choice(column_name, [names[index] for index in candidates])
        raise table.make_header_error(f"no single column is named {column_name!r}; {advice}")
    return matches[0]


def _is_row_index(table: Table) -> bool:
    """Whether the column `time` holds numbers with no name to say that they are times."""
    name = table.column_names[table.columns["time"].position] if table.column_names else ""
    is_unnamed = re.fullmatch(_INDEX_NAME_PATTERN, _normalise_name(name)) is not None
    return is_unnamed and has_numeric_times(table)


def _sort_by_time(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in time order and the intervals between them, which must have no gap."""
    times_s = parse_times_s(table)
    order = times_s.argsort(kind="stable")
    intervals_s, lines = np.diff(times_s[order]), table.line_numbers[order]
    if not len(intervals_s):
        return order, intervals_s
    later_rows = table.select_rows(order[1:])
    cause = f"repeats that of line {lines[intervals_s.argmin()]}"
    later_rows.reject_rows(intervals_s == 0, cause, "time")
    step_s = np.quantile(intervals_s, 0.5, method="lower")
    steps = intervals_s / step_s
    is_regular = np.allclose(steps, steps.round(), rtol=0, atol=1e-4)
    is_gap = steps > (_MAX_REGULAR_STEPS if is_regular else _MAX_JITTERED_STEPS)
    gap = is_gap.argmax()
    later_rows.reject_rows(
        is_gap,
        f"follows a gap: it is {intervals_s[gap]:g} after line {lines[gap]}, and the usual step "
        f"is {step_s:g}" + ("" if has_numeric_times(table) else " (in seconds)"),
        "time",
    )
    return order, intervals_s


def _reject_empty_lines(text: TextFile, table: Table) -> None:
    """Without times, skipping an empty row would shift every later value by one step."""
    lines, line_numbers = text.content.split("\n"), table.line_numbers
    start = line_numbers[0] if table.header_line is None else table.header_line + 1
    for line in np.setdiff1d(np.arange(start, line_numbers[-1]), line_numbers).tolist():
        if re.fullmatch(_EMPTY_ROW_PATTERN, lines[line - 1]):
            raise make_file_error(table.path, "the trace has a gap: this row has no value", line)
