"""When each mote broadcasts a beacon: the Trickle timer of Levis et al., without suppression."""

from typing import NamedTuple

import numpy as np

from actors.routers.link_estimator import MAX_BEACON_NUMBER
from motehelm_core.jit import jit
from motehelm_core.rng import derive_key, sample_uniform

MIN_INTERVAL_ROUNDS = 2
_DISCOVERY_BEACONS = 8  # sent at the minimum interval, for the first link estimates


class BeaconTimers(NamedTuple):
    """Each array has one entry per mote. Set `due_round` to 0 to request one beacon."""

    due_round: np.ndarray
    interval_rounds: np.ndarray
    sent_round: np.ndarray
    number: np.ndarray  # of the last beacon

    @classmethod
    def get_initial_values(cls) -> dict[str, np.generic]:
        """By checkpoint name, in the order of the fields."""
        return {
            "beacon_due_round": np.int32(0),
            "beacon_interval_rounds": np.int32(MIN_INTERVAL_ROUNDS),
            "beacon_sent_round": np.int32(0),
            "beacon_number": np.uint8(0),
        }


@jit
def fire_timers(
    timers: BeaconTimers,
    rng_keys: np.ndarray,
    is_active: np.ndarray,
    round_index: int,
    max_interval_rounds: int,
) -> np.ndarray:
    """Return the motes that send a beacon in this round, and restart their timers.

    A periodic beacon doubles the interval, and a requested one does not.
    """
    motes = np.flatnonzero(is_active & (timers.due_round <= round_index))
    for mote in motes:
        interval = min(timers.interval_rounds[mote], max_interval_rounds)
        sample = sample_uniform(derive_key(rng_keys[mote], round_index), 0)
        if timers.due_round[mote] and timers.number[mote] >= _DISCOVERY_BEACONS:
            timers.interval_rounds[mote] = 2 * interval
        timers.due_round[mote] = round_index + np.ceil(interval * (1 + sample) / 2)
        timers.sent_round[mote] = round_index
        timers.number[mote] = timers.number[mote] % MAX_BEACON_NUMBER + 1
    return motes
