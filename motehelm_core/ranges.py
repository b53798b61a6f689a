"""Indexing of ragged arrays, in which each item has a range of consecutive rows."""

import numpy as np

from motehelm_core.jit import jit


@jit
def expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + length)` for each pair of `starts` and `lengths`."""
    rows, position = np.empty(lengths.sum(), np.int64), 0
    for item in range(len(starts)):
        for offset in range(lengths[item]):
            rows[position + offset] = starts[item] + offset
        position += lengths[item]
    return rows


def find_item_rows(row_counts: np.ndarray, items: np.ndarray | slice) -> np.ndarray | slice:
    """The rows of `items`, where item i has `row_counts[i]` rows. A slice gives a slice."""
    if isinstance(items, slice):
        start = int(row_counts[: items.start].sum())
        return slice(start, start + int(row_counts[items].sum()))
    lengths = row_counts[items].astype(np.int64)
    return expand_ranges(row_counts.cumsum(dtype=np.int64)[items] - lengths, lengths)
