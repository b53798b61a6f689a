"""Link faults. Each operation is one rule from a delivery to its status.

A drop applies to every transmitted frame: each hop of a flood, fragment, retry and acknowledgement.
The other operations apply to a whole message at its final receiver, and treat its origin as the
sender.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from netmodel.delay_queue import MessageDeliveries
from netmodel.deliveries import DeliveryBatch, DeliveryStatus, LogicalTime
from netmodel.link_fault_selection import LinkFault, select_deliveries
from netmodel.messages import decode_payload


class MessageFaultResult(NamedTuple):
    batch: MessageDeliveries
    delay_rounds: np.ndarray  # per delivery
    duplicate_receivers: np.ndarray  # per added delivery


def apply_frame_faults(
    faults: Sequence[LinkFault],
    sender: np.ndarray,
    deliveries: DeliveryBatch,
    time: LogicalTime,
    global_index: np.ndarray,
) -> None:
    """Apply the faults that drop frames. `sender` has one entry per frame."""
    faults = [fault for fault in faults if fault.operation == "drop"]
    for fault, rows, *_ in select_deliveries(faults, sender, deliveries, time, global_index):
        deliveries.status[rows[deliveries.status[rows] == 0]] = fault.cause


def apply_message_faults(
    faults: Sequence[LinkFault],
    batch: MessageDeliveries,
    time: LogicalTime,
    global_index: np.ndarray,
) -> MessageFaultResult | None:
    """Apply the faults that affect whole messages, or return None if there are none."""
    faults = [fault for fault in faults if fault.operation != "drop"]
    if not faults:
        return None
    delay_rounds = np.zeros(len(batch.deliveries.status), np.int32)
    duplicate_counts = np.zeros_like(delay_rounds)
    # Selection uses the original batch, so that one fault does not change another's samples.
    selections = select_deliveries(faults, batch.sender, batch.deliveries, time, global_index)
    for fault, rows, samples, rounds in selections:
        if fault.operation == "delay":
            delay_rounds[rows] += rounds
        elif fault.operation == "duplicate":
            duplicate_counts[rows] += 1
        elif len(rows):
            batch = _corrupt_payloads(batch, rows, samples)
    is_delivered = batch.deliveries.status == 0
    delay_rounds, duplicate_counts = delay_rounds * is_delivered, duplicate_counts * is_delivered
    rows = np.repeat(np.arange(len(duplicate_counts)), 1 + duplicate_counts)
    return MessageFaultResult(
        batch._replace(deliveries=batch.deliveries.select_rows(rows)),
        delay_rounds[rows],
        np.repeat(batch.deliveries.receiver, duplicate_counts),
    )


def _corrupt_payloads(
    batch: MessageDeliveries, rows: np.ndarray, samples: np.ndarray
) -> MessageDeliveries:
    """Flip bits in one byte of each delivery in `rows`, which gets a new message or is dropped."""
    is_delivered = batch.deliveries.status[rows] == 0
    rows, samples = rows[is_delivered], samples[is_delivered]
    packet_index, status = batch.deliveries.packet_index.copy(), batch.deliveries.status.copy()
    data, stops = batch.data.tobytes(), np.cumsum(batch.size)
    source_messages: list[int] = []
    chunks = [data]
    for row, sample in zip(rows.tolist(), samples.tolist(), strict=True):
        message = packet_index[row]
        original = data[stops[message] - batch.size[message] : stops[message]]
        byte_index, bits = divmod(int(sample * len(original) * 255), 255)
        corrupted = bytearray(original)
        corrupted[byte_index] ^= bits + 1
        if _is_valid_corruption(original, corrupted):
            packet_index[row] = len(batch.size) + len(source_messages)
            source_messages.append(message)
            chunks.append(bytes(corrupted))
        else:
            status[row] = DeliveryStatus.CORRUPT
    columns = (np.append(column, column[source_messages]) for column in batch[1:-1])
    deliveries = batch.deliveries._replace(packet_index=packet_index, status=status)
    all_data = np.frombuffer(bytearray().join(chunks), np.uint8)
    return MessageDeliveries._make((deliveries, *columns, all_data))


def _is_valid_corruption(original: bytes, corrupted: bytearray) -> bool:
    try:
        before, after = decode_payload(original), decode_payload(corrupted)
    except ValueError, TypeError:  # invalid msgpack, or an unhashable map key
        return False
    return _is_compatible(before, after)


def _is_compatible(before: Any, after: Any) -> bool:
    """True if `after` has the types, lengths and keys of `before`, and only finite floats."""
    if type(before) is not type(after):
        return False
    if isinstance(before, dict):
        return list(before) == list(after) and _is_compatible((*before.items(),), (*after.items(),))
    if isinstance(before, tuple):
        return len(before) == len(after) and all(map(_is_compatible, before, after, strict=True))
    if isinstance(before, str | bytes):
        return len(before) == len(after)
    return not isinstance(after, float) or math.isfinite(after)
