"""Run a coordinator in time slices. The length of a slice does not affect results."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from actors.job import Job, JobResult, LargeTableSource, Progress, SnapshotSource, SplittableState
from actors.rpc.client import RpcClient
from actors.runtime.table_merging import find_mote_column, select_mote_rows
from motehelm_core.arrays import Columns, State, Tables
from motehelm_core.mote_state import MoteReader, merge_parts
from netmodel.regions.communicator import Communicator

TIMES_ARRAY = "shared/seconds"  # the checkpoint array [busy_s, wait_time_s]
_USAGE_FIELDS = ("step_cpu_s", "boundary_bytes", "boundary_wait_s")


class TimeSliceResult(NamedTuple):
    progress: Progress
    records: list[Tables]  # one entry for each replica
    duration_s: float


class JobRunner:
    def __init__(
        self,
        job: Job,
        client: RpcClient | None,
        checkpoint: State | None = None,
        communicator: Communicator | None = None,
    ) -> None:
        self._coordinator = job.build_coordinator(client)
        self._client = client
        self._communicator = communicator or Communicator()
        self._step_usage = np.zeros(len(_USAGE_FIELDS))
        self._busy_s = self._wait_time_s = 0.0
        self._outgoing_parts: Iterator[State] | None = None
        self._incoming_parts: list[State] = []
        self._table_readers: dict[str, MoteReader] = {}
        if checkpoint is not None:
            self._set_state(checkpoint)

    def run_time_slice(
        self, duration_s: float, max_step_count: int | None = None
    ) -> TimeSliceResult:
        """Step until `duration_s` has elapsed, `max_step_count` is reached or the job is done."""
        coordinator, start_time = self._coordinator, time.perf_counter()
        self._table_readers = {}  # of the last snapshot
        initial_usage = self._measure_usage()
        initial_wait_time_s = self._get_client_wait_time_s()
        for _ in itertools.islice(itertools.count(), max_step_count):
            if coordinator.is_done:
                break
            coordinator.step()
            if time.perf_counter() - start_time >= duration_s:
                break
        elapsed_s = time.perf_counter() - start_time
        self._busy_s += elapsed_s
        self._step_usage += self._measure_usage() - initial_usage
        self._wait_time_s += self._get_client_wait_time_s() - initial_wait_time_s
        return TimeSliceResult(coordinator.get_progress(), coordinator.drain_records(), elapsed_s)

    def _measure_usage(self) -> np.ndarray:
        communicator = self._communicator
        return np.array([time.thread_time(), communicator.bytes_sent, communicator.wait_time_s])

    def get_step_usage(self) -> dict[str, float]:
        """The summary's fields for the steps that this runner has taken."""
        return dict(zip(_USAGE_FIELDS, self._step_usage.tolist(), strict=True))

    def _get_client_wait_time_s(self) -> float:
        return self._client.wait_time_s if self._client else 0.0

    def _get_times(self) -> State:
        return {TIMES_ARRAY: np.array([self._busy_s, self._wait_time_s])}

    def get_state(self) -> State:
        return self._coordinator.get_state() | self._get_times()

    def _set_state(self, state: State) -> None:
        self._busy_s, self._wait_time_s = state[TIMES_ARRAY].tolist()
        self._coordinator.set_state(state)

    def read_state_part(self) -> State | None:
        """Return the next part of the state, or None after the last."""
        if self._outgoing_parts is None:
            coordinator = self._coordinator
            if isinstance(coordinator, SplittableState):
                self._outgoing_parts = coordinator.iter_state_parts()
            else:
                self._outgoing_parts = iter([coordinator.get_state()])
        if (part := next(self._outgoing_parts, None)) is None:
            self._outgoing_parts = None
            return None
        return part | self._get_times()

    def add_state_part(self, part: State) -> None:
        """Buffer `part` for `restore_state`. The copy releases Ray's object store."""
        self._incoming_parts.append({name: array.copy() for name, array in part.items()})

    def restore_state(self) -> None:
        state, self._incoming_parts = merge_parts(self._incoming_parts), []
        self._set_state(state)

    def finalise_results(self) -> list[JobResult]:
        """Return each replica's result, with all its tables in memory."""
        if not isinstance(coordinator := self._coordinator, LargeTableSource):
            return self._finalise_job()
        large_tables = [
            {
                name: read_rows(slice(0, coordinator.mote_count))
                for name, read_rows in readers.items()
            }
            for readers in coordinator.build_table_readers()
        ]
        return [
            result._replace(tables=result.tables | tables)
            for result, tables in zip(self._finalise_job(), large_tables, strict=True)
        ]

    def _finalise_job(self) -> list[JobResult]:
        results = self._coordinator.finalise_results(self._busy_s)
        if self._client:
            # The serial fraction of the job, which more workers cannot reduce.
            first_section = next(iter(results[0].summary.values()))
            first_section["lead_share"] = 1 - self._wait_time_s / self._busy_s
        return results

    def prepare_large_tables(self) -> tuple[JobResult, dict[str, int]]:
        """As `prepare_result`, for the tables that must be read before it."""
        if not isinstance(coordinator := self._coordinator, LargeTableSource):
            return JobResult({}, {}, ""), {}
        (self._table_readers,) = coordinator.build_table_readers()
        return JobResult({}, {}, ""), dict.fromkeys(self._table_readers, coordinator.mote_count)

    def prepare_result(self) -> tuple[JobResult, dict[str, int]]:
        """Return the only replica's result without its tables, which `read_table_rows` gives.

        Also return each table's stop index: one more than its highest mote index.
        """
        self._table_readers = {}
        (result,) = self._finalise_job()
        return self._hold_tables(result)

    def prepare_snapshot(self) -> tuple[JobResult, dict[str, int]]:
        """As `prepare_result`, for the result so far."""
        if isinstance(self._coordinator, SnapshotSource):
            return self._hold_tables(self._coordinator.take_snapshot(self._busy_s))
        return self._hold_tables(JobResult({}, {}, ""))

    def _hold_tables(self, result: JobResult) -> tuple[JobResult, dict[str, int]]:
        self._table_readers = {
            name: partial(select_mote_rows, table) for name, table in result.tables.items()
        }
        stop_indices = {}
        for name, columns in result.tables.items():
            motes = find_mote_column(columns)
            stop_indices[name] = 1 if motes is None else 1 + int(motes[-1:].sum())
        return result._replace(tables={}), stop_indices

    def read_table_rows(self, name: str, motes: slice) -> Columns:
        """Return the rows for a range of `motes`, or all rows of a table that is not by mote."""
        return self._table_readers[name](motes)


def run_to_completion(job: Job) -> list[JobResult]:
    """Run `job` in this process without checkpoints. The results' tables include its records."""
    runner = JobRunner(job, None, None)
    records = runner.run_time_slice(float("inf")).records
    return [
        result._replace(tables=tables | result.tables)
        for result, tables in zip(runner.finalise_results(), records, strict=True)
    ]
