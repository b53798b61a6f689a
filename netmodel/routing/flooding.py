"""Multi-hop delivery by flooding, with duplicate suppression and a hop limit."""

import numpy as np
from numba import uint32

from motehelm_core.jit import jit
from netmodel.deliveries import DeliveryBatch, DeliveryStatus, FanOut, LogicalTime, PacketBatch
from netmodel.mac.link_layer import LinkLayer
from netmodel.messages import BROADCAST, NeighbourGraph, SendOptions
from netmodel.regions.halo import NOT_LOCAL
from netmodel.settings import NetworkSettings


class FloodingLayer:
    """Delivers messages to the motes within `settings.hops` of their senders.

    Every mote except the destination relays a message once, on first reception. `graph` has a
    link for each pair within the hop limit.
    """

    def __init__(
        self, settings: NetworkSettings, link_layer: LinkLayer, graph: NeighbourGraph
    ) -> None:
        self._link_layer = link_layer
        self._hop_limit, self._header_bytes = settings.hops, settings.header_bytes
        self.fan_out = FanOut(graph)

    def send_packets(
        self,
        messages: PacketBatch,
        max_size: int,
        time: LogicalTime,
        options: SendOptions | None = None,
    ) -> tuple[DeliveryBatch, None]:
        """As `LinkLayer.send_packets`, end to end. A flood has neither options nor send results."""
        reachable = self._flood_messages(messages, max_size, time)
        if (messages.destination == BROADCAST).all():
            return reachable, None
        deliveries = self.fan_out.expand_packets(messages)
        destination = messages.destination[reachable.packet_index]
        status = reachable.status[(destination == BROADCAST) | (destination == reachable.receiver)]
        deliveries.status[: len(status)] = status
        return deliveries, None

    def _flood_messages(
        self, messages: PacketBatch, max_size: int, time: LogicalTime
    ) -> DeliveryBatch:
        """Return a delivery for every mote within the hop limit, whatever the destination."""
        broadcasts = messages._replace(destination=np.full_like(messages.destination, BROADCAST))
        reachable = self.fan_out.expand_packets(broadcasts)
        reachable.status[:] = DeliveryStatus.NOT_RELAYED
        size, max_size = messages.size + np.int32(self._header_bytes), max_size + self._header_bytes
        sender, message_index = messages.sender, np.arange(len(size), dtype=np.int32)
        halo = self._link_layer.halo
        for hop in range(self._hop_limit):
            packets = PacketBatch(sender, np.full_like(sender, BROADCAST), size.take(message_index))
            hop_time = time._replace(step_index=hop)
            hop_deliveries, _ = self._link_layer.send_packets(packets, max_size, hop_time)
            sender, message_index = _record_hop(
                hop_deliveries, message_index, reachable, messages.destination
            )
            if hop + 1 == self._hop_limit or not (len(sender) or halo.is_partial):
                break
            if halo.is_partial:
                sender, message_index = halo.share_packet_rows(
                    sender, message_index, messages.sender
                )
                # A relay with a link into this region relays only messages of local origin.
                is_local = message_index != NOT_LOCAL
                sender, message_index = sender[is_local], message_index[is_local]
        return reachable


@jit
def _record_hop(
    hop_deliveries: DeliveryBatch,
    message_index: np.ndarray,
    reachable: DeliveryBatch,
    destination: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Copy one hop's statuses to the rows of `reachable` that are not yet delivered.

    `message_index` maps the hop's packets to messages. Return the senders and message indices of
    the next hop.
    """
    _, receivers, packets, statuses = hop_deliveries
    _, row_receivers, row_messages, row_statuses = reachable
    row_by_message = np.full(len(destination), -1, np.int32)  # the last row scanned
    relay_senders, relay_messages = np.empty_like(receivers), np.empty_like(packets)
    relay_count = next_row = 0
    for delivery in range(len(statuses)):
        receiver, message = receivers[delivery], uint32(message_index[uint32(packets[delivery])])
        while next_row < len(row_statuses) and row_receivers[next_row] <= receiver:
            row_by_message[uint32(row_messages[next_row])] = next_row
            next_row += 1
        row = row_by_message[message]
        # The origin has no row, so it ignores a relay of its message.
        if row >= 0 and row_receivers[row] == receiver and row_statuses[row]:
            row_statuses[row] = statuses[delivery]
            relay_senders[relay_count], relay_messages[relay_count] = receiver, message
            relay_count += statuses[delivery] == 0 and destination[message] != receiver
    return relay_senders[:relay_count], relay_messages[:relay_count]
