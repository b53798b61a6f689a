"""`replay`: repeat an evaluation episode of a sensed corridor, with a process for each mote."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from actors.job import JobResult, Progress
from actors.runtime.placement import (
    MemoryEstimate,
    Placement,
    check_memory_limit,
    estimate_array_bytes,
    plan_mote_workers,
)
from actors.sensed_corridor.replay_job import ReplayJob
from motehelm.compatibility.corrections import find_corrections
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.progress import ProgressDisplay
from motehelm.results.result_types import Result, Run, load
from motehelm.scenario.stored_runs import (
    load_evaluated_mote_job,
    read_run_table,
    read_stored_scenario,
)
from motehelm.storage.run_directory import DirectoryPath
from motehelm.trajectories.evaluation_episodes import EvaluationEpisodes
from motehelm.trajectories.replay_verification import (
    require_builtin_component,
    require_same_model,
    verify_replay,
)
from motehelm_core.arrays import Columns, State, Tables, concatenate_rows
from motehelm_core.errors import InputError


def replay(
    folder: DirectoryPath,
    *,
    episode: int = 0,
    placement: Placement = "process",
    workers: int | None = None,
    address: str | None = None,
    ports: str | None = None,
    chaos: int = 0,
    progress: bool = False,
) -> Result:
    """Replay an evaluation episode's actions, and verify each step against the table `steps`.

    The estimates, the true behaviours and every measure must be equal. No file is written.
    """
    options, run = ExecutionOptions(placement, workers, address, ports, chaos), load(folder)
    if not isinstance(run, Run):
        raise InputError(f"{folder} is a sweep, not the run of a sensed corridor")
    scenario = read_stored_scenario(run.folder)
    if not scenario.controls_through_motes:
        raise InputError(f"{folder} is not the run of a sensed corridor")
    require_builtin_component("motes.learner", run["motes"]["learner"])
    require_same_model(run, find_corrections(run.folder, scenario))
    episodes = EvaluationEpisodes(run)
    recorded_steps = episodes.get_steps(episode)
    job = ReplayJob(
        load_evaluated_mote_job(run.folder),
        read_run_table(run.folder, "estimator"),
        scenario.crowd_faults,
        episodes.outcomes["key"][episode].as_py(),
        recorded_steps["action"].to_pylist(),
    )
    with ProgressDisplay(progress) as display:
        store = _MemoryJobStore(display.add_bar("replay"))
        result = _run_replay_job(job, options, store)
    replayed_steps = store.tables["steps"]
    verify_replay(episode, replayed_steps, recorded_steps)
    result.summary["replay"] |= {
        "episode": episode,
        "success": episodes.outcomes["success"][episode].as_py(),
        "steps": {name: column.tolist() for name, column in replayed_steps.items()},
    }
    return Result(run.folder, result.summary | {"recoveries": store.recovery_count})


class _MemoryJobStore:
    """A JobStore that keeps its checkpoint in memory, so the run directory is not modified."""

    def __init__(self, report_progress: Callable[[Progress], None]) -> None:
        self._parts: list[State] | None = None
        self.tables: Tables = {}
        self._report_progress = report_progress
        self.recovery_count = 0

    def load_checkpoint(self) -> list[State] | None:
        return self._parts

    def save_records(self, records: Tables) -> None:
        """A replay records no rows before its result."""

    def save_checkpoint(self, parts: Iterable[State]) -> None:
        self._parts = list(parts)

    def save_table(self, name: str, blocks: Iterable[Columns]) -> None:
        self.tables[name] = concatenate_rows(list(blocks))

    def report_progress(self, progress: Progress) -> None:
        self._report_progress(progress)

    def report_actors(self, actors: list[dict[str, Any]]) -> None:
        """A replay lists its actors only in its summary."""

    def record_recovery(self) -> None:
        self.recovery_count += 1


def _run_replay_job(job: ReplayJob, options: ExecutionOptions, store: _MemoryJobStore) -> JobResult:
    mote_job = job.motes
    with options.connect_cluster([]) as capacity:
        plan = plan_mote_workers(mote_job, options.placement, options.workers, capacity)
        estimate = MemoryEstimate(estimate_array_bytes(mote_job))
        check_memory_limit(estimate, plan.actor_count, capacity, "use --placement packed")
        result = options.run_job(job, store, threading.Event(), plan, mote_job.seeds[0])
    result.summary["replay"] |= {"motes": mote_job.mote_count, "placement": plan.placement}
    return result
