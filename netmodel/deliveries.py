"""Deliveries, the unit of accounting. A delivery is one packet in transit to one receiver.

A packet is the unit that a layer sends: a message above fragmentation, and a frame below it.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from motehelm_core.jit import jit, jit_in_place, jit_inline
from motehelm_core.rng import derive_key, sample_uniform
from netmodel.messages import BROADCAST, NeighbourGraph

NO_LINK = -1
ELSEWHERE = -2  # the destination of a unicast whose delivery belongs to another region


class DeliveryStatus(IntEnum):
    """DELIVERED, or the cause of the first rule that dropped the delivery.

    Checkpoints store these values, and kernels rely on DELIVERED being 0.
    """

    DELIVERED = 0
    SENDER_DOWN = 1
    AIRTIME = 2
    OUT_OF_RANGE = 3
    RECEIVER_DOWN = 4
    LOSS = 5
    WEAK_LINK = 6
    BURST = 7
    HALF_DUPLEX = 8
    COLLISION = 9
    PARTITION = 10
    FAULT_LOSS = 11
    JAM = 12
    NOT_RELAYED = 13
    CORRUPT = 14
    RUN_ENDED = 15
    RECEIVER_ASLEEP = 16
    ACCESS_FAILURE = 17


# The names in summaries, traces and checkpoints.
_NAME_BY_STATUS = {
    DeliveryStatus.DELIVERED: "delivered",
    DeliveryStatus.SENDER_DOWN: "sender_down",
    DeliveryStatus.AIRTIME: "airtime",
    DeliveryStatus.OUT_OF_RANGE: "out_of_range",
    DeliveryStatus.RECEIVER_DOWN: "receiver_down",
    DeliveryStatus.LOSS: "loss",
    DeliveryStatus.WEAK_LINK: "weak_link",
    DeliveryStatus.BURST: "burst",
    DeliveryStatus.HALF_DUPLEX: "half_duplex",
    DeliveryStatus.COLLISION: "collision",
    DeliveryStatus.PARTITION: "partition",
    DeliveryStatus.FAULT_LOSS: "fault_loss",
    DeliveryStatus.JAM: "jam",
    DeliveryStatus.NOT_RELAYED: "not_relayed",
    DeliveryStatus.CORRUPT: "corrupt",
    DeliveryStatus.RUN_ENDED: "run_ended",
    DeliveryStatus.RECEIVER_ASLEEP: "receiver_asleep",
    DeliveryStatus.ACCESS_FAILURE: "access_failure",
}
STATUS_NAMES = tuple(_NAME_BY_STATUS[status] for status in DeliveryStatus)  # indexed by status


class PacketBatch(NamedTuple):
    """The packets of one step, ordered by sender."""

    sender: np.ndarray  # int32 mote index
    destination: np.ndarray  # int32 mote index, BROADCAST or ELSEWHERE
    size: np.ndarray  # int32 payload size in bytes


class DeliveryBatch(NamedTuple):
    """Deliveries ordered by link index and packet index. Those with NO_LINK come last.

    Only `status` may be mutated: FanOut reuses the other arrays.
    """

    link_index: np.ndarray  # int32 index into a NeighbourGraph, or NO_LINK
    receiver: np.ndarray  # int32 mote index
    packet_index: np.ndarray  # int32
    status: np.ndarray  # uint8 DeliveryStatus

    def select_rows(self, rows: np.ndarray) -> DeliveryBatch:
        """`rows` is a boolean mask or an index array."""
        return DeliveryBatch(*(column[rows] for column in self))


class LogicalTime(NamedTuple):
    """When a batch is sent. With a packet's sender and ordinal, it keys every random sample."""

    round_index: int
    exchange_index: int
    step_index: int  # the hop of a flood, or the attempt or acknowledgement of a frame


class FanOut:
    """Expands packets into deliveries over a graph, and caches the latest expansion."""

    def __init__(self, graph: NeighbourGraph) -> None:
        mote_count = len(graph.offsets) - 1
        self.graph = graph
        self.out_degree = np.bincount(graph.sender, minlength=mote_count).astype(np.int32)
        self._packet_offsets = np.empty(mote_count + 1, np.uint32)
        self._cache_key: tuple[bytes, bytes] | None = None

    def expand_packets(self, packets: PacketBatch) -> DeliveryBatch:
        """Return one delivery per outgoing link for a broadcast, and one for a unicast."""
        cache_key = packets.sender.tobytes(), packets.destination.tobytes()
        if cache_key != self._cache_key:
            self._cache_key, self._cached_deliveries = cache_key, self._build_deliveries(packets)
        link_index, receiver, packet_index, status = self._cached_deliveries
        return DeliveryBatch(link_index, receiver, packet_index, status.copy())

    def _build_deliveries(self, packets: PacketBatch) -> DeliveryBatch:
        sender, destination, _ = packets
        # Unicasts alone, such as retries, are sorted, which avoids a pass over every link.
        sort_keys = np.empty(len(sender), np.int64)
        delivery_count, linked_count = _find_unicast_links(
            self.graph, sender, destination, sort_keys
        )
        if has_broadcast := delivery_count < 0:
            delivery_count = _index_packets(
                sender, destination, self.out_degree, self._packet_offsets
            )
        deliveries = DeliveryBatch(
            np.empty(delivery_count, np.int32),
            np.empty(delivery_count, np.int32),
            np.empty(delivery_count, np.int32),
            np.zeros(delivery_count, np.uint8),
        )
        if not delivery_count:
            return deliveries
        if has_broadcast:
            linked_count = _fill_linked(self.graph, self._packet_offsets, destination, deliveries)
        else:
            sort_keys[:linked_count].sort()
            _fill_sorted_unicasts(sort_keys[:linked_count], destination, *deliveries[:3])
        if linked_count < delivery_count:
            _fill_out_of_range(packets, deliveries, linked_count)
        return deliveries


@jit_inline
def count_deliveries(out_degree: int, destination: int) -> int:
    """Return the number of deliveries of one packet in this region."""
    return out_degree if destination == BROADCAST else int(destination != ELSEWHERE)


@jit_in_place
def _find_unicast_links(
    graph: NeighbourGraph, sender: np.ndarray, destination: np.ndarray, sort_keys: np.ndarray
) -> tuple[int, int]:
    """Write link index × 2³² + packet index for each packet that has a link.

    Return the counts of all deliveries and of those with a link, or -1 if there is a broadcast.
    """
    delivery_count = linked_count = 0
    for packet in range(len(sender)):
        if destination[packet] == BROADCAST:
            return -1, -1
        if destination[packet] != ELSEWHERE:
            delivery_count += 1
            receiver = uint32(destination[packet])
            for link in range(graph.offsets[receiver], graph.offsets[receiver + 1]):
                if graph.sender[uint64(link)] == sender[packet]:
                    sort_keys[linked_count] = link << 32 | packet
                    linked_count += 1
                    break
    return delivery_count, linked_count


@jit_in_place
def _fill_sorted_unicasts(
    sort_keys: np.ndarray,
    destination: np.ndarray,
    link_index: np.ndarray,
    receiver: np.ndarray,
    packet_index: np.ndarray,
) -> None:
    for delivery, key in enumerate(sort_keys):
        packet = uint32(key)
        link_index[delivery], packet_index[delivery] = key >> 32, packet
        receiver[delivery] = destination[packet]


@jit_in_place
def _index_packets(
    sender: np.ndarray, destination: np.ndarray, out_degree: np.ndarray, packet_offsets: np.ndarray
) -> int:
    """Write the index of each mote's first packet to `packet_offsets`, and count the deliveries."""
    delivery_count = packet = 0
    for mote in range(len(out_degree)):
        packet_offsets[mote] = packet
        while packet < len(sender) and sender[packet] == mote:
            delivery_count += count_deliveries(out_degree[mote], destination[packet])
            packet += 1
    packet_offsets[len(out_degree)] = packet
    return delivery_count


@jit_in_place
def _fill_linked(
    graph: NeighbourGraph,
    packet_offsets: np.ndarray,
    destination: np.ndarray,
    deliveries: DeliveryBatch,
) -> int:
    """Write the deliveries that have a link in `graph`, and return their count."""
    # Unsigned indices, here and in the other hot loops, avoid numba's negative-index check.
    count, one = uint64(0), uint64(1)
    for receiver in range(len(packet_offsets) - 1):
        for link in range(uint64(graph.offsets[receiver]), uint64(graph.offsets[receiver + 1])):
            sender = uint32(graph.sender[link])
            packet, stop = uint64(packet_offsets[sender]), uint64(packet_offsets[sender + one])
            while packet < stop:
                if destination[packet] == BROADCAST or destination[packet] == receiver:
                    deliveries.link_index[count] = link
                    deliveries.receiver[count] = receiver
                    deliveries.packet_index[count] = packet
                    count += one
                packet += one
    return count


def _fill_out_of_range(packets: PacketBatch, deliveries: DeliveryBatch, start: int) -> None:
    """Write, from row `start`, the unicasts that have no link to their destination."""
    is_unreachable = packets.destination >= 0
    is_unreachable[deliveries.packet_index[:start]] = False
    deliveries.link_index[start:] = NO_LINK
    deliveries.receiver[start:] = packets.destination[is_unreachable]
    deliveries.packet_index[start:] = np.flatnonzero(is_unreachable)
    deliveries.status[start:] = DeliveryStatus.OUT_OF_RANGE


@jit_inline
def derive_packet_key(mote_key: np.uint64, time: LogicalTime, ordinal: int) -> np.uint64:
    """Return the stream key of the packet with index `ordinal` among a mote's packets at `time`."""
    round_key = derive_key(mote_key, time.round_index)
    return derive_key(round_key, (time.exchange_index << 40) + (time.step_index << 32) + ordinal)


@jit
def derive_packet_keys(mote_keys: np.ndarray, sender: np.ndarray, time: LogicalTime) -> np.ndarray:
    """Return each packet's stream key, derived from the key of its sender."""
    keys = np.empty(len(sender), np.uint64)
    ordinal = 0
    for packet in range(uint64(len(sender))):
        ordinal = ordinal + 1 if packet > 0 and sender[packet] == sender[packet - uint64(1)] else 0
        keys[packet] = derive_packet_key(mote_keys[uint32(sender[packet])], time, ordinal)
    return keys


@jit
def sample_delivery(packet_key: np.uint64, sender: int, receiver: int) -> float:
    """Return the uniform sample of one delivery.

    It is keyed on the difference of the global indices `receiver - sender`, which is the same in
    every replica.
    """
    return sample_uniform(packet_key, np.int64(receiver) - sender)


def drop_deliveries(deliveries: DeliveryBatch, mask: np.ndarray, cause: DeliveryStatus) -> None:
    """Set the status to `cause` where `mask` is true and the delivery is not already dropped."""
    deliveries.status[:] += (mask & (deliveries.status == 0)) * np.uint8(cause)
