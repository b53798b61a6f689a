"""A binary heap of events for kernels, ordered by time, kind and frame index."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from motehelm_core.jit import jit_in_place

NEVER_NS = 2**62


class EventQueue(NamedTuple):
    """Entry 0 of `codes` is the event count, and the heap starts at entry 1."""

    times_ns: np.ndarray
    codes: np.ndarray  # kind << 32 | frame index


def create_event_queue(capacity: int) -> EventQueue:
    queue = EventQueue(np.empty(capacity + 2, np.int64), np.empty(capacity + 2, np.int64))
    queue.codes[0] = 0
    return queue


@jit_in_place
def get_next_time_ns(queue: EventQueue) -> int:
    return queue.times_ns[1] if queue.codes[0] else NEVER_NS


@jit_in_place
def push_event(queue: EventQueue, time_ns: int, kind: int, frame: int) -> None:
    times_ns, codes = queue
    codes[0] += 1
    index, code = uint64(codes[0]), np.int64(kind) << 32 | np.int64(frame)
    while index > 1:
        parent = index >> uint64(1)
        if _is_earlier(times_ns[parent], codes[parent], time_ns, code):
            break
        times_ns[index], codes[index] = times_ns[parent], codes[parent]
        index = parent
    times_ns[index], codes[index] = time_ns, code


@jit_in_place
def pop_event(queue: EventQueue) -> tuple[int, int, int]:
    """Remove the first event, and return its time, kind and frame index."""
    times_ns, codes = queue
    first_ns, first_code, last = times_ns[1], codes[1], uint64(codes[0])
    time_ns, code, index = times_ns[last], codes[last], uint64(1)
    codes[0] -= 1
    while index + index < last:
        child = index + index
        right = child + uint64(1)  # at most `last`, whose entry is the event being moved
        child += uint64(_is_earlier(times_ns[right], codes[right], times_ns[child], codes[child]))
        if not _is_earlier(times_ns[child], codes[child], time_ns, code):
            break
        times_ns[index], codes[index] = times_ns[child], codes[child]
        index = child
    times_ns[index], codes[index] = time_ns, code
    return first_ns, first_code >> 32, first_code & 0xFFFFFFFF


@jit_in_place
def _is_earlier(time_ns: int, code: int, other_ns: int, other_code: int) -> bool:
    return (time_ns < other_ns) | ((time_ns == other_ns) & (code < other_code))
