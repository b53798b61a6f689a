"""Frames that contend for the medium, by ALOHA, slotted ALOHA or CSMA-CA.

Losses that do not depend on timing are sampled first, for every attempt and acknowledgement that
might be transmitted. The event simulation then decides which are, and which of those collide.
"""

import numpy as np
from numba import uint32, uint64

from motehelm_core.jit import jit, jit_in_place
from motehelm_core.rng import derive_mote_keys
from netmodel.deliveries import (
    DeliveryBatch,
    DeliveryStatus,
    LogicalTime,
    PacketBatch,
    drop_deliveries,
)
from netmodel.mac.access_plan import build_access_plan, fill_frames, queue_attempts
from netmodel.mac.medium import build_medium
from netmodel.mac.medium_access import (
    FRAME_DTYPE,
    NOT_NEEDED,
)
from netmodel.mac.retransmission import build_acknowledgements
from netmodel.mac.step_simulator import StepSimulator
from netmodel.messages import ANY_SLOT, BROADCAST, RadioUsage, SendOptions, SendResults
from netmodel.phy.channel import Channel
from netmodel.regions.halo import NOT_LOCAL
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import Topology

LISTEN_CHANNELS = "listen_channels"  # the name of the control: a channel by mote and slot
ASLEEP = -1  # as a channel

_ACCESS_STREAM = "radio medium access"  # hashed, so a change alters the results
_NO_SLOTS = np.zeros(0, np.int32)


class ContentionMac:
    """Has the interface of `IdealMac`. It keeps no state between steps."""

    def __init__(
        self, settings: NetworkSettings, usage: RadioUsage, channel: Channel, interferers: Topology
    ) -> None:
        self._settings, self._interferers = settings, interferers
        self._channel, self._halo = channel, channel.halo
        self._plan = build_access_plan(settings, usage)
        self._max_attempt_count, self._reports_results = (
            settings.retries + 1,
            usage.reads_send_results,
        )
        self.update_medium()
        self.listen_channels: np.ndarray | None = None  # None is channel 0 in every slot

    def update_medium(self) -> None:
        """Read the powers of the signals, which change if links are replayed."""
        settings, interferers = self._settings, self._interferers
        medium, self._edge_ordinals = build_medium(settings, self._channel, interferers)
        self._simulator = StepSimulator(medium, interferers.graph, self._halo, settings.hops > 1)

    def set_seeds(self, seeds: list[int]) -> None:
        motes_per_replica = len(self._halo.region.owners) // len(seeds)
        keys = derive_mote_keys(seeds, _ACCESS_STREAM, motes_per_replica)
        self._mote_keys = self._halo.select_values(keys)

    def send_frames(
        self,
        packets: PacketBatch,
        options: SendOptions | None,
        time: LogicalTime,
    ) -> tuple[DeliveryBatch, SendResults | None]:
        """A frame is delivered if any attempt is. Otherwise it has the status of its last one."""
        attempts, packet_index = packets, None
        is_unicast = packets.destination != BROADCAST if self._plan.requests_acks else None
        if is_unicast is not None and self._max_attempt_count > 1 and is_unicast.any():
            attempt_counts = np.where(is_unicast, self._max_attempt_count, 1)
            packet_index = np.arange(len(is_unicast), dtype=np.int32).repeat(attempt_counts)
            attempts = PacketBatch(*(column[packet_index] for column in packets))
            options = options and options.select_rows(packet_index)
        frames, deliveries = self._prepare_attempts(attempts, packet_index, options, time)
        if self._plan.requests_acks:
            frames, acks, ack_deliveries = self._append_acks(frames, attempts, deliveries, time)

        outcomes, count = self._simulator.simulate_step(frames), len(attempts.sender)
        self._record_frames(frames[:count], outcomes, attempts, deliveries, options)
        if self._plan.requests_acks:
            self._record_frames(frames[count:], outcomes, acks, ack_deliveries, None)
        if packet_index is not None:
            deliveries = _merge_attempts(deliveries, packet_index)
        return deliveries, _get_results(frames[:count]) if self._reports_results else None

    def _create_frames(self, packets: PacketBatch, time: LogicalTime) -> np.ndarray:
        frames = np.zeros(len(packets.sender), FRAME_DTYPE)
        fill_frames(frames, packets, self._plan, self._mote_keys, time)
        return frames

    def _prepare_attempts(
        self,
        attempts: PacketBatch,
        packet_index: np.ndarray | None,
        options: SendOptions | None,
        time: LogicalTime,
    ) -> tuple[np.ndarray, DeliveryBatch]:
        """Return the queued frames, and their deliveries as if no two frames overlapped."""
        channel, frames = self._channel, self._create_frames(attempts, time)
        if packet_index is not None:
            frames["first_attempt"] = packet_index.searchsorted(packet_index)
        slots = np.full(len(frames), ANY_SLOT, np.int32) if self._plan.slot_count else _NO_SLOTS
        if options is not None:
            offsets_db = channel.compute_power_offsets_db(attempts.sender, options)
            frames["power_ratio"], frames["channel"] = 10 ** (offsets_db / 10), options.channel
            slots = options.slot.copy()
        queue_attempts(frames, self._plan, slots, channel.is_up)
        deliveries = channel.expand_frames(attempts)
        channel.duty_cycle.drop_sleeping_receivers(
            deliveries, attempts.sender, time, frames["first_attempt"]
        )
        if self._plan.slot_count:
            _, receiver, row, _ = deliveries
            listening = 0
            if self.listen_channels is not None:
                listening = self.listen_channels[receiver, slots[row]]
            is_asleep = frames["channel"][row] != listening
            drop_deliveries(deliveries, is_asleep, DeliveryStatus.RECEIVER_ASLEEP)
        channel.apply_losses(attempts, deliveries, time, options)
        return frames, deliveries

    def _append_acks(
        self,
        frames: np.ndarray,
        attempts: PacketBatch,
        deliveries: DeliveryBatch,
        time: LogicalTime,
    ) -> tuple[np.ndarray, PacketBatch, DeliveryBatch]:
        """Add an acknowledgement for each unicast that arrives unless it collides."""
        channel, ack_time = self._channel, time._replace(step_index=time.step_index + 1)
        received = deliveries.packet_index[deliveries.status == 0]
        received = received[attempts.destination[received] != BROADCAST]
        acks, data_rows = build_acknowledgements(channel, attempts, received)
        ack_deliveries = channel.expand_frames(acks)
        channel.apply_losses(acks, ack_deliveries, ack_time)

        ack_frames = self._create_frames(acks, ack_time)
        ack_frames["is_ack"] = True
        if self._settings.channels > 1:  # the data frame of a ghost's may not be local
            is_owned = self._halo.is_owned[acks.sender]
            owned_channels = frames["channel"][data_rows[is_owned]]
            _, ack_frames["channel"] = self._halo.share_rows(acks.sender[is_owned], owned_channels)
        (rows,) = (data_rows != NOT_LOCAL).nonzero()
        frames["partner"][data_rows[rows]] = len(frames) + rows
        rows = ack_deliveries.packet_index[ack_deliveries.status == 0]
        ack_frames["partner"][rows] = data_rows[rows]
        # As bytes, because NumPy would copy a structured array field by field.
        frames = np.concatenate([frames.view(np.uint8), ack_frames.view(np.uint8)])
        return frames.view(FRAME_DTYPE), acks, ack_deliveries

    def _record_frames(
        self,
        frames: np.ndarray,
        outcomes: np.ndarray,
        packets: PacketBatch,
        deliveries: DeliveryBatch,
        options: SendOptions | None,
    ) -> None:
        _apply_outcomes(deliveries, frames, outcomes, self._edge_ordinals)
        frame_status = frames["status"].copy()
        self._channel.record_transmissions(packets, deliveries, frame_status, options)
        self._channel.record_receptions(packets, deliveries, frame_status)


@jit_in_place
def _apply_outcomes(
    deliveries: DeliveryBatch, frames: np.ndarray, outcomes: np.ndarray, edge_ordinals: np.ndarray
) -> None:
    links, _, rows, statuses = deliveries
    for delivery in range(uint64(len(statuses))):
        if not statuses[delivery]:
            first_outcome = uint64(frames[uint32(rows[delivery])].first_outcome)
            statuses[delivery] = outcomes[first_outcome + edge_ordinals[uint32(links[delivery])]]


@jit
def _merge_attempts(deliveries: DeliveryBatch, packet_index: np.ndarray) -> DeliveryBatch:
    """Return a delivery for each frame and receiver. A frame's attempts have consecutive rows."""
    links, receivers, rows, statuses = deliveries
    packets = packet_index[rows]
    is_first = np.empty(len(rows), np.bool_)
    merged_statuses, count = np.empty_like(statuses), 0
    for delivery in range(len(rows)):
        row, status = rows[delivery], statuses[delivery]
        is_first[delivery] = row == 0 or packet_index[row - 1] != packet_index[row]
        count += is_first[delivery]
        if is_first[delivery] or (merged_statuses[count - 1] and status != NOT_NEEDED):
            merged_statuses[count - 1] = status
    return DeliveryBatch(
        links[is_first], receivers[is_first], packets[is_first], merged_statuses[:count]
    )


@jit
def _get_results(frames: np.ndarray) -> SendResults:
    """Return a row for each first attempt."""
    is_acknowledged, attempt_count = (
        np.zeros(len(frames), np.bool_),
        np.zeros(len(frames), np.int32),
    )
    count = 0
    for row, frame in enumerate(frames):
        count += frame.first_attempt == row
        is_acknowledged[count - 1] |= frame.is_acknowledged
        attempt_count[count - 1] += frame.status == 0
    return SendResults(is_acknowledged[:count], attempt_count[:count])
