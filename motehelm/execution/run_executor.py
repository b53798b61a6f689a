"""Run the pipeline for one seed, with checkpoints and results in a run directory."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from actors.job import Job, JobResult
from actors.runtime.errors import RunCancelledError
from actors.runtime.placement import WorkerPlan, check_memory_limit, plan_mote_workers
from actors.runtime.resources import Capacity
from actors.sensed_corridor import calibration
from actors.simulation.mote_job import MoteJob
from motehelm.execution.memory_estimate import estimate_memory
from motehelm.execution.options import MAX_WORKERS, ExecutionOptions
from motehelm.execution.pipeline import MOTE_STAGE, list_stages, run_pipeline
from motehelm.execution.progress import ProgressDisplay
from motehelm.execution.resume_hint import add_resume_hint
from motehelm.results.result_types import Run
from motehelm.scenario.job_checks import check_mote_job, check_radio_faults
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.stored_runs import read_run_table
from motehelm.storage.actor_list import ActorListFile
from motehelm.storage.checkpoint_store import CheckpointStore
from motehelm.storage.manifest import write_summary
from motehelm_core.arrays import Columns

_MAX_JIT_WARM_UP_MOTES = 2000
_FIXED_BATCH_SIZES = {"calibration": calibration.BATCH_SIZE}  # of stages that ignore control.batch


class RunExecutor:
    """One run. The constructor makes every check that needs no cluster."""

    def __init__(self, resolved: ResolvedScenario, options: ExecutionOptions) -> None:
        self._resolved, self._options = resolved, options
        self._seed = resolved.scenario.seed
        self._mote_job = resolved.build_mote_job([self._seed]) if resolved.motes else None
        self._memory_estimate = estimate_memory(resolved.scenario, self._mote_job)
        if capacity := options.get_local_capacity():
            self._plan_workers(capacity)
        if self._mote_job:
            check_radio_faults(self._mote_job)
            check_mote_job(self._mote_job)

    def execute_run(self, directory: Path, show_progress: bool) -> Run:
        """Run the stages that have no result in `directory`, and write the summary."""
        resolved, actor_list = self._resolved, ActorListFile(directory)
        with (
            add_resume_hint(directory, self._options),
            ProgressDisplay(show_progress, directory) as display,
        ):
            stores = {
                stage: CheckpointStore(directory, stage, actor_list, display.add_bar(stage))
                for stage in list_stages(resolved)
            }
            for store in stores.values():
                store.verify_files()
            backend = _DirectoryBackend(directory, stores, self._options, self._seed)
            with contextlib.ExitStack() as stack:
                if any(store.read_result() is None for store in stores.values()):
                    connection = self._options.connect_cluster(
                        resolved.custom_classes, self._count_useful_cores()
                    )
                    capacity = stack.enter_context(connection)
                    backend.worker_plans = self._plan_workers(capacity)
                    backend.core_count = capacity.core_count
                summary = run_pipeline(resolved, self._seed, self._mote_job, backend)
            return Run(directory, write_summary(directory, summary))

    def _count_useful_cores(self) -> int:
        plans = self._plan_workers(Capacity(MAX_WORKERS, memory_bytes=sys.maxsize))
        return self._count_concurrent_actors(plans)

    def _count_concurrent_actors(self, plans: Mapping[str, WorkerPlan]) -> int:
        return max(
            sum(plans[stage].actor_count for stage in group) for group in self._resolved.stages
        )

    def _plan_workers(self, capacity: Capacity) -> dict[str, WorkerPlan]:
        """The workers of each stage. Raises InputError if they do not fit in memory."""
        placement, workers = self._options.placement, self._options.workers
        plans = {}
        if self._mote_job:
            plans[MOTE_STAGE] = plan_mote_workers(self._mote_job, placement, workers, capacity)
        if control_job := self._resolved.control:
            max_workers = workers or capacity.core_count
            for stage in list_stages(self._resolved):
                if stage != MOTE_STAGE:
                    batch_size = _FIXED_BATCH_SIZES.get(stage, control_job.control.batch)
                    plans[stage] = WorkerPlan(placement, min(batch_size, max_workers))
        process_count = 0 if self._options.is_inline else self._count_concurrent_actors(plans)
        advice = "use --placement packed" if placement == "process" else "use fewer --workers"
        check_memory_limit(self._memory_estimate, process_count, capacity, advice)
        return plans


@dataclass
class _DirectoryBackend:
    """A StageBackend with a CheckpointStore for each stage."""

    directory: Path
    stores: Mapping[str, CheckpointStore]
    options: ExecutionOptions
    seed: int
    # Set once the cluster is connected, which happens only if a stage is unfinished.
    worker_plans: Mapping[str, WorkerPlan] = field(default_factory=dict)
    core_count: int = 0

    def run_stages(self, jobs: Mapping[str, Job]) -> None:
        tasks = [partial(self._run_stage, stage, job) for stage, job in jobs.items()]
        if self.options.is_inline:
            for task in tasks:
                task(threading.Event())
        else:
            _run_in_threads(tasks)

    def read_result(self, stage: str) -> JobResult | None:
        return self.stores[stage].read_result()

    def read_table(self, name: str) -> Columns:
        return read_run_table(self.directory, name)

    def read_batches(self, name: str) -> Iterator[pa.RecordBatch]:
        if (path := self.directory / f"{name}.parquet").exists():
            yield from pq.ParquetFile(path).iter_batches()

    def _run_stage(self, stage: str, job: Job, cancel_event: threading.Event) -> None:
        store, plan = self.stores[stage], self.worker_plans[stage]
        mote_job = job if isinstance(job, MoteJob) else None
        if mote_job and (
            self.core_count + 1 < plan.actor_count and mote_job.mote_count <= _MAX_JIT_WARM_UP_MOTES
        ):
            mote_job.warm_jit_cache()  # or each worker compiles the same kernels
        store.mote_ids = mote_job.sites[0].layout.ids if mote_job else None
        try:
            result = self.options.run_job(job, store, cancel_event, plan, self.seed)
        finally:
            store.report_actors([])
        if mote_job:
            result.summary["motes"] |= {"placement": plan.placement, "regions": plan.region_count}
            if plan.placement == "packed" and mote_job.partition_obstacle:
                result.summary["motes"]["single_region_reason"] = mote_job.partition_obstacle
        store.write_result(result)


def _run_in_threads(tasks: Sequence[Callable[[threading.Event], None]]) -> None:
    """Run `tasks` concurrently. An exception in one, or Ctrl-C, sets the event that cancels all."""
    cancel_event = threading.Event()
    with ThreadPoolExecutor(len(tasks)) as pool:
        try:
            futures = [pool.submit(task, cancel_event) for task in tasks]
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            cancel_event.set()
    for future in futures:
        if not isinstance(future.exception(), RunCancelledError):
            future.result()
