"""The integer counters from which all network metrics are derived."""

from typing import NamedTuple

import numpy as np

from motehelm_core.arrays import State
from netmodel.deliveries import STATUS_NAMES


class UsageCounters(NamedTuple):
    """Totals per mote over the completed rounds. Byte counts include frame overhead."""

    rounds_charged: np.ndarray
    rounds_up: np.ndarray
    bytes_sent: np.ndarray
    bytes_received: np.ndarray
    cpu_us: np.ndarray
    window_sleep_us: np.ndarray  # the part of the wake windows in which the radio was off


class ActivityCounters(NamedTuple):
    """Totals per mote in the current round."""

    bytes_sent: np.ndarray
    bytes_received: np.ndarray
    frames_handled: np.ndarray  # transmitted or received


class FrameCounters(NamedTuple):
    """Transmitted frames, including acknowledgements, retries and relays."""

    sent: np.ndarray  # per mote
    broadcast: np.ndarray  # per mote: the broadcasts among `sent`
    unicast: np.ndarray  # per link
    received: np.ndarray  # per link


class NetworkCounters:
    """The counters of the local motes, as int64 arrays. Those of a ghost have no meaning."""

    def __init__(self, replica_count: int, mote_count: int, link_count: int) -> None:
        self.activity = ActivityCounters(*_allocate_counters(mote_count, mote_count, mote_count))
        self.usage = UsageCounters(*np.zeros((len(UsageCounters._fields), mote_count), np.int64))
        self.frames = FrameCounters(
            *_allocate_counters(mote_count, mote_count, link_count, link_count)
        )
        # Deliveries, indexed by status and receiver.
        self.status_counts = np.zeros((len(STATUS_NAMES), mote_count), np.int64)
        self.offered, self.round_count = _allocate_counters(replica_count, 1)

    def get_mote_arrays(self) -> State:
        """Return references to the per-mote counters that persist across rounds, by stored name."""
        return {
            "rounds_charged": self.usage.rounds_charged,
            "rounds_up": self.usage.rounds_up,
            "bytes_sent": self.usage.bytes_sent,
            "bytes_received": self.usage.bytes_received,
            "cpu_us": self.usage.cpu_us,
            "window_sleep_us": self.usage.window_sleep_us,
            "sent": self.frames.sent,
            "broadcast": self.frames.broadcast,
            **dict(zip(STATUS_NAMES, self.status_counts, strict=True)),
        }

    def get_link_arrays(self) -> State:
        """As `get_mote_arrays`, for the per-link counters."""
        return {"addressed": self.frames.unicast, "arrived": self.frames.received}


def _allocate_counters(*lengths: int) -> list[np.ndarray]:
    return [np.zeros(length, np.int64) for length in lengths]
