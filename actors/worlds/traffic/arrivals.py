"""When each mote generates packets, and for which destination."""

import math
from typing import NamedTuple

import numpy as np

from actors.worlds.traffic.events import MAX_NEW_PACKETS, SEQUENCE_BITS
from motehelm_core.jit import jit, jit_inline
from motehelm_core.rng import derive_key, sample_uniform


class ArrivalProcess(NamedTuple):
    packet_rate: float
    is_poisson: bool
    destination_count: int  # 1 if any sink will do


@jit_inline
def _invert_poisson(sample: float, rate: float, zero_probability: float) -> int:
    count, probability, cumulative_probability = 0, zero_probability, zero_probability
    while sample >= cumulative_probability and count < MAX_NEW_PACKETS:
        count += 1
        probability *= rate / count
        cumulative_probability += probability
    return count


@jit
def sample_arrivals(
    process: ArrivalProcess,
    rng_keys: np.ndarray,
    global_index: np.ndarray,
    is_source: np.ndarray,
    round_index: int,
) -> np.ndarray:
    """Return each mote's state: its number of new packets, and their one destination."""
    rate, is_poisson, destination_count = process
    states, zero_probability = np.zeros(len(rng_keys), np.uint32), math.exp(-rate)
    for mote, mote_key in enumerate(rng_keys):
        if not is_source[mote]:
            continue
        if is_poisson:
            sample = sample_uniform(derive_key(mote_key, round_index + 1), 0)
            count = _invert_poisson(sample, rate, zero_probability)
        else:
            phase = sample_uniform(mote_key, 0)
            count = int(phase + rate * (round_index + 1)) - int(phase + rate * round_index)
        destination = 0
        if count and destination_count > 1:
            sample = sample_uniform(derive_key(mote_key, round_index + 1), 1)
            offset = 1 + int(sample * (destination_count - 1))
            destination = (global_index[mote] + offset) % destination_count
        states[mote] = destination << SEQUENCE_BITS | count
    return states
