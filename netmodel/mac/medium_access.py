"""The discrete-event simulation of one step: backoff, carrier sense, reception and acknowledgement.

Its input is a table of every frame that might be transmitted: first each attempt of each data
frame, and then the acknowledgements, both ordered by sender. It decides which of them are
transmitted and when, and which receivers decode them.

It simulates only the motes of `Medium.is_simulated`, and replays the frames of the others at their
given start times. A decision affects other motes only after a turnaround, so repeating this for the
motes whose signals changed, until none does, gives the result of the whole network.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64

from motehelm_core.jit import jit_in_place, jit_inline
from motehelm_core.rng import derive_key, sample_uniform
from netmodel.deliveries import DeliveryStatus
from netmodel.mac.event_queue import NEVER_NS, EventQueue, get_next_time_ns, pop_event, push_event
from netmodel.mac.timings import MacTimings
from netmodel.phy.receiver import (
    NO_FRAME,
    ErrorTable,
    begin_signal,
    disable_receiver,
    end_signal,
    is_channel_busy,
    reset_receiver,
)

NOT_TRANSMITTED = -1  # as a start time
NOT_NEEDED = 255  # the status of an attempt after the last, or of an acknowledgement never sent

FRAME_DTYPE = np.dtype(
    [
        ("ready_ns", np.int64),  # the earliest start of channel access
        ("deadline_ns", np.int64),  # for its end, or that of its acknowledgement timeout
        ("duration_ns", np.int64),
        ("start_ns", np.int64),  # output; input for a replayed frame
        ("assessment_ns", np.int64),  # of its pending assessment; any other is cancelled
        ("key", np.uint64),  # of its random samples
        ("first_outcome", np.int64),  # it has one outcome for each edge from its sender
        ("power_ratio", np.float64),  # relative to its sender's default power
        ("sender", np.int32),
        ("destination", np.int32),
        ("first_attempt", np.int32),  # the row of the data frame's first attempt
        # For a data frame its acknowledgement, and the reverse. NO_FRAME if the link loses it.
        ("partner", np.int32),
        ("next_frame", np.int32),  # in its sender's queue
        ("backoff_count", np.int32),
        ("busy_count", np.int32),  # since channel access began
        ("channel", np.int16),
        ("status", np.uint8),  # output: 0 if it is transmitted, and otherwise the cause
        ("is_queue_head", np.bool_),
        ("is_ack", np.bool_),
        ("requests_ack", np.bool_),
        ("is_acknowledged", np.bool_),  # output
        ("is_finished", np.bool_),  # in a first attempt: no further attempt is needed
    ],
    align=True,
)
Frame = Any  # a row of FRAME_DTYPE

# From a sender to each mote that its signal reaches.
EDGE_DTYPE = np.dtype(
    [
        ("power_mw", np.float64),  # at the sender's default power
        ("min_power_ratio", np.float64),  # for the receiver to decode it; infinite without a link
        ("receiver", np.int32),
        ("index_offset", np.int32),  # the receiver's global index minus the sender's
    ],
    align=True,
)

# Simultaneous events occur in this order.
_END, _START, _ACK_DUE, _ASSESSMENT = range(4)


class Medium(NamedTuple):
    """The edges, the state of the radios, and their parameters."""

    edge_offsets: np.ndarray  # by sender
    edges: np.ndarray
    receivers: np.ndarray  # at index mote × channel_count + channel
    accessing_frames: np.ndarray  # by mote: the row with a pending assessment, or NO_FRAME
    is_simulated: np.ndarray  # by mote
    channel_count: int
    error_table: ErrorTable
    timings: MacTimings
    uses_carrier_sense: bool


@jit_in_place
def index_outcomes(medium: Medium, frames: np.ndarray) -> int:
    """Set each frame's `first_outcome`, and return the number of outcomes."""
    count = uint64(0)
    for frame in frames:
        frame.first_outcome = count
        count += medium.edge_offsets[frame.sender + 1] - medium.edge_offsets[frame.sender]
    return count


@jit_in_place
def queue_first_frames(
    medium: Medium,
    frames: np.ndarray,
    is_audible: np.ndarray,
    queue: EventQueue,
    first_assessments: EventQueue,
) -> int:
    """Reset the simulated motes, and queue the replayed frames. Return the number of senders.

    `is_audible` marks the motes whose signals reach a simulated one. The senders' first assessments
    go to `first_assessments`, unordered and with rows as codes. Sorting those keeps the heap small.
    """
    for mote in range(uint64(len(medium.is_simulated))):
        if medium.is_simulated[mote]:
            medium.accessing_frames[mote] = NO_FRAME
            for channel in range(uint64(medium.channel_count)):
                reset_receiver(medium.receivers[mote * uint64(medium.channel_count) + channel])
    sender_count = 0
    for row in range(uint64(len(frames))):
        frame = frames[row]
        if not medium.is_simulated[uint32(frame.sender)]:
            if frame.start_ns != NOT_TRANSMITTED and is_audible[uint32(frame.sender)]:
                push_event(queue, frame.start_ns, _START, row)
            continue
        frame.is_acknowledged = frame.is_finished = False
        frame.start_ns, frame.backoff_count, frame.busy_count = NOT_TRANSMITTED, 0, 0
        is_required = frame.first_attempt == row and not frame.is_ack
        frame.status = DeliveryStatus.AIRTIME.value if is_required else NOT_NEEDED
        if frame.is_queue_head:
            assessment_ns = _begin_backoff(medium, frame, row, frame.ready_ns)
            first_assessments.times_ns[sender_count] = assessment_ns
            first_assessments.codes[sender_count] = row
            sender_count += 1
    return sender_count


@jit_in_place
def run_events(
    medium: Medium,
    frames: np.ndarray,
    queue: EventQueue,
    first_assessments: EventQueue,
    outcomes: np.ndarray,
) -> None:
    """`first_assessments` must be sorted by time."""
    first_times_ns, first_rows = first_assessments
    next_first = 0
    while True:
        first_ns = first_times_ns[next_first] if next_first < len(first_rows) else NEVER_NS
        if first_ns < get_next_time_ns(queue):
            now_ns, kind, row = first_ns, _ASSESSMENT, first_rows[next_first]
            next_first += 1
        elif get_next_time_ns(queue) == NEVER_NS:
            return
        else:
            now_ns, kind, row = pop_event(queue)
        free_ns = NEVER_NS  # when the sender can start on its next frame
        if kind == _ASSESSMENT:
            free_ns = _assess_channel(medium, frames, queue, row, now_ns)
        elif kind == _START:
            _start_frame(medium, frames[row], queue, row, now_ns)
        elif kind == _END:
            _end_frame(medium, frames, queue, outcomes, row, now_ns)
            if medium.is_simulated[uint32(frames[row].sender)] and not frames[row].is_ack:
                free_ns = _await_ack(medium.timings, frames[row], queue, row, now_ns)
        else:
            free_ns = _check_ack(medium.timings, frames, row, now_ns)
        if free_ns != NEVER_NS:
            _queue_next_frame(medium, frames, queue, frames[row].next_frame, free_ns)


@jit_in_place
def _begin_backoff(medium: Medium, frame: Frame, row: int, start_ns: int) -> int:
    """Return the end of the assessment that follows. Without carrier sense it is `start_ns`."""
    timings, frame.assessment_ns = medium.timings, start_ns
    if medium.uses_carrier_sense:
        frame.backoff_count += 1
        window = timings.backoff_windows[min(frame.busy_count, 2)]
        sample = sample_uniform(frame.key, frame.backoff_count)
        period_count = timings.min_backoff_periods + int(sample * window)
        frame.assessment_ns += period_count * timings.backoff_period_ns + timings.assessment_ns
    medium.accessing_frames[uint32(frame.sender)] = row
    return frame.assessment_ns


@jit_in_place
def _queue_assessment(
    medium: Medium, frame: Frame, queue: EventQueue, row: int, start_ns: int
) -> None:
    push_event(queue, _begin_backoff(medium, frame, row, start_ns), _ASSESSMENT, row)


@jit_inline
def _queue_next_frame(
    medium: Medium, frames: np.ndarray, queue: EventQueue, row: int, free_ns: int
) -> None:
    """Start channel access for the first unfinished frame in the queue that begins at `row`."""
    while row != NO_FRAME and frames[frames[row].first_attempt].is_finished:
        row = frames[row].next_frame
    if row != NO_FRAME:
        _queue_assessment(medium, frames[row], queue, row, max(frames[row].ready_ns, free_ns))


@jit_inline
def _assess_channel(
    medium: Medium, frames: np.ndarray, queue: EventQueue, row: int, now_ns: int
) -> int:
    """Transmit, back off or drop the frame. If it is dropped return `now_ns`, or else NEVER_NS."""
    frame, timings = frames[row], medium.timings
    if frame.assessment_ns != now_ns or medium.accessing_frames[uint32(frame.sender)] != row:
        return NEVER_NS
    medium.accessing_frames[uint32(frame.sender)] = NO_FRAME
    receiver = medium.receivers[uint32(frame.sender * medium.channel_count + frame.channel)]
    end_ns = now_ns + timings.turnaround_ns + frame.duration_ns
    if end_ns + frame.requests_ack * timings.ack_timeout_ns > frame.deadline_ns:
        frame.status = DeliveryStatus.AIRTIME.value
    elif now_ns < receiver.disabled_until_ns:  # the mote is sending an acknowledgement
        _queue_assessment(medium, frame, queue, row, receiver.disabled_until_ns)
        return NEVER_NS
    elif not (medium.uses_carrier_sense and is_channel_busy(receiver)):
        _commit_frame(medium, frame, queue, row, now_ns)
        return NEVER_NS
    elif frame.busy_count < timings.max_busy_count:
        frame.busy_count += 1
        _queue_assessment(medium, frame, queue, row, now_ns)
        return NEVER_NS
    else:
        frame.status = DeliveryStatus.ACCESS_FAILURE.value
    frames[frame.first_attempt].is_finished = medium.uses_carrier_sense
    return now_ns


@jit_inline
def _commit_frame(medium: Medium, frame: Frame, queue: EventQueue, row: int, now_ns: int) -> None:
    """Start the turnaround, after which the frame is transmitted."""
    turnaround_ns = medium.timings.turnaround_ns
    frame.start_ns, frame.status = now_ns + turnaround_ns, 0
    until_ns = frame.start_ns + frame.duration_ns + turnaround_ns
    first_receiver = uint64(frame.sender * medium.channel_count)
    for channel in range(uint64(medium.channel_count)):
        disable_receiver(medium.receivers[first_receiver + channel], now_ns, until_ns)
    push_event(queue, frame.start_ns, _START, row)


@jit_inline
def _start_frame(medium: Medium, frame: Frame, queue: EventQueue, row: int, now_ns: int) -> None:
    sender, power_ratio, channel = uint32(frame.sender), frame.power_ratio, frame.channel
    for index in range(medium.edge_offsets[sender], medium.edge_offsets[sender + uint32(1)]):
        edge = medium.edges[index]
        if not medium.is_simulated[uint32(edge.receiver)]:
            continue
        receiver = medium.receivers[uint32(edge.receiver * medium.channel_count + channel)]
        power_mw, is_decodable = edge.power_mw * power_ratio, power_ratio >= edge.min_power_ratio
        begin_signal(receiver, row, power_mw, is_decodable, now_ns, medium.error_table)
    push_event(queue, now_ns + frame.duration_ns, _END, row)


@jit_inline
def _end_frame(
    medium: Medium,
    frames: np.ndarray,
    queue: EventQueue,
    outcomes: np.ndarray,
    row: int,
    now_ns: int,
) -> None:
    """Write each receiver's outcome. If the destination decodes the frame, act on its partner."""
    frame = frames[row]
    sender, power_ratio, channel = uint32(frame.sender), frame.power_ratio, frame.channel
    first_edge, reached_destination = medium.edge_offsets[sender], False
    for index in range(medium.edge_offsets[sender], medium.edge_offsets[sender + uint32(1)]):
        edge = medium.edges[index]
        if not medium.is_simulated[uint32(edge.receiver)]:
            continue
        receiver = medium.receivers[uint32(edge.receiver * medium.channel_count + channel)]
        power_mw = edge.power_mw * power_ratio
        log_survival = end_signal(receiver, row, power_mw, now_ns, medium.error_table)
        status = 0
        if log_survival < 0:
            sample = sample_uniform(derive_key(frame.key, -1), edge.index_offset)
            if log_survival == -math.inf or sample >= math.exp(log_survival):
                was_disabled = (
                    receiver.disabled_until_ns > frame.start_ns
                    and receiver.disabled_from_ns < now_ns
                )
                cause = DeliveryStatus.HALF_DUPLEX if was_disabled else DeliveryStatus.COLLISION
                status = cause.value
        outcomes[uint64(frame.first_outcome) + index - first_edge] = status
        reached_destination |= (edge.receiver == frame.destination) & (status == 0)
    if reached_destination and frame.partner != NO_FRAME:
        if frame.is_ack:
            frames[frame.partner].is_acknowledged = True
        else:
            _send_ack(medium, frames, queue, frame.partner, now_ns)


@jit_in_place
def _send_ack(medium: Medium, frames: np.ndarray, queue: EventQueue, row: int, now_ns: int) -> None:
    """As in ns-3, a mote that was in CSMA-CA starts it again after the acknowledgement."""
    ack = frames[row]
    _commit_frame(medium, ack, queue, row, now_ns)
    data_row = medium.accessing_frames[uint32(ack.sender)]
    if medium.uses_carrier_sense and data_row != NO_FRAME and frames[data_row].ready_ns <= now_ns:
        frames[data_row].busy_count = 0
        free_ns = ack.start_ns + ack.duration_ns + medium.timings.turnaround_ns
        _queue_assessment(medium, frames[data_row], queue, data_row, free_ns)


@jit_inline
def _await_ack(timings: MacTimings, frame: Frame, queue: EventQueue, row: int, now_ns: int) -> int:
    """Return when the sender is free, or NEVER_NS if that depends on an acknowledgement."""
    if not frame.requests_ack:
        return now_ns + timings.interframe_ns
    push_event(queue, now_ns + timings.turnaround_ns + timings.ack_ns, _ACK_DUE, row)
    return NEVER_NS


@jit_in_place
def _check_ack(timings: MacTimings, frames: np.ndarray, row: int, now_ns: int) -> int:
    """Return when the sender is free: after the interframe spacing, or after the timeout."""
    frame = frames[row]
    if frame.is_acknowledged:
        frames[frame.first_attempt].is_finished = True
        return now_ns + timings.interframe_ns
    return frame.start_ns + frame.duration_ns + timings.ack_timeout_ns
