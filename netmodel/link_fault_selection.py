"""Finds the deliveries that a link fault affects, in time proportional to its motes' traffic."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from motehelm_core.jit import jit
from motehelm_core.rng import derive_key
from netmodel.deliveries import (
    DeliveryBatch,
    DeliveryStatus,
    LogicalTime,
    derive_packet_key,
    sample_delivery,
)

type LinkOperation = Literal["drop", "delay", "duplicate", "corrupt"]


class LinkFault(NamedTuple):
    """One operation on the deliveries of some motes' links, in one round."""

    operation: LinkOperation
    stream_keys: np.ndarray  # uint64 per replica, independent of all other random streams
    motes_per_replica: int
    motes: np.ndarray  # int64 indices of the motes on which it is active
    probability: float = 1.0  # that it affects a delivery
    rounds: int = 1  # of a delay
    cause: DeliveryStatus = DeliveryStatus.FAULT_LOSS  # of a drop
    direction: Literal["both", "in", "out"] = "both"  # relative to `motes`
    boundary_only: bool = False  # omit the links between two of `motes`
    is_spared: np.ndarray | None = None  # by index in a replica: the motes whose links it omits
    # Given global senders and receivers, each link's `rounds` of a delay, or else its `probability`.
    get_link_values: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None


class FaultSelection(NamedTuple):
    """The deliveries that one fault affects."""

    fault: LinkFault
    rows: np.ndarray  # distinct delivery indices
    samples: np.ndarray  # by row, uniform in [0, 1)
    delay_rounds: np.ndarray | int  # by row, or for all rows


class _DeliveryGroups(NamedTuple):
    """The deliveries of mote `m` are `deliveries[offsets[m] : offsets[m + 1]]`."""

    offsets: np.ndarray
    deliveries: np.ndarray


class _DeliveryIndex(NamedTuple):
    """Built once for a batch of deliveries, and shared by all faults."""

    sender: np.ndarray  # for each delivery
    receiver: np.ndarray  # for each delivery
    ordinal: np.ndarray  # for each delivery: the index of its packet among its sender's packets
    outgoing: _DeliveryGroups
    incoming: _DeliveryGroups
    is_selected: np.ndarray  # scratch mask over the motes, all False between faults


def select_deliveries(
    faults: Sequence[LinkFault],
    sender: np.ndarray,
    batch: DeliveryBatch,
    time: LogicalTime,
    global_index: np.ndarray,
) -> Iterator[FaultSelection]:
    """`sender` has one entry for each packet, and `global_index` for each local mote."""
    if not faults:
        return
    index = _build_index(sender, batch, len(global_index))
    for fault in faults:
        rule = fault.direction != "out", fault.direction != "in", fault.boundary_only
        streams = fault.stream_keys, fault.motes_per_replica, global_index
        deliveries, samples = _sample_deliveries(
            index, fault.motes, rule, streams, fault.probability, time
        )
        selection = FaultSelection(fault, deliveries, samples / fault.probability, fault.rounds)
        if fault.is_spared is not None or fault.get_link_values is not None:
            ends = global_index[index.sender[deliveries]], global_index[index.receiver[deliveries]]
            selection = _filter_by_link(selection, *ends)
        yield selection


def _filter_by_link(
    selection: FaultSelection, senders: np.ndarray, receivers: np.ndarray
) -> FaultSelection:
    """Apply the fault's `is_spared` and `get_link_values`, given each row's global mote indices."""
    fault, rows, samples, _ = selection
    if fault.is_spared is not None:
        is_spared = fault.is_spared[np.array([senders, receivers]) % fault.motes_per_replica]
        is_kept = ~is_spared.any(axis=0)
        rows, samples, senders, receivers = (
            a[is_kept] for a in (rows, samples, senders, receivers)
        )
    if fault.get_link_values is None:
        return selection._replace(rows=rows, samples=samples)
    values = fault.get_link_values(senders, receivers)
    if fault.operation == "delay":
        return FaultSelection(fault, rows, samples, values.astype(np.int32))
    is_hit = samples < values
    return selection._replace(rows=rows[is_hit], samples=samples[is_hit] / values[is_hit])


@jit
def _build_index(
    packet_sender: np.ndarray, batch: DeliveryBatch, mote_count: int
) -> _DeliveryIndex:
    ordinal = np.zeros(len(packet_sender), np.int32)
    for packet in range(1, len(packet_sender)):
        if packet_sender[packet] == packet_sender[packet - 1]:
            ordinal[packet] = ordinal[packet - 1] + 1
    sender = packet_sender[batch.packet_index]
    return _DeliveryIndex(
        sender,
        batch.receiver,
        ordinal[batch.packet_index],
        _group_by_mote(sender, mote_count),
        _group_by_mote(batch.receiver, mote_count),
        np.zeros(mote_count, np.bool_),
    )


@jit
def _group_by_mote(motes: np.ndarray, mote_count: int) -> _DeliveryGroups:
    """Counting sort of the indices of `motes`."""
    offsets = np.zeros(mote_count + 1, np.int64)
    for mote in motes:
        offsets[mote] += 1
    offsets = offsets.cumsum()
    deliveries = np.empty(len(motes), np.int32)
    for delivery in range(len(motes) - 1, -1, -1):
        offsets[motes[delivery]] -= 1
        deliveries[offsets[motes[delivery]]] = delivery
    return _DeliveryGroups(offsets, deliveries)


@jit
def _find_candidates(
    index: _DeliveryIndex, motes: np.ndarray, rule: tuple[bool, bool, bool]
) -> np.ndarray:
    """The deliveries into or out of `motes`. `boundary_only` omits those between two of them."""
    affects_incoming, affects_outgoing, boundary_only = rule
    sender, receiver, _, (out_offsets, outgoing), (in_offsets, incoming), is_selected = index
    capacity = 0
    for mote in motes:
        is_selected[mote] = True
        capacity += (
            in_offsets[mote + 1] - in_offsets[mote] + out_offsets[mote + 1] - out_offsets[mote]
        )
    candidates, count = np.empty(capacity, np.int32), 0
    for mote in motes:
        if affects_incoming:
            for position in range(in_offsets[mote], in_offsets[mote + 1]):
                candidates[count] = delivery = incoming[position]
                count += not (boundary_only and is_selected[sender[delivery]])
        if affects_outgoing:
            for position in range(out_offsets[mote], out_offsets[mote + 1]):
                candidates[count] = delivery = outgoing[position]
                is_internal = is_selected[receiver[delivery]]
                count += not (is_internal and (boundary_only or affects_incoming))
    is_selected[motes] = False
    return candidates[:count]


@jit
def _sample_deliveries(
    index: _DeliveryIndex,
    motes: np.ndarray,
    rule: tuple[bool, bool, bool],
    streams: tuple[np.ndarray, int, np.ndarray],
    probability: float,
    time: LogicalTime,
) -> tuple[np.ndarray, np.ndarray]:
    senders, receivers, ordinals = index.sender, index.receiver, index.ordinal
    stream_keys, motes_per_replica, global_index = streams
    deliveries = _find_candidates(index, motes, rule)
    samples, count = np.empty(len(deliveries)), 0
    for delivery in deliveries:
        sender = global_index[senders[delivery]]
        replica, local_sender = divmod(sender, motes_per_replica)
        key = derive_packet_key(
            derive_key(stream_keys[replica], local_sender), time, ordinals[delivery]
        )
        deliveries[count] = delivery
        samples[count] = sample_delivery(key, sender, global_index[receivers[delivery]])
        count += samples[count] < probability
    return deliveries[:count], samples[:count]
