"""Acknowledgement and retransmission of unicast frames, on a medium without contention."""

import numpy as np

from netmodel.deliveries import ELSEWHERE, DeliveryBatch, LogicalTime, PacketBatch
from netmodel.messages import BROADCAST, RadioUsage, SendOptions, SendResults
from netmodel.phy.channel import Channel
from netmodel.regions.halo import NOT_LOCAL
from netmodel.settings import NetworkSettings

# Regions must stop retrying together. Asking all of them costs an exchange, so it is not done often.
_POLL_INTERVAL_ATTEMPTS = 4


class IdealMac:
    """Frames do not interfere. Each unicast is retransmitted until it is acknowledged."""

    def __init__(self, settings: NetworkSettings, usage: RadioUsage, channel: Channel) -> None:
        self._channel, self._max_retries = channel, settings.retries
        self._requests_acks = usage.requests_acks(settings.retries)
        self._reports_results = usage.reads_send_results

    def send_frames(
        self,
        frames: PacketBatch,
        options: SendOptions | None,
        time: LogicalTime,
    ) -> tuple[DeliveryBatch, SendResults | None]:
        """A frame is delivered if any attempt is. Otherwise it has the status of its last attempt.

        Attempt k has the step index 2k, and its acknowledgement 2k + 1.
        """
        channel, halo = self._channel, self._channel.halo
        deliveries, frame_status = channel.transmit_frames(frames, time, options)
        if not self._requests_acks:
            return deliveries, None
        is_pending = frames.destination != BROADCAST
        is_owned, attempt_count = halo.is_owned[frames.sender], (frame_status == 0).astype(np.int32)
        row_by_frame = np.empty(len(is_pending), np.intp)  # a unicast has at most one delivery
        row_by_frame[deliveries.packet_index] = np.arange(len(deliveries.status))
        frame_index, status = deliveries.packet_index, deliveries.status
        for attempt in range(1 + self._max_retries):
            if not halo.is_partial or attempt % _POLL_INTERVAL_ATTEMPTS == 0:
                pending_count = np.array([np.count_nonzero(is_pending)])
                if not halo.communicator.sum_arrays(pending_count)[0]:
                    break
            if attempt:
                (pending,) = is_pending.nonzero()
                retry, frame_status = channel.transmit_frames(
                    PacketBatch(*(column[pending] for column in frames)),
                    time._replace(step_index=2 * attempt),
                    options and options.select_rows(pending),
                )
                attempt_count[pending] += frame_status == 0
                frame_index, status = pending[retry.packet_index], retry.status
                rows = row_by_frame[frame_index]
                deliveries.status[rows] = np.where(deliveries.status[rows] == 0, 0, status)
            received = frame_index[(status == 0) & is_pending[frame_index]]
            acks, acknowledged = build_acknowledgements(channel, frames, received)
            ack_deliveries, _ = channel.transmit_frames(
                acks, time._replace(step_index=2 * attempt + 1), are_acks=True
            )
            is_pending[acknowledged[ack_deliveries.packet_index[ack_deliveries.status == 0]]] = (
                False
            )
            _, is_pending = halo.share_rows(frames.sender[is_owned], is_pending[is_owned])
        if not self._reports_results:
            return deliveries, None
        return deliveries, SendResults(
            (frames.destination != BROADCAST) & ~is_pending, attempt_count
        )


def build_acknowledgements(
    channel: Channel, frames: PacketBatch, received: np.ndarray
) -> tuple[PacketBatch, np.ndarray]:
    """Return the local motes' acknowledgements, and each one's index in `frames` or NOT_LOCAL.

    `received` has the indices of the frames that owned motes acknowledge, ordered by receiver.
    """
    halo = channel.halo
    sender, frame_index = halo.share_packet_rows(
        frames.destination[received], received, frames.sender
    )
    destination = np.full(len(sender), ELSEWHERE, np.int32)
    (rows,) = (frame_index != NOT_LOCAL).nonzero()
    rows = rows[halo.is_owned[frames.sender[frame_index[rows]]]]
    destination[rows] = frames.sender[frame_index[rows]]
    size = np.full(len(sender), channel.ack_size, np.int32)
    return PacketBatch(sender, destination, size), frame_index
