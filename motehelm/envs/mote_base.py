"""What the PettingZoo environment and the vector environment have in common."""

from typing import Any

import gymnasium
import numpy as np

from actors.agents.base import Decisions
from actors.agents.episode import AgentEpisode
from motehelm.envs import pickling
from motehelm.envs.agent_scenario import AgentScenario
from motehelm.envs.rendering import check_render_mode, render_motes, warn_missing_render_mode
from motehelm.envs.seeding import EpisodeSeeds


class MoteEnvBase:
    """An episode of one or more networks, which is truncated after `max_cycles` steps."""

    render_mode: str | None

    def __init__(
        self, scenario: AgentScenario, network_count: int, render_mode: str | None
    ) -> None:
        self.render_mode = check_render_mode(render_mode)
        self.max_cycles = scenario.round_count
        self.observation_fields = scenario.observation_fields
        self._scenario, self._network_count = scenario, network_count
        self._current_episode: AgentEpisode | None = None
        self._set_seed(scenario.user_seed)

    def __getstate__(self) -> bytes:
        return pickling.dump_attributes(vars(self), self._scenario.resolved.custom_classes)

    def __setstate__(self, data: bytes) -> None:
        vars(self).update(pickling.load_attributes(data))

    @property
    def _episode(self) -> AgentEpisode:
        if self._current_episode is None:
            raise ResetNeededError
        return self._current_episode

    def _set_seed(self, seed: int | None) -> None:
        """Network i gets the seed `seed` + i."""
        first = EpisodeSeeds(seed)
        offsets = range(1, self._network_count)
        self._seeds = [first, *(EpisodeSeeds(None if seed is None else seed + i) for i in offsets)]

    def _start_episode(self) -> None:
        seeds = [sequence.derive_next_seed() for sequence in self._seeds]
        self._current_episode = self._scenario.start_episode(seeds)

    def _step_episode(self, decisions: Decisions) -> bool:
        """Return whether the episode has ended."""
        is_last = self._episode.environment.round_index + 1 >= self.max_cycles
        self._episode.step(decisions, is_last)
        return is_last

    def _build_mote_infos(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return new arrays with an entry for each of `rows`, the observations."""
        infos = {"down": ~self._episode.is_active}
        if "state" in self.observation_fields:
            infos["state"] = self._episode.observations.state.copy()
        if (columns := self.observation_fields.get("action_mask")) is not None:
            infos["action_mask"] = rows[:, columns].astype(np.int8)
        return infos

    def _get_replica(self, index: int) -> int:
        if not 0 <= index < self._network_count:
            raise IndexError(f"index is {index}, expected 0 to {self._network_count - 1}")
        return index

    def get_summary(self, index: int = 0) -> dict[str, Any]:
        """The counters of network `index` in this episode so far, as in the summary of a run."""
        return self._episode.compute_summary(self._get_replica(index))

    def get_neighbours(self, agent: str, index: int = 0) -> list[str]:
        """The id that each entry of the agent's inbox, and each next hop, has in this episode."""
        mote_ids = self._scenario.mote_ids
        mote = self._get_replica(index) * len(mote_ids) + mote_ids.index(agent)
        offsets, senders = self._episode.simulation.network.neighbours
        senders = senders[offsets[mote] : offsets[mote + 1]] % len(mote_ids)
        return [mote_ids[sender] for sender in senders.tolist()]

    def _render_networks(self) -> tuple[np.ndarray, ...] | None:
        if self.render_mode is None:
            warn_missing_render_mode()
            return None
        return tuple(render_motes(self._episode, replica) for replica in range(self._network_count))


class ResetNeededError(gymnasium.error.ResetNeeded, RuntimeError):
    def __init__(self, message: str = "no episode is in progress; call reset first") -> None:
        super().__init__(message)
