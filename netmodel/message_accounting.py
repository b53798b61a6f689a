"""Validates the messages of an exchange, and counts their deliveries."""

import numpy as np
from numba import uint32, uint64

from motehelm_core.jit import jit_in_place
from netmodel.deliveries import DeliveryBatch, PacketBatch, count_deliveries
from netmodel.messages import BROADCAST


@jit_in_place
def validate_messages(
    messages: PacketBatch, data_size: int, motes_per_replica: int, mote_count: int
) -> int:
    """Reject input that would make a kernel index out of bounds, and return the maximum size."""
    if not len(messages.sender) == len(messages.destination) == len(messages.size):
        raise ValueError("messages.sender, messages.destination and messages.size differ in length")
    previous_sender = max_size = total_size = 0
    for message in range(len(messages.sender)):
        sender, destination = messages.sender[message], messages.destination[message]
        size = messages.size[message]
        if not previous_sender <= sender < mote_count:
            raise ValueError("messages.sender must hold valid mote indices in ascending order")
        if destination != BROADCAST and (
            destination // motes_per_replica != sender // motes_per_replica
        ):
            raise ValueError("messages.destination must be BROADCAST or in the sender's replica")
        if size < 1:
            raise ValueError("messages.size must be at least 1")
        previous_sender, max_size, total_size = sender, max(max_size, size), total_size + size
    if total_size != data_size:
        raise ValueError("the sum of messages.size differs from the length of messages.data")
    return max_size


@jit_in_place
def count_offered(
    messages: PacketBatch, out_degree: np.ndarray, motes_per_replica: int, offered: np.ndarray
) -> int:
    """Count deliveries by sender, independently of the status counts. Return the maximum size."""
    replica = max_size = 0
    for message in range(len(messages.sender)):
        sender = uint32(messages.sender[message])
        while sender >= (replica + 1) * motes_per_replica:
            replica += 1
        offered[replica] += count_deliveries(out_degree[sender], messages.destination[message])
        max_size = max(max_size, messages.size[message])
    return max_size


@jit_in_place
def collect_delivered(
    deliveries: DeliveryBatch,
    status_counts: np.ndarray,
    link_index: np.ndarray,
    message_index: np.ndarray,
) -> int:
    """Count each status, write the indices of the successful deliveries, and return their count."""
    count = uint64(0)
    for delivery in range(len(deliveries.status)):
        status = deliveries.status[delivery]
        status_counts[status, uint32(deliveries.receiver[delivery])] += 1
        link_index[count] = deliveries.link_index[delivery]
        message_index[count] = deliveries.packet_index[delivery]
        count += uint64(status == 0)
    return count
