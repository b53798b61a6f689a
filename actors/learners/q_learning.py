"""Q-learning with a sparse table for each mote, and the base class of the variants that broadcast."""

from abc import abstractmethod
from functools import lru_cache
from typing import ClassVar

import numpy as np

from actors.learners import update_rules
from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.decision import Decision
from actors.learners.exploration import ExplorationPolicy
from actors.learners.q_table import QTables
from actors.motes.row_table import RowTable
from actors.motes.send_policy import SendPolicy
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from motehelm_core.arrays import Columns, concatenate_rows
from motehelm_core.jit import jit_in_place
from motehelm_core.key_usage import KeyUse, declare_keys
from motehelm_core.mote_state import MoteReader

WATCH_INTERVAL_ROUNDS = 10


class IndependentLearner(ArrayLearner):
    """Each mote learns from its local state and reward, with its radio off."""

    addresses_messages = False
    extra_columns: ClassVar[tuple[str, ...]] = ()  # of the table, after the Q-values
    reward_field: ClassVar[str] = "reward"  # the field of `Observations` that it learns from

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        q_columns = (f"q_{action}" for action in range(group_spec.action_count))
        self.columns = [*q_columns, *self.extra_columns]
        initial_keys = self.create_initial_keys()
        self.state_keys = self.arrays.add_mote_array("keys", initial_keys, survives_reset=True)
        table = QTables(self.mote_count, self.columns, initial_keys.shape[1])
        self.table = self.arrays.add_component(table, is_learned=True)
        self.actions = np.zeros(self.mote_count, np.uint8)
        self.next_values, self._updated_q = np.zeros(self.mote_count), np.zeros(self.mote_count)
        self._hyperparameters = settings.step_size, settings.discount
        self._use_state, self._is_watching = settings.use_state, settings.watch_state is not None
        self._logs: list[Columns] = []

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        key_uses = declare_keys("motes", ["step_size", "discount", "use_state", "watch_state"])
        return key_uses + ExplorationPolicy.declare_keys(settings)

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        return {cls.reward_field, "state"} if settings.use_state else {cls.reward_field}

    def create_initial_keys(self) -> np.ndarray:
        """Return the table keys of round 0, with shape (motes, key length)."""
        return self.group_spec.initial_states[:, None] * np.uint32(self.settings.use_state)

    def select_actions(self, context: RoundContext) -> np.ndarray:
        if context.is_learning:
            self.rows = self.table.visit_rows(self.state_keys, context.is_active)
        else:
            self.rows = self.table.read_rows(self.state_keys)
        action_values = self.get_action_values(self.rows)
        return self.exploration_policy.select_actions(action_values, context, self.actions)

    def get_action_values(self, rows: np.ndarray) -> np.ndarray:
        """Return the values that exploration selects from, given each mote's table row."""
        return rows

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        return Decision(self.get_action_values(self.rows)[mote_index].copy())

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        self.observations = observations
        if self._use_state:
            _copy_states(observations.state, self.state_keys)
        if context.is_learning:
            next_rows = self.table.read_rows(self.state_keys)
            update_rules.compute_state_values(next_rows, self.next_values)

    def update_policy(self, context: RoundContext) -> None:
        if not context.is_learning:
            return
        self.update_table(context)
        if self._is_watching and (context.round_index + 1) % WATCH_INTERVAL_ROUNDS == 0:
            self._log_watched_state(context.round_index)

    def update_table(self, context: RoundContext) -> None:
        """Write the new Q-value of the last state and action."""
        rewards, next_values = self.get_rewards(context), self.get_bootstrap_values(context)
        _compute_updated_q(
            self.rows, self.actions, rewards, next_values, *self._hyperparameters, self._updated_q
        )
        self.table.write_values(self.actions, self._updated_q, context.is_active)

    def get_selected_q(self) -> np.ndarray:
        """Return the Q-value of the last state and action, before the update."""
        return self.rows[np.arange(self.mote_count), self.actions]

    def get_rewards(self, context: RoundContext) -> np.ndarray:
        """Return the reward term of the update's target."""
        return self.observations.reward

    def get_bootstrap_values(self, context: RoundContext) -> np.ndarray:
        """Return the discounted term of the update's target. It is called once in a round."""
        return self.next_values

    def _log_watched_state(self, round_index: int) -> None:
        rows = self.table.read_rows(np.full_like(self.state_keys, self.settings.watch_state))
        self._logs.append(
            {
                "round": np.full(rows.size, round_index),
                "mote": np.arange(self.mote_count).repeat(len(self.columns)),
                "name": np.tile(self.columns, self.mote_count),
                "value": rows.flatten(),
            }
        )

    def drain_logs(self) -> Columns:
        logs, self._logs = self._logs, []
        return concatenate_rows(logs)

    def build_table_reader(self) -> MoteReader:
        return lru_cache(1)(self.table.get_state)  # which avoids a copy of all the tables


@jit_in_place
def _copy_states(states: np.ndarray, state_keys: np.ndarray) -> None:
    for mote in range(len(states)):
        state_keys[mote, 0] = states[mote]


@jit_in_place
def _compute_updated_q(
    rows: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    next_values: np.ndarray,
    step_size: float,
    discount: float,
    updated_q: np.ndarray,
) -> None:
    for mote in range(len(actions)):
        updated_q[mote] = update_rules.apply_q_learning(
            rows[mote, actions[mote]], rewards[mote], next_values[mote], step_size, discount
        )


class HystereticLearner(IndependentLearner):
    """An independent learner that uses `step_size_down` for a negative error."""

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return super().declare_keys(settings) + declare_keys("motes", ["step_size_down"])

    def update_table(self, context: RoundContext) -> None:
        settings = self.settings
        target = self.observations.reward + settings.discount * self.next_values
        updated_q = update_rules.apply_hysteretic_update(
            self.get_selected_q(), target, settings.step_size, settings.step_size_down
        )
        self.table.write_values(self.actions, updated_q, context.is_active)


class BroadcastingLearner(IndependentLearner):
    """A Q-learner whose motes broadcast one row of numbers in a round."""

    field_types: ClassVar[tuple[type, ...]] = (float,)

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        add_component, field_types = self.arrays.add_component, self.field_types
        self.neighbour_table = add_component(RowTable(settings, group_spec, len(field_types)))
        self._send_policy = add_component(SendPolicy(settings, group_spec, field_types))

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        messaging_keys = RowTable.declare_keys() + SendPolicy.declare_keys(settings)
        return super().declare_keys(settings) + messaging_keys

    @abstractmethod
    def build_payload(self) -> np.ndarray:
        """Return the row that each mote would broadcast."""

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        return self._send_policy.build_outbox(context, self.build_payload())

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        self.neighbour_table.store_messages(context.round_index, inbox)
