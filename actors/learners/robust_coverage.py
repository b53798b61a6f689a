"""The recommended learner: `coverage` with estimators that tolerate noise and false messages."""

from typing import Any, ClassVar

import numpy as np

from actors.learners import robust_light_model, robust_reward_model
from actors.learners.base import GroupSpec, Outbox, RoundContext
from actors.learners.coverage import CoverageLearner
from actors.learners.decision import Decision
from actors.learners.q_table import STATE_BITS
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.settings import MoteSettings

WINDOW_ROUNDS = 3  # the rounds for which every mote holds an action
_FIT_INTERVAL_ROUNDS = 8 * WINDOW_ROUNDS


class RobustCoverageLearner(CoverageLearner):
    """Log-linear learning in windows of three rounds. A message is an action and a cell's price.

    A window gives one observation: each cell's majority reading, and the mean reward. A mote that
    is inactive in any round of a window discards it.
    """

    default_settings: ClassVar[dict[str, Any]] = CoverageLearner.default_settings | {
        "step_size": 0.25,
        "explore_from": 0.2,
    }
    message_field_types = (int, float)

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        add_mote_array, action_count = self.arrays.add_mote_array, self.action_count
        self._actions = add_mote_array("window/action", np.uint8(0))
        self._reading_counts = add_mote_array("window/reading_count", np.uint8(0))
        self._window_states = add_mote_array("window/states", np.uint32(0), WINDOW_ROUNDS)
        self._reward_sums = add_mote_array("window/reward_sum", 0.0)
        self._local_prices = add_mote_array("fit/price", 0.0)
        self._equations = robust_reward_model.NormalEquations(
            add_mote_array("fit/gram", np.int16(0), STATE_BITS, STATE_BITS),
            add_mote_array("fit/moments", 0.0, STATE_BITS),
            add_mote_array("fit/squared_changes", 0.0),
            add_mote_array("fit/pair_count", np.int16(0)),
        )
        self._contradicted = robust_light_model.ContradictedCells(
            add_mote_array("view/contradicted", np.uint32(0), action_count),
            self.arrays.add_link_array("heard/contradicted", np.uint32(0), action_count),
        )

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        min_reward, max_reward = limits.reward_range
        action = MessageField("action", 0, limits.action_count - 1, is_checked=True)
        price = MessageField("price", 0.0, max_reward - min_reward)
        return (MessageFormat("action", (action, price)),)

    def select_actions(self, context: RoundContext) -> np.ndarray:
        if context.round_index % WINDOW_ROUNDS == 0:
            self._actions[:] = self._sample_actions(context)
            self._reading_counts[:] = self._reward_sums[:] = 0
        return self._actions.copy()

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        decision = super().get_decision(context, mote_index)
        if decision is None or context.round_index % WINDOW_ROUNDS == 0:
            return decision
        return decision._replace(is_reselected=False)

    def describe_mote(self, mote_index: int) -> dict[str, Any]:
        return {
            "price": float(self._model.price[mote_index]),
            "fitted_price": float(self._local_prices[mote_index]),
            "cells_lit_by_others": int(self._estimate.external_cells[mote_index]).bit_count(),
        }

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        rows = np.column_stack([self._actions, self._local_prices])
        return self._send_policy.build_outbox(context, rows, self._estimate_gain)

    def update_policy(self, context: RoundContext) -> None:
        window_offset = context.round_index % WINDOW_ROUNDS
        self._window_states[:, window_offset] = self.observations.state
        self._reward_sums += self.observations.reward
        self._reading_counts += context.is_active
        if window_offset == WINDOW_ROUNDS - 1:
            self._learn_from_window(context)

    def _learn_from_window(self, context: RoundContext) -> None:
        (motes,) = (self._reading_counts == WINDOW_ROUNDS).nonzero()
        first, second, third = self._window_states.T
        experience = motes, self._actions, first & second | third & (first | second)
        next_round = context.round_index + 1
        received = self._get_received_actions(context.round_index, next_round - WINDOW_ROUNDS)
        model, equations = self._model, self._equations
        robust_light_model.update_light_model(
            model,
            self._estimate,
            self._neighbours,
            self._contradicted,
            received,
            *experience,
            context.is_learning,
        )
        if not context.is_learning:
            return
        rewards = self._reward_sums / WINDOW_ROUNDS
        robust_reward_model.record_rewards(
            model, equations, *experience, rewards, self.settings.step_size
        )
        fit_index, remainder = divmod(next_round, _FIT_INTERVAL_ROUNDS)
        if remainder == 0:
            received_prices = self._neighbour_table.rows[:, 1]
            robust_reward_model.fit_reward_model(
                model, equations, self._local_prices, received, received_prices, motes, fit_index
            )
