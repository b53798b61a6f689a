"""The values of a link table's links over time, for `network.replay_links`."""

from typing import NamedTuple

import numpy as np

from motehelm_core.delimited.table import Table
from motehelm_core.delimited.times import parse_times_s
from netmodel.files.ids import factorise_keys
from netmodel.files.k7 import combine_keys, is_k7
from netmodel.topology.layout import LinkHistory


class _Measurements(NamedTuple):
    time_s: np.ndarray
    row: np.ndarray  # a row of the table that has this measurement's link
    channel: np.ndarray  # 0 if unknown
    value: np.ndarray

    def select_rows(self, rows: np.ndarray) -> _Measurements:
        return _Measurements(*(column[rows] for column in self))


def build_link_history(
    table: Table, sender: np.ndarray, receiver: np.ndarray, value: np.ndarray
) -> LinkHistory:
    """Return the changes of each link's value. `LinkHistory.link` holds a row of `table`.

    A link's value is the mean, over its channels, of the latest measurement on each.
    """
    channel = np.zeros(len(table), np.int64)
    if "channel" in table.columns:
        channel = (factorise_keys(table.get_cells("channel")) + 1) * ~table.is_missing("channel")
    _, first_row, link = np.unique(
        combine_keys(sender, receiver), return_index=True, return_inverse=True
    )
    measurements = _Measurements(parse_times_s(table), first_row[link], channel, value)
    if is_k7(table):
        measurements = _complete_bursts(measurements, sender)
    return _average_channels(measurements)


def _complete_bursts(measurements: _Measurements, sender: np.ndarray) -> _Measurements:
    """Add the bursts that a k7 trace omits because they were lost.

    A row with an unknown channel is used only for a link that has no other rows.
    """
    is_known = measurements.channel > 0
    has_known_row = np.bincount(measurements.row, is_known, len(sender)) > 0
    parts = [measurements.select_rows(~has_known_row[measurements.row])]
    for sender_rows in _split_by_key(np.flatnonzero(is_known), sender):
        links = np.unique(measurements.row[sender_rows])
        parts += [
            _complete_channel(measurements.select_rows(rows), links)
            for rows in _split_by_key(sender_rows, measurements.channel)
        ]
    return _Measurements(*map(np.concatenate, zip(*parts, strict=True)))


def _complete_channel(measurements: _Measurements, links: np.ndarray) -> _Measurements:
    """Give each of a sender's `links` the value 0 in its bursts on one channel that have no row.

    The bursts are those of the link with the most rows, and a row belongs to the nearest. Senders
    take turns, so the values of the first burst hold from time 0.
    """
    time_s, row, channel, value = measurements
    link = links.searchsorted(row)
    burst_s = np.unique(time_s[link == np.bincount(link).argmax()])
    burst = ((burst_s[:-1] + burst_s[1:]) / 2).searchsorted(time_s)
    is_lost = np.ones((len(burst_s), len(links)), bool)
    is_lost[burst, link] = False
    lost_burst, lost_link = is_lost.nonzero()
    time_s, link = np.r_[time_s, burst_s[lost_burst]], np.r_[link, lost_link]
    first_s = np.full(len(links), np.inf)
    np.minimum.at(first_s, link, time_s)
    return _Measurements(
        time_s * (time_s > first_s[link]),
        links[link],
        np.full(len(link), channel[0]),
        np.r_[value, np.zeros(len(lost_link))],
    )


def _split_by_key(rows: np.ndarray, key: np.ndarray) -> list[np.ndarray]:
    rows = rows[key[rows].argsort(kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(key[rows])) + 1) if len(rows) else []


def _average_channels(measurements: _Measurements) -> LinkHistory:
    parts = []
    time_s, row, channel, value = measurements
    for rows in _split_by_key(np.lexsort([value, time_s]), row):
        times_s = np.unique(time_s[rows])
        total, channel_count = np.zeros((2, len(times_s)))
        for series in _split_by_key(rows, channel):
            series_s, index = np.unique(time_s[series], return_inverse=True)
            means = np.bincount(index, value[series]) / np.bincount(index)
            latest = series_s.searchsorted(times_s, side="right") - 1
            total += means[latest] * (latest >= 0)
            channel_count += latest >= 0
        parts.append((times_s, np.full(len(times_s), row[rows[0]]), total / channel_count))
    history = LinkHistory(*map(np.concatenate, zip(*parts, strict=True)))
    order = history.time_s.argsort(kind="stable")
    return LinkHistory(*(column[order] for column in history))
