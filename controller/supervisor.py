"""The learning and control loops (Klein, Bourjot and Chevrier, section 5.5), over a batch."""

import hashlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from controller.episodes import (
    advance_episodes,
    build_turns,
    create_episodes,
    decode_episodes,
    encode_episodes,
)
from controller.methods.base import ControlTask, Transition, Turn, serialize_method
from controller.methods.policy_table import export_policy, import_policy
from controller.methods.registry import build_method, get_method_name
from controller.metrics import (
    EPISODES,
    EVALUATION,
    FOREVER,
    LEARNING,
    PHASES,
    WALKER_STEPS,
    ControlMetrics,
)
from controller.objective import Objective
from controller.records import RecordBuffer
from controller.settings import ControlSettings
from controller.system import Batch, Outcome, System, validate_outcome
from motehelm_core import serialization
from motehelm_core.arrays import (
    Columns,
    State,
    Tables,
    concatenate_rows,
    select_prefix,
    select_rows,
)
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.rng import derive_episode_keys

# Array names in checkpoints.
_PROGRESS_NAME, _METHOD_NAME, _METRICS_NAME = "place", "method", "ledger"
_EPISODES_PREFIX, _BATCH_PREFIX, _SEPARATOR = "open", "batch", "."


class Supervisor:
    """Runs the phases of `PHASES` on a system: learning, evaluation and continuous control.

    `policy` is another run's `export_policy()`, and replaces learning. `method` is a custom class
    with the interface of `controller.methods.base.Method`, and overrides `settings.method`.
    """

    def __init__(
        self,
        settings: ControlSettings,
        system: System,
        seed: int,
        *,
        policy: Columns | None = None,
        method: type | None = None,
    ) -> None:
        self.settings, self.system, self.seed = settings, system, seed
        features = tuple(system.features)
        self._objective = Objective(settings, features)
        self.task = ControlTask(settings, features, system.actions, self._objective.target)
        self.method = build_method(self.task, method)
        learning_episodes, max_learning_actions = self.method.get_learning_schedule(settings)
        if policy is not None:
            import_policy(self.method, self.task, policy)
        self._episode_counts = {
            LEARNING: learning_episodes if policy is None else 0,
            EVALUATION: settings.eval_episodes,
            FOREVER: settings.forever_episodes,
        }
        self._max_actions = {
            LEARNING: max_learning_actions,
            EVALUATION: settings.max_actions,
            FOREVER: settings.forever_actions,
        }
        self._metrics, self._records = ControlMetrics(), RecordBuffer(features)
        self._phase_index = 0
        self._started_count = 0  # episodes started in this phase
        self._episodes: Columns = {}  # the supervisor's state of the open episodes
        self._batch: Batch = {}  # the system's state of the same episodes
        self._skip_finished_phases()

    @staticmethod
    def declare_keys(settings: ControlSettings) -> list[KeyUse]:
        """The keys that apply with any method."""
        continues = Condition(settings.forever_episodes > 0, "control.forever_episodes above 0")
        reaches = Condition(settings.objective == "reach", 'control.objective = "reach"')
        maximises = Condition(settings.objective == "reward", 'control.objective = "reward"')
        has_target = Condition(not maximises.is_met, 'control.objective = "reach" or "hold"')
        return [
            *declare_keys("control", ["method", "objective", "batch", "max_actions"]),
            *declare_keys("control", ["target"], has_target),
            *declare_keys("control", ["reward"], maximises),
            *declare_keys("control", ["eval_episodes", "forever_episodes"]),
            *declare_keys("control", ["forever_actions"], continues),
            *declare_keys("control", ["forever_hold"], continues, reaches),
        ]

    @property
    def is_done(self) -> bool:
        """Whether every phase has finished."""
        return self._phase_index == len(PHASES)

    @property
    def _phase(self) -> str:
        return PHASES[self._phase_index]

    def step_episodes(self) -> None:
        """Apply one action to every open episode. If `system.step` raises, this can be retried."""
        if self.is_done:
            return
        self._start_episodes()
        actions = self._episodes["action"]
        self._batch, outcome = self.system.step(self._batch, actions)
        validate_outcome(outcome, len(actions), len(self.task.features))
        self._close_episodes(self._process_outcome(outcome))
        self._skip_finished_phases()

    def _start_episodes(self) -> None:
        free_count = self.settings.batch - len(self._episodes.get("index", ()))
        count = min(free_count, self._episode_counts[self._phase] - self._started_count)
        if count == 0:
            return
        indices = self._started_count + np.arange(count)
        keys = derive_episode_keys(self.seed, self._phase_index, indices)
        self._batch = concatenate_rows([self._batch, self.system.reset(keys)])
        new_episodes = create_episodes(indices, keys, len(self.task.features), self._episodes)
        new_episodes["action"] = np.array(self._select_actions(new_episodes))
        self._episodes = concatenate_rows([self._episodes, new_episodes])
        self._started_count += count

    def _select_actions(self, episodes: Columns) -> list[int]:
        return list(map(self._select_action, build_turns(episodes, self._phase == LEARNING)))

    def _select_action(self, turn: Turn) -> int:
        holds_on_target = (
            self._phase == FOREVER and self.settings.forever_hold and self._objective.ends_on_target
        )
        if holds_on_target and self.task.target.is_met(turn.behaviour, turn.measures):
            return turn.last_action
        action = self.method.act(turn)
        if not isinstance(action, int | np.integer) or not 0 <= action < len(self.task.actions):
            raise ValueError(
                f"{type(self.method).__name__}.act returned {action!r}, "
                f"but an action is an integer from 0 to {len(self.task.actions) - 1}"
            )
        return operator.index(action)

    def _process_outcome(self, outcome: Outcome) -> np.ndarray:
        """Record `outcome`, select the next actions, and return the mask of finished episodes."""
        phase, previous = self._phase, self._episodes
        is_learning = phase == LEARNING
        is_on_target, rewards = self._objective.score_outcome(outcome)
        observes_truth = is_learning and self.settings.learn_on == "truth"
        behaviours = outcome.true if observes_truth else outcome.seen
        current = advance_episodes(previous, outcome, behaviours, rewards, is_on_target)
        self._episodes = current
        is_terminal = is_on_target & (phase != FOREVER and self._objective.ends_on_target)
        if is_learning:
            is_terminal[is_terminal.nonzero()] = [
                not self.method.continues_past_target(index)
                for index in previous["index"][is_terminal].tolist()
            ]
        is_finished = is_terminal | (current["action_count"] >= self._max_actions[phase])
        self._metrics.record_actions(phase, previous["action"], outcome, is_on_target, rewards)
        if is_learning:
            self._learn_transitions(previous, rewards, is_terminal, is_finished)
        else:
            recorded_rewards = rewards if self.settings.objective == "reward" else None
            self._records.add_steps(phase, previous, outcome, is_on_target, recorded_rewards)
            is_open = ~is_finished
            current["action"][is_open] = self._select_actions(select_rows(current, is_open))
        return is_finished

    def _learn_transitions(
        self,
        previous: Columns,
        rewards: np.ndarray,
        is_terminal: np.ndarray,
        is_finished: np.ndarray,
    ) -> None:
        """In episode order, select a' and then learn. A truncated episode still bootstraps."""
        current = self._episodes
        rows = zip(
            build_turns(previous, is_learning=True),
            build_turns(current, is_learning=True),
            rewards.tolist(),
            is_terminal.tolist(),
            is_finished.tolist(),
            map(tuple, previous["true_behaviour"].tolist()),
            map(tuple, current["true_behaviour"].tolist()),
            strict=True,
        )
        for row, values in enumerate(rows):
            turn, next_turn, reward, terminates, is_last, true_before, true_after = values
            next_action = None if terminates else self._select_action(next_turn)
            action, after = next_turn.last_action, next_turn.behaviour
            fields = turn, action, reward, after, next_action, is_last, true_before, true_after
            self.method.learn(Transition(*fields, next_turn.measures))
            if next_action is not None:
                current["action"][row] = next_action

    def _close_episodes(self, is_finished: np.ndarray) -> None:
        """Close the finished episodes, or all of them if the learning budget is exhausted."""
        is_closed = is_finished | self._is_budget_exhausted()
        if not is_closed.any():
            return
        closed = select_rows(self._episodes, is_closed)
        self._metrics.record_episodes(self._phase, closed["is_success"], closed["action_count"])
        self._records.add_episodes(self._phase, closed, ~is_finished[is_closed])
        if is_closed.all():
            self._episodes, self._batch = {}, {}
        else:
            self._episodes = select_rows(self._episodes, ~is_closed)
            self._batch = select_rows(self._batch, ~is_closed)

    def _is_budget_exhausted(self) -> bool:
        budget = self.settings.budget_walker_steps
        walker_steps = self._metrics.get_count(LEARNING, WALKER_STEPS)
        return self._phase == LEARNING and budget is not None and walker_steps >= budget

    def _skip_finished_phases(self) -> None:
        while not self.is_done and not self._episodes:
            has_pending_episodes = self._started_count < self._episode_counts[self._phase]
            if has_pending_episodes and not self._is_budget_exhausted():
                return
            if self._phase == LEARNING:
                self.method.finish_learning()
            self._phase_index, self._started_count = self._phase_index + 1, 0

    def get_progress(self) -> tuple[str, int, int]:
        """Return the phase, and its finished and total episode counts.

        With a budget, the finished count is at least the used fraction of the total.
        """
        last_phase = FOREVER if self.settings.forever_episodes else EVALUATION
        phase = last_phase if self.is_done else self._phase
        finished_count = self._metrics.get_count(phase, EPISODES)
        total_count = self._episode_counts[phase]
        if phase == LEARNING and (budget := self.settings.budget_walker_steps):
            walker_steps = self._metrics.get_count(LEARNING, WALKER_STEPS)
            finished_count = max(finished_count, total_count * walker_steps // budget)
        return phase, finished_count, total_count

    def get_state(self, gather_batch: Callable[[Batch], Batch] = dict) -> State:
        """Return a checkpoint. It excludes buffered records, so call `drain_records` first.

        `gather_batch` fetches the episodes of a distributed system.
        """
        groups = {
            _EPISODES_PREFIX: encode_episodes(self._episodes),
            _BATCH_PREFIX: gather_batch(self._batch),
        }
        return {
            _PROGRESS_NAME: np.array([self._phase_index, self._started_count]),
            _METHOD_NAME: serialize_method(self.method),
            _METRICS_NAME: serialization.serialize_attributes([self._metrics]),
        } | {
            prefix + _SEPARATOR + name: values.copy()
            for prefix, arrays in groups.items()
            for name, values in arrays.items()
        }

    def set_state(self, state: State, scatter_batch: Callable[[Batch], Batch] = dict) -> None:
        """Restore a checkpoint of a supervisor that was constructed with the same arguments.

        `scatter_batch` is the inverse of `gather_batch` in `get_state`.
        """
        self._phase_index, self._started_count = state[_PROGRESS_NAME].tolist()
        serialization.restore_attributes([self.method], state[_METHOD_NAME])
        serialization.restore_attributes([self._metrics], state[_METRICS_NAME])
        self._episodes = decode_episodes(select_prefix(state, _EPISODES_PREFIX, _SEPARATOR))
        self._batch = scatter_batch(select_prefix(state, _BATCH_PREFIX, _SEPARATOR))
        self._records = RecordBuffer(self.task.features)

    def drain_records(self) -> Tables:
        """Return the new rows of `episodes` and `steps`. `steps` excludes the learning phase."""
        return self._records.drain_tables()

    def get_summary(self) -> dict[str, Any]:
        """Return the metrics so far, in JSON types."""
        objective = self.settings.objective
        return {
            "method": get_method_name(self.method),
            "objective": objective,
            "target": None if objective == "reward" else str(self.task.target),
            "reward": self.settings.reward if objective == "reward" else None,
            **self._metrics.get_summary(objective),
        }

    def export_policy(self) -> Columns:
        """Return the learned policy as a table, which the `policy` argument accepts."""
        return export_policy(self.method, self.task)

    def compute_fingerprint(self) -> bytes:
        """Hash every action, its outcome and the learned policy."""
        digest = hashlib.sha256(self._metrics.outcome_hash)
        if not self._objective.ends_on_target:  # The outcomes omit the rewards.
            digest.update(f"{self._metrics.get_reward_total():.9g}".encode())
        for column in self.method.export_table().values():
            digest.update(np.asarray(column).tobytes())
        return digest.digest()
