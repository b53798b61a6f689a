"""A finished run's evaluation episodes, replayed from their recorded actions."""

import pyarrow as pa
import pyarrow.compute as pc

from controller.corridor.recording import Replay
from controller.metrics import EVALUATION
from motehelm.compatibility.corrections import find_corrections
from motehelm.results.result_types import Run
from motehelm.scenario.stored_runs import load_evaluated_system, read_stored_scenario
from motehelm.trajectories.replay_verification import (
    require_builtin_component,
    require_same_model,
    verify_replay,
)
from motehelm_core.errors import InputError

STEP_DURATION_S = 0.1
"""The model has no time unit. This makes its default maximum speed, 0.1 m a step, equal 1 m/s."""

MAX_REPLAY_POSITIONS = 5_000_000
"""The limit on walkers × frames of one replay in memory."""


def read_phase_rows(run: Run, table_name: str, phase: str) -> pa.Table:
    """The rows of `phase` in the table `episodes` or `steps`, sorted by episode and then by step."""
    rows = run.table(table_name)
    return rows.filter(pc.equal(rows["phase"], phase)).sort_by("episode")


class RecordedEpisodes:
    """The rows of a run's evaluation episodes."""

    def __init__(self, run: Run) -> None:
        self.outcomes = read_phase_rows(run, "episodes", EVALUATION)
        self._steps = read_phase_rows(run, "steps", EVALUATION)

    def get_steps(self, episode: int) -> pa.Table:
        """The rows of `episode` in the table `steps`."""
        max_episode = len(self.outcomes) - 1
        if not 0 <= episode <= max_episode:
            raise InputError(
                f"--episode: the evaluation episodes are 0 to {max_episode}, got {episode}"
            )
        return self._steps.filter(pc.equal(self._steps["episode"], episode))


class EvaluationEpisodes(RecordedEpisodes):
    """Runs no user code: a replay needs only the recorded actions, not the control method."""

    def __init__(self, run: Run) -> None:
        if "control" not in run:
            raise InputError(f"{run.folder} has no corridor: its scenario has no [control]")
        require_builtin_component("control.system", run.scenario["control"]["system"])
        if (scenario := read_stored_scenario(run.folder)).controls_through_motes:
            corrections = find_corrections(run.folder, scenario)
            require_same_model(run, [item for item in corrections if item.changes_trajectories])
        self._system, self.corridor = load_evaluated_system(run.folder)
        super().__init__(run)

    def replay_episode(
        self,
        episode: int,
        frame_interval: int,
        action_count: int | None = None,
        records_action_ends: bool = False,
    ) -> Replay:
        """Replay the first `action_count` actions, or all, with a frame every `frame_interval` steps."""
        steps = self.get_steps(episode)[:action_count]
        stream_key = self.outcomes["key"][episode].as_py()
        replay = self.corridor.replay_episode(
            stream_key,
            steps["action"].to_numpy(),
            frame_interval,
            self._system,
            records_action_ends,
        )
        column_names = [f"true_{feature}" for feature in self.corridor.features]
        verify_replay(episode, dict(zip(column_names, replay.behaviour.T, strict=True)), steps)
        return replay
