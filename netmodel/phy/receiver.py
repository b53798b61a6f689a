"""A radio's receiver, driven by the start and end of each signal that reaches it.

As in ns-3, an idle receiver locks on to the first frame that it can decode, and decodes it against
the sum of all other signals. Errors from noise alone belong to the link model, so this computes
only the further probability that a frame survives the interference.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import uint32

from motehelm_core.jit import jit_in_place, jit_inline

NO_FRAME = -1
_MIN_LOCK_SINR = 10 ** (-5 / 10)  # ns-3's threshold
# Preambles that start together mask each other, unless one is 3 dB above the sum of the others.
_SIMULTANEOUS_CAPTURE_RATIO = 10 ** (3 / 10)
_MAX_SINR, _STEPS_PER_UNIT = 40, 128  # of the error table; above 16 dB no curve has errors

# One row for each mote and channel. Powers are in mW, or in units of a disc's equal powers.
RECEIVER_DTYPE = np.dtype(
    [
        ("signal_count", np.int32),
        ("locked_frame", np.int32),
        ("total_mw", np.float64),  # of all current signals
        ("locked_mw", np.float64),
        ("log_survival", np.float64),  # of the locked frame, up to `updated_ns`
        ("updated_ns", np.int64),
        ("lock_start_ns", np.int64),
        ("last_start_ns", np.int64),
        ("last_start_mw", np.float64),  # of all signals that started at `last_start_ns`
        ("disabled_from_ns", np.int64),  # the latest transmission, with both turnarounds
        ("disabled_until_ns", np.int64),
        ("noise_mw", np.float64),
        ("busy_mw", np.float64),  # the threshold of energy detection
    ],
    align=True,
)
Receiver = Any  # a row of RECEIVER_DTYPE


class ErrorTable(NamedTuple):
    log_success: np.ndarray  # by linear SINR, in steps of 1 / _STEPS_PER_UNIT
    is_per_frame: bool  # a frame's lowest SINR decides; otherwise the values are per nanosecond


def build_error_table(
    compute_probability: Callable[[np.ndarray], np.ndarray], byte_ns: float | None
) -> ErrorTable:
    """`compute_probability` maps SINR in dB to the success of a byte, or without `byte_ns` a frame."""
    sinr = np.maximum(np.arange(_MAX_SINR * _STEPS_PER_UNIT + 2) / _STEPS_PER_UNIT, 1e-3)
    probability = np.maximum(compute_probability(10 * np.log10(sinr)), 1e-300)
    return ErrorTable(np.log(probability) / (byte_ns or 1), byte_ns is None)


@jit_in_place
def reset_receiver(receiver: Receiver) -> None:
    receiver.signal_count, receiver.locked_frame, receiver.total_mw = 0, NO_FRAME, 0.0
    receiver.last_start_ns = receiver.disabled_from_ns = receiver.disabled_until_ns = -1


@jit_in_place
def disable_receiver(receiver: Receiver, from_ns: int, until_ns: int) -> None:
    """Abort any reception, because the mote is about to transmit."""
    receiver.locked_frame = NO_FRAME
    receiver.disabled_from_ns, receiver.disabled_until_ns = from_ns, until_ns


@jit_in_place
def is_channel_busy(receiver: Receiver) -> bool:
    """The clear-channel assessment: carrier sense, or energy above the threshold."""
    return receiver.locked_frame != NO_FRAME or receiver.total_mw >= receiver.busy_mw


@jit_inline
def begin_signal(
    receiver: Receiver,
    frame: int,
    power_mw: float,
    is_decodable: bool,
    now_ns: int,
    table: ErrorTable,
) -> None:
    if receiver.signal_count:
        _integrate_interference(receiver, now_ns, table)
    is_simultaneous = receiver.last_start_ns == now_ns
    receiver.last_start_mw = power_mw + (receiver.last_start_mw if is_simultaneous else 0.0)
    receiver.last_start_ns = now_ns
    can_lock = receiver.locked_frame == NO_FRAME or (
        receiver.lock_start_ns == now_ns and power_mw > receiver.locked_mw
    )
    is_strong = power_mw > _MIN_LOCK_SINR * (receiver.total_mw + receiver.noise_mw)
    if can_lock and is_decodable and is_strong and now_ns >= receiver.disabled_until_ns:
        receiver.locked_frame, receiver.locked_mw = frame, power_mw
        receiver.lock_start_ns, receiver.updated_ns, receiver.log_survival = now_ns, now_ns, 0.0
    receiver.signal_count += 1
    receiver.total_mw += power_mw
    if is_simultaneous and receiver.lock_start_ns == now_ns:
        others_mw = receiver.last_start_mw - receiver.locked_mw
        is_captured = receiver.locked_mw >= _SIMULTANEOUS_CAPTURE_RATIO * others_mw
        receiver.log_survival = 0.0 if is_captured else -math.inf


@jit_inline
def end_signal(
    receiver: Receiver, frame: int, power_mw: float, now_ns: int, table: ErrorTable
) -> float:
    """Return the logarithm of the probability that the frame survived the interference."""
    if receiver.signal_count > 1:
        _integrate_interference(receiver, now_ns, table)
    receiver.signal_count -= 1
    receiver.total_mw = receiver.total_mw - power_mw if receiver.signal_count else 0.0
    if receiver.locked_frame != frame:
        return -math.inf
    receiver.locked_frame = NO_FRAME
    return receiver.log_survival


@jit_in_place
def _integrate_interference(receiver: Receiver, now_ns: int, table: ErrorTable) -> None:
    """Add the errors since the last change of the signals, less those from noise alone."""
    if receiver.signal_count > 1 and receiver.locked_frame != NO_FRAME:
        signal_mw, noise_mw = receiver.locked_mw, receiver.noise_mw
        interference_mw = max(receiver.total_mw - signal_mw, 0.0)
        log_success = _look_up_log_success(table, signal_mw / (interference_mw + noise_mw))
        log_success -= _look_up_log_success(table, signal_mw / noise_mw)
        if not table.is_per_frame:
            receiver.log_survival += log_success * (now_ns - receiver.updated_ns)
        elif now_ns > receiver.updated_ns:
            receiver.log_survival = min(receiver.log_survival, log_success)
    receiver.updated_ns = now_ns


@jit_in_place
def _look_up_log_success(table: ErrorTable, sinr: float) -> float:
    position = min(sinr, _MAX_SINR) * _STEPS_PER_UNIT
    index = uint32(position)
    lower, upper = table.log_success[index], table.log_success[index + uint32(1)]
    return lower + (upper - lower) * (position - index)
