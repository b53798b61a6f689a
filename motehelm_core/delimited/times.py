"""Conversion of a table's time column, of numbers or of dates, to seconds."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow.compute as pc
from dateutil import parser

from motehelm_core.delimited.dialect import NUMBER_PATTERN
from motehelm_core.delimited.table import Table, match_cells

_SECONDS_BY_UNIT_PATTERN = {
    "ms|millis(econds?)?": 0.001,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": 86400.0,
}
TIME_NAME_PATTERN = f"(datetime|time|timestamp|t(?=s?$))({'|'.join(_SECONDS_BY_UNIT_PATTERN)}|utc)?"
"""Matches a column's name in lower case, without punctuation."""

_ISO_DATE_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9:.+Z-]*)?"
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})([./-])([0-9]{1,2})\2([0-9]{2,4})\b")
_MIN_SERIAL_DAY, _MAX_SERIAL_DAY = 32_000, 55_000  # the years 1987 to 2050 in a spreadsheet
_DEFAULT_DATE = datetime(2000, 1, 1)  # of a cell that has only a time of day


def has_numeric_times(table: Table) -> bool:
    return 2 * match_cells(table.get_cells("time"), NUMBER_PATTERN).sum() > len(table)


def parse_times_s(table: Table) -> np.ndarray:
    """Return the seconds since the earliest row, from the columns `time` and, if present, `date`.

    A number is in seconds, unless its column's name has another unit.
    """
    table.reject_rows(table.is_missing("time"), "this row has no time")
    times_s = _parse_numbers_s(table) if has_numeric_times(table) else _parse_dates_s(table)
    return times_s - times_s.min()


def _parse_numbers_s(table: Table) -> np.ndarray:
    numbers, unit_s = table.parse_numbers("time")[0], _get_unit_s(table)
    if unit_s is None and numbers.min() > _MIN_SERIAL_DAY and numbers.max() < _MAX_SERIAL_DAY:
        raise table.make_first_row_error(
            "the times could be seconds or a spreadsheet's days; name the column time_s or time_d"
        )
    return numbers * (unit_s or 1.0)


def _get_unit_s(table: Table) -> float | None:
    names = table.column_names
    name = names[table.columns["time"].position] if names else ""
    unit = re.findall(r"[a-z]+", f"time {name.lower()}")[-1]
    units = _SECONDS_BY_UNIT_PATTERN.items()
    return next((seconds for pattern, seconds in units if re.fullmatch(pattern, unit)), None)


def _parse_dates_s(table: Table) -> np.ndarray:
    cells = table.get_cells("time")
    if "date" in table.columns:
        cells = pc.binary_join_element_wise(table.get_cells("date"), cells, " ")
    encoded = cells.dictionary_encode()
    texts, text_index = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    parse: Callable[[str], datetime] = datetime.fromisoformat
    if not match_cells(encoded.dictionary, _ISO_DATE_PATTERN).all():
        is_day_first = _detect_day_first(table, texts)
        parse = partial(parser.parse, default=_DEFAULT_DATE, dayfirst=is_day_first)
    times_s = np.array([_convert_date_s(parse, text) for text in texts])[text_index]
    table.reject_rows(np.isnan(times_s), "is not a date and time", "time")
    return times_s


def _convert_date_s(parse: Callable[[str], datetime], text: str) -> float:
    """Return the POSIX time, or NaN if `text` is invalid. The default time zone is UTC."""
    try:
        moment = parse(text)
    except ValueError, OverflowError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _detect_day_first(table: Table, texts: list[str]) -> bool:
    """Whether dates such as 08/03/2020 start with the day. Reject them if either order fits."""
    dates = {match.groups() for text in texts if (match := _NUMERIC_DATE.match(text))}
    if any(int(first) > 12 or separator == "." for first, separator, _, _ in dates):
        return True
    if len(dates) > 1 and all(int(second) <= 12 for _, _, second, _ in dates):
        raise table.make_first_row_error(
            f"the date in {texts[0][:60]!r} could start with the day or with the month; "
            "write dates as YYYY-MM-DD"
        )
    return False
