"""When each attempt of a frame may begin channel access, and by when it must end.

The wake window is divided into equal periods, one for each exchange and hop of a flood, so that no
mote needs a network-wide clock. CSMA-CA retransmits at once. ALOHA divides the period again, into
an interval for each attempt, and slotted access divides each interval into slots.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from motehelm_core.errors import InputError
from motehelm_core.jit import jit, jit_in_place
from motehelm_core.rng import sample_uniform
from netmodel.deliveries import LogicalTime, PacketBatch, derive_packet_key
from netmodel.mac.timings import NS_PER_S, compute_mac_timings
from netmodel.messages import ANY_SLOT, BROADCAST, RadioUsage
from netmodel.phy.receiver import NO_FRAME
from netmodel.settings import NetworkSettings


class AccessPlan(NamedTuple):
    """Times are relative to the start of a period."""

    interval_ns: int
    interval_count: int  # in a period
    backoff_ns: int  # a sender becomes ready this soon after the start of an interval
    slot_count: int  # in an interval; 0 for unslotted access
    byte_ns: float
    overhead_bytes: int
    requests_acks: bool


def build_access_plan(settings: NetworkSettings, usage: RadioUsage) -> AccessPlan:
    """Raise InputError if `backoff_s` or a frame does not fit the time that it has."""
    profile, requests_acks = settings.profile, usage.requests_acks(settings.retries)
    interval_count = 1 if settings.contention == "csma" else settings.retries + 1
    total_count = max(usage.exchange_count, 1) * settings.hops * interval_count
    interval_s = settings.window_s / total_count
    division = f"the wake window of {settings.window_s:g} s"
    if total_count > 1:
        factors = "exchanges × hops" + " × attempts" * (interval_count > 1)
        division = f"{division} divided by {total_count} ({factors})"
    backoff_s = settings.backoff_s or interval_s / 2
    slot_count = settings.slot_count
    if not slot_count and backoff_s > interval_s:
        raise InputError(
            f"network.backoff_s = {backoff_s:g} exceeds {interval_s:g} s, which is {division}"
        )
    min_slot_s = _compute_min_slot_s(settings, requests_acks)
    if slot_count * min_slot_s > interval_s:
        raise InputError(
            f"network.slots = {slot_count} is too many: a slot of this hardware takes "
            f"{min_slot_s * 1000:.3g} ms, and {int(interval_s / min_slot_s)} fit into {division}"
        )
    return AccessPlan(
        interval_ns=int(interval_s * NS_PER_S),
        interval_count=interval_count,
        backoff_ns=int(backoff_s * NS_PER_S),
        slot_count=slot_count,
        byte_ns=profile.byte_airtime_s * NS_PER_S,
        overhead_bytes=profile.overhead_bytes,
        requests_acks=requests_acks,
    )


def _compute_min_slot_s(settings: NetworkSettings, requests_acks: bool) -> float:
    profile = settings.profile
    timings = compute_mac_timings(profile)
    waiting_ns = timings.turnaround_ns + timings.interframe_ns
    waiting_ns += requests_acks * timings.ack_timeout_ns
    max_frame_bytes = profile.overhead_bytes + profile.payload_bytes
    return max_frame_bytes * profile.byte_airtime_s + waiting_ns / NS_PER_S


@jit_in_place
def fill_frames(
    frames: np.ndarray,
    packets: PacketBatch,
    plan: AccessPlan,
    mote_keys: np.ndarray,
    time: LogicalTime,
) -> None:
    """Write a row of the frame table for each packet, which is in no queue yet."""
    ordinal = 0
    for row in range(uint64(len(frames))):
        frame, sender = frames[row], packets.sender[row]
        ordinal = ordinal + 1 if row > 0 and sender == packets.sender[row - uint64(1)] else 0
        frame.sender, frame.destination = sender, packets.destination[row]
        frame.key = derive_packet_key(mote_keys[sender], time, ordinal)
        frame.duration_ns = (packets.size[row] + plan.overhead_bytes) * plan.byte_ns + 0.5
        frame.first_attempt, frame.power_ratio = row, 1.0
        frame.next_frame = frame.partner = frame.start_ns = NO_FRAME


@jit
def queue_attempts(
    frames: np.ndarray, plan: AccessPlan, slots: np.ndarray, is_up: np.ndarray
) -> None:
    """Set the times of the data frames' attempts, and link them into each sender's queue.

    With slotted access, `slots` has each attempt's chosen slot, and receives its assigned one.
    """
    slot_users = np.full(plan.slot_count, NO_FRAME, np.int64)
    start = 0
    while start < len(frames):
        stop = start + 1
        while stop < len(frames) and frames[stop].sender == frames[start].sender:
            stop += 1
        queue_tail = NO_FRAME
        for interval in range(plan.interval_count if is_up[frames[start].sender] else 0):
            if plan.slot_count:
                _assign_slots(frames, start, stop, interval, slots, slot_users)
                queue_tail = _queue_slots(frames, plan, interval, slot_users, queue_tail)
            else:
                queue_tail = _queue_unslotted(frames, plan, start, stop, interval, queue_tail)
        start = stop


@jit_in_place
def _queue_unslotted(
    frames: np.ndarray, plan: AccessPlan, start: int, stop: int, interval: int, queue_tail: int
) -> int:
    """Queue one sender's rows [`start`, `stop`) that belong to `interval`. Return the new tail."""
    interval_start_ns = interval * plan.interval_ns
    backoff_ns = int(sample_uniform(frames[start].key, -2 - interval) * plan.backoff_ns)
    for row in range(start, stop):
        frame = frames[row]
        if plan.interval_count == 1 or row - frame.first_attempt == interval:
            frame.ready_ns = interval_start_ns + backoff_ns
            frame.deadline_ns = interval_start_ns + plan.interval_ns
            queue_tail = _append_frame(frames, plan, queue_tail, row)
    return queue_tail


@jit_in_place
def _assign_slots(
    frames: np.ndarray,
    start: int,
    stop: int,
    interval: int,
    slots: np.ndarray,
    slot_users: np.ndarray,
) -> None:
    """Give each row its chosen slot, or else the first free one from that or from a random slot.

    `slot_users` receives the row of each slot. A row that finds none gets ANY_SLOT.
    """
    slot_count = len(slot_users)
    for row in range(start, stop):
        is_chosen = row - frames[row].first_attempt == interval and slots[row] != ANY_SLOT
        if is_chosen and slot_users[slots[row]] == NO_FRAME:
            slot_users[slots[row]] = row
    for row in range(start, stop):
        slot = slots[row]
        if row - frames[row].first_attempt != interval:
            continue
        if slot == ANY_SLOT:
            slot = int(sample_uniform(frames[row].key, 0) * slot_count)
        slots[row] = ANY_SLOT
        for offset in range(slot_count):
            candidate = (slot + offset) % slot_count
            if slot_users[candidate] == NO_FRAME or slot_users[candidate] == row:
                slot_users[candidate], slots[row] = row, candidate
                break


@jit_in_place
def _queue_slots(
    frames: np.ndarray, plan: AccessPlan, interval: int, slot_users: np.ndarray, queue_tail: int
) -> int:
    """Queue the rows of `slot_users` in slot order, and clear it. Return the new tail."""
    slot_ns = plan.interval_ns // plan.slot_count
    for slot in range(plan.slot_count):
        row = slot_users[slot]
        if row != NO_FRAME:
            frames[row].ready_ns = interval * plan.interval_ns + slot * slot_ns
            frames[row].deadline_ns = frames[row].ready_ns + slot_ns
            queue_tail, slot_users[slot] = _append_frame(frames, plan, queue_tail, row), NO_FRAME
    return queue_tail


@jit_in_place
def _append_frame(frames: np.ndarray, plan: AccessPlan, queue_tail: int, row: int) -> int:
    frames[row].requests_ack = plan.requests_acks and frames[row].destination != BROADCAST
    if queue_tail == NO_FRAME:
        frames[row].is_queue_head = True
    else:
        frames[queue_tail].next_frame = row
    return row
