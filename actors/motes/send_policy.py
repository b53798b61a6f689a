"""When a built-in learner's mote broadcasts its row of numbers: the `motes.send` setting."""

from collections.abc import Callable

import numpy as np

from actors.learners.base import GroupSpec, Outbox, RoundContext
from actors.motes import message_codec
from actors.motes.neighbour_table import NEVER
from actors.motes.settings import MoteSettings
from motehelm_core.arrays import State
from motehelm_core.key_usage import Condition, KeyUse, declare_keys

_SENT_ROWS_ARRAY, _SENT_ROUND_ARRAY = "said/words", "said/round"  # names in checkpoints

# Given the rows last sent, returns the reward that each mote expects a broadcast to gain.
GainEstimator = Callable[[np.ndarray], np.ndarray]


class SendPolicy:
    """`field_types` has the type, int or float, of each number in a row."""

    def __init__(
        self, settings: MoteSettings, group_spec: GroupSpec, field_types: tuple[type, ...]
    ) -> None:
        self._settings = settings
        self._field_types, self._has_integers = field_types, int in field_types
        self._sends_always = settings.send == "always"
        self._link_counts = np.diff(group_spec.neighbours.offsets)
        extra_bytes = message_codec.get_min_message_bytes(field_types) - 1
        energy_j = group_spec.frame_energy_j + extra_bytes * group_spec.byte_energy_j
        self._frame_cost = energy_j * settings.reward_per_j
        # Two broadcasts within `memory_rounds`, so that one lost frame does not expire the entry.
        self._keepalive_rounds = max(1, settings.memory_rounds // 2)
        self._sent_rows = np.zeros((len(group_spec.rng_keys), len(field_types)))
        self._sent_round = np.full(len(group_spec.rng_keys), NEVER, np.int32)

    @staticmethod
    def declare_keys(settings: MoteSettings) -> list[KeyUse]:
        on_change = Condition(settings.send == "change", 'motes.send = "change"')
        on_gain = Condition(settings.send == "gain", 'motes.send = "gain"')
        return [
            *declare_keys("motes", ["send"]),
            *declare_keys("motes", ["send_threshold"], on_change),
            *declare_keys("motes", ["reward_per_j"], on_gain),
        ]

    def build_outbox(
        self, context: RoundContext, rows: np.ndarray, estimate_gain: GainEstimator | None = None
    ) -> Outbox:
        """Return a broadcast of its row for each active mote that the policy selects."""
        is_sender = context.is_active
        if not self._sends_always:
            rows = rows.reshape(self._sent_rows.shape)
            is_sender = is_sender & self._select_senders(context.round_index, rows, estimate_gain)
            self._sent_rows[is_sender] = rows[is_sender]
            self._sent_round[is_sender] = context.round_index
        (sender_index,) = is_sender.nonzero()
        if len(sender_index) < len(rows):
            rows = rows[sender_index]
        if float not in self._field_types:
            return Outbox(sender_index, rows.astype(np.int64))
        if self._has_integers:
            messages = message_codec.convert_rows_to_messages(rows, self._field_types)
            return Outbox(sender_index, messages)
        return Outbox(sender_index, rows)

    def _select_senders(
        self, round_index: int, rows: np.ndarray, estimate_gain: GainEstimator | None
    ) -> np.ndarray:
        """Return a mask of motes. The default gain is a row's change times the neighbour count."""
        change = np.abs(rows - self._sent_rows).sum(axis=1)
        if self._settings.send == "change":
            has_update = change > self._settings.send_threshold
        elif estimate_gain is None:
            has_update = change * self._link_counts > self._frame_cost
        else:
            has_update = estimate_gain(self._sent_rows) > self._frame_cost
        return has_update | (self._sent_round <= round_index - self._keepalive_rounds)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self._sent_round[mote_mask] = NEVER

    def get_state(self) -> State:
        return {_SENT_ROWS_ARRAY: self._sent_rows, _SENT_ROUND_ARRAY: self._sent_round}

    def set_state(self, state: State) -> None:
        self._sent_rows[:], self._sent_round[:] = state[_SENT_ROWS_ARRAY], state[_SENT_ROUND_ARRAY]
