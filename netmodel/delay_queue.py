"""Deliveries together with their messages, and the queue of those that a fault delays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motehelm_core.arrays import State, add_prefixes, concatenate_rows, select_prefix, select_rows
from motehelm_core.ranges import find_item_rows
from netmodel.deliveries import DeliveryBatch
from netmodel.messages import NeighbourGraph
from netmodel.regions.halo import Halo


class MessageDeliveries(NamedTuple):
    """Deliveries, and the messages that their `packet_index` refers to."""

    deliveries: DeliveryBatch
    sender: np.ndarray  # int32 per message
    age_rounds: np.ndarray  # int32 per message
    power_offset_db: np.ndarray  # float32 per message, relative to its sender's default power
    size: np.ndarray  # int32 per message
    data: np.ndarray  # uint8, the concatenated payloads

    def select_deliveries(self, rows: np.ndarray) -> MessageDeliveries:
        """Return the deliveries in `rows`, with only the messages that they refer to."""
        deliveries = self.deliveries.select_rows(rows)
        is_used = np.zeros(len(self.size), bool)
        is_used[deliveries.packet_index] = True
        packet_index = (np.cumsum(is_used, dtype=np.int32) - 1)[deliveries.packet_index]
        return MessageDeliveries(
            deliveries._replace(packet_index=packet_index),
            self.sender[is_used],
            self.age_rounds[is_used],
            self.power_offset_db[is_used],
            self.size[is_used],
            self.data[np.repeat(is_used, self.size)],
        )


def merge_batches(batches: Sequence[MessageDeliveries]) -> MessageDeliveries:
    """Concatenate `batches`, and sort the deliveries by link index and descending age."""
    offsets = np.cumsum([0] + [len(batch.size) for batch in batches[:-1]], dtype=np.int32)
    reindexed = [
        batch.deliveries._replace(packet_index=batch.deliveries.packet_index + offset)
        for batch, offset in zip(batches, offsets, strict=True)
    ]
    deliveries = DeliveryBatch(*map(np.concatenate, zip(*reindexed, strict=True)))
    message_arrays = map(np.concatenate, zip(*(batch[1:] for batch in batches), strict=True))
    merged = MessageDeliveries(deliveries, *message_arrays)
    age_rounds = merged.age_rounds[deliveries.packet_index]
    order = np.argsort((deliveries.link_index.astype(np.int64) << 32) - age_rounds, stable=True)
    return merged._replace(deliveries=deliveries.select_rows(order))


class DelayQueue:
    """Delayed deliveries, keyed by the round index and exchange index at which they are due."""

    def __init__(self, graph: NeighbourGraph, halo: Halo) -> None:
        self._graph, self._halo = graph, halo
        self.batches: dict[tuple[int, int], MessageDeliveries] = {}

    def enqueue_batch(
        self, batch: MessageDeliveries, round_index: int, exchange_index: int
    ) -> None:
        key = round_index, exchange_index
        queued = self.batches.get(key)
        self.batches[key] = batch if queued is None else merge_batches([queued, batch])

    def list_receivers(self) -> np.ndarray:
        """Return the receiver of each queued delivery."""
        receivers = (batch.deliveries.receiver for batch in self.batches.values())
        return np.concatenate([np.zeros(0, np.int32), *receivers])

    def get_state(self) -> State:
        """A row and a payload for each delivery, by receiver. A link is an index among its own."""
        if not self.batches:
            return {}
        tables, payloads = [], []
        for (round_index, exchange_index), batch in self.batches.items():
            link_index, receiver, message_index, _ = batch.deliveries
            tables.append(
                {
                    "round": np.full(len(receiver), round_index, np.int32),
                    "exchange": np.full(len(receiver), exchange_index, np.int32),
                    "link": (link_index - self._graph.offsets[receiver]).astype(np.int32),
                    "age": batch.age_rounds[message_index],
                    "power_offset_db": batch.power_offset_db[message_index],
                    "size": batch.size[message_index],
                }
            )
            payloads.append(batch.data[find_item_rows(batch.size, message_index)])
        table, receiver = concatenate_rows(tables), self.list_receivers()
        order, mote_count = receiver.argsort(stable=True), len(self._halo.global_index)
        row_counts = np.bincount(receiver, minlength=mote_count)
        byte_counts = np.bincount(receiver, table["size"], mote_count).astype(np.int64)
        return add_prefixes(
            delayed=select_rows(table, order) | {"counts": row_counts[self._halo.owned]},
            delayed_payloads={
                "data": np.concatenate(payloads)[find_item_rows(table["size"], order)],
                "counts": byte_counts[self._halo.owned],
            },
        )

    def set_state(self, state: State) -> None:
        """Replace the queue's contents. Arrays of other components in `state` are ignored."""
        self.batches = {}
        if not (table := select_prefix(state, "delayed")):
            return
        row_counts = self._halo.pad_values(table["counts"])
        receiver = np.arange(len(row_counts), dtype=np.int32).repeat(row_counts)
        link_index = (self._graph.offsets[receiver] + table["link"]).astype(np.int32)
        due_times = table["round"].astype(np.int64) << 32 | table["exchange"]
        order = due_times.argsort(stable=True)
        due_times, starts = np.unique(due_times[order], return_index=True)
        data = state["delayed_payloads/data"][find_item_rows(table["size"], order)]
        byte_offset = 0
        for due_time, rows in zip(due_times.tolist(), np.split(order, starts[1:]), strict=False):
            links, sizes = link_index[rows], table["size"][rows]
            message_index, status = np.arange(len(rows), dtype=np.int32), np.zeros(len(rows), "u1")
            byte_start, byte_offset = byte_offset, byte_offset + sizes.sum()
            self.batches[divmod(due_time, 2**32)] = MessageDeliveries(
                DeliveryBatch(links, receiver[rows], message_index, status),
                self._graph.sender[links],
                table["age"][rows],
                table["power_offset_db"][rows],
                sizes,
                data[byte_start:byte_offset],
            )
