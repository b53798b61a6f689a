"""Many networks of one scenario as a Gymnasium vector environment, stepped as one array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from actors.motes.settings import MAX_MOTES
from motehelm.envs.agent_scenario import AgentScenario, Selection, check_integer
from motehelm.envs.mote_base import MoteEnvBase
from motehelm.envs.rendering import RENDER_METADATA
from motehelm.envs.seeding import EpisodeSeeds
from motehelm.scenario.loader import ScenarioSource

Infos = dict[str, np.ndarray]


class MoteVectorEnv(MoteEnvBase, VectorEnv[np.ndarray, Any, np.ndarray]):
    """A sub-environment is a network. Arrays have the shape (networks, motes, ...).

    The reward is the team's, and the info `mote_reward` has each mote's. All networks are
    truncated together, and the next step resets them. The other arguments are as for `MoteEnv`.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, **RENDER_METADATA}  # noqa: RUF012

    def __init__(
        self,
        scenario: ScenarioSource = "room",
        num_envs: int = 1,
        *,
        set: Mapping[str, Any] | None = None,
        message_size: int = 0,
        select: Selection | None = None,
        max_neighbours: int | None = None,
        flat_actions: bool = False,
        render_mode: str | None = None,
    ) -> None:
        agent_scenario = AgentScenario(
            scenario,
            set,
            message_size=message_size,
            select=select,
            max_neighbours=max_neighbours,
            flat_actions=flat_actions,
        )
        self.mote_ids = list(agent_scenario.mote_ids)
        mote_count = len(self.mote_ids)
        self.num_envs = check_integer("num_envs", num_envs, 1, MAX_MOTES // mote_count)
        super().__init__(agent_scenario, self.num_envs, render_mode)
        self._shape = self.num_envs, mote_count
        self._needs_reset = False
        observation_space = agent_scenario.build_observation_space()
        self.single_observation_space = batch_space(observation_space, mote_count)
        action_space = agent_scenario.action_format.build_space()
        self.single_action_space = batch_space(action_space, mote_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, Infos]:
        """Network i starts the episode of a run on the seed `seed` + i, or `seed[i]`."""
        if options and not np.all(options.get("reset_mask", True)):
            raise ValueError("options['reset_mask'] must be all true: the networks share a clock")
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.num_envs:
                raise ValueError(f"seed has length {len(seed)}, expected {self.num_envs}")
            self._seeds = [
                current if value is None else EpisodeSeeds(value)
                for current, value in zip(self._seeds, seed, strict=True)
            ]
        elif seed is not None:
            self._set_seed(seed)
            super().reset(seed=int(seed))
        self._start_episode()
        self._needs_reset = False
        return self._build_observations()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Infos]:
        if self._needs_reset:
            observations, infos = self.reset()
        else:
            decisions = self._scenario.action_format.decode_actions(actions, self._shape)
            self._needs_reset = self._step_episode(decisions)
            observations, infos = self._build_observations()
        terminations = np.zeros(self.num_envs, bool)
        truncations = np.full(self.num_envs, self._needs_reset)
        return observations, self._episode.team_rewards, terminations, truncations, infos

    def render(self) -> tuple[Any, ...] | None:
        return self._render_networks()

    def _build_observations(self) -> tuple[np.ndarray, Infos]:
        """By Gymnasium's convention, `_NAME` is a mask of the networks that have the info NAME."""
        rows = self._episode.build_observations()
        _, reward, share = self._episode.observations
        columns = self._build_mote_infos(rows) | {
            "mote_reward": reward.copy(),
            "share": share.copy(),
        }
        infos = {}
        for name, column in columns.items():
            infos[name] = column.reshape(*self._shape, *column.shape[1:])
            infos[f"_{name}"] = np.ones(self.num_envs, bool)
        return rows.reshape(*self._shape, -1), infos
