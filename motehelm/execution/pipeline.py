"""The stage pipeline: a scenario's stages in dependency order, and then its summary."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import pyarrow as pa

from actors.job import Job, JobResult
from actors.simulation.mote_job import MoteJob
from motehelm.results.summary import build_summary
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.arrays import Columns

MOTE_STAGE = "motes"


class StageBackend(Protocol):
    """Runs the stages of one seed and stores their output, in a run directory or in memory."""

    def run_stages(self, jobs: Mapping[str, Job]) -> None:
        """Run `jobs`, which are keyed by stage and independent of each other."""

    def read_result(self, stage: str) -> JobResult | None:
        """The result of `stage`, or None if it has not finished."""

    def read_table(self, name: str) -> Columns:
        """A table of a finished stage, or no columns if no stage wrote it."""

    def read_batches(self, name: str) -> Iterator[pa.RecordBatch]:
        """The same table in parts, for one that may not fit in memory."""


def list_stages(resolved: ResolvedScenario) -> list[str]:
    return [stage for group in resolved.stages for stage in group]


def run_pipeline(
    resolved: ResolvedScenario, seed: int, mote_job: MoteJob | None, backend: StageBackend
) -> dict[str, Any]:
    """Run each stage that has no result in `backend`, and return the run's summary.

    The caller builds `mote_job`, because it validates the job first and may share it between seeds.
    """

    def build_job(stage: str) -> Job:
        if mote_job and stage == MOTE_STAGE:
            return mote_job
        return resolved.build_stage_job(stage, seed, backend.read_table)

    for group in resolved.stages:
        if unfinished_stages := [stage for stage in group if backend.read_result(stage) is None]:
            backend.run_stages({stage: build_job(stage) for stage in unfinished_stages})
    results = [result for stage in list_stages(resolved) if (result := backend.read_result(stage))]
    return build_summary(resolved, seed, results, backend.read_table, backend.read_batches("logs"))
