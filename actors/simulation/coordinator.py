"""Steps and records one region of a mote job. A job that is not partitioned is one region."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from actors.job import JobResult, Progress
from actors.rpc.client import RpcClient
from actors.simulation.baseline import BaselineComparison
from actors.simulation.learned_tables import read_table_rows
from actors.simulation.recorder import Recorder
from actors.simulation.remote_mote_group import RemoteMoteGroup
from actors.simulation.specification import SimulationSpec
from actors.simulation.summary import compute_results, compute_snapshot
from motehelm_core.arrays import State, Tables
from motehelm_core.mote_state import MOTE_INDICES, MoteReader, iter_blocks, select_motes

_MAX_BUFFERED_ROUNDS = 1024
_TOTALS_ARRAY = "shared/totals"


class MoteCoordinator:
    """Implements `actors.job.Coordinator`. A step is one learning round.

    Every region must make the same calls, except that it can return its state on its own after
    `drain_records`.
    """

    def __init__(self, job: SimulationSpec, client: RpcClient | None) -> None:
        self.simulation = job.build_simulation(None if client is None else RemoteMoteGroup(client))
        self._job, self._environment = job, self.simulation.environment
        self._world, self.mote_count = self._environment.world, job.mote_count
        self._recorder = Recorder(
            job.record.resolve_intervals(job.mote_count, job.motes.rounds),
            self._world,
            job.records_details,
        )
        self._measure_totals = np.zeros_like(self._environment.measures)
        self._region_measures: list[np.ndarray] = []  # of each round since `_reduce_rounds`
        self._comparison: BaselineComparison | None = None
        if job.faults:
            baseline_job = replace(job, faults=(), initial_tables=None, records_details=False)
            build_baseline = baseline_job.build_simulation if job.has_baseline else None
            self._comparison = BaselineComparison(self.simulation, job.faults, build_baseline)

    def step(self) -> None:
        environment = self._environment
        round_index = environment.round_index
        if self._comparison is None:
            self.simulation.run_round(is_learning=True)
        else:
            self._comparison.run_round()
        self._recorder.add_actions(round_index, environment.applied_actions)
        self._recorder.add_world_logs(round_index)
        self._region_measures.append(environment.measures)
        if len(self._region_measures) == _MAX_BUFFERED_ROUNDS:
            self._reduce_rounds()
        if self.is_done:
            # Before the last `drain_records`, so that the trace has the deliveries still delayed.
            self.simulation.network.finish_run()

    def _reduce_rounds(self) -> None:
        """Sum the buffered rounds over all regions. No round waits for these totals."""
        if not self._region_measures:
            return
        measures = self._world.reduce_measures(np.array(self._region_measures))
        self._region_measures = []
        # A cumulative sum adds in round order, whatever the number of buffered rounds.
        self._measure_totals = np.vstack([[self._measure_totals], measures]).cumsum(axis=0)[-1]
        self._recorder.add_measures(self._environment.round_index - len(measures), measures)
        self.simulation.network.synchronise_counters()
        if self._comparison is not None:
            self._comparison.reduce_rounds(measures)

    @property
    def is_done(self) -> bool:
        return self._environment.round_index >= self._job.motes.rounds

    def get_progress(self) -> Progress:
        round_count = self._job.motes.rounds
        return Progress("rounds", self._environment.round_index, round_count, self.is_done)

    def drain_records(self) -> list[Tables]:
        self._reduce_rounds()
        mote_tables = {
            "faults": self._environment.faults.drain_events(),
            "logs": self.simulation.motes.drain_logs(),
            "outages": self.simulation.network.drain_outages(),
        }
        return self._recorder.drain_records(mote_tables, self.simulation.network.drain_trace())

    def get_state(self) -> State:
        self._reduce_rounds()
        comparison_state = {} if self._comparison is None else self._comparison.get_state()
        state = self.simulation.get_state() | comparison_state
        return state | {_TOTALS_ARRAY: self._measure_totals, MOTE_INDICES: self._world.region.motes}

    def iter_state_parts(self) -> Iterator[State]:
        """Yield the state in parts of bounded size, if the world's state can be split by mote."""
        state = self.get_state()
        if not self._world.is_partitionable:
            yield state
            return
        for block in iter_blocks(len(self._world.region.motes)):
            yield select_motes(state, block)

    def set_state(self, state: State) -> None:
        self.simulation.set_state(state)
        self._measure_totals = state[_TOTALS_ARRAY].copy()
        if self._comparison is not None:
            self._comparison.set_state(state)

    def take_snapshot(self, busy_s: float) -> JobResult:
        job = self._job
        self._reduce_rounds()
        if self._comparison is not None:
            busy_s -= self._comparison.baseline_time_s
        return compute_snapshot(
            self.simulation, self._measure_totals[0], job.motes, job.sites[0], busy_s
        )

    @cached_property
    def _read_q_tables(self) -> MoteReader:
        return self.simulation.motes.build_table_reader()

    def build_table_readers(self) -> list[dict[str, MoteReader]]:
        if not self._job.records_details:
            return [{} for _ in self._job.seeds]
        read_rows = partial(read_table_rows, self._world.region, self._read_q_tables)
        return [
            {
                "links": self.simulation.network.build_link_reader(replica),
                "q_tables": partial(read_rows, replica * self.mote_count),
            }
            for replica in range(self._world.replica_count)
        ]

    def finalise_results(self, busy_s: float) -> list[JobResult]:
        job, comparison = self._job, self._comparison
        self._reduce_rounds()
        if comparison is not None:
            busy_s -= comparison.baseline_time_s
        self.simulation.network.finish_run()
        results = compute_results(
            self.simulation,
            self._measure_totals,
            job.motes,
            job.sites,
            job.records_details,
            self._read_q_tables,
            busy_s,
        )
        if comparison is not None:
            for replica, result in enumerate(results):
                comparison.extend_summary(result.summary, replica)
        return results
