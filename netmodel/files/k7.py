"""Link traces, such as k7: repeated measurements on one or more channels."""

import re
from dataclasses import replace

import numpy as np

from motehelm_core.delimited.table import Table
from motehelm_core.delimited.text import make_file_error
from netmodel.files.ids import factorise_keys


def drop_aggregate_rows(table: Table) -> Table:
    """Remove k7 rows with an empty `src` or `dst`, which aggregate over several links."""
    if not is_k7(table):
        return table
    is_aggregate = table.is_missing("sender") | table.is_missing("receiver")
    if is_aggregate.all():
        raise table.make_first_row_error("no row has both a sender and a receiver")
    if not is_aggregate.any():
        return table
    skipped = table.skipped | {"no sender or receiver": int(is_aggregate.sum())}
    return replace(table.select_rows(~is_aggregate), skipped=skipped)


def select_channel_rows(table: Table, channel: int | None) -> np.ndarray:
    if channel is None:
        return np.ones(len(table), bool)
    if "channel" not in table.columns:
        raise make_file_error(
            table.path, f"channel {channel} was requested, but the file has no channel column"
        )
    channels = _parse_channels(table)
    if channel not in channels:
        channel_list = ", ".join(
            f"{number:g}" for number in np.unique(channels[~np.isnan(channels)])[:32]
        )
        raise make_file_error(
            table.path, f"the file has no channel {channel}, only {channel_list or 'empty cells'}"
        )
    return channels == channel


def _parse_channels(table: Table) -> np.ndarray:
    """Return each row's channel, or NaN if it is unknown."""
    channels = np.full(len(table), np.nan)
    is_known = ~table.is_missing("channel")
    channels[is_known] = table.select_rows(is_known).parse_numbers("channel")[0]
    return channels


def compute_link_means(
    table: Table, sender: np.ndarray, receiver: np.ndarray, value: np.ndarray
) -> np.ndarray:
    """Return, for each row, the mean of all measurements of its link."""
    _, link = np.unique(combine_keys(sender, receiver), return_inverse=True)
    order = np.argsort(value)  # makes the floating-point sums independent of row order
    total = np.bincount(link[order], value[order])[link]
    if is_k7(table):
        return total / _count_bursts(table, sender, link)
    return total / np.bincount(link)[link]


def is_k7(table: Table) -> bool:
    has_json = re.search(r'(?m)^"?\{', table.preamble) is not None
    has_counts = any(re.fullmatch(r"(?i)tx[\W_]*count", name) for name in table.column_names)
    return (has_json or has_counts) and {"channel", "probability"} <= table.columns.keys()


def _count_bursts(table: Table, sender: np.ndarray, link: np.ndarray) -> np.ndarray:
    """Returns, for each row, the number of bursts over which its link is averaged.

    A k7 trace may omit a burst that was lost, and the rows of one burst differ in their time. So
    a sender's count on a channel is the largest row count of its links there. A row with an unknown
    channel adds no burst to other links. A link with only such rows is compared with such rows.
    """
    is_known = ~table.is_missing("channel")
    channel = np.where(is_known, factorise_keys(table.get_cells("channel")) + 1, 0)
    _, row, row_counts = np.unique(
        combine_keys(link, channel), return_index=True, return_counts=True
    )
    _, group_first, group = np.unique(
        combine_keys(sender[row], channel[row]), return_index=True, return_inverse=True
    )
    burst_counts = np.zeros(len(group_first), np.int64)
    np.maximum.at(burst_counts, group, row_counts)
    group_row = row[group_first]
    known_counts, unknown_counts = (
        np.bincount(sender[group_row], burst_counts * mask[group_row])[sender]
        for mask in (is_known, ~is_known)
    )
    has_known_row = np.bincount(link, is_known)[link] > 0
    return np.where(
        has_known_row, np.maximum(known_counts, np.bincount(link)[link]), unknown_counts
    )


def combine_keys(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    return major.astype(np.int64) * (int(minor.max()) + 1) + minor
