"""Splits delimited text into a Table."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm_core.delimited.columns import Column, TableSchema
from motehelm_core.delimited.dialect import (
    COMMENT_PATTERN,
    NUMBER_PATTERN,
    WHITESPACE,
    detect_header,
    detect_separator,
)
from motehelm_core.delimited.table import Table, match_cells
from motehelm_core.delimited.text import FilePath, TextFile, make_file_error

_SAMPLE_ROW_COUNT = 200
_MAX_LINE_BYTES = 20_000
_COMMENTED_ROW = rf'{COMMENT_PATTERN}[^,;|]{{0,30}}([\s,;|:"]+{NUMBER_PATTERN}){{2,}}[\s,;|"]*'


def split_table(text: TextFile, schema: TableSchema) -> Table:
    """Raise InputError if `text` has no data rows or is malformed."""
    lines, line_numbers = _extract_lines(text)
    is_row = ~pc.match_substring_regex(lines, COMMENT_PATTERN).to_numpy(zero_copy_only=False)
    sample = np.flatnonzero(is_row)[:_SAMPLE_ROW_COUNT]
    if not len(sample):
        raise make_file_error(text.path, "the file has no data rows")
    separator = detect_separator(lines.take(sample).to_pylist(), schema)
    sample_lines = lines[: sample[-1] + 1].to_pylist()
    header = detect_header(sample_lines, separator, schema)
    commented_row_count = int(match_cells(lines.filter(~is_row), _COMMENTED_ROW).sum())
    is_row[: header.first_row] = False
    if header.header_index is not None:  # concatenated files repeat their header
        is_row &= pc.not_equal(lines, lines[header.header_index]).to_numpy(zero_copy_only=False)
    if not is_row.any():
        raise make_file_error(text.path, "the file has no numeric rows")
    lines, row_line_numbers = lines.filter(is_row), line_numbers[is_row]
    rows, row_line_numbers = _split_rows(text.path, lines, row_line_numbers, separator)
    cells = pc.utf8_trim_whitespace(rows.flatten())
    offsets, widths = _compute_row_spans(rows, cells, trim_left=not header.names)
    table = Table(
        text.path,
        separator,
        "\n".join(sample_lines[: header.first_row]),
        None if header.header_index is None else int(line_numbers[header.header_index]),
        header.names,
        row_line_numbers,
        offsets,
        widths,
        cells,
        skipped={"commented out": commented_row_count} if commented_row_count else {},
    )
    return _assign_header_roles(table, schema) if header.names else table


def _extract_lines(text: TextFile) -> tuple[pa.Array, np.ndarray]:
    """Return the nonempty lines, without trailing comments, and their line numbers."""
    lines = pc.split_pattern(pa.array([text.content], pa.string()), "\n").flatten()
    if pc.max(lengths := pc.binary_length(lines)).as_py() > _MAX_LINE_BYTES:
        line = int(lengths.to_numpy().argmax()) + 1
        raise make_file_error(text.path, f"this line exceeds {_MAX_LINE_BYTES:,} bytes", line)
    if "\0" in text.content:
        line = text.content.count("\n", 0, text.content.index("\0")) + 1
        raise make_file_error(text.path, "this is not text; save it as UTF-8 text or CSV", line)
    is_nonempty = ~match_cells(lines, r'[\s\pZ,;|"]*|sep=.|```\w*')
    lines = pc.utf8_trim(lines.filter(is_nonempty), " ")
    if re.search(r"[ \t](#|//)", text.content):
        lines = pc.replace_substring_regex(lines, r"^\s+(#|//)", r"\1")
        lines = pc.replace_substring_regex(lines, r'([0-9])\s+(# |#[a-z]|//)[^"]*$', r"\1")
    return lines, np.flatnonzero(is_nonempty) + 1


def _split_rows(
    path: FilePath, lines: pa.Array, line_numbers: np.ndarray, separator: str
) -> tuple[pa.Array, np.ndarray]:
    if separator == WHITESPACE:
        lines = pc.utf8_trim_whitespace(lines)
    if not pc.any(pc.match_substring(lines, '"')).as_py():
        if separator == WHITESPACE:
            return pc.utf8_split_whitespace(lines), line_numbers
        return pc.split_pattern(lines, separator), line_numbers
    if separator == WHITESPACE:
        lines = pc.replace_substring(lines, "\t", " ")
    starts_row = np.zeros(len(lines) + 1, bool)  # a quoted cell can span lines
    starts_row[0] = True

    def iter_quoted_rows() -> Iterator[list[str]]:
        source = lines.to_numpy(zero_copy_only=False)
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
        for row in reader:
            starts_row[reader.line_num] = True
            yield row

    try:
        return pa.array(iter_quoted_rows(), pa.list_(pa.string())), line_numbers[starts_row[:-1]]
    except csv.Error:
        line = int(line_numbers[np.flatnonzero(starts_row)[-1]])
        raise make_file_error(path, "a quoted cell does not end with its quote", line) from None


def _compute_row_spans(
    rows: pa.Array, cells: pa.Array, *, trim_left: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's offset and width, excluding the empty cells that spreadsheets add."""
    offsets = rows.offsets.to_numpy()[:-1]
    position = np.arange(len(cells), dtype=np.int32) - np.repeat(offsets, rows.value_lengths())
    is_nonempty = pc.binary_length(cells).to_numpy() > 0
    margin = int(position[is_nonempty].min()) if trim_left and is_nonempty.any() else 0
    widths = np.maximum.reduceat((position + 1) * is_nonempty, offsets)
    return offsets + margin, np.maximum(widths - margin, 0)


def _assign_header_roles(table: Table, schema: TableSchema) -> Table:
    columns: dict[str, Column] = {}
    for column in schema.match_columns(table.column_names):
        selected = columns.setdefault(column.role, column)
        is_ambiguous = selected is not column and selected.rank == column.rank
        if is_ambiguous and column.role not in schema.repeatable_roles:
            raise table.make_header_error(f"two columns could be the {column.role}")
    table.reject_rows(
        table.row_widths > len(table.column_names),
        f"this row has more cells than the header's {len(table.column_names)}; "
        "quote any cell that contains the separator",
    )
    last_position = max((column.position for column in columns.values()), default=0)
    table.reject_short_rows(table.row_widths > last_position)
    return replace(table, columns=columns)
