"""Detection of formats that are not read, so that the error names the format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm_core.delimited.dialect import MISSING_PATTERN, NUMBER_PATTERN
from motehelm_core.delimited.parser import split_table
from motehelm_core.delimited.table import Table, match_cells
from motehelm_core.delimited.text import TextFile, make_file_error
from netmodel.files.columns import TABLE_SCHEMA

_HEAD_LENGTH = 20_000
_LINKS_TABLE = "a table with one link per row and the header `sender receiver probability`"
# Pattern, format name, and the table to convert it to.
_UNSUPPORTED_FORMATS = (
    (
        r'(?m)^\s*(\$ns_? at \S+ ")?\$node_?\([0-9]+\) set',
        "an ns-2 mobility file",
        "a table of initial positions with the header `id x y z`",
    ),
    (
        r"(?m)^(?=.*\bpedestrianId\b).*\b(simTime|timeStep)\b",
        "Vadere output",
        "a table sampled at a fixed frame rate, with the header `id frame x/m y/m`",
    ),
    (r"(?m)^\s*(strict )?(di)?graph\b.*\{\s*$|\A\s*(di)?graph\b.*\{", "Graphviz DOT", _LINKS_TABLE),
    (r"(?m)^\s*graph\s*\[\s*$", "GML", _LINKS_TABLE),
    (r'\A\s*\{.*\n\s*\{"', "JSON Lines", "CSV with a header"),
    (r'"network_address"\s*:', "JSON with comments or surrounding text", "plain JSON"),
)


def parse_table(text: TextFile) -> Table:
    """Raise InputError for text in an unsupported format."""
    for pattern, format_name, target in _UNSUPPORTED_FORMATS:
        if re.search(pattern, text.content[:_HEAD_LENGTH]):
            raise make_file_error(text.path, f"{format_name} is not read; convert it to {target}")
    table = split_table(text, TABLE_SCHEMA)
    if _is_labelled_matrix(table) or _is_unlabelled_matrix(table):
        cause = (
            f"this looks like an adjacency matrix, which is not read; convert it to {_LINKS_TABLE}"
            ", or if it is not a matrix, add a header that names the columns"
        )
        raise make_file_error(text.path, cause, int(table.line_numbers[0]))
    return table


def _is_labelled_matrix(table: Table) -> bool:
    """True if the column labels, in the header or the first row, equal the row labels."""
    if len(table) < 2 or table.width not in (len(table), len(table) + 1):
        return False
    row_labels = table.get_cells_at(0).to_pylist()
    header = re.findall(r'[^\s,;|"]+', table.preamble.rpartition("\n")[2])
    if table.width > len(table):
        return header[-len(table) :] == row_labels
    first_row = table.cells.slice(table.row_offsets[0], table.row_widths[0]).to_pylist()
    has_corner_id = len(first_row) == len(table) and re.fullmatch(NUMBER_PATTERN, first_row[0])
    return not has_corner_id and first_row[1 - len(table) :] == row_labels[1:]


def _is_unlabelled_matrix(table: Table) -> bool:
    """True for a square table of probabilities, or of weights with a zero diagonal."""
    size = len(table)
    if size < 3 or table.width != size or table.separator == ":" or len(table.columns) > 1:
        return False
    cells = pa.concat_arrays([table.get_cells_at(index) for index in range(size)])
    cells = pc.if_else(match_cells(cells, MISSING_PATTERN), "0", cells)
    if not match_cells(cells, NUMBER_PATTERN).all():
        return False
    matrix = pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy().reshape(size, size)
    if ((matrix >= 0) & (matrix <= 1)).all():
        return True
    is_weighted = size > 4 or np.array_equal(matrix, matrix.T) or (matrix <= 0).all()
    return bool(is_weighted and not matrix.diagonal().any())
