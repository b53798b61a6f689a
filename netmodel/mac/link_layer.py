"""One-hop delivery of packets of any size: fragmentation, on top of a MAC."""

import numpy as np

from netmodel.deliveries import DeliveryBatch, LogicalTime, PacketBatch
from netmodel.mac.contention import ContentionMac
from netmodel.mac.fragmentation import compute_fragment_sizes, reassemble_fragments
from netmodel.mac.retransmission import IdealMac
from netmodel.messages import SendOptions, SendResults
from netmodel.phy.channel import Channel
from netmodel.settings import NetworkSettings


class LinkLayer:
    def __init__(
        self, settings: NetworkSettings, channel: Channel, mac: IdealMac | ContentionMac
    ) -> None:
        self._mac, self._payload_bytes = mac, settings.profile.payload_bytes
        self.fan_out, self.halo = channel.fan_out, channel.halo

    def send_packets(
        self,
        packets: PacketBatch,
        max_size: int,
        time: LogicalTime,
        options: SendOptions | None = None,
    ) -> tuple[DeliveryBatch, SendResults | None]:
        """`max_size` is an upper bound on `packets.size`. Results are valid for owned senders."""
        if max_size <= self._payload_bytes:
            return self._mac.send_frames(packets, options, time)
        sizes, packet_index = compute_fragment_sizes(packets.size, self._payload_bytes)
        frames = PacketBatch(packets.sender[packet_index], packets.destination[packet_index], sizes)
        options = options and options.select_rows(packet_index)
        deliveries, results = self._mac.send_frames(frames, options, time)
        if results is not None:
            starts = np.flatnonzero(np.diff(packet_index, prepend=-1))
            results = SendResults(
                np.logical_and.reduceat(results.is_acknowledged, starts),
                np.maximum.reduceat(results.attempt_count, starts),
            )
        return reassemble_fragments(deliveries, packet_index), results
