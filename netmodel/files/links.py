"""Measured links, from probability tables, TOSSIM files, k7 traces and Cooja simulations."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm_core.delimited.table import Table, match_cells
from motehelm_core.delimited.text import FilePath, make_file_error
from netmodel.files.cooja import CoojaSimulation, build_edge_table
from netmodel.files.documents import read_document
from netmodel.files.ids import (
    encode_id_columns,
    find_first_occurrences,
    normalise_ids,
    parse_id_column,
    to_id_array,
)
from netmodel.files.k7 import compute_link_means, drop_aggregate_rows, select_channel_rows
from netmodel.files.link_history import build_link_history
from netmodel.files.positions import extract_simulation_positions
from netmodel.topology.layout import LinkHistory, LinkQuantity, MeasuredLinks

_QUANTITIES: tuple[LinkQuantity, ...] = ("probability", "gain_db", "bit_error_rate")


class LinksFile(NamedTuple):
    ids: np.ndarray
    links: MeasuredLinks  # ordered by sender, then receiver
    skipped: dict[str, int]  # counts of unusable rows, by reason


class _RowFilter:
    """A mask of the rows in use, and counts of the skipped rows by reason."""

    def __init__(self, table: Table) -> None:
        self.is_used = np.ones(len(table), bool)
        self.skipped = dict(table.skipped)

    def skip_rows(self, rows: np.ndarray, reason: str) -> None:
        if count := int((rows & self.is_used).sum()):
            self.skipped[reason] = count
            self.is_used &= ~rows


def read_links(
    path: FilePath,
    ids: np.ndarray | None = None,
    *,
    channel: int | None = None,
    with_history: bool = False,
) -> LinksFile:
    """Return the links between `ids`, or between all motes in the file.

    A trace is averaged over its channels unless `channel` is given, and over time unless
    `with_history`. Invalid input raises InputError.
    """
    return extract_links(path, read_document(path), ids, channel, with_history)


def extract_links(
    path: FilePath,
    document: CoojaSimulation | Table,
    ids: np.ndarray | None,
    channel: int | None,
    with_history: bool = False,
) -> LinksFile:
    """As `read_links`, for a parsed file."""
    if isinstance(document, Table):
        return _extract_table_links(document, ids, channel, with_history)
    table = build_edge_table(path, document, channel)
    if ids is None:
        ids = extract_simulation_positions(path, document).layout.ids
    return _extract_table_links(table, ids, None, with_history)


def _extract_table_links(
    table: Table, ids: np.ndarray | None, channel: int | None, with_history: bool
) -> LinksFile:
    table, noise = _split_link_and_noise_rows(table)
    table = drop_aggregate_rows(table)
    quantity = next((name for name in _QUANTITIES if name in table.columns), None)
    if quantity is None:
        raise table.make_header_error("no column is named probability, pdr, gain or ber")
    if with_history and "time" not in table.columns:
        raise make_file_error(table.path, "network.replay_links needs a column named time")
    id_columns = [
        parse_id_column(table, "sender"),
        parse_id_column(table, "receiver"),
        parse_id_column(noise, "id"),
    ]
    file_ids, columns = encode_id_columns(id_columns)
    ids = to_id_array(file_ids) if ids is None else np.asarray(ids, str)
    mote_keys = normalise_ids(pa.array(ids.tolist(), pa.string()))
    index = pc.index_in(normalise_ids(file_ids), mote_keys).fill_null(-1).to_numpy()
    sender, receiver, noise_mote = (index[column] for column in columns)
    if not ((sender >= 0) & (receiver >= 0)).any():
        table.reject_rows(sender < 0, _describe_unmatched_id(ids), "sender")
        table.reject_rows(receiver < 0, _describe_unmatched_id(ids), "receiver")
    value = _parse_values(table, quantity)
    pair = sender.astype(np.int64) * len(ids) + receiver

    rows = _RowFilter(table)
    rows.skip_rows(np.isnan(value), f"no {quantity.removesuffix('_db').replace('_', ' ')}")
    if channel is not None and "channel" in table.columns:
        rows.skip_rows(table.is_missing("channel"), "unknown channel")
    rows.is_used &= select_channel_rows(table, channel)
    is_trace = "time" in table.columns or "channel" in table.columns
    history = None
    if is_trace and len(used := np.flatnonzero(rows.is_used)):
        trace = table.select_rows(used), columns[0][used], columns[1][used], value[used]
        if with_history:
            history = build_link_history(*trace)
            history = history._replace(link=used[history.link])
            value[used] = _compute_best_values(history, quantity, pair)[used]
        else:
            value[used] = compute_link_means(*trace)
    rows.skip_rows((sender < 0) | (receiver < 0), "id with no position")
    rows.skip_rows(sender == receiver, "self link")
    if not is_trace:
        rows.skip_rows(
            _find_duplicates(table, np.where(rows.is_used, pair, -1), value, "link"), "repeated"
        )
    if quantity == "probability":
        rows.skip_rows(value == 0, "zero probability")
    selected = np.flatnonzero(rows.is_used)[np.unique(pair[rows.is_used], return_index=True)[1]]

    noise_dbm = _parse_noise_floors(noise, noise_mote, len(ids))
    if unmatched_count := int((noise_mote < 0).sum()):
        rows.skipped["noise of an id with no position"] = unmatched_count
    if history is not None:
        history = LinkHistory(*(column[rows.is_used[history.link]] for column in history))
        history = history._replace(link=pair[selected].searchsorted(pair[history.link]))
    links = MeasuredLinks(
        sender[selected], receiver[selected], value[selected], quantity, noise_dbm, history
    )
    return LinksFile(ids, links, rows.skipped)


def _compute_best_values(
    history: LinkHistory, quantity: LinkQuantity, pair: np.ndarray
) -> np.ndarray:
    """Return, for each row, the best value in the history of its link."""
    sign = -1 if quantity == "bit_error_rate" else 1
    _, link = np.unique(pair, return_inverse=True)
    best = np.full(len(pair), -np.inf)
    np.maximum.at(best, link[history.link], sign * history.value)
    return sign * best[link]


def _split_link_and_noise_rows(table: Table) -> tuple[Table, Table]:
    """Return the link rows and TOSSIM's noise rows, each with roles assigned."""
    keyword = table.get_cells_at(0)
    is_gain = match_cells(keyword, "(?i)gain") & (table.width == 4)
    is_noise = match_cells(keyword, "(?i)noise") & is_gain.any()
    noise = table.select_rows(is_noise).assign_roles("keyword", "id", "noise", "deviation")
    if is_gain.any():
        table.reject_rows(~is_gain & ~is_noise, "this row starts with neither `gain` nor `noise`")
        gains = table.select_rows(is_gain).assign_roles("keyword", "sender", "receiver", "gain_db")
        return gains, noise
    if table.column_names:
        if "x" in table.columns and "sender" not in table.columns:
            raise table.make_header_error("these are positions, not links")
        table.require_columns("sender", "receiver")
        return table, noise
    if table.width < 3:
        cause = "a row needs a sender, a receiver, and a probability or a gain in dB"
        raise table.make_first_row_error(cause)
    quantity = "probability"
    if table.separator == ":" or str(table.path).lower().removesuffix(".gz").endswith(".nss"):
        quantity = "bit_error_rate"
    elif 2 * match_cells(table.get_cells_at(2), r"[-−][0-9].*").sum() > len(table):
        quantity = "gain_db"
    table = table.assign_roles("sender", "receiver", quantity)
    table.reject_rows(
        match_cells(table.get_cells("receiver"), r"-[0-9.,]+|[0-9]*[.,]0*[1-9][0-9]*"),
        "looks like a coordinate; if these are links, add the header `sender receiver probability`",
        "receiver",
    )
    return table, noise


def _describe_unmatched_id(ids: np.ndarray) -> str:
    examples = ", ".join(map(str, ids[:3]))
    return f"has no position, and no row links two motes that have one (such as {examples})"


def _parse_values(table: Table, quantity: LinkQuantity) -> np.ndarray:
    """Return the column `quantity`, with NaN where it is missing."""
    value = np.full(len(table), np.nan)
    is_present = ~table.is_missing(quantity)
    if not is_present.any():
        raise table.make_first_row_error(f"no row has a {quantity}")
    rows = table.select_rows(is_present)
    value[is_present] = rows.parse_numbers(quantity, allow_percent_sign=quantity == "probability")[
        0
    ]
    if quantity == "gain_db":
        table.reject_rows(value > 0, "is above 0; a gain in dB is minus the path loss", quantity)
    else:
        table.reject_rows(
            value > 1, "is above 1; a percentage needs a % in its cell or header", quantity
        )
        table.reject_rows(value < 0, "is below 0", quantity)
    return value


def _find_duplicates(
    table: Table, key: np.ndarray, value: np.ndarray, description: str
) -> np.ndarray:
    """Return a mask of duplicate rows, and reject conflicting ones. Negative keys are ignored."""
    first_row = find_first_occurrences(key)
    is_duplicate = (first_row != np.arange(len(key))) & (key >= 0)
    is_conflict = is_duplicate & (value != value[first_row])
    line = table.line_numbers[first_row[is_conflict.argmax()]]
    table.reject_rows(is_conflict, f"this {description} has a different value on line {line}")
    return is_duplicate


def _parse_noise_floors(noise: Table, mote_index: np.ndarray, mote_count: int) -> np.ndarray | None:
    if not len(noise):
        return None
    floor_dbm = noise.parse_numbers("noise")[0]
    noise.reject_rows(floor_dbm >= 0, "is not a noise floor in dBm, which is below 0", "noise")
    _find_duplicates(noise, mote_index, floor_dbm, "noise floor")
    noise_dbm = np.full(mote_count, np.nan)
    noise_dbm[mote_index[mote_index >= 0]] = floor_dbm[mote_index >= 0]
    return noise_dbm
