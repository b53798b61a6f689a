"""A job that replays one episode of a sensed corridor, with the motes as its workers."""

from dataclasses import dataclass

import numpy as np

from actors.faults.settings import CrowdFaultSettings
from actors.job import JobResult, Progress
from actors.rpc.client import RpcClient
from actors.sensed_corridor.sink_mote_group import SinkMoteGroup
from actors.sensed_corridor.system import build_sensed_corridor
from actors.simulation.mote_job import MoteJob
from motehelm_core.arrays import (
    Columns,
    State,
    Tables,
    add_prefixes,
    concatenate_rows,
    select_prefix,
)
from motehelm_core.digest import compute_digest


@dataclass(frozen=True)
class ReplayJob:
    motes: MoteJob
    estimator_table: Columns
    faults: tuple[CrowdFaultSettings, ...]
    episode_key: int
    actions: list[int]

    roles = ("network", "mote")

    def build_coordinator(self, client: RpcClient | None) -> ReplayCoordinator:
        return ReplayCoordinator(self, client)

    def build_worker(self) -> SinkMoteGroup:
        return SinkMoteGroup(self.motes.learner_class, self.motes.motes)


class ReplayCoordinator:
    """Its result has a table `steps`, with the same column names as the supervisor's."""

    def __init__(self, job: ReplayJob, client: RpcClient | None) -> None:
        self._actions = job.actions
        self._system = build_sensed_corridor(job.motes, job.estimator_table, job.faults, client)
        self._batch = self._system.reset(np.array([job.episode_key], np.uint64))
        self._steps: Columns = {}

    @property
    def _step_count(self) -> int:
        return len(self._steps.get("action", ()))

    def step(self) -> None:
        actions = np.array([self._actions[self._step_count]])
        self._batch, outcome = self._system.step(self._batch, actions)
        row = {"action": actions, "walker_steps": outcome.steps, **outcome.measures}
        for column, feature in enumerate(self._system.features):
            row[f"to_{feature}"] = outcome.seen[:, column]
            row[f"true_{feature}"] = outcome.true[:, column]
        self._steps = concatenate_rows([self._steps, row])

    @property
    def is_done(self) -> bool:
        return self._step_count == len(self._actions)

    def get_progress(self) -> Progress:
        return Progress("actions", self._step_count, len(self._actions), self.is_done)

    def drain_records(self) -> list[Tables]:
        return [{}]

    def get_state(self) -> State:
        return add_prefixes(batch=self._batch, steps=self._steps)

    def set_state(self, state: State) -> None:
        self._batch, self._steps = select_prefix(state, "batch"), select_prefix(state, "steps")

    def finalise_results(self, busy_s: float) -> list[JobResult]:
        summary = {"replay": {"actions": len(self._actions)}}
        return [JobResult(summary, {"steps": self._steps}, compute_digest(self._steps))]
