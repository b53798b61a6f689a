"""A finished JuPedSim run's evaluation episodes, replayed from their recorded actions."""

from typing import TYPE_CHECKING

import numpy as np

from motehelm.results.result_types import Run
from motehelm.scenario.stored_runs import load_evaluated_facility, read_stored_scenario
from motehelm.trajectories.evaluation_episodes import RecordedEpisodes
from motehelm.trajectories.replay_verification import verify_replay
from motehelm_core.arrays import concatenate_rows

if TYPE_CHECKING:
    from controller.facility.simulation import Frame


def is_facility_run(run: Run) -> bool:
    return run.scenario.get("control", {}).get("system") == "jupedsim"


class FacilityEpisodes(RecordedEpisodes):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._system, self.facility = load_evaluated_facility(read_stored_scenario(run.folder))

    def replay_episode(
        self, episode: int, frame_interval: int, action_count: int | None = None
    ) -> tuple[list[Frame], list[list[bool]]]:
        """Return a frame every `frame_interval` steps, and each action's mask of blocked exits."""
        steps = self.get_steps(episode)[:action_count]
        frames: list[Frame] = []
        self.facility.frames, self.facility.frame_interval = frames, frame_interval
        batch = self._system.reset(np.array([self.outcomes["key"][episode].as_py()], np.uint64))
        rows, blocked_masks = [], []
        for action in steps["action"].to_pylist():
            batch, outcome = self._system.step(batch, np.array([action]))
            rows.append(outcome.measures | {"walker_steps": outcome.steps})
            blocked_masks.append(batch["is_exit_blocked"][0].tolist())
        verify_replay(episode, concatenate_rows(rows), steps)
        return frames, blocked_masks
