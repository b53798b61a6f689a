"""The Q-values of `q-routing`: estimated delivery times, in rounds."""

from typing import NamedTuple

import numpy as np

from actors.routers.packet_queue import DESTINATION, QUEUED_ROUND, UNROUTABLE, PacketBatch
from actors.routers.route_table import decode_cost, encode_cost
from motehelm_core.jit import jit, jit_in_place, jit_inline
from motehelm_core.rng import derive_key, sample_uniform

_MAX_ESTIMATE_ROUNDS = 6000.0  # of a neighbour with no usable link; it takes 3 bytes in a message


class DelayTable(NamedTuple):
    link_offsets: np.ndarray
    etx: np.ndarray  # by link; a link is usable if this is finite
    q: np.ndarray  # by link and destination
    hop_delay: np.ndarray  # as `q`: the last packet's rounds in the queue, plus its attempts


@jit_in_place
def _find_minimum(table: DelayTable, mote: int, destination: int) -> tuple[float, int]:
    """Return the lowest Q-value of the mote's usable links, and how many have it."""
    minimum, tie_count = np.inf, 0
    for link in range(table.link_offsets[mote], table.link_offsets[mote + 1]):
        if np.isfinite(table.etx[link]) and table.q[link, destination] <= minimum:
            tie_count = tie_count + 1 if table.q[link, destination] == minimum else 1
            minimum = table.q[link, destination]
    return minimum, tie_count


@jit_in_place
def _select_link(table: DelayTable, mote: int, destination: int, sample: float) -> int:
    """`sample`, in [0, 1), breaks a tie."""
    minimum, tie_count = _find_minimum(table, mote, destination)
    remaining_count = int(sample * tie_count)
    for link in range(table.link_offsets[mote], table.link_offsets[mote + 1]):
        if np.isfinite(table.etx[link]) and table.q[link, destination] == minimum:
            if remaining_count == 0:
                return link
            remaining_count -= 1
    return UNROUTABLE


@jit
def select_links(
    table: DelayTable, batch: PacketBatch, rng_keys: np.ndarray, round_index: int
) -> np.ndarray:
    links, position = np.empty(len(batch.mote), np.int64), 0
    for row, mote in enumerate(batch.mote):
        position = position + 1 if row and batch.mote[row - 1] == mote else 1
        sample = sample_uniform(derive_key(rng_keys[mote], round_index), position)
        links[row] = _select_link(table, mote, batch.fields[row, DESTINATION], sample)
    return links


@jit
def find_greedy_links(table: DelayTable) -> np.ndarray:
    """Return a mask with the first link that has the lowest Q-value, by mote and destination."""
    is_greedy = np.zeros(table.q.shape, np.bool_)
    for mote in range(len(table.link_offsets) - 1):
        for destination in range(table.q.shape[1]):
            link = _select_link(table, mote, destination, 0.0)
            if link >= 0:
                is_greedy[link, destination] = True
    return is_greedy


@jit_in_place
def record_delays(
    table: DelayTable,
    batch: PacketBatch,
    links: np.ndarray,
    is_acknowledged: np.ndarray,
    attempt_count: np.ndarray,
    round_index: int,
    step_size: float,
) -> None:
    """An unacknowledged packet is still here, so its target is its attempts plus the Q-value."""
    for row, link in enumerate(links):
        waited_rounds = round_index - batch.fields[row, QUEUED_ROUND]
        destination = batch.fields[row, DESTINATION]
        table.hop_delay[link, destination] = waited_rounds + attempt_count[row]
        if not is_acknowledged[row]:
            table.q[link, destination] += step_size * attempt_count[row]


@jit
def build_feedback(
    table: DelayTable,
    address: np.ndarray,
    receivers: np.ndarray,
    links: np.ndarray,
    data_rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the links to answer and the messages. A burst for one destination gets one answer."""
    answered_links, rows, count = np.empty_like(links), np.zeros((len(links), 3), np.int64), 0
    for delivery, mote in enumerate(receivers):
        link, destination = links[delivery], data_rows[delivery, DESTINATION]
        if count and answered_links[count - 1] == link and rows[count - 1, 1] == destination:
            continue
        estimate = 0.0
        if destination != address[mote]:
            estimate = min(_find_minimum(table, mote, destination)[0], _MAX_ESTIMATE_ROUNDS)
        answered_links[count], rows[count, 1] = link, destination
        rows[count, 2] = encode_cost(estimate)
        count += 1
    return answered_links[:count], rows[:count]


@jit_inline
def update_delivery_time(q_value: float, delay: float, estimate: float, step_size: float) -> float:
    """Boyan and Littman's rule: the target is this hop's delay plus the neighbour's estimate."""
    return q_value + step_size * (delay + estimate - q_value)


@jit_in_place
def apply_feedback(
    table: DelayTable, links: np.ndarray, rows: np.ndarray, step_size: float
) -> None:
    for delivery, link in enumerate(links):
        beacon_number, destination = rows[delivery, 0], rows[delivery, 1]
        if beacon_number == 0 and 0 <= destination < table.q.shape[1]:
            estimate = min(decode_cost(rows[delivery, 2]), _MAX_ESTIMATE_ROUNDS)
            table.q[link, destination] = update_delivery_time(
                table.q[link, destination], table.hop_delay[link, destination], estimate, step_size
            )
