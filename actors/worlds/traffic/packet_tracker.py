"""The outcome of every packet, from the events that the motes report.

A lost acknowledgement leaves copies of a packet at two motes, so the tracker counts copies. A
packet is delivered when its first copy arrives, and dropped when its last copy is gone. A delayed
message can restore a copy, which reverses the drop. The region that owns the origin tracks it.
"""

from typing import NamedTuple

import numpy as np

from actors.worlds.traffic import events as kinds
from actors.worlds.traffic.events import KIND, MOTE, PACKET_KEY, VALUE, decode_packet_key
from motehelm_core.jit import jit_in_place, jit_inline

# The columns of an entry. OUTCOME is 0 while the packet is queued, and then a column of the totals.
KEY, COPY_COUNT, OUTCOME, LAST_ROUND, LAST_DROP, ARRIVAL_HOPS = range(6)
ENTRY_COLUMN_COUNT = 6

# The columns of an origin's totals, followed by one for each of DROP_CAUSES. UNKNOWN_COPIES are
# those in queues with no entry, which only a forged message can create.
GENERATED, DELIVERED, ARRIVALS, LATENCY_ROUNDS, HOPS, UNKNOWN_COPIES, FIRST_CAUSE = range(7)
TOTAL_COLUMN_COUNT = FIRST_CAUSE + len(kinds.DROP_CAUSES)

# The columns of a mote's queue statistics. NEXT_HOP is -1 until a packet is acknowledged.
QUEUE_LENGTH, FORWARDED_COUNT, NEXT_HOP = range(3)

_KIND_COUNT = kinds.FORWARDED + len(kinds.DROP_CAUSES)


class Tracker(NamedTuple):
    """All arrays are int64."""

    entries: np.ndarray  # by packet, with ascending keys; the rows after `entry_count` are free
    entry_count: np.ndarray  # shape (1,)
    totals: np.ndarray  # by owned mote
    positions: np.ndarray  # by global index: an owned mote's row in `totals`
    index_cache: np.ndarray  # direct-mapped guesses of entries' indices; its length is a power of 2


@jit_in_place
def update_queue_statistics(
    statistics: np.ndarray, positions: np.ndarray, events: np.ndarray, motes_per_replica: int
) -> None:
    """`events` are those that the owned motes reported."""
    for event in range(len(events)):
        kind, row = events[event, KIND], positions[events[event, MOTE]]
        statistics[row, QUEUE_LENGTH] += _get_copy_change(kind)
        if kind == kinds.FORWARDED:
            statistics[row, FORWARDED_COUNT] += 1
            statistics[row, NEXT_HOP] = events[event, VALUE] % motes_per_replica


@jit_in_place
def _get_copy_change(kind: int) -> int:
    return -1 if kind >= kinds.FORWARDED else int(kind != kinds.ARRIVED)


@jit_inline
def _get_cache_slot(index_cache: np.ndarray, key: int) -> int:
    """Packets of nearby origins get nearby slots, so that events in mote order hit the CPU's cache."""
    created_round, origin = decode_packet_key(key)
    return (origin * 8 + (created_round + (key & kinds.MAX_NEW_PACKETS)) % 7) & (
        len(index_cache) - 1
    )


@jit_inline
def _find_entry(tracker: Tracker, key: int) -> int:
    """Return the index of `key`, or -1."""
    entries, entry_count = tracker.entries, tracker.entry_count[0]
    slot = _get_cache_slot(tracker.index_cache, key)
    low, high = tracker.index_cache[slot], entry_count
    if low >= entry_count or entries[low, KEY] != key:
        low = 0
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if entries[middle, KEY] < key else (low, middle)
        tracker.index_cache[slot] = low
    return low if low < entry_count and entries[low, KEY] == key else -1


@jit_in_place
def apply_events(
    tracker: Tracker,
    events: np.ndarray,
    round_index: int,
    changes: np.ndarray,
    delivered_counts: np.ndarray,
    deliveries: np.ndarray,
) -> int:
    """Apply one round's `events` of the owned origins. Only those of generation need an order.

    Add the changes of the totals to `changes`, which is by replica, and the deliveries to
    `delivered_counts`, which is by owned mote. Write the origin and the latency of each packet
    delivered to `deliveries`, and return their count. It and `entries` need a row for each event.
    """
    entries, entry_count, totals, positions, index_cache = tracker
    motes_per_replica = len(positions) // len(changes)
    for event in range(len(events)):
        if events[event, KIND] == kinds.GENERATED:
            for column in range(ENTRY_COLUMN_COUNT):
                entries[entry_count[0], column] = 0
            entries[entry_count[0], KEY] = events[event, PACKET_KEY]
            index_cache[_get_cache_slot(index_cache, events[event, PACKET_KEY])] = entry_count[0]
            entry_count[0] += 1
            totals[positions[events[event, MOTE]], GENERATED] += 1
            changes[events[event, MOTE] // motes_per_replica, GENERATED] += 1
    indices, delivery_count = deliveries[:, 0], 0  # each is read before its row is overwritten
    for event in range(len(events)):
        indices[event] = _apply_event(tracker, events[event], round_index)
    for index in indices:
        if index >= 0 and _update_outcome(tracker, index, round_index, changes):
            created_round, origin = decode_packet_key(entries[index, KEY])
            deliveries[delivery_count, 0] = origin
            deliveries[delivery_count, 1] = round_index - created_round + 1
            delivery_count += 1
            delivered_counts[positions[origin]] += 1
    return delivery_count


@jit_inline
def _apply_event(tracker: Tracker, event: np.ndarray, round_index: int) -> int:
    """Return the index of the packet's entry, or -1."""
    entries, _, totals, positions, _ = tracker
    kind, row = event[KIND], positions[decode_packet_key(event[PACKET_KEY])[1]]
    index = _find_entry(tracker, event[PACKET_KEY])
    if index < 0:
        totals[row, UNKNOWN_COPIES] += _get_copy_change(kind)
        return index
    entries[index, COPY_COUNT] += _get_copy_change(kind)
    entries[index, LAST_ROUND] = round_index
    if kind == kinds.ARRIVED:
        totals[row, ARRIVALS] += 1
        hop_count = entries[index, ARRIVAL_HOPS]
        entries[index, ARRIVAL_HOPS] = min(hop_count, event[VALUE]) if hop_count else event[VALUE]
    elif kind > kinds.FORWARDED:
        drop = round_index * _KIND_COUNT + kind - kinds.FORWARDED
        entries[index, LAST_DROP] = max(entries[index, LAST_DROP], drop)
    return index


@jit_inline
def _update_outcome(tracker: Tracker, index: int, round_index: int, changes: np.ndarray) -> bool:
    """Return whether the packet has just been delivered."""
    entry, outcome = tracker.entries[index], 0
    if entry[ARRIVAL_HOPS]:
        outcome = DELIVERED
    elif entry[COPY_COUNT] == 0:
        outcome = FIRST_CAUSE + entry[LAST_DROP] % _KIND_COUNT
    if outcome == entry[OUTCOME]:
        return False
    created_round, origin = decode_packet_key(entry[KEY])
    replica = origin // (len(tracker.positions) // len(changes))
    for counts in (tracker.totals[tracker.positions[origin]], changes[replica]):
        counts[entry[OUTCOME]] -= entry[OUTCOME] > 0
        counts[outcome] += outcome > 0
        if outcome == DELIVERED:
            counts[LATENCY_ROUNDS] += round_index - created_round + 1
            counts[HOPS] += entry[ARRIVAL_HOPS]
    entry[OUTCOME] = outcome
    return outcome == DELIVERED


@jit_in_place
def remove_expired_entries(tracker: Tracker, round_index: int) -> None:
    """Forget each packet of which no copy is queued, and no delayed message can restore one."""
    entries, kept_count = tracker.entries, 0
    oldest_round = round_index - kinds.MAX_MESSAGE_AGE_ROUNDS
    for index in range(tracker.entry_count[0]):
        if entries[index, COPY_COUNT] or entries[index, LAST_ROUND] >= oldest_round:
            for column in range(ENTRY_COLUMN_COUNT):
                entries[kept_count, column] = entries[index, column]
            kept_count += 1
    tracker.entry_count[0] = kept_count
