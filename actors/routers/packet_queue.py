"""Each mote's packet queue: a ring buffer, with duplicate suppression and the rules for drops."""

from typing import NamedTuple

import numpy as np

from actors.worlds.traffic import events as kinds
from actors.worlds.traffic.events import EventBuffer, append_event, encode_packet_key
from motehelm_core.jit import jit, jit_in_place, jit_inline
from motehelm_core.rng import derive_key

# The fields of a queued packet. ORIGIN is an index within the replica. DESTINATION is one too,
# or 0 for any sink. A data message has the first HEADER_LENGTH fields, and then the payload.
# The payload stands for 8 bytes of readings. It is a hash of the header, so it reveals corruption.
ORIGIN, CREATED_ROUND, SEQUENCE, DESTINATION, HOP_COUNT = range(5)
QUEUED_ROUND, FAILED_ATTEMPTS = 5, 6
FAILED_NEXT_HOP = 7  # the global index of the neighbour that did not acknowledge the last send
FIELD_COUNT = 8
HEADER_LENGTH = PAYLOAD = 5

# In place of a link index: the packet keeps its position, or moves to the back of the queue.
HOLD, UNROUTABLE = -1, -2

MAX_FAILED_ATTEMPTS = 256  # of one packet at one mote, including the MAC's retries
SIGNATURE_COUNT = 32  # the receptions that a mote remembers, to suppress duplicates


class Queues(NamedTuple):
    """Each array has one row per mote."""

    packets: np.ndarray  # int32, shape (motes, capacity, FIELD_COUNT)
    head: np.ndarray  # int32
    length: np.ndarray  # int32
    is_unroutable: np.ndarray  # whether the last packet that was served had no route
    signatures: np.ndarray  # uint32, shape (motes, SIGNATURE_COUNT), newest first
    global_index: np.ndarray  # int64
    address: np.ndarray  # int32: the DESTINATION that the mote accepts, or -1


class QueueLimits(NamedTuple):
    motes_per_replica: int
    destination_count: int
    hop_limit: int
    queues_new_packets: bool  # if False, a new packet goes to the front


class PacketBatch(NamedTuple):
    """The packets that the motes serve in one round, by mote and then in queue order."""

    mote: np.ndarray  # int64, the index in the group
    fields: np.ndarray  # int32, shape (packets, FIELD_COUNT)


@jit_inline
def _report_packet(
    events: EventBuffer, kind: int, mote: int, packet: np.ndarray, mote_count: int, value: int
) -> None:
    """`mote` is a global index, and `mote_count` that of one replica."""
    origin = mote - mote % mote_count + packet[ORIGIN]
    key = encode_packet_key(packet[CREATED_ROUND], origin, packet[SEQUENCE])
    append_event(events, kind, mote, key, value)


@jit_in_place
def _insert_packet(queues: Queues, mote: int, packet: np.ndarray, at_front: bool) -> None:
    capacity = queues.packets.shape[1]
    if queues.length[mote] == 0:
        queues.head[mote] = 0  # so that a short queue stays within one cache line
    elif at_front:
        queues.head[mote] = (queues.head[mote] + capacity - 1) % capacity
    position = (queues.head[mote] + (0 if at_front else queues.length[mote])) % capacity
    for field in range(FIELD_COUNT):
        queues.packets[mote, position, field] = packet[field]
    queues.length[mote] += 1


@jit_in_place
def _enqueue_or_drop(
    queues: Queues, limits: QueueLimits, mote: int, packet: np.ndarray, events: EventBuffer
) -> None:
    if packet[HOP_COUNT] >= limits.hop_limit:
        cause = kinds.HOP_LIMIT
    elif queues.length[mote] == queues.packets.shape[1]:
        cause = kinds.NO_ROUTE if queues.is_unroutable[mote] else kinds.QUEUE_FULL
    else:
        at_front = packet[HOP_COUNT] == 0 and not limits.queues_new_packets
        _insert_packet(queues, mote, packet, at_front)
        return
    _report_packet(events, cause, queues.global_index[mote], packet, limits.motes_per_replica, 0)


@jit
def enqueue_generated(
    queues: Queues,
    limits: QueueLimits,
    motes: np.ndarray,
    states: np.ndarray,
    round_index: int,
    events: EventBuffer,
) -> None:
    """Add the packets that `states` announce to each of `motes`, with at most two events each."""
    packet, mote_count = np.zeros(FIELD_COUNT, np.int32), limits.motes_per_replica
    for mote in motes:
        global_index = queues.global_index[mote]
        packet[ORIGIN] = global_index % mote_count
        packet[CREATED_ROUND] = packet[QUEUED_ROUND] = round_index
        packet[DESTINATION] = (states[mote] >> kinds.SEQUENCE_BITS) % limits.destination_count
        for sequence in range(states[mote] & kinds.MAX_NEW_PACKETS):
            packet[SEQUENCE] = sequence
            _report_packet(events, kinds.GENERATED, global_index, packet, mote_count, 0)
            _enqueue_or_drop(queues, limits, mote, packet, events)


@jit
def copy_packets(queues: Queues, counts: np.ndarray, removes: bool) -> PacketBatch:
    """Return the first `counts` packets of each queue."""
    packets, head, length = queues.packets, queues.head, queues.length
    motes = np.empty(counts.sum(), np.int64)
    fields = np.empty((len(motes), FIELD_COUNT), np.int32)
    row, capacity = 0, packets.shape[1]
    for mote in range(len(counts)):
        for offset in range(counts[mote]):
            motes[row] = mote
            for field in range(FIELD_COUNT):
                fields[row, field] = packets[mote, (head[mote] + offset) % capacity, field]
            row += 1
        if removes and counts[mote]:
            head[mote] = (head[mote] + counts[mote]) % capacity
            length[mote] -= counts[mote]
    return PacketBatch(motes, fields)


@jit_inline
def _hash_header(header: np.ndarray) -> np.uint64:
    digest = np.uint64(0)
    for field in range(HEADER_LENGTH):
        digest = derive_key(digest, header[field])
    return digest


@jit_inline
def _get_payload(header_hash: np.uint64) -> int:
    """Bit 52 is set, so that every payload has the same encoded size, and is exact as a float."""
    return int(np.int64(header_hash >> np.uint64(12))) | 2**52


@jit
def build_data_rows(fields: np.ndarray, row_length: int) -> np.ndarray:
    """Return a message for each packet. Its entries after the payload are zero."""
    rows = np.zeros((len(fields), row_length), np.int64)
    for index in range(len(fields)):
        for field in range(HEADER_LENGTH):
            rows[index, field] = fields[index, field]
        rows[index, PAYLOAD] = _get_payload(_hash_header(rows[index]))
    return rows


@jit_in_place
def settle_packets(
    queues: Queues,
    limits: QueueLimits,
    batch: PacketBatch,
    links: np.ndarray,
    link_neighbour: np.ndarray,
    send_results: tuple[np.ndarray, np.ndarray],
    events: EventBuffer,
) -> None:
    """Release, drop or requeue each packet of `batch`, with at most one event each.

    `send_results` has the acknowledgement and attempt count of the packets that have a link.
    """
    is_acknowledged, attempt_count = send_results
    message, mote_count = len(attempt_count), limits.motes_per_replica
    for row in range(len(links) - 1, -1, -1):
        mote, packet, link = batch.mote[row], batch.fields[row], links[row]
        global_index = queues.global_index[mote]
        queues.is_unroutable[mote] = link == UNROUTABLE
        if link >= 0:
            message -= 1
            if is_acknowledged[message]:
                next_hop = link_neighbour[link]
                _report_packet(events, kinds.FORWARDED, global_index, packet, mote_count, next_hop)
                continue
            if attempt_count[message]:
                packet[FAILED_ATTEMPTS] += attempt_count[message]
                packet[FAILED_NEXT_HOP] = link_neighbour[link]
        if packet[FAILED_ATTEMPTS] >= MAX_FAILED_ATTEMPTS:
            _report_packet(events, kinds.RETRY_LIMIT, global_index, packet, mote_count, 0)
        else:
            _insert_packet(queues, mote, packet, link != UNROUTABLE)


@jit_inline
def _check_duplicate(signatures: np.ndarray, header_hash: np.uint64) -> bool:
    """Remember a new header. It includes the hop count, so a loop does not make a duplicate."""
    signature = np.uint32(header_hash) | np.uint32(1)
    for index in range(SIGNATURE_COUNT):
        if signatures[index] == signature:
            return True
    for index in range(SIGNATURE_COUNT - 1, 0, -1):
        signatures[index] = signatures[index - 1]
    signatures[0] = signature
    return False


@jit_inline
def _is_valid_header(row: np.ndarray, limits: QueueLimits, round_index: int) -> bool:
    return (
        (0 <= row[ORIGIN] < limits.motes_per_replica)
        & (0 <= row[CREATED_ROUND] <= round_index)
        & (0 <= row[SEQUENCE] <= kinds.MAX_NEW_PACKETS)
        & (0 <= row[DESTINATION] < limits.destination_count)
        & (0 <= row[HOP_COUNT] < limits.hop_limit)
    )


@jit
def enqueue_received(
    queues: Queues,
    limits: QueueLimits,
    receivers: np.ndarray,
    rows: np.ndarray,
    is_discarding: np.ndarray,
    round_index: int,
    events: EventBuffer,
) -> np.ndarray:
    """Consume, enqueue or drop each delivered data message, with at most two events each.

    A mote in the mask `is_discarding` drops what it should forward. Return a mask of the messages
    that are intact.
    """
    packet, mote_count = np.zeros(FIELD_COUNT, np.int32), limits.motes_per_replica
    is_intact = np.zeros(len(rows), np.bool_)
    for index, mote in enumerate(receivers):
        row, global_index = rows[index], queues.global_index[mote]
        header_hash = _hash_header(row)
        is_intact[index] = row[PAYLOAD] == _get_payload(header_hash)
        is_intact[index] &= _is_valid_header(row, limits, round_index)
        if not is_intact[index] or _check_duplicate(queues.signatures[mote], header_hash):
            continue
        for field in range(HEADER_LENGTH):
            packet[field] = row[field]
        packet[HOP_COUNT] += 1
        packet[QUEUED_ROUND] = round_index + 1
        if packet[DESTINATION] == queues.address[mote]:
            hop_count = packet[HOP_COUNT]
            _report_packet(events, kinds.ARRIVED, global_index, packet, mote_count, hop_count)
        else:
            _report_packet(events, kinds.RECEIVED, global_index, packet, mote_count, 0)
            if is_discarding[mote]:
                _report_packet(events, kinds.BLACK_HOLE, global_index, packet, mote_count, 0)
            else:
                _enqueue_or_drop(queues, limits, mote, packet, events)
    return is_intact


@jit_in_place
def report_drops(
    queues: Queues, limits: QueueLimits, batch: PacketBatch, cause: int, events: EventBuffer
) -> None:
    """Add one event for each packet of `batch`."""
    for row in range(len(batch.mote)):
        global_index = queues.global_index[batch.mote[row]]
        _report_packet(events, cause, global_index, batch.fields[row], limits.motes_per_replica, 0)
