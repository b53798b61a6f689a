"""The driver's loop: run a job in time slices, report its progress and save checkpoints."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from actors.job import Job, JobResult, Progress
from actors.runtime.errors import RunCancelledError
from actors.runtime.job_runner import JobRunner, TimeSliceResult
from actors.runtime.snapshot import SNAPSHOT_PREFIX, encode_snapshot
from actors.runtime.table_merging import combine_tables, merge_region_rows
from motehelm_core.arrays import Columns, State, Tables, concatenate_rows
from motehelm_core.mote_state import iter_blocks, split_by_owner

TIME_SLICE_S = 0.25
CHECKPOINT_INTERVAL_S = 2.0
MAX_CHECKPOINT_TIME_FRACTION = 0.1
MAX_FINAL_CHECKPOINT_S = 0.25
MAX_UNSAVED_BYTES = 64 * 2**20
MAX_CONCURRENT_PARTS = 4  # of a checkpoint, in the driver's memory


class JobStore(Protocol):
    """Stores one job's checkpoints and receives its status. Only the store accesses the disk."""

    def load_checkpoint(self) -> Iterable[State] | None:
        """Return the parts of the last checkpoint, if there is one."""

    def save_records(self, records: Tables) -> None:
        """Store the rows recorded since the previous call. `load_checkpoint` discards newer ones."""

    def save_checkpoint(self, parts: Iterable[State]) -> None: ...

    def save_table(self, name: str, blocks: Iterable[Columns]) -> None:
        """Store a table of the result."""

    def report_progress(self, progress: Progress) -> None: ...

    def report_actors(self, actors: list[dict[str, Any]]) -> None: ...

    def record_recovery(self) -> None: ...


class RunnerGroup(Protocol):
    """A job's `JobRunner`s, one for each region, in this process or in actors."""

    region_count: int
    owners: np.ndarray | None  # each mote's region index, if there are several regions

    def call_runners(
        self, method_name: str, *arguments: Any, regions: Sequence[int] | None = None
    ) -> list[Any]:
        """Call a method concurrently in `regions`, or in all, and return the results."""


class _InlineRunner:
    region_count = 1
    owners: np.ndarray | None = None

    def __init__(self, job: Job, cancel_event: threading.Event) -> None:
        self._runner, self._cancel_event = JobRunner(job, None), cancel_event

    def call_runners(
        self, method_name: str, *arguments: Any, regions: Sequence[int] | None = None
    ) -> list[Any]:
        if self._cancel_event.is_set():
            raise RunCancelledError
        return [getattr(self._runner, method_name)(*arguments)]


def run_job_inline(job: Job, store: JobStore, cancel_event: threading.Event) -> JobResult:
    """Run `job` in this process, from the checkpoint in `store` if there is one."""
    runners = _InlineRunner(job, cancel_event)
    restore_checkpoint(runners, store)
    return run_time_slices(runners, store)


def restore_checkpoint(runners: RunnerGroup, store: JobStore) -> None:
    """Send each region its motes' rows, part by part. Any region count may have saved them."""
    if (parts := store.load_checkpoint()) is None:
        return
    for part in parts:
        if any(name.startswith(SNAPSHOT_PREFIX) for name in part):
            continue
        owners = runners.owners
        for region, rows in [(0, part)] if owners is None else split_by_owner(part, owners):
            runners.call_runners("add_state_part", rows, regions=[region])
    runners.call_runners("restore_state")


def run_time_slices(
    runners: RunnerGroup,
    store: JobStore,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    on_progress_saved: Callable[[], None] = lambda: None,
) -> JobResult:
    """Run a job of one replica to its end. Its tables go to `store`, and not into the result."""
    progress = Progress("starting", 0, 1, False)
    unsaved_records: list[Tables] = []
    unsaved_bytes, is_first_slice, checkpoint_duration_s = 0, True, 0.0
    checkpoint_time = time.monotonic() + CHECKPOINT_INTERVAL_S
    on_progress(progress)
    for progress, records in _iter_time_slices(runners):
        store.report_progress(progress)
        on_progress(progress)
        unsaved_records.append(records)
        unsaved_bytes += sum(
            column.nbytes for columns in records.values() for column in columns.values()
        )
        start_time = time.monotonic()
        if progress.is_finished:  # the result follows, so only a cheap checkpoint is worth taking
            is_checkpoint_due = checkpoint_duration_s < MAX_FINAL_CHECKPOINT_S
        else:
            is_checkpoint_due = start_time >= checkpoint_time or unsaved_bytes > MAX_UNSAVED_BYTES
        if is_checkpoint_due or progress.is_finished:
            store.save_records(combine_tables(unsaved_records, concatenate_rows))
            unsaved_records, unsaved_bytes = [], 0
        if is_checkpoint_due:
            store.save_checkpoint(_iter_checkpoint_parts(runners, progress))
            # A job that fails while finalising saves its final state again in the first slice of each retry.
            if not is_first_slice:
                on_progress_saved()
            end_time = time.monotonic()
            checkpoint_duration_s = end_time - start_time
            min_interval_s = checkpoint_duration_s / MAX_CHECKPOINT_TIME_FRACTION
            checkpoint_time = end_time + max(CHECKPOINT_INTERVAL_S, min_interval_s)
        is_first_slice = False
    return _save_result(runners, store)


def _iter_time_slices(runners: RunnerGroup) -> Iterator[tuple[Progress, Tables]]:
    """Several regions must stop at the same step, so their slices are measured in steps."""
    step_count, is_finished = 1, False
    while not is_finished:
        limits = (TIME_SLICE_S, None) if runners.region_count == 1 else (math.inf, step_count)
        slices: list[TimeSliceResult] = runners.call_runners("run_time_slice", *limits)
        progress, _, duration_s = slices[0]
        step_count = math.ceil(step_count * TIME_SLICE_S / max(duration_s, TIME_SLICE_S / 8))
        is_finished = progress.is_finished
        yield progress, combine_tables([result.records[0] for result in slices], merge_region_rows)


def _iter_checkpoint_parts(runners: RunnerGroup, progress: Progress) -> Iterator[State]:
    yield from _iter_state_parts(runners)
    result, tables = _fetch_result(runners, "prepare_snapshot")
    yield from encode_snapshot(progress, result.summary, tables)


def _iter_state_parts(runners: RunnerGroup) -> Iterator[State]:
    regions = list(range(runners.region_count))
    while regions:
        batch, regions = regions[:MAX_CONCURRENT_PARTS], regions[MAX_CONCURRENT_PARTS:]
        for region, part in zip(
            batch, runners.call_runners("read_state_part", regions=batch), strict=True
        ):
            if part is not None:
                regions.append(region)
                yield part


def _save_result(runners: RunnerGroup, store: JobStore) -> JobResult:
    for method_name in ("prepare_large_tables", "prepare_result"):
        result, tables = _fetch_result(runners, method_name)
        for name, blocks in tables:
            store.save_table(name, blocks)
    return result


def _fetch_result(
    runners: RunnerGroup, method_name: str
) -> tuple[JobResult, list[tuple[str, Iterator[Columns]]]]:
    """The result of region 0, and each table's name and lazy blocks in global mote order."""
    results, stop_indices = zip(*runners.call_runners(method_name), strict=True)

    def iter_table_blocks(name: str) -> Iterator[Columns]:
        for motes in iter_blocks(max(indices[name] for indices in stop_indices)):
            yield merge_region_rows(runners.call_runners("read_table_rows", name, motes))

    return results[0], [(name, iter_table_blocks(name)) for name in stop_indices[0]]
