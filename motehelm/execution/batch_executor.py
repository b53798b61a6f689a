"""Run the pipeline for many seeds and variants, in memory: for sweep, shrink and reproduce."""

import contextlib
import math
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from actors.runtime.errors import ActorError
from actors.runtime.job_runner import run_to_completion
from actors.runtime.placement import MemoryEstimate, check_memory_limit
from actors.runtime.resources import Capacity
from motehelm.execution.memory_backend import MemoryBackend
from motehelm.execution.memory_estimate import estimate_memory
from motehelm.execution.metric_functions import MetricError, MetricFunctions, evaluate_metrics
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.pipeline import MOTE_STAGE, run_pipeline
from motehelm.results.curves import EncodedCurves, compute_curves, encode_curves
from motehelm.results.result_types import Run
from motehelm.scenario.job_checks import check_mote_job
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.toml_output import dump_settings
from motehelm_core.arrays import Tables, split_evenly
from motehelm_core.errors import InputError

if TYPE_CHECKING:  # it imports Ray
    from actors.runtime.actor_group import ActorGroup

# Limits on the seeds that run as replicas of one job: its memory, and the work lost if it fails.
_MAX_BATCH_MOTES = 1000
_MAX_BATCH_MOTE_ROUNDS = 4_000_000


class RunRecord(NamedTuple):
    """The outcome of one seed. If `error` is set, `summary` and `tables` are empty."""

    variant: int
    seed: int
    summary: dict[str, Any]
    tables: Tables
    error: str | None = None
    curves: EncodedCurves | None = None
    is_metric_error: bool = False  # `error` is from a metric function, which ends the command


class RunBatch(NamedTuple):
    variant: int
    resolved: ResolvedScenario
    seeds: list[int]
    table_names: tuple[str, ...]  # the tables to include in each RunRecord
    keeps_curves: bool = False
    metric_functions: MetricFunctions | None = None  # their values are added to each summary

    def split_by_seed(self) -> list[RunBatch]:
        return [self._replace(seeds=[seed]) for seed in self.seeds]

    def build_failed_records(self, error: str) -> list[RunRecord]:
        return [RunRecord(self.variant, seed, {}, {}, error) for seed in self.seeds]


def run_batch(batch: RunBatch) -> list[RunRecord]:
    """After an exception each seed is retried alone, so that only the seeds that raise it fail."""
    try:
        return list(_run_seeds(batch))
    except Exception as error:
        if len(batch.seeds) > 1:
            return [record for single in batch.split_by_seed() for record in run_batch(single)]
        is_input_error = isinstance(error, InputError)
        message = str(error) if is_input_error else traceback.format_exc().strip()
        return batch.build_failed_records(message)


def _run_seeds(batch: RunBatch) -> Iterator[RunRecord]:
    """The mote stage runs once, with a replica for each seed. Later stages run seed by seed."""
    resolved, mote_job, mote_ids = batch.resolved, None, None
    if resolved.motes:
        records_details = resolved.scenario.controls_through_motes or bool(batch.metric_functions)
        mote_job = resolved.build_mote_job(batch.seeds, records_details)
        mote_ids = mote_job.sites[0].layout.ids
    backends = [MemoryBackend(mote_ids) for _ in batch.seeds]
    if mote_job:
        check_mote_job(mote_job)
        for backend, result in zip(backends, run_to_completion(mote_job), strict=True):
            backend.add_result(MOTE_STAGE, result)
    for seed, backend in zip(batch.seeds, backends, strict=True):
        yield _build_record(batch, run_pipeline(resolved, seed, mote_job, backend), backend)


def _build_record(batch: RunBatch, summary: dict[str, Any], backend: MemoryBackend) -> RunRecord:
    scenario, seed, curves = batch.resolved.scenario, summary["seed"], None
    if batch.keeps_curves:
        curves = encode_curves(compute_curves(scenario, backend.read_table))
    if batch.metric_functions:
        run = Run(None, deepcopy(summary), backend.get_table_readers())
        run.scenario = dump_settings(scenario) | {"seed": seed}
        try:
            summary |= evaluate_metrics(batch.metric_functions, run)
        except MetricError as error:
            return RunRecord(batch.variant, seed, {}, {}, str(error), is_metric_error=True)
    tables = {name: backend.read_table(name) for name in batch.table_names}
    return RunRecord(batch.variant, seed, summary, tables, curves=curves)


class BatchExecutor:
    """Runs batches on an actor group, or in the calling process if `actor_group` is None."""

    def __init__(
        self,
        actor_group: ActorGroup | None = None,
        kill_count: int = 0,
        metric_functions: MetricFunctions | None = None,
        count_workers: Callable[[Capacity], int] = lambda capacity: 1,
    ) -> None:
        self._metric_functions, self._count_workers = metric_functions, count_workers
        self._actor_group, self._kill_count = actor_group, kill_count
        self.worker_count = len(actor_group.actors) if actor_group else 1
        self.recovery_count = 0

    def run_variants(
        self,
        variants: Sequence[tuple[ResolvedScenario, Sequence[int]]],
        table_names: tuple[str, ...] = (),
        keeps_curves: bool = False,
    ) -> Iterator[list[RunRecord]]:
        """Run each scenario with each of its seeds. Yield each batch's records as it completes."""
        batches = [
            RunBatch(
                variant, resolved, batch_seeds, table_names, keeps_curves, self._metric_functions
            )
            for variant, (resolved, seeds) in enumerate(variants)
            if seeds
            for batch_seeds in self._partition_seeds(resolved, list(seeds))
        ]
        for records in self._run_batches(batches):
            if valid_records := [record for record in records if not record.is_metric_error]:
                yield valid_records
            for record in records:
                if record.is_metric_error:
                    location = f"variant {record.variant}: " if len(variants) > 1 else ""
                    raise MetricError(f"{location}{record.error}")

    def _run_batches(self, batches: list[RunBatch]) -> Iterator[list[RunRecord]]:
        if self._actor_group is None:
            yield from map(run_batch, batches)
            return
        from actors.runtime.task_pool import run_tasks

        for kill_count in (self._kill_count, 0):
            retry_batches = []  # one for each seed of a batch that repeatedly killed its worker
            for index, outcome in run_tasks(
                self._actor_group,
                run_batch,
                batches,
                self._record_recovery,
                self._count_workers,
                kill_count,
            ):
                if not isinstance(outcome, ActorError):
                    yield outcome
                elif len(batches[index].seeds) > 1:
                    retry_batches += batches[index].split_by_seed()
                else:
                    yield batches[index].build_failed_records(str(outcome))
            batches = retry_batches

    def _record_recovery(self) -> None:
        self.recovery_count += 1

    def _partition_seeds(self, resolved: ResolvedScenario, seeds: list[int]) -> list[list[int]]:
        """Split `seeds` evenly, into a multiple of `worker_count` batches if there are enough."""
        batch_count = len(seeds)
        if resolved.motes and not resolved.control:
            mote_count = resolved.build_mote_job(seeds[:1]).mote_count
            mote_rounds = mote_count * max(1, resolved.motes.settings.rounds)
            max_batch_size = max(
                1, min(_MAX_BATCH_MOTES // mote_count, _MAX_BATCH_MOTE_ROUNDS // mote_rounds)
            )
            batches_per_worker = math.ceil(len(seeds) / (max_batch_size * self.worker_count))
            batch_count = min(batch_count, batches_per_worker * self.worker_count)
        boundaries = split_evenly(len(seeds), batch_count)
        return [seeds[start:stop] for start, stop in pairwise(boundaries)]


@contextlib.contextmanager
def open_batch_executor(
    options: ExecutionOptions,
    variants: Sequence[ResolvedScenario],
    max_concurrent_runs: int,
    report_actors: Callable[[list[dict[str, Any]]], None] = lambda actors: None,
    metric_functions: MetricFunctions | None = None,
) -> Iterator[BatchExecutor]:
    """Start workers, as many as fit in memory if each runs the largest of `variants`."""
    run_memory = max(map(_estimate_run_memory, variants))
    if local_capacity := options.get_local_capacity():
        check_memory_limit(run_memory, 0, local_capacity, "")
    custom_code: list[Any] = [cls for resolved in variants for cls in resolved.custom_classes]
    for function in (metric_functions or {}).values():
        custom_code.append(function.func if isinstance(function, partial) else function)

    def count_workers(capacity: Capacity) -> int:
        max_runs_in_memory = max(1, capacity.memory_bytes // (2 * max(run_memory.byte_count, 1)))
        max_workers = options.workers or min(capacity.core_count, max_runs_in_memory)
        return min(max_concurrent_runs, max_workers)

    with options.connect_cluster(custom_code, max_concurrent_runs) as capacity:
        if options.is_inline:
            yield BatchExecutor(metric_functions=metric_functions)
            return
        from actors.runtime.actor_group import ActorGroup

        worker_count = count_workers(capacity)
        total_memory = run_memory._replace(byte_count=run_memory.byte_count * worker_count)
        check_memory_limit(total_memory, worker_count, capacity, "use fewer --workers")
        roles = ["simulator"] * worker_count
        try:
            with ActorGroup(roles, threading.Event(), report_actors) as actor_group:
                yield BatchExecutor(
                    actor_group, int(options.kill_count), metric_functions, count_workers
                )
        finally:
            report_actors([])


def _estimate_run_memory(resolved: ResolvedScenario) -> MemoryEstimate:
    mote_job = resolved.build_mote_job([resolved.scenario.seed]) if resolved.motes else None
    return estimate_memory(resolved.scenario, mote_job)
