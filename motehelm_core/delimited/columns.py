"""The interface through which a file reader tells the parser which columns it recognises."""

from collections.abc import Callable
from typing import NamedTuple


class Column(NamedTuple):
    role: str
    position: int
    unit: str = ""
    rank: int = 0  # of two columns with one role, the one with the lower rank is used


class TableSchema(NamedTuple):
    """The domain knowledge that separator and header detection need."""

    # Return the recognised columns among a header's names, in ascending order of rank.
    match_columns: Callable[[list[str]], list[Column]]
    # Return True for tokens that contain column names but form a sentence, not a header.
    is_sentence: Callable[[list[str]], bool]
    repeatable_roles: frozenset[str]  # several columns may have one of these
    header_hint_roles: frozenset[str]  # one such name marks a full-width line as a header
    row_keywords: tuple[str, ...]  # the first cell of a numeric row may be one of these
    name_prefixes: tuple[str, ...]  # one of these, a space and `id` form one column name
    min_row_width: int = 3  # the fewest cells of a complete row
    min_header_roles: int = 2  # the fewest recognised names of a header
