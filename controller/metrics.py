"""The metrics of a control run: totals by phase, and a running hash of all outcomes."""

import hashlib
import math
from collections import defaultdict
from typing import Any, ClassVar

import numpy as np

from controller.system import Outcome

PHASES = LEARNING, EVALUATION, FOREVER = "learning", "evaluation", "forever"

# The counters of each phase. Checkpoints store them as `phase/counter`.
EPISODES = "episodes"
WALKER_STEPS = "walker_steps"
_ACTIONS = "actions"
_SUCCESSES = "successes"
_SUCCESSFUL_EPISODE_ACTIONS = "winning_actions"
_CORRECT_OBSERVATIONS = "seen_true"
_ON_TARGET_STEPS = "on_target_steps"
_MEASURE_PREFIX = "measure/"
_REWARD_TOTAL = "reward_total"  # of the evaluation phase

_Z_90 = 1.6448536269514722


def compute_interval_radius(rate: float, episode_count: int) -> float:
    """Half the 90% normal interval of `rate` (Klein, Bourjot and Chevrier, section 6.2)."""
    return _Z_90 * math.sqrt(rate * (1 - rate) / episode_count)


class ControlMetrics:
    """Its serialized size does not depend on the number of episodes."""

    __stored_attributes__: ClassVar = {"_totals": "totals", "outcome_hash": "history"}

    def __init__(self) -> None:
        self._totals: dict[str, float] = defaultdict(int)
        self.outcome_hash = b""

    def record_actions(
        self,
        phase: str,
        actions: np.ndarray,
        outcome: Outcome,
        is_on_target: np.ndarray,
        rewards: np.ndarray,
    ) -> None:
        """Record one action of each open episode."""
        rows = np.column_stack([actions, outcome.true, outcome.seen, outcome.steps]).astype("<i8")
        self.outcome_hash = hashlib.sha256(self.outcome_hash + rows.tobytes()).digest()
        self._add_count(phase, _ACTIONS, len(actions))
        self._add_count(phase, WALKER_STEPS, outcome.steps.sum())
        if phase == LEARNING:
            return
        is_correct = (outcome.seen == outcome.true).all(axis=1)
        self._add_count(phase, _CORRECT_OBSERVATIONS, is_correct.sum())
        self._add_count(phase, _ON_TARGET_STEPS, outcome.steps[is_on_target].sum())
        if phase == EVALUATION:
            self._totals[_REWARD_TOTAL] += math.fsum(rewards)
            for name, values in outcome.measures.items():
                self._totals[_MEASURE_PREFIX + name] += math.fsum(values)

    def record_episodes(
        self, phase: str, is_success: np.ndarray, action_counts: np.ndarray
    ) -> None:
        """Record episodes that have ended."""
        self._add_count(phase, EPISODES, len(is_success))
        self._add_count(phase, _SUCCESSES, is_success.sum())
        self._add_count(phase, _SUCCESSFUL_EPISODE_ACTIONS, action_counts[is_success].sum())

    def _add_count(self, phase: str, counter: str, amount: int) -> None:
        self._totals[f"{phase}/{counter}"] += int(amount)

    def get_count(self, phase: str, counter: str) -> int:
        return int(self._totals.get(f"{phase}/{counter}", 0))

    def get_reward_total(self) -> float:
        return self._totals.get(_REWARD_TOTAL, 0.0)

    def get_summary(self, objective: str) -> dict[str, Any]:
        """Return the metrics so far. One that has no samples, or no meaning for `objective`, is None."""

        def compute_mean(phase: str, numerator: str, denominator: str) -> float | None:
            return _compute_ratio(
                self.get_count(phase, numerator), self.get_count(phase, denominator)
            )

        episode_count, success_count, action_count = (
            self.get_count(EVALUATION, counter) for counter in (EPISODES, _SUCCESSES, _ACTIONS)
        )
        rate = _compute_ratio(success_count, episode_count) if objective == "reach" else None
        time_on_target = compute_mean(FOREVER, _ON_TARGET_STEPS, WALKER_STEPS)
        if objective == "hold" and time_on_target is None:
            time_on_target = compute_mean(EVALUATION, _ON_TARGET_STEPS, WALKER_STEPS)
        mean_actions = compute_mean(EVALUATION, _SUCCESSFUL_EPISODE_ACTIONS, _SUCCESSES)
        person_seconds, arrival_count = (
            self._totals.get(_MEASURE_PREFIX + name) for name in ("person_seconds", "arrivals")
        )
        travel_time = {}
        if person_seconds is not None and arrival_count is not None:
            travel_time["mean_travel_time_s"] = _compute_ratio(person_seconds, arrival_count)
        return {
            "success_rate": rate,
            "radius": None if rate is None else compute_interval_radius(rate, episode_count),
            "mean_actions": mean_actions if objective == "reach" else None,
            "mean_reward": (
                None
                if objective == "reach"
                else _compute_ratio(self.get_reward_total(), action_count)
            ),
            **travel_time,
            "successes": success_count,
            "eval_episodes": episode_count,
            "learning_episodes": self.get_count(LEARNING, EPISODES),
            "learning_walker_steps": self.get_count(LEARNING, WALKER_STEPS),
            "walker_steps": sum(self.get_count(phase, WALKER_STEPS) for phase in PHASES),
            "time_on_target": None if objective == "reward" else time_on_target,
            "seen_accuracy": compute_mean(EVALUATION, _CORRECT_OBSERVATIONS, _ACTIONS),
            "measures": {
                name.removeprefix(_MEASURE_PREFIX): {
                    "total": total,
                    "per_action": _compute_ratio(total, action_count),
                    "per_success": _compute_ratio(total, success_count),
                }
                for name, total in sorted(self._totals.items())
                if name.startswith(_MEASURE_PREFIX)
            },
        }


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
