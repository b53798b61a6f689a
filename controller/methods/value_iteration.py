"""Fitted value iteration on transition counts that are too sparse for a tabular estimate.

A behaviour reveals little of the crowd's state, and the preceding action reveals more, so the
state is the pair of them. The value model is additive, with effects for the behaviour, the action,
their interaction, and the interaction of each with the last action. Each effect is smoothed over
similar actions, and shrunk towards 0 by a prior count. If episodes do not terminate,
repeating the last action has effects of its own, because it leaves the system undisturbed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

DISCOUNT = 0.98
_ACTION_SIMILARITY = 0.3  # the smoothing weight of an action at grid distance 1
_LAST_ACTION_SIMILARITY = 0.15
# Prior counts: the sample count at which an effect is shrunk by half.
_ACTION_PRIOR = 50.0
_BEHAVIOUR_PRIOR = 5.0
_STATE_PRIOR = 30.0


class TransitionCounts(NamedTuple):
    """Distinct transitions, with behaviours as indices. `last_action` is -1 at the start."""

    before: np.ndarray
    last_action: np.ndarray
    action: np.ndarray
    after: np.ndarray
    rewards: np.ndarray
    """The mean reward. If episodes terminate, it is the probability of success."""
    counts: np.ndarray


class Plan(NamedTuple):
    """The action scores are `scores_by_behaviour[behaviour] + scores_by_last_action[last]`.

    The last action also gets `repeat_scores[behaviour, last]`.
    """

    scores_by_behaviour: np.ndarray
    scores_by_last_action: np.ndarray
    standard_errors: np.ndarray
    """Of `scores_by_last_action`."""
    state_values: np.ndarray
    """(behaviours, last actions): the discounted return."""
    repeat_scores: np.ndarray


def compute_grid_distances(actions: Sequence[dict[str, Any]]) -> np.ndarray:
    """Return the Manhattan distance between each two actions, in ranks of their parameters.

    Only float parameters are ordinal. A difference in any other makes the distance infinite.
    """
    distances = np.zeros((len(actions), len(actions)))
    for name in sorted({name for action in actions for name in action}):
        values = [action.get(name) for action in actions]
        is_ordinal = all(isinstance(value, float) for value in values)
        labels = np.array(values if is_ordinal else list(map(repr, values)))
        _, ranks = np.unique(labels, return_inverse=True)
        differences = np.abs(ranks - ranks[:, None])
        distances += differences if is_ordinal else np.where(differences, np.inf, 0)
    return np.where((distances == 0) & ~np.eye(len(actions), dtype=bool), np.inf, distances)


class _Effect:
    """One term of the additive model: a two-dimensional table with a cell for each transition."""

    def __init__(
        self,
        cells: tuple[np.ndarray | int, np.ndarray | int],
        similarities: tuple[np.ndarray, np.ndarray],
        counts: np.ndarray,
        prior_count: float,
    ) -> None:
        self._row_similarity, self._column_similarity = similarities
        self._shape = len(self._row_similarity), len(self._column_similarity)
        self._cell_indices = np.ravel_multi_index(np.broadcast_arrays(*cells), self._shape)
        self._counts = counts
        self.predictions = np.zeros(len(counts))  # 0 for a transition whose count is 0
        self.effective_counts = self._compute_smoothed_sums(counts) + prior_count

    def _compute_smoothed_sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._cell_indices, values, self._shape[0] * self._shape[1])
        return self._row_similarity @ sums.reshape(self._shape) @ self._column_similarity

    def fit_residuals(self, residuals: np.ndarray) -> np.ndarray:
        """Return the refitted table. `residuals` is net of `predictions`; both are updated."""
        residuals += self.predictions
        table = self._compute_smoothed_sums(self._counts * residuals) / self.effective_counts
        self.predictions = table.ravel()[self._cell_indices] * (self._counts > 0)
        residuals -= self.predictions
        return table


def run_value_iteration(
    transitions: TransitionCounts,
    distances: np.ndarray,
    state_values: np.ndarray,
    sweep_count: int,
    terminates: bool = True,
) -> Plan:
    """Apply `sweep_count` Bellman backups, starting from `state_values`.

    `terminates` is whether a success ends an episode.
    """
    before, last_action, action, after, rewards, counts = transitions
    behaviour_count, last_action_count = state_values.shape
    last_action = last_action % last_action_count
    # The similarity matrix of each axis.
    unit_axis, behaviour_axis = np.eye(1), np.eye(behaviour_count)
    action_axis, last_axis = _ACTION_SIMILARITY**distances, np.eye(last_action_count)
    last_axis[:-1, :-1] = _LAST_ACTION_SIMILARITY**distances
    behaviour_effect = _Effect((before, 0), (behaviour_axis, unit_axis), counts, _BEHAVIOUR_PRIOR)
    action_effect = _Effect((0, action), (unit_axis, action_axis), counts, _ACTION_PRIOR)
    state_effect = _Effect((before, last_action), (behaviour_axis, last_axis), counts, _STATE_PRIOR)
    pair_effect = _Effect((last_action, action), (last_axis, action_axis), counts, _ACTION_PRIOR)
    interaction = _Effect((before, action), (behaviour_axis, action_axis), counts, _ACTION_PRIOR)
    is_repeat = action == last_action
    effects = [behaviour_effect, action_effect, state_effect, pair_effect, interaction]
    repeat_scores = np.zeros(state_values.shape)
    repeat_mask = np.eye(last_action_count, len(distances))
    continuation, value_range = 1 - rewards, (0.0, 1.0)
    if not terminates:
        change_effect = _Effect(
            (before, is_repeat.astype(int)), (behaviour_axis, np.eye(2)), counts, _BEHAVIOUR_PRIOR
        )
        repeat_effect = _Effect(
            (before, action), (behaviour_axis, last_axis), counts * is_repeat, _STATE_PRIOR
        )
        effects += [change_effect, repeat_effect]
        continuation = np.ones(len(rewards))
        value_range = (
            rewards.min(initial=0) / (1 - DISCOUNT),
            rewards.max(initial=0) / (1 - DISCOUNT),
        )
    for _ in range(sweep_count):
        returns = rewards + continuation * DISCOUNT * state_values[after, action]
        mean_return = np.average(returns, weights=counts)
        residuals = returns - mean_return
        for effect in effects:
            if terminates:  # One pass from zero. Otherwise each sweep is a pass of backfitting.
                effect.predictions[:] = 0
            residuals -= effect.predictions
        behaviour_term = behaviour_effect.fit_residuals(residuals)
        if not terminates:
            change_term, repeat_term = np.hsplit(change_effect.fit_residuals(residuals), 2)
            behaviour_term = behaviour_term + change_term
            repeat_scores = repeat_term - change_term + repeat_effect.fit_residuals(residuals)
        action_term = action_effect.fit_residuals(residuals)
        state_term = state_effect.fit_residuals(residuals)
        scores_by_last_action = action_term + pair_effect.fit_residuals(residuals)
        scores_by_behaviour = interaction.fit_residuals(residuals)
        max_scores = np.array(
            [
                (scores_by_last_action + row + repeat_mask * repeat_row[:, None]).max(axis=1)
                for row, repeat_row in zip(scores_by_behaviour, repeat_scores, strict=True)
            ]
        )
        state_values = np.clip(mean_return + behaviour_term + state_term + max_scores, *value_range)
    variance = np.average(residuals**2, weights=counts)
    standard_errors = np.sqrt(variance / pair_effect.effective_counts)
    tables = (
        scores_by_behaviour,
        scores_by_last_action,
        standard_errors,
        state_values,
        repeat_scores,
    )
    # The last bits of a matrix product vary by machine. Rounding keeps them from breaking ties.
    return Plan(*(table.round(9) for table in tables))
