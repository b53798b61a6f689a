"""Counter-based random numbers: each sample is a hash of a 64-bit key and a counter.

No sample depends on the order of sampling, so neither placement nor an added fault changes any.
Motes and links use SplitMix64, and control episodes use MurmurHash3. Digests depend on both.
"""

import hashlib
from functools import lru_cache

import numpy as np
from numba import uint64

from motehelm_core.jit import jit, jit_ufunc

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def derive_stream_key(seed: int, purpose: str) -> np.uint64:
    """The key of every sample that the run with `seed` takes for `purpose`."""
    digest = hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@jit
def derive_key(key: np.uint64, counter: int) -> np.uint64:
    """The child of `key` with index `counter`, by SplitMix64's output function."""
    mixed = uint64(key) + (uint64(counter) + uint64(1)) * _GOLDEN_GAMMA
    mixed = (mixed ^ (mixed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> uint64(31))


@jit
def sample_uniform(key: np.uint64, counter: int) -> float:
    """The sample of stream `key` with index `counter`, in [0, 1)."""
    return np.int64(derive_key(key, counter) >> uint64(11)) * 2.0**-53


@jit_ufunc
def derive_keys(key: np.uint64, counter: int) -> np.uint64:
    """`derive_key` over arrays, with broadcasting."""
    return derive_key(key, counter)


@jit_ufunc
def sample_uniforms(key: np.uint64, counter: int) -> float:
    """`sample_uniform` over arrays, with broadcasting."""
    return sample_uniform(key, counter)


def derive_mote_keys(seeds: list[int], purpose: str, mote_count: int) -> np.ndarray:
    """One key for each of the `mote_count` motes of each replica."""
    indices = np.arange(mote_count)
    return np.concatenate(
        [derive_keys(derive_stream_key(seed, purpose), indices) for seed in seeds]
    )


@jit_ufunc
def derive_episode_subkey(key: np.uint64, counter: int) -> np.uint64:
    """The child of `key` with index `counter`, by MurmurHash3's finaliser, with broadcasting."""
    mixed = uint64(key) + (uint64(counter) + uint64(1)) * uint64(0xD1B54A32D192ED03)
    mixed = (mixed ^ (mixed >> uint64(33))) * uint64(0xFF51AFD7ED558CCD)
    mixed = (mixed ^ (mixed >> uint64(33))) * uint64(0xC4CEB9FE1A85EC53)
    return mixed ^ (mixed >> uint64(33))


@jit
def sample_episode_uniforms(keys: np.ndarray, sample_count: int) -> np.ndarray:
    """A row of `sample_count` samples in [0, 1) for each episode key."""
    samples = np.empty((len(keys), sample_count))
    for row, key in enumerate(keys):
        for counter in range(sample_count):
            samples[row, counter] = (derive_episode_subkey(key, counter) >> uint64(11)) * 2.0**-53
    return samples


def derive_episode_keys(seed: int, phase: int, episodes: np.ndarray) -> np.ndarray:
    """The keys of `episodes` in one phase of a run. They do not depend on the control method."""
    return derive_episode_subkey(_derive_phase_key(seed, phase), episodes)


@lru_cache
def _derive_phase_key(seed: int, phase: int) -> np.ndarray:
    return np.random.SeedSequence(seed, spawn_key=(phase,)).generate_state(1, np.uint64)
