"""Action selection from action values: ε-greedy and Boltzmann exploration."""

import math

import numpy as np

from actors.learners.round_data import RoundContext
from actors.motes.settings import MoteSettings
from motehelm_core.jit import jit_in_place, jit_inline
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.rng import sample_uniform

SAMPLES_PER_ROUND = 1024  # the counters that one round reserves in a mote's random stream


class ExplorationPolicy:
    """The exploration of a group of motes, with a random stream for each in `rng_keys`."""

    def __init__(self, settings: MoteSettings, rng_keys: np.ndarray) -> None:
        self.is_boltzmann = settings.exploration == "boltzmann"
        self._rng_keys, self._is_linear = rng_keys, settings.schedule == "linear"
        self._schedule = settings.explore_from, settings.explore_to, settings.explore_rounds

    @staticmethod
    def declare_keys(settings: MoteSettings) -> list[KeyUse]:
        initial, final = settings.explore_from, settings.explore_to
        explores = Condition(max(initial, final) > 0, "motes.explore_from above 0")
        varies = Condition(initial != final, "motes.explore_from other than motes.explore_to")
        return [
            *declare_keys("motes", ["explore_from", "explore_to"]),
            *declare_keys("motes", ["exploration"], explores),
            *declare_keys("motes", ["schedule", "explore_rounds"], varies),
        ]

    def get_rate(self, context: RoundContext) -> float:
        """Return the round's exploration rate: ε, or the Boltzmann temperature."""
        if not context.is_learning:
            return 0.0
        initial, final, decay_rounds = self._schedule
        progress = context.round_index / decay_rounds if context.round_index < decay_rounds else 1.0
        if self._is_linear:
            return initial + (final - initial) * progress
        return initial * (final / initial) ** progress

    def select_actions(
        self, values: np.ndarray, context: RoundContext, actions: np.ndarray
    ) -> np.ndarray:
        """Fill and return `actions`, given `values` of shape (motes, actions)."""
        rate = self.get_rate(context)
        sample_actions(
            values, self._rng_keys, context.round_index, self.is_boltzmann, rate, actions
        )
        return actions


@jit_inline
def sample_action(
    values: np.ndarray, rng_key: np.uint64, counter: int, is_boltzmann: bool, rate: float
) -> int:
    """Return one mote's action, using samples `counter` and `counter + 1`. Ties break at random."""
    if not is_boltzmann and sample_uniform(rng_key, counter + 1) < rate:
        return int(sample_uniform(rng_key, counter) * len(values))
    max_value, best_action, is_tied = values[0], 0, False
    for action in range(1, len(values)):
        is_better = values[action] > max_value
        is_tied = (is_tied & ~is_better) | (values[action] == max_value)
        best_action = action if is_better else best_action
        max_value = max(max_value, values[action])
    is_softmax = is_boltzmann and rate > 0
    if not (is_softmax or is_tied or math.isnan(max_value)):
        return best_action
    total_weight = 0.0
    for value in values:
        total_weight += math.exp((value - max_value) / rate) if is_softmax else value == max_value
    remainder = sample_uniform(rng_key, counter) * total_weight
    action = 0
    for value in values[:-1]:
        remainder -= math.exp((value - max_value) / rate) if is_softmax else value == max_value
        action += remainder >= 0
    return action


@jit_in_place
def sample_actions(
    values: np.ndarray,
    rng_keys: np.ndarray,
    round_index: int,
    is_boltzmann: bool,
    rate: float,
    actions: np.ndarray,
) -> None:
    counter = round_index * SAMPLES_PER_ROUND
    for mote in range(len(rng_keys)):
        actions[mote] = sample_action(values[mote], rng_keys[mote], counter, is_boltzmann, rate)
