"""Who arrives at an entrance, and when. It depends on the episode's key, never on its actions."""

from typing import NamedTuple

import numpy as np
from scipy.special import pdtrik

from motehelm_core.rng import derive_episode_subkey, sample_episode_uniforms

_COUNT_STREAM, _TIME_STREAM, _TRAIT_STREAM = range(3)


class Traits(NamedTuple):
    """Uniform samples in [0, 1), with an element for each walker."""

    speed: np.ndarray
    compliance: np.ndarray
    split: np.ndarray
    """Selects its exit under guidance to several."""
    entry_point: np.ndarray


def _derive_keys(key: np.uint64, stream: int, indices: np.ndarray) -> np.ndarray:
    return derive_episode_subkey(derive_episode_subkey(key, stream), indices)


def sample_traits(key: np.uint64, walker_ids: np.ndarray) -> Traits:
    keys = _derive_keys(key, _TRAIT_STREAM, walker_ids)
    return Traits(*sample_episode_uniforms(keys, len(Traits._fields)).T)


def sample_arrival_counts(key: np.uint64, action_index: int, means: np.ndarray) -> np.ndarray:
    """A Poisson count for each entrance. By inversion, so a higher mean never gives fewer."""
    keys = _derive_keys(key, _COUNT_STREAM, np.array([action_index]))
    samples = sample_episode_uniforms(keys, len(means))[0]
    return np.where(samples <= np.exp(-means), 0, np.ceil(pdtrik(samples, means))).astype(np.int64)


def build_queue(
    key: np.uint64, entrance: int, arrival_counts: np.ndarray, admitted_count: int, action_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and ascending arrival times of those who have not entered at `entrance`.

    `arrival_counts` has the shape (actions so far, entrances). Ids are unique in the episode.
    """
    counts, entrance_count = arrival_counts[:, entrance], arrival_counts.shape[1]
    ordinals = np.arange(counts.sum())
    walker_ids = ordinals * entrance_count + entrance + 1
    offsets = sample_episode_uniforms(_derive_keys(key, _TIME_STREAM, walker_ids), 1)[:, 0]
    times_s = np.sort(np.repeat(np.arange(len(counts)), counts) + offsets) * action_s
    return walker_ids[admitted_count:], times_s[admitted_count:]
