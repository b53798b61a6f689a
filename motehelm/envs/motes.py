"""A scenario's motes, world, network and faults as a PettingZoo parallel environment."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from actors.agents.base import Decisions
from motehelm.envs.agent_scenario import AgentScenario, Selection
from motehelm.envs.mote_base import MoteEnvBase, ResetNeededError
from motehelm.envs.rendering import RENDER_METADATA
from motehelm.scenario.loader import ScenarioSource

AgentDict = dict[str, Any]


class MoteEnv(MoteEnvBase, ParallelEnv):
    """Each mote is an agent named by its id, and an episode has `motes.rounds` steps.

    With a `message_size`, an agent can broadcast that many numbers in each step. In the traffic
    world, `select` says whether an action is a next hop or a slot. `observation_fields` has the
    columns of each part of an observation.
    """

    metadata = {"name": "motehelm_motes_v0", **RENDER_METADATA}  # noqa: RUF012

    def __init__(
        self,
        scenario: ScenarioSource = "room",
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
        super().__init__(agent_scenario, 1, render_mode)
        self.possible_agents = list(agent_scenario.mote_ids)
        self.agents: list[str] = []
        self._has_just_ended = False
        space, build_action_space = (
            agent_scenario.build_observation_space(),
            agent_scenario.action_format.build_space,
        )
        # Shallow copies share the bounds, and each has its own random generator.
        self.observation_spaces = {agent: copy.copy(space) for agent in self.possible_agents}
        self.action_spaces = {agent: build_action_space() for agent in self.possible_agents}
        low, high = (np.tile(bound, len(self.possible_agents)) for bound in (space.low, space.high))
        self.state_space = spaces.Box(low, high, dtype=low.dtype.type)

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[AgentDict, AgentDict]:
        """Start the episode of a run on `seed`. Later episodes derive their seeds from it."""
        if seed is not None:
            self._set_seed(seed)
        self._start_episode()
        self.agents = list(self.possible_agents)
        return self._build_observations({})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[AgentDict, AgentDict, AgentDict, AgentDict, AgentDict]:
        if not self.agents:
            # SuperSuit's black_death detects a truncation only by one more step without actions.
            if actions or not self._has_just_ended:
                raise ResetNeededError
            self._has_just_ended = False
            return {}, {}, {}, {}, {}
        episode, agents = self._episode, self.agents
        is_truncated = self._has_just_ended = self._step_episode(self._convert_actions(actions))
        observations, infos = self._build_observations(
            {
                "share": episode.observations.share,
                "team_reward": episode.team_rewards.repeat(len(agents)),
            }
        )
        rewards = dict(zip(agents, episode.observations.reward.tolist(), strict=True))
        if is_truncated:
            self.agents = []
        truncations = dict.fromkeys(agents, is_truncated)
        return observations, rewards, dict.fromkeys(agents, False), truncations, infos

    def state(self) -> np.ndarray:
        """The observations of all agents, concatenated, with no sensor fault applied."""
        return self._episode.build_observations(has_sensor_faults=False).ravel()

    def render(self) -> np.ndarray | None:
        frames = self._render_networks()
        return None if frames is None else frames[0]

    def _convert_actions(self, actions: Mapping[str, Any]) -> Decisions:
        """Validate `actions`, in which a mote that is down may be omitted."""
        action_format = self._scenario.action_format
        rows = [
            actions.get(agent) if is_active else action_format.default_action
            for agent, is_active in zip(self.agents, self._episode.is_active.tolist(), strict=True)
        ]
        try:
            return action_format.decode_actions(action_format.stack_actions(rows), (len(rows),))
        except ValueError:
            for agent, action in zip(self.agents, rows, strict=True):
                try:
                    action_format.decode_actions(action, ())
                except ValueError:
                    raise ValueError(
                        f"actions[{agent!r}] is {action!r}, expected {action_format.description}"
                    ) from None
            raise

    def _build_observations(self, columns: dict[str, np.ndarray]) -> tuple[AgentDict, AgentDict]:
        """Return the observations, and the infos with an entry of each of `columns` added."""
        rows = self._episode.build_observations()
        infos: AgentDict = {agent: {} for agent in self.agents}
        for name, column in (self._build_mote_infos(rows) | columns).items():
            values = column.tolist() if column.ndim == 1 else column
            for info, value in zip(infos.values(), values, strict=True):
                info[name] = value
        return dict(zip(self.agents, rows, strict=True)), infos
