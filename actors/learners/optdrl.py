"""OptDRL: optimistic learning on the global state and reward, both assembled from messages."""

import math
from typing import Any, ClassVar

import numpy as np

from actors.learners import update_rules
from actors.learners.base import DecodedInbox, GroupSpec, RoundContext
from actors.learners.q_learning import BroadcastingLearner
from actors.learners.q_table import STATE_BITS
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations

UNKNOWN_STATE = 2**STATE_BITS - 1
_STATE, _SHARE = range(2)  # the fields of a message


def add_policy_margin(q: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """Return the rows `q`, with a margin that breaks ties in favour of each row's `policy`."""
    margin = np.minimum(1e-9 * (1 + q), 1e-6 * q)  # the policy's Q-value is positive
    return np.where(policy[:, None] == np.arange(1, q.shape[1] + 1), q + margin, q)


class OptDrlLearner(BroadcastingLearner):
    """The global state is every mote's local state in id order, and the reward their shares' sum.

    The column `policy` holds Π plus one, and zero where no action has been selected yet.
    """

    default_settings: ClassVar[dict[str, Any]] = {
        "step_size": 1.0,
        "discount": 0.3,
        "schedule": "linear",
        "explore_to": 0.0,
        "explore_rounds": 2000,
    }
    needs_everyone = True
    listens_when_greedy = True
    updates_per_round = 2  # Q and Π
    extra_columns = ("policy",)
    field_types = (int, float)
    reward_field = "share"

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        replica_size = len(group_spec.mote_ids)
        index_in_replica = group_spec.mote_indices % replica_size
        self._is_self = np.arange(replica_size) == index_in_replica[:, None]
        self._is_neighbour = ~self._is_self
        self._policy_column = np.full(self.mote_count, group_spec.action_count, np.uint8)

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        state = MessageField(
            "state", 0, 2**limits.state_bits - 1 if limits.state_bits else math.inf
        )
        return (MessageFormat("reading", (state, MessageField("share", *limits.reward_range))),)

    def create_initial_keys(self) -> np.ndarray:
        if not self.settings.use_state:
            return super().create_initial_keys()
        return np.full((self.mote_count, len(self.group_spec.mote_ids)), UNKNOWN_STATE, np.uint32)

    def get_action_values(self, rows: np.ndarray) -> np.ndarray:
        return add_policy_margin(rows[:, :-1], rows[:, -1])

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        self.observations = observations

    def build_payload(self) -> np.ndarray:
        # Rounded as in a message, so that all motes compute exactly the same team reward.
        share = self.observations.share.astype(np.float32)
        self._payload = np.stack([self.observations.state, share], axis=1, dtype=float)
        return self._payload

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        super().receive_messages(context, exchange_index, inbox)
        table = self.neighbour_table
        is_valid = table.get_valid_mask(context.round_index)
        neighbour_states = np.where(is_valid, table.rows[:, _STATE], UNKNOWN_STATE)
        states = self._merge_by_id(self._payload[:, _STATE], neighbour_states)
        if self.settings.use_state:
            self.state_keys[:] = states.clip(0, UNKNOWN_STATE)
        shares = self._merge_by_id(self._payload[:, _SHARE], table.rows[:, _SHARE] * is_valid)
        self._team_reward = shares.sum(axis=1)
        # An optimistic update could never undo a reward summed from different rounds' shares.
        expects_message = self.settings.send == "always"
        is_stale = is_valid & (table.sent_round < context.round_index) & expects_message
        self._is_consistent = ~is_stale.reshape(self.mote_count, -1).any(axis=1)

    def _merge_by_id(self, local_values: np.ndarray, link_values: np.ndarray) -> np.ndarray:
        """Return a row for each mote, with a value for every mote of its replica in id order."""
        merged = np.empty(self._is_self.shape)
        merged[self._is_self], merged[self._is_neighbour] = local_values, link_values
        return merged

    def update_table(self, context: RoundContext) -> None:
        settings, table, q = self.settings, self.table, self.get_selected_q()
        should_update = context.is_active & self._is_consistent
        next_q = table.read_rows(self.state_keys)[:, :-1]
        update_rules.compute_state_values(next_q, self.next_values)
        candidate_q = update_rules.apply_q_learning(
            q, self._team_reward, self.next_values, settings.step_size, settings.discount
        )
        updated_q = update_rules.apply_optimistic_update(q, candidate_q)
        table.write_values(self.actions, updated_q, should_update)
        state_values = np.empty(self.mote_count)
        update_rules.compute_state_values(self.rows[:, :-1], state_values)
        should_update &= update_rules.should_update_policy(state_values, updated_q)
        table.write_values(self._policy_column, self.actions + 1.0, should_update)
