"""Combine the rows of several time slices or regions into one table."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from motehelm_core.arrays import Columns, Tables, concatenate_rows, select_rows

_SORT_COLUMNS = ("round", "exchange", "mote", "receiver", "sender")  # most significant first


def combine_tables(
    records: Sequence[Tables], combine_rows: Callable[[list[Columns]], Columns]
) -> Tables:
    """Apply `combine_rows` to the tables of each name."""
    names = dict.fromkeys(name for tables in records for name in tables)
    return {name: combine_rows([tables.get(name, {}) for tables in records]) for name in names}


def merge_region_rows(tables: list[Columns]) -> Columns:
    """The rows of all regions, in the order that one region would give. Each table is sorted."""
    nonempty = [table for table in tables if table and len(next(iter(table.values())))]
    if len(nonempty) <= 1:
        return (nonempty or tables)[0]
    merged = concatenate_rows(nonempty)
    names = [name for name in _SORT_COLUMNS if name in merged]
    if all(first[names[0]][-1] < second[names[0]][0] for first, second in pairwise(nonempty)):
        return merged
    return select_rows(merged, np.lexsort([merged[name] for name in reversed(names)]))


def find_mote_column(table: Columns) -> np.ndarray | None:
    """The column of mote indices by which `table` is sorted, if it has one."""
    sort_column = next((name for name in _SORT_COLUMNS if name in table), None)
    return table[sort_column] if sort_column in ("mote", "receiver") else None


def select_mote_rows(table: Columns, motes: slice) -> Columns:
    """The rows for a range of `motes`, or all rows of a table that is not sorted by mote."""
    if (row_motes := find_mote_column(table)) is None:
        return table
    bounds = np.array([motes.start, motes.stop], row_motes.dtype)
    return select_rows(table, slice(*row_motes.searchsorted(bounds)))
