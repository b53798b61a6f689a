"""Claus and Boutilier's matrix games: two motes, three actions each, and one shared payoff."""

from collections.abc import Collection, Sequence

import numpy as np

from actors.worlds.base import ArrayWorld, Observations, Site
from actors.worlds.settings import WorldSettings
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse, declare_keys
from motehelm_core.rng import derive_mote_keys, sample_uniforms


class ClimbingGame(ArrayWorld):
    """The optimal joint action is adjacent to two large penalties."""

    action_count = 3
    state_bits = 0

    def __init__(self, settings: WorldSettings, sites: Sequence[Site], seeds: list[int]) -> None:
        super().__init__(settings, sites, seeds)
        self._rng_keys = derive_mote_keys(seeds, "payoff", 1)
        self._mean_payoffs = np.array(self._get_mean_payoffs(), float)

    @classmethod
    def check_site(cls, settings: WorldSettings, site: Site) -> None:
        if len(site.layout.ids) != 2:
            raise InputError(
                f'world.kind: "{settings.kind}" is a game for 2 motes, not {len(site.layout.ids)}; '
                'set motes.layout = "lattice" and motes.count = 2'
            )

    def _get_mean_payoffs(self) -> list[list[float]]:
        return [[11, -30, 0], [-30, 7, 6], [0, 0, 5]]

    def _sample_payoffs(self, round_index: int, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        return self._mean_payoffs[row, column]

    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        payoffs = self._sample_payoffs(round_index, actions[0::2], actions[1::2])
        reward = payoffs.repeat(2)
        return Observations(self.get_initial_states(), reward, reward / 2), payoffs[:, None]

    def get_reference_rewards(self, replica: int) -> dict[str, float | None]:
        return {"optimum_reward": float(self._mean_payoffs.max())}


class StochasticClimbingGame(ClimbingGame):
    """The centre pays 14 or 0 with equal probability, so an optimistic learner overestimates it."""

    def _sample_payoffs(self, round_index: int, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        factor = np.where(sample_uniforms(self._rng_keys, round_index) < 0.5, 2.0, 0.0)
        return self._mean_payoffs[row, column] * np.where((row == 1) & (column == 1), factor, 1.0)


class PenaltyGame(ClimbingGame):
    """There are two optimal joint actions, and a penalty for miscoordination between them."""

    @classmethod
    def declare_keys(cls, settings: WorldSettings, sensed_fields: Collection[str]) -> list[KeyUse]:
        return declare_keys("world", ["penalty"])

    def _get_mean_payoffs(self) -> list[list[float]]:
        penalty = self.settings.penalty
        return [[10, 0, penalty], [0, 2, 0], [penalty, 0, 10]]
