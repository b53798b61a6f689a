"""The calibration stage: apply random actions, and fit the estimator to the labelled reports."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from actors.control.distributed_system import (
    Simulator,
    distribute_system,
    gather_batch,
    scatter_batch,
)
from actors.job import JobResult, Progress
from actors.rpc.client import RpcClient
from actors.sensed_corridor.estimator import fit_estimator
from controller.system import Batch, System
from motehelm_core.arrays import (
    Columns,
    State,
    Tables,
    add_prefixes,
    concatenate_rows,
    select_prefix,
    select_rows,
)
from motehelm_core.digest import compute_digest
from motehelm_core.rng import derive_keys, derive_stream_key, sample_uniforms

BATCH_SIZE = 32
_ACTIONS_PER_EPISODE = 15


@dataclass(frozen=True)
class CalibrationJob:
    """Its episodes have their own keys, so none is reused for learning or evaluation."""

    action_count: int
    build_system: Callable[[], System]
    seed: int

    roles = ("supervisor", "simulator")

    def build_coordinator(self, client: RpcClient | None) -> CalibrationCoordinator:
        return CalibrationCoordinator(self, client)

    def build_worker(self) -> Simulator:
        return Simulator(self.build_system())


class CalibrationCoordinator:
    def __init__(self, job: CalibrationJob, client: RpcClient | None) -> None:
        self._job = job
        self._system = distribute_system(job.build_system(), client)
        self._key = derive_stream_key(job.seed, "calibration")
        self._batch: Batch = {}
        self._examples: list[Columns] = []
        self._example_count = 0

    def step(self) -> None:
        keys = derive_keys(self._key, self._example_count + np.arange(BATCH_SIZE))
        if self._example_count % (BATCH_SIZE * _ACTIONS_PER_EPISODE) == 0:
            self._batch = self._system.reset(keys)
        actions = (sample_uniforms(keys, 0) * len(self._system.actions)).astype(np.int64)
        self._batch, outcome = self._system.step(self._batch, actions)
        episodes = gather_batch(self._system, self._batch)
        reports = {name: episodes[name] for name in ("readings", "is_valid")}
        self._examples.append(reports | {"true": outcome.true})
        self._example_count += BATCH_SIZE

    @property
    def is_done(self) -> bool:
        return self._example_count >= self._job.action_count

    def get_progress(self) -> Progress:
        total_count = self._job.action_count
        return Progress("actions", min(self._example_count, total_count), total_count, self.is_done)

    def drain_records(self) -> list[Tables]:
        return [{}]

    def get_state(self) -> State:
        return add_prefixes(
            batch=gather_batch(self._system, self._batch), examples=concatenate_rows(self._examples)
        )

    def set_state(self, state: State) -> None:
        self._batch = scatter_batch(self._system, select_prefix(state, "batch"))
        self._examples = [select_prefix(state, "examples")]
        self._example_count = len(self._examples[0].get("true", ()))

    def finalise_results(self, busy_s: float) -> list[JobResult]:
        examples = select_rows(concatenate_rows(self._examples), slice(self._job.action_count))
        table = fit_estimator(
            examples["readings"], examples["is_valid"], examples["true"], self._key
        )
        _, behaviour_counts = np.unique(examples["true"], axis=0, return_counts=True)
        summary = {
            "actions": self._job.action_count,
            "behaviours": len(behaviour_counts),
            "commonest_share": behaviour_counts.max().item() / self._job.action_count,
        }
        return [JobResult({"calibration": summary}, {"estimator": table}, compute_digest(table))]
