"""Model-based control for any target: count transitions between behaviours, and plan on them."""

from functools import cache
from typing import ClassVar

import numpy as np

from controller.methods.base import (
    ControlTask,
    Method,
    MethodContext,
    Transition,
    Turn,
    build_behaviour_columns,
    read_behaviours,
)
from controller.methods.value_iteration import (
    TransitionCounts,
    compute_grid_distances,
    run_value_iteration,
)
from controller.system import Behaviour
from motehelm_core.arrays import Columns
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse
from motehelm_core.rng import sample_episode_uniforms

MAX_ACTIONS = 1000

# In standard errors, cycled over episodes. 0 evaluates the current plan without a bonus.
_EXPLORATION_BONUSES = (2.0, 2.0, 0.0)
_NOISE_SCALE = 0.5  # in standard errors; it makes concurrent episodes explore different actions
_RANDOM_EPISODE_INTERVAL = 16  # These episodes continue past the target, to cover other targets.
_FIRST_PLAN_TRANSITIONS = 300
_REPLAN_GROWTH = 1.07
_REPLAN_SWEEPS = 12
_MAX_SWEEPS = 200

_BEHAVIOUR_PREFIXES = ("from_", "to_", "true_from_", "true_to_")
_START_INDEX = 0  # The index of s0 before any action, as distinct from an unsettled crowd's s0.


@cache
def _sample_exploration_noise(action_count: int) -> np.ndarray:
    """Return rows of `action_count` uniform samples with mean 0 and variance 1."""
    uniforms = sample_episode_uniforms(np.arange(509, dtype=np.uint64), action_count)
    return (uniforms - 0.5) * 12**0.5


def _is_random_episode(episode: int) -> bool:
    return episode % _RANDOM_EPISODE_INTERVAL == _RANDOM_EPISODE_INTERVAL - 1


class Planner(Method):
    """While learning it follows its plan, with a bonus for actions whose value is uncertain.

    To reach a set of behaviours, the counts suffice, and serve any such target. For any other goal
    it also records the rewards.
    """

    __stored_attributes__: ClassVar = {
        "behaviour_indices": "numbers",
        "transitions": "transitions",
        "transition_counts": "times",
        "pending_transitions": "uncounted",
        "replan_threshold": "plan_after",
        "scores_by_behaviour": "by_behaviour",
        "scores_by_last_action": "by_last",
        "standard_errors": "unsure",
        "state_values": "value",
    }

    def __init__(self, task: ControlTask) -> None:
        super().__init__(task)
        if len(task.actions) > MAX_ACTIONS:
            raise InputError(
                f"the planner supports at most {MAX_ACTIONS} actions, not {len(task.actions)}"
            )
        self.behaviour_indices: dict[Behaviour, int] = {}
        # Columns: a behaviour index for each of `_BEHAVIOUR_PREFIXES`, last action, action.
        self.transitions = np.zeros((0, 6), np.int32)
        self.transition_counts = np.zeros(0, np.int64)
        self.pending_transitions: list[list[int]] = []
        self.replan_threshold = _FIRST_PLAN_TRANSITIONS
        self.scores_by_behaviour = self.scores_by_last_action = np.zeros((0, 0))
        self.standard_errors = self.state_values = self.repeat_scores = np.zeros((0, 0))
        self.reward_sums = np.zeros(0)  # for each row of `transitions`, if `_records_rewards`
        self.pending_rewards: list[float] = []
        # Under `hold`, by open episode: the uses of each action since it was last on target.
        self.failure_counts: dict[int, np.ndarray] = {}

    @property
    def _terminates(self) -> bool:
        return self.task.settings.objective == "reach"

    @property
    def _records_rewards(self) -> bool:
        return not self._terminates or self.task.target.has_bounds

    @property
    def is_target_independent(self) -> bool:  # type: ignore[override]
        return not self._records_rewards

    @classmethod
    def declare_keys(cls, context: MethodContext) -> list[KeyUse]:
        return context.declare_episode_keys()

    def act(self, turn: Turn) -> int:
        action_count = len(self.task.actions)
        is_holding = self.task.settings.objective == "hold"
        failure_counts = self._update_failure_counts(turn) if is_holding else 0
        has_plan = self.scores_by_last_action.size > 0
        if not has_plan or (turn.learning and _is_random_episode(turn.episode)):
            return turn.pick(action_count)
        scores = self.scores_by_last_action[turn.last_action]
        index = self.behaviour_indices.get(turn.behaviour, -1) if turn.step else _START_INDEX
        if 0 <= index < len(self.scores_by_behaviour):
            scores = scores + self.scores_by_behaviour[index]
            if turn.step and not self._terminates:
                scores[turn.last_action] += self.repeat_scores[index, turn.last_action]
        if is_holding:
            scores = scores - self.standard_errors[turn.last_action] * failure_counts
        if turn.learning:
            # The noise is constant within an episode, because some paths repeat an action.
            noise_rows = _sample_exploration_noise(action_count)
            noise = noise_rows[(131 * turn.episode + turn.last_action) % len(noise_rows)]
            bonus = _EXPLORATION_BONUSES[turn.episode % len(_EXPLORATION_BONUSES)]
            standard_errors = self.standard_errors[turn.last_action]
            scores = scores + standard_errors * (bonus + _NOISE_SCALE * noise)
        return turn.best(scores)

    def _update_failure_counts(self, turn: Turn) -> np.ndarray:
        """Count the last action if it missed the target, and return the episode's counts.

        A deadlocked system shows the same behaviours as one that can still change, so a fixed plan
        would cycle in it for ever. Each failure therefore costs an action one standard error.
        """
        slot = turn.episode % self.task.settings.batch  # Episodes have equal lengths.
        if turn.step == 0 or self.task.target.is_met(turn.behaviour, turn.measures):
            self.failure_counts[slot] = np.zeros(len(self.task.actions), np.int64)
        else:
            self.failure_counts[slot][turn.last_action] += 1
        return self.failure_counts[slot]

    def continues_past_target(self, episode: int) -> bool:
        return _is_random_episode(episode) and not self._records_rewards

    def learn(self, transition: Transition) -> None:
        turn = transition.turn
        behaviours = turn.behaviour, transition.after, transition.true_before, transition.true_after
        indices = map(self._intern_behaviour, behaviours)
        self.pending_transitions.append([*indices, turn.last_action, transition.action])
        if self._records_rewards:
            is_success = transition.next_action is None
            self.pending_rewards.append(
                float(is_success) if self._terminates else transition.reward
            )
        if len(self.pending_transitions) >= self.replan_threshold:
            self._update_plan(_REPLAN_SWEEPS)
            growth = int(self.transition_counts.sum() * (_REPLAN_GROWTH - 1))
            self.replan_threshold = max(_FIRST_PLAN_TRANSITIONS // 3, growth)

    def finish_learning(self) -> None:
        """Replan from the exported table alone, so that a run that imports it gets the same plan."""
        table = self.export_table()
        self.scores_by_last_action = self.state_values = np.zeros((0, 0))
        self.import_table(table)
        horizon = self.task.settings.max_actions if self._terminates else _MAX_SWEEPS
        self._update_plan(min(horizon, _MAX_SWEEPS))

    def _intern_behaviour(self, behaviour: Behaviour) -> int:
        """Return the index of `behaviour`, assigning the next one if it is new."""
        next_index = _START_INDEX + 1 + len(self.behaviour_indices)
        return self.behaviour_indices.setdefault(behaviour, next_index)

    def _count_transitions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the distinct transitions, pending ones included, their counts and reward sums."""
        pending = np.array(self.pending_transitions, np.int32).reshape(-1, 6)
        rows = np.concatenate([self.transitions, pending])
        counts = np.concatenate([self.transition_counts, np.ones(len(pending), np.int64)])
        order = np.lexsort(rows.T)
        starts = np.flatnonzero(np.diff(rows[order], axis=0, prepend=-2).any(axis=1))
        reward_sums = np.zeros(0)
        if self._records_rewards:
            reward_sums = np.concatenate([self.reward_sums, self.pending_rewards])
            reward_sums = np.add.reduceat(reward_sums[order], starts)
        return rows[order[starts]], np.add.reduceat(counts[order], starts), reward_sums

    def _update_plan(self, sweep_count: int) -> None:
        self.transitions, self.transition_counts, self.reward_sums = self._count_transitions()
        self.pending_transitions, self.pending_rewards = [], []
        is_on_target = np.array(
            [False, *(behaviour in self.task.target for behaviour in self.behaviour_indices)]
        )
        before, after, true_before, true_after, last_action, action = self.transitions.T
        if self._records_rewards:
            rewards, is_used = self.reward_sums / self.transition_counts, np.ones(len(action), bool)
        else:
            rewards, is_used = is_on_target[true_after].astype(float), ~is_on_target[true_before]
        if not is_used.any():
            return
        transitions = TransitionCounts(
            before=np.where(last_action < 0, _START_INDEX, before),
            last_action=last_action,
            action=action,
            after=after,
            rewards=rewards,
            counts=self.transition_counts,
        )
        transitions = TransitionCounts(*(column[is_used] for column in transitions))
        values = np.zeros((len(is_on_target), len(self.task.actions) + 1))
        if self.state_values.size:
            values[:] = self.state_values.mean(axis=0)
            values[: len(self.state_values)] = self.state_values
        distances = compute_grid_distances(self.task.actions)
        plan = run_value_iteration(transitions, distances, values, sweep_count, self._terminates)
        self.repeat_scores = plan.repeat_scores
        self.scores_by_behaviour = plan.scores_by_behaviour
        self.scores_by_last_action = plan.scores_by_last_action
        self.standard_errors, self.state_values = plan.standard_errors, plan.state_values

    def export_table(self) -> Columns:
        rows, counts, reward_sums = self._count_transitions()
        features = self.task.features
        behaviours = np.array(list(self.behaviour_indices), np.int64).reshape(-1, len(features))
        table: Columns = {}
        for column, prefix in enumerate(_BEHAVIOUR_PREFIXES):
            row_behaviours = behaviours[rows[:, column] - _START_INDEX - 1]
            table |= build_behaviour_columns(features, row_behaviours, prefix)
        table |= {"last_action": rows[:, 4], "action": rows[:, 5], "times": counts}
        order = np.lexsort(list(table.values())[::-1])
        table = {name: column[order].astype(np.int64) for name, column in table.items()}
        return table | ({"reward": reward_sums[order]} if self._records_rewards else {})

    def import_table(self, table: Columns) -> None:
        self.behaviour_indices, self.pending_transitions = {}, []
        indices = [
            list(map(self._intern_behaviour, read_behaviours(self.task.features, table, prefix)))
            for prefix in _BEHAVIOUR_PREFIXES
        ]
        self.transitions = np.array([*indices, table["last_action"], table["action"]], np.int32).T
        self.transition_counts = np.array(table["times"], np.int64)
        if self._records_rewards:
            self.reward_sums, self.pending_rewards = np.array(table["reward"], np.float64), []
