"""Detection of a table's separator, title and header from its first lines."""

import csv
import re
from itertools import groupby
from typing import NamedTuple

from motehelm_core.delimited.columns import TableSchema

WHITESPACE = " "  # as a separator: any run of spaces and tabs
COMMENT_PATTERN = r'^"?(#|//|%)'
NUMBER_PATTERN = r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?"
MISSING_PATTERN = r"(?i)(n/?a|#n/a|nan|null|none|-+|\?)?"

_SEPARATORS = ["\t", ";", "|", ",", WHITESPACE]
# Colons also occur in times and addresses, so they separate cells only in rows of this form.
_COLON_SEPARATED_ROW = re.compile(rf"[0-9]+:[0-9]+:{NUMBER_PATTERN}")


class HeaderInfo(NamedTuple):
    first_row: int  # index of the first data line
    header_index: int | None  # index of the line that names the columns
    names: list[str]


def detect_separator(lines: list[str], schema: TableSchema) -> str:
    """Return the separator that splits the most `lines` into complete rows."""
    if 2 * sum(bool(_COLON_SEPARATED_ROW.fullmatch(line.strip())) for line in lines) >= len(lines):
        return ":"

    def score_separator(separator: str) -> tuple[int, int]:
        rows = [_split_cells(line, separator) for line in lines]
        return sum(_is_complete_row(row, schema) for row in rows), sum(len(row) > 1 for row in rows)

    return max(_SEPARATORS, key=score_separator)


def detect_header(lines: list[str], separator: str, schema: TableSchema) -> HeaderInfo:
    """A line is skipped as a title only if it cannot be a malformed data row."""
    rows = {
        index: _split_cells(line, separator)
        for index, line in enumerate(lines)
        if not re.match(COMMENT_PATTERN, line)
    }
    complete_rows = [cells for cells in rows.values() if _is_complete_row(cells, schema)]
    template = _select_template_row(complete_rows or list(rows.values())[-1:])
    width = len(template)
    first_row = next((i for i in rows if not _is_title(lines[i], rows[i], template)), len(lines))
    for index, cells in rows.items():
        # Lines above a header are titles, unless one has the cell types of a data row.
        has_number = any(map(_is_number, cells))
        if index >= first_row and has_number and _has_same_types(cells, template):
            break
        if not has_number and _is_header(lines[index], separator, width, schema):
            first_row = index + 1
    for index in sorted(range(first_row), key=lambda i: (i in rows, i), reverse=True):
        if _is_header(lines[index], separator, width, schema):
            return HeaderInfo(first_row, index, _split_names(lines[index], separator, schema))
    previous = max((index for index in rows if index < first_row), default=None)
    if previous is not None and _is_unknown_header(rows[previous], separator, template, schema):
        return HeaderInfo(first_row, previous, rows[previous])
    return HeaderInfo(first_row, None, [])


def _select_template_row(rows: list[list[str]]) -> list[str]:
    """Return the last row of median width, as the example of a data row."""
    width = sorted(map(len, rows))[len(rows) // 2]
    return next(row for row in reversed(rows) if len(row) == width)


def _split_cells(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _split_names(line: str, separator: str, schema: TableSchema) -> list[str]:
    line = re.sub(r"^[#/%]+ *(\w+: )?", "", line)
    if separator != WHITESPACE and separator in line:
        return _split_cells(line, separator)
    line = re.sub("[,;|]", " ", line)
    spaces_in_ids = "".join(rf"|(?<={prefix}) (?=id\b)" for prefix in schema.name_prefixes)
    return _split_cells(re.sub(rf"(?i)\s+(?=[(\[]){spaces_in_ids}", "", line), WHITESPACE)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(f"{NUMBER_PATTERN} ?%?", cell))


def _is_complete_row(cells: list[str], schema: TableSchema) -> bool:
    """True for enough cells, including a number, of which none holds several values."""
    first_value = "|".join(["[-+.0-9]+", *schema.row_keywords])
    multiple_values = re.compile(rf"(?i)({first_value})(\s+[-+.0-9]+)+")
    return (
        len(cells) >= schema.min_row_width
        and any(map(_is_number, cells))
        and not any(map(multiple_values.fullmatch, cells))
    )


def _has_same_types(cells: list[str], template: list[str]) -> bool:
    return list(map(_is_number, cells)) == list(map(_is_number, template))


def _is_header(line: str, separator: str, width: int, schema: TableSchema) -> bool:
    names = _split_names(line, separator, schema)
    role_count = len({column.role for column in schema.match_columns(names)})
    could_be_sentence = (
        separator == WHITESPACE or separator not in line or re.match(COMMENT_PATTERN, line)
    )
    if could_be_sentence and schema.is_sentence(names):
        return False
    if could_be_sentence and len(names) != width:
        return role_count >= max(3, len(names) - 1)
    return role_count >= schema.min_header_roles


def _is_unknown_header(
    cells: list[str], separator: str, template: list[str], schema: TableSchema
) -> bool:
    """True for a header with unrecognised names. Skipping it could hide swapped columns."""
    if sum(map(bool, cells)) < max(2, sum(map(bool, template))):
        return False
    if separator != WHITESPACE:
        return len(cells) == len(template)
    if schema.is_sentence(cells):
        return False
    has_hint = any(
        column.role in schema.header_hint_roles for column in schema.match_columns(cells)
    )
    return len(cells) == len(template) and (has_hint or any(len(cell) == 1 for cell in cells))


def _is_title(line: str, cells: list[str], template: list[str]) -> bool:
    tokens = re.findall(r'[^\s,;|"]+', line)
    if not tokens or line.startswith("{"):  # JSON metadata
        return True
    has_same_width = len(cells) == len(template)
    id_shape = _get_shape(template[0])
    if id_shape in (_get_shape(cells[0]), _get_shape(tokens[0])) and "9" in id_shape:
        return False
    if id_shape == _get_shape(cells[0]) != "" and has_same_width:
        return False
    runs = groupby(_is_number(cell) and cell[-1].isdigit() for cell in cells)
    if any(is_numeric and len(list(run)) >= max(2, len(template) - 1) for is_numeric, run in runs):
        return False
    if has_same_width and all(cells[1:]):
        has_missing = any(re.fullmatch(MISSING_PATTERN, cell) for cell in cells[1:])
        return not has_missing and not any(map(_is_number, cells))
    alphabetic_count = sum(bool(re.fullmatch(r"\W*[^\W\d]{2,}\W*", token)) for token in tokens)
    numeric_count = sum(map(_is_number, tokens))
    is_single_cell = len(tokens) > 1 and not any(cells[1:])
    if alphabetic_count >= max(1 if is_single_cell else 2, numeric_count):
        return True
    return numeric_count == 0 and not re.search("[0-9]", tokens[0])


def _get_shape(cell: str) -> str:
    """Collapse each run of letters to `a` and of digits to `9`: `m12` and `node3` give `a9`."""
    return re.sub("[0-9]+", "9", re.sub(r"[^\W\d]+", "a", cell))
