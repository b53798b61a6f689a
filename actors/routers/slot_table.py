"""The Q-values of `aloha-q`: one for each mote and slot."""

import numpy as np

from motehelm_core.jit import jit, jit_in_place
from motehelm_core.rng import derive_key, sample_uniform


@jit
def select_slots(
    slot_values: np.ndarray, senders: np.ndarray, rng_keys: np.ndarray, round_index: int
) -> np.ndarray:
    """Return the best slot that its sender has not yet used, for each message. Ties are random."""
    slots, values = np.empty(len(senders), np.int32), np.empty_like(slot_values[0])
    position = 0
    for message, mote in enumerate(senders):
        position = position + 1 if message and senders[message - 1] == mote else 1
        if position == 1:
            values[:] = slot_values[mote]
        best_slots = np.flatnonzero(values == values.max())
        sample = sample_uniform(derive_key(rng_keys[mote], round_index), position)
        slots[message] = best_slots[int(sample * len(best_slots))]
        values[slots[message]] = -np.inf
    return slots


@jit_in_place
def update_slot_values(
    slot_values: np.ndarray,
    senders: np.ndarray,
    slots: np.ndarray,
    is_acknowledged: np.ndarray,
    attempt_count: np.ndarray,
    step_size: float,
) -> None:
    """The reward is +1 if the first attempt is acknowledged, and otherwise −1."""
    for message, mote in enumerate(senders):
        if attempt_count[message]:
            reward = 1.0 if is_acknowledged[message] and attempt_count[message] == 1 else -1.0
            value = slot_values[mote, slots[message]]
            slot_values[mote, slots[message]] = value + step_size * (reward - value)
