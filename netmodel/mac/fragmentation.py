"""Fragmentation of long messages into frames, and their reassembly."""

import numpy as np

from motehelm_core.jit import jit
from netmodel.deliveries import DeliveryBatch
from netmodel.settings import FRAGMENT_HEADER_BYTES


def compute_fragment_sizes(
    message_sizes: np.ndarray, payload_bytes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's payload size, including any fragment header, and its message index."""
    capacity = payload_bytes - FRAGMENT_HEADER_BYTES
    is_fragmented = message_sizes > payload_bytes
    frame_counts = np.where(is_fragmented, -(-message_sizes // capacity), 1)
    message_index = np.repeat(np.arange(len(message_sizes), dtype=np.int32), frame_counts)
    frame_sizes = np.full(len(message_index), payload_bytes, np.int32)
    frame_sizes[np.cumsum(frame_counts) - 1] = (
        message_sizes - (frame_counts - 1) * capacity + is_fragmented * FRAGMENT_HEADER_BYTES
    )
    return frame_sizes, message_index


def reassemble_fragments(
    frame_deliveries: DeliveryBatch, message_index: np.ndarray
) -> DeliveryBatch:
    """Return the deliveries of whole messages. The first dropped fragment sets the status."""
    deliveries = DeliveryBatch(*(column.copy() for column in frame_deliveries))
    count = _merge_fragments(deliveries, message_index)
    return DeliveryBatch(*(column[:count] for column in deliveries))


@jit
def _merge_fragments(deliveries: DeliveryBatch, message_index: np.ndarray) -> int:
    """Compact `deliveries` in place, and return the number of rows that remain."""
    links, receivers, packets, statuses = deliveries
    row, status = -1, 0
    for delivery in range(len(statuses)):
        frame = packets[delivery]
        is_first = frame == 0 or message_index[frame - 1] != message_index[frame]
        row += is_first
        status = statuses[delivery] if is_first or status == 0 else status
        links[row], receivers[row] = links[delivery], receivers[delivery]
        packets[row], statuses[row] = message_index[frame], status
    return row + 1
