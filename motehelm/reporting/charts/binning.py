"""Reduce a long series to a bounded number of points."""

import numpy as np


def compute_bin_starts(row_count: int, max_bin_count: int) -> np.ndarray:
    """The start indices of at most `max_bin_count` bins of nearly equal size."""
    bin_count = min(row_count, max_bin_count)
    return np.arange(bin_count) * row_count // max(bin_count, 1)


def compute_bin_means(values: np.ndarray, bin_starts: np.ndarray) -> np.ndarray:
    bin_sizes = np.diff(bin_starts, append=len(values))
    return np.add.reduceat(values.astype(float), bin_starts) / bin_sizes


def format_bin_ranges(values: np.ndarray, bin_starts: np.ndarray) -> list[str]:
    """The first and last of the integer `values` in each bin, such as "40 to 79"."""
    last_indices = np.append(bin_starts[1:], len(values)) - 1
    return format_ranges(values[bin_starts], values[last_indices])


def format_ranges(first_values: np.ndarray, last_values: np.ndarray) -> list[str]:
    return [
        f"{first:,}" if first == last else f"{first:,} to {last:,}"
        for first, last in zip(first_values.tolist(), last_values.tolist(), strict=True)
    ]
