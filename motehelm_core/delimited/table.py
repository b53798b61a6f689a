"""A parsed table, with conversion and validation of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm_core.delimited.columns import Column
from motehelm_core.delimited.dialect import MISSING_PATTERN, NUMBER_PATTERN, WHITESPACE
from motehelm_core.delimited.text import FilePath, make_file_error
from motehelm_core.errors import InputError

_THOUSANDS_PATTERN = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"


def match_cells(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Table:
    path: FilePath
    separator: str
    preamble: str  # the title and comments above the first row
    header_line: int | None
    column_names: list[str]
    line_numbers: np.ndarray  # per row
    row_offsets: np.ndarray  # per row: the index of its first cell in `cells`
    row_widths: np.ndarray  # per row: the cell count, excluding trailing empty cells
    cells: pa.Array
    columns: dict[str, Column] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.line_numbers)

    @property
    def width(self) -> int:
        """The most common row width; the larger one in a tie."""
        counts = np.bincount(self.row_widths)
        return int(np.flatnonzero(counts == counts.max())[-1])

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            line_numbers=self.line_numbers[rows],
            row_offsets=self.row_offsets[rows],
            row_widths=self.row_widths[rows],
        )

    def assign_roles(self, *roles: str) -> Self:
        """Assign `roles` by position, in a table that has no header."""
        self.reject_rows(
            self.row_widths > len(roles),
            f"this row has more than the {len(roles)} cells expected ({', '.join(roles)}); "
            "add a header to name the columns, or start a title with #",
        )
        return replace(self, columns={role: Column(role, i) for i, role in enumerate(roles)})

    def require_columns(self, *roles: str) -> None:
        for role in roles:
            if role not in self.columns:
                raise self.make_header_error(f"no column is named {role}; a title can start with #")

    def make_header_error(self, cause: str) -> InputError:
        names = ", ".join(self.column_names)[:200]
        return make_file_error(self.path, f"{cause} (the header has: {names})", self.header_line)

    def make_first_row_error(self, cause: str) -> InputError:
        return make_file_error(self.path, cause, int(self.line_numbers[0]))

    def reject_rows(self, is_invalid: np.ndarray, cause: str, role: str | None = None) -> None:
        """Raise InputError for the first invalid row, quoting its cell in the column `role`."""
        if is_invalid.any():
            row = int(is_invalid.argmax())
            if role is not None:
                cause = f"{role} {self.get_cells(role)[row].as_py()[:60]!r} {cause}"
            raise make_file_error(self.path, cause, int(self.line_numbers[row]))

    def reject_short_rows(self, mask: np.ndarray | bool = True) -> None:
        """With whitespace separators, a missing cell would shift later cells by one column."""
        if self.separator == WHITESPACE:
            is_short = mask & (self.row_widths < self.width)
            self.reject_rows(is_short, f"this row has fewer cells than the usual {self.width}")

    def get_cells_at(self, position: int) -> pa.Array:
        """Return one column's cells, with empty strings where a row is too short."""
        index = pa.array(self.row_offsets + position, mask=self.row_widths <= position)
        return self.cells.take(index).fill_null("")

    def get_cells(self, role: str) -> pa.Array:
        return self.get_cells_at(self.columns[role].position)

    def is_missing(self, role: str) -> np.ndarray:
        return match_cells(self.get_cells(role), MISSING_PATTERN)

    def parse_numbers(self, *roles: str, allow_percent_sign: bool = False) -> np.ndarray:
        """Return an array of shape (roles, rows). The decimal mark is inferred across `roles`."""
        cells_by_role = {
            role: pc.replace_substring(self.get_cells(role), "−", "-") for role in roles
        }
        comma_cells = [
            cells.filter(pc.match_substring(cells, ",")) for cells in cells_by_role.values()
        ]
        values = np.empty((len(roles), len(self)))
        for column, (role, cells) in zip(values, cells_by_role.items(), strict=True):
            is_percent = np.full(len(self), self.columns[role].unit == "%")
            if allow_percent_sign:
                is_percent |= pc.ends_with(cells, "%").to_numpy(zero_copy_only=False)
                cells = pc.utf8_rtrim(cells, " %")
            if not (is_valid := match_cells(cells, NUMBER_PATTERN)).all():
                hint = "; if this line is a title, start it with #" if not is_valid[0] else ""
                self.reject_rows(
                    ~is_valid, "is not a number" + ("" if self.column_names else hint), role
                )
            if any(map(len, comma_cells)):
                cells = self._normalise_decimal_marks(role, cells, pa.concat_arrays(comma_cells))
            column[:] = cells.cast(pa.float64()).to_numpy() / np.where(is_percent, 100, 1)
            self.reject_rows(~np.isfinite(column), "is too large", role)
        return values

    def _normalise_decimal_marks(
        self, role: str, cells: pa.Array, comma_cells: pa.Array
    ) -> pa.Array:
        ambiguous_mark = "," if match_cells(comma_cells, _THOUSANDS_PATTERN).all() else "."
        self.reject_rows(
            match_cells(cells, _THOUSANDS_PATTERN.replace(".,", ambiguous_mark)),
            "could be a decimal or a number of thousands; "
            "write the file with decimal points and no thousands separator",
            role,
        )
        return pc.replace_substring(cells, ",", ".")


def build_table(
    path: FilePath, roles: Sequence[str], rows: list[list[str]], line_numbers: list[int]
) -> Table:
    """Return a table of `rows` parsed from another format, each with one cell per role."""
    return Table(
        path,
        separator="",
        preamble="",
        header_line=None,
        column_names=list(roles),
        line_numbers=np.array(line_numbers),
        row_offsets=np.arange(len(rows)) * len(roles),
        row_widths=np.full(len(rows), len(roles)),
        cells=pa.array(rows).flatten(),
    ).assign_roles(*roles)
