"""`MoteGroup`'s interface over RPC: the coordinator's proxy, and each worker's service."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise, repeat
from typing import Any

import numpy as np
from numba import uint32, uint64

from actors.counters import concatenate_totals
from actors.learners.base import GroupSpec
from actors.motes.mote_group import MoteGroup
from actors.motes.radio_controls import RadioControls
from actors.motes.radio_limits import RadioLimits
from actors.rpc.client import RpcClient
from actors.rpc.server import Call
from actors.worlds.base import Observations
from motehelm_core.arrays import Columns, State, concatenate_rows, select_prefix, split_evenly
from motehelm_core.jit import jit
from motehelm_core.mote_state import MOTE_INDICES, MoteReader, merge_parts, select_motes
from netmodel.messages import Inbox, MessageBatch, NeighbourGraph, SendOptions


class RemoteMoteGroup:
    """Each worker holds one shard of consecutive motes, and receives only that shard's data."""

    def __init__(self, client: RpcClient) -> None:
        self._client = client

    def create_learner(self, group_spec: GroupSpec) -> None:
        self._mote_bounds = split_evenly(len(group_spec.rng_keys), len(self._client))
        self._shards = [slice(*bounds) for bounds in pairwise(self._mote_bounds)]
        self._controls = RadioControls(len(group_spec.rng_keys))  # those of all shards
        self._link_bounds = group_spec.neighbours.offsets[self._mote_bounds]
        self._client.call_workers(
            ("create_learner_from_fields", *_slice_group_spec(group_spec, shard))
            for shard in self._shards
        )

    def set_round_context(self, round_index: int, is_learning: bool, is_active: np.ndarray) -> None:
        self._client.enqueue_calls(
            ("set_round_context", round_index, is_learning, is_active[shard])
            for shard in self._shards
        )

    def set_battery_levels(self, battery_j: np.ndarray) -> None:
        shard_bytes = _split_as_bytes(battery_j, np.float64, self._mote_bounds)
        self._client.enqueue_calls(zip(repeat("set_battery_bytes"), shard_bytes))

    def set_discarding_motes(self, is_discarding: np.ndarray) -> None:
        self._client.enqueue_calls(
            ("set_discarding_motes", is_discarding[shard]) for shard in self._shards
        )

    def drain_controls(self) -> State:
        return self._controls.drain_changes()

    def select_actions(self) -> np.ndarray:
        actions_by_shard = self._client.call_workers(repeat(("select_action_bytes",)))
        return np.frombuffer(bytearray().join(actions_by_shard), np.uint8)

    def set_observations(self, observations: Observations) -> None:
        self._client.enqueue_calls(
            zip(
                repeat("set_observation_bytes"),
                _split_as_bytes(observations.state, np.uint32, self._mote_bounds),
                _split_as_bytes(observations.reward, np.float64, self._mote_bounds),
                _split_as_bytes(observations.share, np.float64, self._mote_bounds),
            )
        )

    def collect_messages(self, exchange_index: int) -> MessageBatch:
        responses = self._client.call_workers(repeat(("collect_message_bytes", exchange_index)))
        controls, shard_options, *fields = zip(*responses, strict=True)
        if any(controls):
            for shard, arrays in zip(self._shards, controls, strict=True):
                self._controls.set_rows(shard, arrays or {})
        *columns, data = map(bytearray().join, fields)
        senders, destinations, sizes = (np.frombuffer(column, np.int32) for column in columns)
        self._sender_bytes, options = fields[0], None
        if any(shard_options):
            parts = (
                part or SendOptions().fill_defaults(count)
                for part, count in zip(shard_options, self._count_sent_messages(), strict=True)
            )
            options = SendOptions(*map(np.concatenate, zip(*parts, strict=True)))
        return MessageBatch(senders, destinations, sizes, np.frombuffer(data, np.uint8), options)

    def _count_sent_messages(self) -> list[int]:
        """Return the number of each shard's messages in the latest exchange."""
        return [len(sender) // np.int32().itemsize for sender in self._sender_bytes]

    def _send_reception_reports(self, inbox: Inbox) -> None:
        rssi_dbm, results = inbox.rssi_dbm, inbox.send_results
        delivery_bounds = inbox.link_index.searchsorted(self._link_bounds).tolist()
        message_bounds = accumulate(self._count_sent_messages(), initial=0)
        self._client.enqueue_calls(
            (
                "set_reception_reports",
                None if rssi_dbm is None else rssi_dbm[slice(*deliveries)],
                results and [column[slice(*messages)] for column in results],
            )
            for deliveries, messages in zip(
                pairwise(delivery_bounds), pairwise(message_bounds), strict=True
            )
        )

    def receive_messages(self, exchange_index: int, inbox: Inbox) -> None:
        if inbox.rssi_dbm is not None or inbox.send_results is not None:
            self._send_reception_reports(inbox)
        if len(self._shards) == 1:
            fields = inbox.link_index, inbox.message_index, inbox.age_rounds, inbox.data
            self._client.enqueue_calls([("receive_payloads", exchange_index, *fields)])
            return
        link_index, message_index, age_rounds, data, bounds = _partition_inbox(
            *inbox[:5], self._link_bounds
        )
        delivery_bounds, message_bounds, byte_bounds = bounds.tolist()
        self._client.enqueue_calls(
            zip(
                repeat("receive_inbox_bytes"),
                repeat(exchange_index),
                _split_as_bytes(link_index, np.int32, delivery_bounds),
                _split_as_bytes(message_index, np.int32, delivery_bounds),
                _split_as_bytes(age_rounds, np.int32, message_bounds),
                _split_as_bytes(data, np.uint8, byte_bounds),
            )
        )

    def update_policy(self) -> None:
        self._client.enqueue_calls(repeat(("update_policy",)))

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self._client.enqueue_calls(("reset_motes", mote_mask[shard]) for shard in self._shards)

    def get_state(self) -> State:
        """A worker omits the arrays that none of its motes uses."""
        states = self._client.call_workers(repeat(("get_state",)))
        merged = merge_parts(
            [
                state | {MOTE_INDICES: np.arange(shard.start, shard.stop)}
                for state, shard in zip(states, self._shards, strict=True)
            ]
        )
        del merged[MOTE_INDICES]
        return merged

    def get_counter_totals(self, start: int, stop: int) -> dict[str, np.ndarray]:
        calls = repeat(("get_counter_totals", start, stop))
        return concatenate_totals(self._client.call_workers(calls))

    def set_state(self, state: State) -> None:
        self._controls.set_state({})
        self._client.call_workers(self._build_state_calls("set_state", state))

    def build_table_reader(self) -> MoteReader:
        return partial(select_motes, select_prefix(self.get_state(), "table"))

    def load_tables(self, tables: State) -> None:
        self._client.call_workers(self._build_state_calls("load_tables", tables))

    def drain_reports(self) -> np.ndarray:
        return np.concatenate(self._client.call_workers(repeat(("drain_reports",))))

    def drain_logs(self) -> Columns:
        return concatenate_rows(self._client.call_workers(repeat(("drain_logs",))))

    def _build_state_calls(self, method_name: str, state: State) -> Iterator[Call]:
        for shard in self._shards:
            yield method_name, select_motes(state, shard)


class MoteGroupService(MoteGroup):
    """A worker's shard. Per-round data is raw bytes, which cost less to encode than tiny arrays."""

    def create_learner_from_fields(self, *fields: Any) -> None:
        group_spec = GroupSpec(*fields)
        neighbours, radio = NeighbourGraph(*group_spec.neighbours), RadioLimits(*group_spec.radio)
        self.create_learner(group_spec._replace(neighbours=neighbours, radio=radio))

    def set_battery_bytes(self, battery_j: bytes) -> None:
        self.set_battery_levels(np.frombuffer(bytearray(battery_j), np.float64))

    def select_action_bytes(self) -> bytes:
        return self.select_actions().tobytes()

    def set_observation_bytes(self, states: bytes, rewards: bytes, shares: bytes) -> None:
        self.set_observations(
            Observations(
                np.frombuffer(bytearray(states), np.uint32),
                np.frombuffer(bytearray(rewards), np.float64),
                np.frombuffer(bytearray(shares), np.float64),
            )
        )

    def collect_message_bytes(self, exchange_index: int) -> list[Any]:
        """Return the changed radio controls and the send options, if any, and the other fields."""
        *fields, options = self.collect_messages(exchange_index)
        controls = None if exchange_index else self.drain_controls() or None
        return [controls, options, *[field.tobytes() for field in fields]]

    def receive_inbox_bytes(
        self,
        exchange_index: int,
        link_index: bytes,
        message_index: bytes,
        age_rounds: bytes,
        data: bytes,
    ) -> None:
        values = np.frombuffer(bytearray(link_index + message_index + age_rounds), np.int32)
        message_start = len(link_index) // values.itemsize
        age_start = 2 * message_start
        self.receive_payloads(
            exchange_index,
            values[:message_start],
            values[message_start:age_start],
            values[age_start:],
            data,
        )


def _split_as_bytes(array: np.ndarray, dtype: type, bounds: list[int]) -> list[bytes]:
    """Return the bytes of `array[start:stop]` as `dtype`, for each pair of consecutive `bounds`."""
    array = np.asarray(array, dtype)
    data, itemsize = array.tobytes(), array.itemsize
    return [data[start * itemsize : stop * itemsize] for start, stop in pairwise(bounds)]


def _slice_group_spec(group_spec: GroupSpec, shard: slice) -> GroupSpec:
    offsets = group_spec.neighbours.offsets[shard.start : shard.stop + 1]
    senders = group_spec.neighbours.sender[offsets[0] : offsets[-1]]
    battery_j = group_spec.initial_battery_j
    return group_spec._replace(
        mote_indices=group_spec.mote_indices[shard],
        rng_keys=group_spec.rng_keys[shard],
        neighbours=NeighbourGraph(offsets - offsets[0], senders),
        initial_states=group_spec.initial_states[shard],
        initial_battery_j=None if battery_j is None else battery_j[shard],
        radio=group_spec.radio.select_motes(shard),
    )


@jit
def _partition_inbox(
    link_index: np.ndarray,
    message_index: np.ndarray,
    age_rounds: np.ndarray,
    sizes: np.ndarray,
    data: np.ndarray,
    link_bounds: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Return the shards' inboxes, concatenated. Each has only the messages delivered to its shard.

    `link_index` and `message_index` are rewritten in place, relative to each shard. The last array
    has shape (3, shard_count + 1): the shards' bounds in deliveries, messages and bytes.
    """
    shard_count = len(link_bounds) - 1
    bounds = np.zeros((3, shard_count + 1), np.int64)
    delivery_bounds, message_bounds, byte_bounds = bounds[0], bounds[1], bounds[2]
    delivery_bounds[:] = np.searchsorted(link_index, link_bounds)
    output_indices = np.full(len(sizes), -1, np.int32)  # of each message, in the latest shard
    input_indices = np.empty(len(link_index) + 1, np.uint32)  # of each output message
    output_count = 0
    for shard in range(shard_count):
        shard_start = output_count
        deliveries = range(uint64(delivery_bounds[shard]), uint64(delivery_bounds[shard + 1]))
        for delivery in deliveries:
            input_index = uint32(message_index[delivery])
            is_new = output_indices[input_index] < shard_start
            output_index = output_count if is_new else output_indices[input_index]
            output_indices[input_index] = output_index
            input_indices[uint64(output_count)] = input_index
            message_index[delivery] = output_index - shard_start
            output_count += is_new
        link_start = link_bounds[shard]
        for delivery in deliveries:
            link_index[delivery] -= link_start
        message_bounds[shard + 1] = output_count
    input_indices, byte_stops = input_indices[:output_count], sizes.cumsum()
    output_data, output_offset = np.empty(sizes[input_indices].sum(), np.uint8), uint64(0)
    for shard in range(shard_count):
        for input_index in input_indices[message_bounds[shard] : message_bounds[shard + 1]]:
            byte_stop = byte_stops[input_index]
            for input_offset in range(uint64(byte_stop - sizes[input_index]), uint64(byte_stop)):
                output_data[output_offset] = data[input_offset]
                output_offset += uint64(1)
        byte_bounds[shard + 1] = output_offset
    return link_index, message_index, age_rounds[input_indices], output_data, bounds
