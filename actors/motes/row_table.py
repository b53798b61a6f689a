"""The neighbour table of the built-in learners, whose messages are rows of numbers."""

import numpy as np
from numba import uint32, uint64

from actors.learners import update_rules
from actors.learners.base import DecodedInbox, GroupSpec
from actors.motes.neighbour_table import NeighbourTable, get_oldest_valid_round, should_replace
from actors.motes.settings import MoteSettings
from motehelm_core.arrays import State
from motehelm_core.jit import jit_in_place, jit_inline
from motehelm_core.key_usage import KeyUse, declare_keys

_ROWS_ARRAY = "heard/words"  # its name in checkpoints


class RowTable(NeighbourTable):
    """`rows` has shape (links, `field_count`). A sum or mean is valid until the next is computed."""

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec, field_count: int) -> None:
        super().__init__(settings, group_spec)
        self.rows = np.zeros((len(self.sent_round), field_count))
        self._arrays = self.link_offsets, self.rows, self.sent_round
        self._results = np.zeros(len(self.link_counts))

    @staticmethod
    def declare_keys() -> list[KeyUse]:
        return declare_keys("motes", ["memory_rounds", "silenced"])

    def store_messages(self, round_index: int, inbox: DecodedInbox) -> None:
        _store_rows(
            self.rows,
            self.sent_round,
            inbox.link_index,
            inbox.message_index,
            inbox.age_rounds,
            inbox.messages.to_rows(self.rows.shape[1]),
            round_index,
        )

    def compute_sums(self, round_index: int) -> np.ndarray:
        """Return, for each mote, the sum of the first field over its valid entries."""
        oldest_round = get_oldest_valid_round(round_index, self.memory_rounds)
        _compute_sums(*self._arrays, oldest_round, self._results)
        return self._results

    def compute_means(
        self,
        round_index: int,
        local_values: np.ndarray,
        count_self: bool,
        link_weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return, for each mote, the neighbourhood mean of the first field."""
        oldest_round = get_oldest_valid_round(round_index, self.memory_rounds)
        _compute_means(
            *self._arrays, oldest_round, link_weights, local_values, count_self, self._results
        )
        return self._results

    def get_state(self) -> State:
        return super().get_state() | {_ROWS_ARRAY: self.rows}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.rows[:] = state[_ROWS_ARRAY]


@jit_in_place
def _store_rows(
    rows: np.ndarray,
    sent_round: np.ndarray,
    link_index: np.ndarray,
    message_index: np.ndarray,
    age_rounds: np.ndarray,
    numbers: np.ndarray,
    round_index: int,
) -> None:
    field_count = uint64(rows.shape[1])
    for field in range(field_count):
        for delivery in range(len(link_index)):
            link, message = uint32(link_index[delivery]), uint32(message_index[delivery])
            message_round = round_index - age_rounds[message]
            if should_replace(message_round, sent_round[link], True):
                sent_round[link] = message_round
                rows[link, field] = numbers[message, field]


@jit_inline
def _sum_valid_entries(
    links: range,
    rows: np.ndarray,
    sent_round: np.ndarray,
    oldest_round: int,
    link_weights: np.ndarray | None,
) -> tuple[float, float]:
    """Return the weighted sum of the first field over the valid `links`, and their total weight."""
    weighted_sum = total_weight = 0.0
    for link in links:
        weight = 1.0 if sent_round[link] >= oldest_round else 0.0
        if link_weights is not None:
            weight *= link_weights[link]
        weighted_sum += weight * rows[link, 0]
        total_weight += weight
    return weighted_sum, total_weight


@jit_in_place
def _compute_sums(
    link_offsets: np.ndarray,
    rows: np.ndarray,
    sent_round: np.ndarray,
    oldest_round: int,
    sums: np.ndarray,
) -> None:
    for mote in range(len(sums)):
        links = range(uint64(link_offsets[mote]), uint64(link_offsets[mote + 1]))
        sums[mote], _ = _sum_valid_entries(links, rows, sent_round, oldest_round, None)


@jit_in_place
def _compute_means(
    link_offsets: np.ndarray,
    rows: np.ndarray,
    sent_round: np.ndarray,
    oldest_round: int,
    link_weights: np.ndarray | None,
    local_values: np.ndarray,
    count_self: bool,
    means: np.ndarray,
) -> None:
    for mote in range(len(means)):
        links = range(uint64(link_offsets[mote]), uint64(link_offsets[mote + 1]))
        total, weight = _sum_valid_entries(links, rows, sent_round, oldest_round, link_weights)
        means[mote] = update_rules.compute_neighbourhood_mean(
            local_values[mote], total, weight, count_self
        )
