"""The radio channel: transmits frames over one hop, and applies each loss rule in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from motehelm_core.jit import jit_in_place
from motehelm_core.rng import derive_mote_keys, sample_uniforms
from netmodel.deliveries import (
    DeliveryBatch,
    DeliveryStatus,
    FanOut,
    LogicalTime,
    PacketBatch,
    derive_packet_keys,
    drop_deliveries,
)
from netmodel.energy.meter import EnergyMeter
from netmodel.link_fault_selection import LinkFault
from netmodel.link_faults import apply_frame_faults
from netmodel.mac.duty_cycle import DutyCycle
from netmodel.mac.timings import get_ack_bytes
from netmodel.messages import BROADCAST, SendOptions
from netmodel.metrics.counters import ActivityCounters, FrameCounters, NetworkCounters
from netmodel.phy.link_budget import LinkBudget
from netmodel.phy.losses import apply_link_loss, apply_uniform_loss, step_bursts
from netmodel.regions.halo import Halo
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import Topology

# The purposes of the random streams. They are hashed, so a change alters the results.
_UNIFORM_LOSS_STREAM = "radio loss"
_LINK_LOSS_STREAM = "radio weak link"
_TX_SUCCESS_STREAM = "radio tx success"
_BURST_STREAM = "radio burst"


class _ChannelParameters(NamedTuple):
    overhead_bytes: int
    window_bytes: int


class Channel:
    """The one-hop links into the motes of one region. Mote indices are local to `halo`."""

    def __init__(
        self,
        settings: NetworkSettings,
        topology: Topology,
        counters: NetworkCounters,
        meter: EnergyMeter,
        budget: LinkBudget,
        halo: Halo,
    ) -> None:
        self.halo, self.budget, self._meter = halo, budget, meter
        self._settings, self._topology, self._counters = settings, topology, counters
        # As a payload size. It is negative if an acknowledgement is shorter than a frame's overhead.
        self.ack_size = get_ack_bytes(settings.profile) - settings.profile.overhead_bytes
        self._parameters = _ChannelParameters(
            settings.profile.overhead_bytes, settings.window_bytes
        )
        self.fan_out, self.duty_cycle = FanOut(topology.graph), DutyCycle(halo)
        self.in_burst = np.zeros(len(topology.graph.sender) if settings.burst_enter else 0, bool)
        self.is_up = np.ones(len(self.fan_out.out_degree), bool)
        self.faults: Sequence[LinkFault] = ()

    def set_seeds(self, seeds: list[int]) -> None:
        """Derive each mote's key for every random stream that the settings enable."""
        self.duty_cycle.set_seeds(seeds)
        is_enabled = {
            _UNIFORM_LOSS_STREAM: self._settings.loss > 0,
            _LINK_LOSS_STREAM: len(self._topology.success_probability) > 0,
            _TX_SUCCESS_STREAM: self._settings.tx_success < 1,
            _BURST_STREAM: self._settings.burst_enter > 0,
        }
        motes_per_replica = len(self.halo.region.owners) // len(seeds)
        self._mote_keys = {
            purpose: self.halo.select_values(derive_mote_keys(seeds, purpose, motes_per_replica))
            for purpose in is_enabled
            if is_enabled[purpose]
        }

    def begin_round(self, round_index: int, is_up: np.ndarray, faults: Sequence[LinkFault]) -> None:
        """Set the round's motes and faults, and advance each link's Gilbert-Elliott chain."""
        self.is_up, self.faults = is_up, faults
        if _BURST_STREAM in self._mote_keys:
            enter, leave = self._settings.burst_enter, self._settings.burst_leave
            probabilities = (enter, 1 - leave)
            if self._counters.round_count[0] == 0:  # sample from the stationary distribution
                probabilities = (enter / (enter + leave),) * 2
            offsets, keys = self._topology.graph.offsets, self._mote_keys[_BURST_STREAM]
            step_bursts(offsets, keys, round_index, probabilities, self.in_burst)

    def transmit_frames(
        self,
        frames: PacketBatch,
        time: LogicalTime,
        options: SendOptions | None = None,
        *,
        are_acks: bool = False,
    ) -> tuple[DeliveryBatch, np.ndarray]:
        """Transmit without contention. Also return why each frame was not transmitted, or 0."""
        frame_status = np.zeros(len(frames.sender), np.uint8)
        deliveries = self.fan_out.expand_packets(frames)
        self.record_transmissions(frames, deliveries, frame_status, options)
        if not are_acks:  # a sender stays awake for its acknowledgement
            self.duty_cycle.drop_sleeping_receivers(deliveries, frames.sender, time)
        self.apply_losses(frames, deliveries, time, options)
        self.record_receptions(frames, deliveries, frame_status)
        return deliveries, frame_status

    def expand_frames(self, frames: PacketBatch) -> DeliveryBatch:
        """Return the deliveries of `frames`, with those to a mote that is down already dropped."""
        deliveries = self.fan_out.expand_packets(frames)
        if not self.is_up.all():
            _drop_unavailable(deliveries, np.zeros(len(frames.sender), np.uint8), self.is_up)
        return deliveries

    def record_transmissions(
        self,
        frames: PacketBatch,
        deliveries: DeliveryBatch,
        frame_status: np.ndarray,
        options: SendOptions | None,
    ) -> None:
        """Count the transmitted frames, and drop the deliveries of the others.

        `frame_status` is 0 for a frame to transmit, and receives the cause if that is impossible.
        """
        activity, frame_counts = self._counters.activity, self._counters.frames
        if _record_transmissions(
            frames, self._parameters, self.is_up, frame_status, activity, frame_counts
        ):
            _drop_unavailable(deliveries, frame_status, self.is_up)
        if options is not None:
            (rows,) = ((frame_status == 0) & ~np.isnan(options.power_dbm)).nonzero()
            if len(rows):
                frame_bytes = frames.size[rows] + self._parameters.overhead_bytes
                self._meter.add_transmit_surplus(
                    frames.sender[rows], frame_bytes, options.power_dbm[rows]
                )

    def record_receptions(
        self, frames: PacketBatch, deliveries: DeliveryBatch, frame_status: np.ndarray
    ) -> None:
        activity, frame_counts = self._counters.activity, self._counters.frames
        _record_receptions(
            deliveries, frames, self._parameters, frame_status, activity, frame_counts
        )

    def compute_power_offsets_db(self, sender: np.ndarray, options: SendOptions) -> np.ndarray:
        """Return each packet's power relative to its sender's default, which is at most 0."""
        return np.fmin(options.power_dbm - self.budget.default_power_dbm[sender], 0)

    def apply_losses(
        self,
        frames: PacketBatch,
        deliveries: DeliveryBatch,
        time: LogicalTime,
        options: SendOptions | None = None,
    ) -> None:
        """Apply, in order, each rule that does not depend on other frames."""
        mote_keys, sender, global_index = self._mote_keys, frames.sender, self.halo.global_index
        if _UNIFORM_LOSS_STREAM in mote_keys:
            keys = derive_packet_keys(mote_keys[_UNIFORM_LOSS_STREAM], sender, time)
            apply_uniform_loss(deliveries, sender, keys, global_index, self._settings.loss)
        if _TX_SUCCESS_STREAM in mote_keys:  # as in Cooja, one sample applies to all receivers
            keys = derive_packet_keys(mote_keys[_TX_SUCCESS_STREAM], sender, time)
            has_failed = sample_uniforms(keys, 0) >= self._settings.tx_success
            drop_deliveries(
                deliveries, has_failed[deliveries.packet_index], DeliveryStatus.WEAK_LINK
            )
        if _LINK_LOSS_STREAM in mote_keys:
            self._apply_link_model(frames, deliveries, time, options)
        if len(self.in_burst):
            in_burst = self.in_burst.take(deliveries.link_index)
            drop_deliveries(deliveries, in_burst, DeliveryStatus.BURST)
        if self.faults:
            apply_frame_faults(self.faults, sender, deliveries, time, global_index)

    def _apply_link_model(
        self,
        frames: PacketBatch,
        deliveries: DeliveryBatch,
        time: LogicalTime,
        options: SendOptions | None,
    ) -> None:
        topology, sender = self._topology, frames.sender
        probability = topology.success_probability
        if options is not None and len(topology.received_dbm):
            offset_db = self.compute_power_offsets_db(sender, options)[deliveries.packet_index]
            link, receiver, rows = deliveries.link_index, deliveries.receiver, offset_db.nonzero()
            probability = probability[link]
            received_dbm = topology.received_dbm[link[rows]] + offset_db[rows]
            probability[rows] = self.budget.compute_link_probability(received_dbm, receiver[rows])
            # `probability` is now indexed by delivery.
            deliveries = deliveries._replace(link_index=np.arange(len(link), dtype=np.int32))
        trial_counts = np.ones_like(frames.size)
        if topology.is_per_byte:
            trial_counts = frames.size + self._parameters.overhead_bytes
        keys = derive_packet_keys(self._mote_keys[_LINK_LOSS_STREAM], sender, time)
        apply_link_loss(deliveries, sender, keys, self.halo.global_index, probability, trial_counts)


@jit_in_place
def _record_transmissions(
    frames: PacketBatch,
    parameters: _ChannelParameters,
    is_up: np.ndarray,
    frame_status: np.ndarray,
    activity: ActivityCounters,
    frame_counts: FrameCounters,
) -> bool:
    """Count each frame for its sender, or write to `frame_status` why it is not transmitted.

    Return True if any frame is not transmitted or any mote is down.
    """
    has_drops = False
    for mote in range(len(is_up)):
        has_drops |= not is_up[mote]
    for frame in range(len(frame_status)):
        sender = uint32(frames.sender[frame])
        frame_bytes = frames.size[frame] + parameters.overhead_bytes
        if not is_up[sender]:
            frame_status[frame] = DeliveryStatus.SENDER_DOWN.value
        elif frame_status[frame]:
            pass
        elif activity.bytes_sent[sender] + frame_bytes > parameters.window_bytes:
            frame_status[frame] = DeliveryStatus.AIRTIME.value
        else:
            activity.bytes_sent[sender] += frame_bytes
            activity.frames_handled[sender] += 1
            frame_counts.sent[sender] += 1
            frame_counts.broadcast[sender] += frames.destination[frame] == BROADCAST
        has_drops |= frame_status[frame] != 0
    return has_drops


@jit_in_place
def _drop_unavailable(
    deliveries: DeliveryBatch, frame_status: np.ndarray, is_up: np.ndarray
) -> None:
    """Drop the deliveries whose frame was not transmitted or whose receiver is down."""
    _, receivers, frames, statuses = deliveries
    for delivery in range(len(statuses)):
        cause = frame_status[uint32(frames[delivery])]
        if cause:
            statuses[delivery] = cause
        elif not statuses[delivery] and not is_up[uint32(receivers[delivery])]:
            statuses[delivery] = DeliveryStatus.RECEIVER_DOWN.value


@jit_in_place
def _record_receptions(
    deliveries: DeliveryBatch,
    frames: PacketBatch,
    parameters: _ChannelParameters,
    frame_status: np.ndarray,
    activity: ActivityCounters,
    frame_counts: FrameCounters,
) -> None:
    """Update the per-link frame counts, and the activity of each receiver."""
    delivery, stop = uint64(0), uint64(len(deliveries.status))
    while stop and deliveries.link_index[stop - uint64(1)] < 0:
        stop -= uint64(1)
    while delivery < stop:
        receiver, frame_count, payload_bytes = deliveries.receiver[delivery], 0, 0
        while delivery < stop and deliveries.receiver[delivery] == receiver:
            is_delivered = deliveries.status[delivery] == 0
            frame_counts.received[uint32(deliveries.link_index[delivery])] += is_delivered
            frame_count += is_delivered
            payload_bytes += is_delivered * frames.size[uint32(deliveries.packet_index[delivery])]
            delivery += uint64(1)
        overhead_bytes = frame_count * parameters.overhead_bytes
        activity.frames_handled[uint32(receiver)] += frame_count
        activity.bytes_received[uint32(receiver)] += payload_bytes + overhead_bytes
    has_unicast = False
    for frame in range(len(frame_status)):
        has_unicast |= frames.destination[frame] != BROADCAST
    for delivery in range(stop if has_unicast else uint64(0)):
        frame = uint32(deliveries.packet_index[delivery])
        if frames.destination[frame] != BROADCAST and not frame_status[frame]:
            frame_counts.unicast[uint32(deliveries.link_index[delivery])] += 1
