"""A learner that learns which cells each lamp lights, and anneals on the value to the team."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from actors.learners import coverage_model
from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.coverage_model import (
    ALL_CELLS,
    UNKNOWN_ACTION,
    UNTRIED,
    LocalModel,
    NeighbourModel,
    ReceivedActions,
    SceneEstimate,
    compute_action_value,
)
from actors.learners.decision import Decision
from actors.learners.exploration import SAMPLES_PER_ROUND, ExplorationPolicy, sample_action
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.neighbour_table import get_oldest_valid_round
from actors.motes.row_table import RowTable
from actors.motes.send_policy import SendPolicy
from actors.motes.settings import MoteSettings
from motehelm_core.jit import jit, jit_inline
from motehelm_core.key_usage import KeyUse, declare_keys
from motehelm_core.rng import sample_uniform

_RECONSIDER_SAMPLE = 2  # of a round, after those of `sample_action`
_CREDIT_SAMPLE_INDEX = 1  # of `sample_uniforms`, whose index 0 is the sample above


class CoverageLearner(ArrayLearner):
    """Log-linear learning on learned values. A message is the sender's action, in one byte.

    An action's value changes exactly as the team's reward would, so as the temperature decays the
    motes together perform simulated annealing on that reward.
    """

    default_settings: ClassVar[dict[str, Any]] = {
        "step_size": 1.0,
        "exploration": "boltzmann",
        "explore_from": 0.25,
        "explore_to": 0.05,
        "memory_rounds": 20,
    }
    listens_when_greedy = True
    addresses_messages = False
    message_field_types: ClassVar[tuple[type, ...]] = (int,)  # the first field is the action

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        arrays, action_count, field_types = self.arrays, self.action_count, self.message_field_types
        self._neighbour_table = arrays.add_component(
            RowTable(settings, group_spec, len(field_types))
        )
        self._send_policy = arrays.add_component(SendPolicy(settings, group_spec, field_types))
        add_learned_array = partial(arrays.add_mote_array, is_learned=True)
        all_cells, no_cells = np.uint32(ALL_CELLS), np.uint32(0)
        self._model = LocalModel(
            lit_cells=add_learned_array("lights", all_cells, action_count),
            last_state=add_learned_array("seen", np.uint32(UNTRIED), action_count),
            last_reward=add_learned_array("reward", 0.0, action_count),
            credited_cells=add_learned_array("paid", all_cells),
            price=add_learned_array("price", 0.0),
            policy=add_learned_array("policy", np.uint8(0)),
        )
        self._estimate = SceneEstimate(
            action=arrays.add_mote_array("view/action", np.int16(UNKNOWN_ACTION)),
            state=arrays.add_mote_array("view/state", no_cells),
            external_cells=arrays.add_mote_array("view/others", no_cells),
            unexplained_cells=arrays.add_mote_array("view/unexplained", no_cells),
        )
        self._neighbours = NeighbourModel(
            lit_cells=arrays.add_link_array("lights", all_cells, action_count, is_learned=True),
            action=arrays.add_link_array("heard/action", np.int16(UNKNOWN_ACTION)),
        )

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return [
            *declare_keys("motes", ["step_size", "reconsider"]),
            *ExplorationPolicy.declare_keys(settings),
            *RowTable.declare_keys(),
            *SendPolicy.declare_keys(settings),
        ]

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        return {"state", "reward"}

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        action = MessageField("action", 0, limits.action_count - 1, is_checked=True)
        return (MessageFormat("action", (action,)),)

    def select_actions(self, context: RoundContext) -> np.ndarray:
        self._actions = self._sample_actions(context)
        return self._actions

    def _sample_actions(self, context: RoundContext) -> np.ndarray:
        return _select_actions(
            self._model,
            self._estimate,
            self.group_spec.rng_keys,
            context.round_index,
            context.is_learning,
            self.settings.reconsider,
            self.exploration_policy.is_boltzmann,
            self.exploration_policy.get_rate(context),
        )

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        values = np.empty(self.group_spec.action_count)
        _fill_action_values(self._model, self._estimate, mote_index, values)
        is_reselected = _should_reselect(
            self._estimate.action[mote_index],
            self.group_spec.rng_keys[mote_index],
            context.round_index * SAMPLES_PER_ROUND,
            self.settings.reconsider,
        )
        return Decision(np.where(np.isinf(values), np.nan, values), is_reselected)

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        return self._send_policy.build_outbox(context, self._actions[:, None], self._estimate_gain)

    def _estimate_gain(self, sent_rows: np.ndarray) -> np.ndarray:
        """Return the price of the cells that differ between the current and the last sent action."""
        mote_index, lit_cells = np.arange(self.mote_count), self._model.lit_cells
        sent_actions = sent_rows[:, 0].astype(int)
        changed_cells = lit_cells[mote_index, self._actions] ^ lit_cells[mote_index, sent_actions]
        return self._model.price * np.bitwise_count(changed_cells)

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        self._neighbour_table.store_messages(context.round_index, inbox)

    def update_policy(self, context: RoundContext) -> None:
        states, rewards, _ = self.observations
        experience = context.is_active, self._actions, states
        coverage_model.update_light_model(
            self._model,
            self._estimate,
            self._neighbours,
            self._get_received_actions(context.round_index, context.round_index),
            *experience,
            context.is_learning,
        )
        if context.is_learning:
            random_samples = self.sample_uniforms(context.round_index, _CREDIT_SAMPLE_INDEX)
            coverage_model.update_reward_model(
                self._model, *experience, rewards, random_samples, self.settings.step_size
            )

    def _get_received_actions(self, round_index: int, current_round: int) -> ReceivedActions:
        """`current_round` is the earliest `sent_round` of a message about the current actions."""
        table = self._neighbour_table
        oldest_round = get_oldest_valid_round(round_index, table.memory_rounds)
        return ReceivedActions(
            table.link_offsets, table.rows[:, 0], table.sent_round, oldest_round, current_round
        )


@jit_inline
def compute_tie_margin(magnitude: float) -> float:
    """1e-9, clamped to between 1e-12 and 1e-6 of the action values' `magnitude` if that is not 0."""
    return min(max(1e-9, 1e-12 * magnitude), 1e-6 * magnitude) if magnitude > 0 else 1e-9


@jit_inline
def _should_reselect(
    last_action: int, rng_key: np.uint64, counter: int, probability: float
) -> bool:
    sample = sample_uniform(rng_key, counter + _RECONSIDER_SAMPLE)
    return last_action != UNKNOWN_ACTION and sample < probability


@jit_inline
def _fill_action_values(
    model: LocalModel, estimate: SceneEstimate, mote: int, values: np.ndarray
) -> bool:
    """An untried action gets the value -inf. Return whether there is one."""
    has_untried, magnitude = False, model.price[mote]
    for action in range(len(values)):
        if model.last_state[mote, action] == UNTRIED:
            has_untried, values[action] = True, -np.inf
        else:
            external_cells = estimate.external_cells[mote]
            values[action] = compute_action_value(model, mote, action, external_cells)
            magnitude = max(magnitude, abs(values[action]))
    # Another action must be better by more than rounding error to replace the last one.
    if estimate.action[mote] != UNKNOWN_ACTION:
        values[estimate.action[mote]] += compute_tie_margin(magnitude)
    return has_untried


@jit
def _select_actions(
    model: LocalModel,
    estimate: SceneEstimate,
    rng_keys: np.ndarray,
    round_index: int,
    is_learning: bool,
    reconsider_probability: float,
    is_boltzmann: bool,
    rate: float,
) -> np.ndarray:
    """Most motes repeat their action, so one that reselects can assume its neighbours' are fixed."""
    actions, counter = np.empty(len(rng_keys), np.uint8), round_index * SAMPLES_PER_ROUND
    values = np.empty(model.last_reward.shape[1])
    for mote in range(len(rng_keys)):
        last_action, rng_key = estimate.action[mote], rng_keys[mote]
        actions[mote] = model.policy[mote] if last_action == UNKNOWN_ACTION else last_action
        if not _should_reselect(last_action, rng_key, counter, reconsider_probability):
            continue
        has_untried = _fill_action_values(model, estimate, mote, values)
        if has_untried and is_learning:
            actions[mote] = sample_action(1.0 * np.isinf(values), rng_key, counter, False, 0.0)
        else:
            actions[mote] = sample_action(values, rng_key, counter, is_boltzmann, rate)
    return actions
