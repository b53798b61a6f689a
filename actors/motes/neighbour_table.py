"""The last message from each neighbour: the rules for replacement, expiry and reset."""

import numpy as np

from actors.learners.base import GroupSpec
from actors.motes.settings import MoteSettings
from motehelm_core.arrays import State
from motehelm_core.jit import jit_inline

NEVER = -(2**30)  # the `sent_round` of an empty entry: expired for every `memory_rounds`

_LINK_COUNTS_ARRAY, _SENT_ROUND_ARRAY = "heard/counts", "heard/round"  # names in checkpoints


@jit_inline
def should_replace(sent_round: int, stored_round: int, replace_on_tie: bool) -> bool:
    """Whether a delivery replaces the stored message. A delayed one never replaces a newer one.

    A table that is written in several exchanges of a round needs `replace_on_tie`. One that keeps
    a history must not set it, or a duplicate would displace an older entry.
    """
    return sent_round >= stored_round if replace_on_tie else sent_round > stored_round


def get_oldest_valid_round(round_index: int, memory_rounds: int) -> int:
    """Return the earliest `sent_round` that has not expired in round `round_index`."""
    return round_index - memory_rounds + 1


def clear_entries(
    sent_round: np.ndarray, entry_counts: np.ndarray | int, mote_mask: np.ndarray
) -> None:
    """Empty the entries of the motes in `mote_mask`. Mote i has `entry_counts[i]` of them."""
    sent_round[mote_mask.repeat(entry_counts)] = NEVER


class NeighbourTable:
    """An entry for each incoming link, with the round in which its message was sent.

    A subclass stores the messages.
    """

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        self.memory_rounds = settings.memory_rounds
        self.link_offsets = group_spec.neighbours.offsets
        self.link_counts = np.diff(self.link_offsets)
        self.sent_round = np.full(self.link_offsets[-1], NEVER, np.int32)

    def get_valid_mask(self, round_index: int) -> np.ndarray:
        """Return a mask of the links whose message has not expired."""
        return self.sent_round >= get_oldest_valid_round(round_index, self.memory_rounds)

    def get_received_mask(self, links: slice = slice(None)) -> np.ndarray:
        """Return, for each of `links`, whether it has ever delivered a message."""
        return self.sent_round[links] != NEVER

    def get_link_mask(self, mote_mask: np.ndarray) -> np.ndarray:
        """Return a mask of the incoming links of the motes in `mote_mask`."""
        return mote_mask.repeat(self.link_counts)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        clear_entries(self.sent_round, self.link_counts, mote_mask)

    def get_state(self) -> State:
        return {_LINK_COUNTS_ARRAY: self.link_counts, _SENT_ROUND_ARRAY: self.sent_round.copy()}

    def set_state(self, state: State) -> None:
        # In a user's learner's checkpoint from 0.1.0, an empty entry has the minimum of int64.
        self.sent_round[:] = np.maximum(state[_SENT_ROUND_ARRAY], NEVER)
