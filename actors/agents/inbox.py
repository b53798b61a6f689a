"""The latest message from each neighbour, and its padded form in an observation."""

import numpy as np
from numba import uint64

from actors.learners.base import DecodedInbox, GroupSpec
from actors.motes.neighbour_table import NeighbourTable, should_replace
from actors.motes.settings import MoteSettings
from motehelm_core.jit import jit_in_place


class PaddedInbox(NeighbourTable):
    """Entry j of a mote's inbox belongs to its j-th incoming link."""

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec, message_size: int) -> None:
        super().__init__(settings, group_spec)
        self._is_silenced = settings.silenced
        self._values = np.zeros((len(self.sent_round), message_size), np.float32)

    def store_deliveries(self, inbox: DecodedInbox, round_index: int) -> None:
        rows = inbox.messages.to_rows(self._values.shape[1])
        if self._is_silenced:
            rows[:] = 0
        deliveries = inbox.link_index, inbox.message_index
        sent_rounds = round_index - inbox.age_rounds
        _store_deliveries(self._values, self.sent_round, *deliveries, rows, sent_rounds)

    def write_entries(
        self, rows: np.ndarray, start_column: int, entry_count: int, round_index: int
    ) -> None:
        """Write the values, the mask and the ages, as of the end of `round_index`, over zeros."""
        table = self._values, self.sent_round, self.link_offsets
        _write_entries(rows, start_column, entry_count, *table, round_index, self.memory_rounds)


@jit_in_place
def _store_deliveries(
    values: np.ndarray,
    stored_round: np.ndarray,
    link_index: np.ndarray,
    message_index: np.ndarray,
    rows: np.ndarray,
    sent_rounds: np.ndarray,
) -> None:
    for delivery in range(uint64(len(link_index))):
        link, message = uint64(link_index[delivery]), uint64(message_index[delivery])
        if should_replace(sent_rounds[message], stored_round[link], True):
            stored_round[link] = sent_rounds[message]
            for field in range(uint64(values.shape[1])):
                values[link, field] = rows[message, field]


@jit_in_place
def _write_entries(
    rows: np.ndarray,
    start_column: int,
    entry_count: int,
    values: np.ndarray,
    sent_round: np.ndarray,
    link_offsets: np.ndarray,
    round_index: int,
    memory_rounds: int,
) -> None:
    message_size = uint64(values.shape[1])
    mask_column = uint64(start_column + entry_count * values.shape[1])
    age_column = mask_column + uint64(entry_count)
    for mote in range(uint64(len(rows))):
        first_link = uint64(link_offsets[mote])
        for entry in range(uint64(link_offsets[mote + uint64(1)]) - first_link):
            age = round_index - sent_round[first_link + entry]
            if age < memory_rounds:
                value_column = uint64(start_column) + entry * message_size
                for field in range(message_size):
                    rows[mote, value_column + field] = values[first_link + entry, field]
                rows[mote, mask_column + entry] = 1
                rows[mote, age_column + entry] = age
