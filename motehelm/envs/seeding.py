"""The seeds of an environment's episodes."""

import secrets

import numpy as np

from motehelm.scenario.loader import RawScenario
from motehelm.scenario.schema import MAX_SEED, Scenario
from motehelm_core.rng import derive_stream_key


def get_user_seed(raw_scenario: RawScenario, scenario: Scenario) -> int | None:
    """The scenario's seed, if the user set it."""
    return scenario.seed if "seed" in raw_scenario.user_settings else None


class EpisodeSeeds:
    """Without a seed, each episode reads OS entropy, so that cloned environments diverge."""

    def __init__(self, seed: int | None) -> None:
        if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed <= MAX_SEED):
            raise ValueError(f"seed is {seed!r}, expected an integer from 0 to {MAX_SEED}")
        self._seed, self._episode_count = None if seed is None else int(seed), 0

    def start_episode(self) -> tuple[int, int]:
        """Return the seed of a run, and the index of the new episode in that run."""
        if self._seed is None:
            return secrets.randbelow(MAX_SEED), 0
        self._episode_count += 1
        return self._seed, self._episode_count - 1

    def derive_next_seed(self) -> int:
        """Return a seed for the new episode. The first episode has the seed itself."""
        seed, index = self.start_episode()
        return int(derive_stream_key(seed, f"episode/{index}")) >> 1 if index else seed
