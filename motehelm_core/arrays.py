"""Dictionaries of named arrays: checkpoints and tables, neither of which needs pickle."""

from collections.abc import Sequence

import numpy as np

State = dict[str, np.ndarray]
Columns = dict[str, np.ndarray]  # arrays with the same row count
Tables = dict[str, Columns]


def add_prefixes(**states: State) -> State:
    """Merge several states, naming each array `keyword/name`."""
    return {
        f"{prefix}/{name}": array
        for prefix, state in states.items()
        for name, array in state.items()
    }


def select_prefix(state: State, prefix: str, separator: str = "/") -> State:
    """The arrays under `prefix`, with it removed from their names."""
    prefix += separator
    return {
        name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)
    }


def select_rows(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def concatenate_rows(tables: Sequence[Columns]) -> Columns:
    """The rows of `tables`, in order. An empty dictionary has no rows."""
    nonempty = [table for table in tables if table]
    if not nonempty:
        return {}
    return {name: np.concatenate([table[name] for table in nonempty]) for name in nonempty[0]}


def split_evenly(item_count: int, part_count: int) -> list[int]:
    """The `part_count + 1` bounds of consecutive ranges whose lengths differ by at most 1."""
    return [item_count * index // part_count for index in range(part_count + 1)]
