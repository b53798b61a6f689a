import numpy as np
import pytest

from actors.learners.base import RoundContext
from actors.learners.exploration import ExplorationPolicy, sample_actions
from actors.motes.settings import MoteSettings
from motehelm_core.rng import derive_mote_keys


def measure_frequencies(values, is_boltzmann, rate):
    rng_keys = derive_mote_keys([0], "test", 30_000)
    actions = np.empty(len(rng_keys), np.uint8)
    sample_actions(np.tile(values, (len(rng_keys), 1)), rng_keys, 7, is_boltzmann, rate, actions)
    return np.bincount(actions, minlength=len(values)) / len(rng_keys)


def test_ties_are_broken_at_random():
    assert measure_frequencies([1.0, 0, 1], False, 0.0) == pytest.approx([0.5, 0, 0.5], abs=0.01)


def test_epsilon_greedy_divides_epsilon_among_all_actions():
    assert measure_frequencies([0.0, 1, 0], False, 0.3) == pytest.approx([0.1, 0.8, 0.1], abs=0.01)


def test_boltzmann_follows_softmax_without_overflow():
    values = 1e6 + 2 * np.log([1.0, 2, 7])
    assert measure_frequencies(values, True, 2.0) == pytest.approx([0.1, 0.2, 0.7], abs=0.01)


def get_rates(settings, round_indices):
    policy = ExplorationPolicy(settings.apply_defaults({}), np.zeros(1, np.uint64))
    return [policy.get_rate(RoundContext(index, True, np.ones(1, bool))) for index in round_indices]


def test_schedules_decay_and_then_stay_constant():
    default_rates = get_rates(MoteSettings(), [0, 2000, 9000])
    assert default_rates == pytest.approx([1, np.exp(-1), 0.1], rel=1e-3)
    assert get_rates(MoteSettings(explore_to=0, explore_rounds=100), [0, 25, 500]) == [1, 0.75, 0]
