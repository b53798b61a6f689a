"""Compares a simulation that has faults with its baseline: the same seeds without faults."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from actors.faults.impact import ActivityChange, FaultImpact
from actors.faults.settings import MoteFaultSettings
from actors.simulation.round_loop import MoteSimulation
from motehelm_core.arrays import State, add_prefixes, select_prefix


class BaselineComparison:
    """Runs `simulation` and its baseline in lock step, and accumulates each fault's impact.

    The baseline runs in this process. The two are identical until the first fault's window starts,
    so the baseline starts there, from a copy of the simulation's state. If `build_baseline` is
    None, the summary fields that need a baseline are None.
    """

    def __init__(
        self,
        simulation: MoteSimulation,
        faults: Sequence[MoteFaultSettings],
        build_baseline: Callable[[], MoteSimulation] | None,
    ) -> None:
        self.baseline_time_s = 0.0
        self._simulation, self._faults, self._build_baseline = simulation, faults, build_baseline
        self._impact = FaultImpact(len(faults), simulation.environment.world.replica_count)
        self._start_round = min(fault.at for fault in faults)
        self._baseline: MoteSimulation | None = None
        # For each round since `reduce_rounds`, in this region only.
        self._baseline_measures: list[np.ndarray] = []
        self._activity_changes: list[list[ActivityChange]] = []

    def run_round(self) -> None:
        """Run one learning round of the simulation and, once it has started, of the baseline."""
        environment = self._simulation.environment
        if self._build_baseline is not None and environment.round_index >= self._start_round:
            self._run_baseline_round()
        self._simulation.run_round(is_learning=True)
        self._baseline_measures.append((self._baseline or self._simulation).environment.measures)
        self._activity_changes.append(environment.faults.activity_changes)

    def reduce_rounds(self, measures: np.ndarray) -> None:
        """Add the buffered rounds to the impact, given the whole network's `measures` in each."""
        world = self._simulation.environment.world
        if self._baseline is not None:
            self._baseline.network.synchronise_counters()
        baseline_measures = world.reduce_measures(np.array(self._baseline_measures))
        counts = [change[1:] for changes in self._activity_changes for change in changes]
        totals = iter(world.region.communicator.sum_arrays(np.array(counts, np.int64)))
        rewards = measures[:, :, 0].copy(), baseline_measures[:, :, 0].copy()
        for reward, baseline_reward, changes in zip(*rewards, self._activity_changes, strict=True):
            total_changes = [
                ActivityChange(change.fault_index, *next(totals)) for change in changes
            ]
            self._impact.add_round(reward, baseline_reward, total_changes)
        self._baseline_measures, self._activity_changes = [], []

    def _run_baseline_round(self) -> None:
        start_s = time.perf_counter()
        if self._baseline is None:
            self._simulation.network.synchronise_counters()
            self._baseline = self._restore_baseline(self._simulation.get_state())
        self._baseline.run_round(is_learning=True)
        self._baseline.motes.drain_logs()  # discarded, so that they do not accumulate
        self._baseline.network.drain_outages()
        self.baseline_time_s += time.perf_counter() - start_s

    def _restore_baseline(self, state: State) -> MoteSimulation:
        assert self._build_baseline is not None
        baseline = self._build_baseline()
        baseline.set_state(state)
        return baseline

    def get_state(self) -> State:
        baseline_state = {} if self._baseline is None else self._baseline.get_state()
        shared = add_prefixes(impact=self._impact.get_state())
        shared["baseline_seconds"] = np.array([self.baseline_time_s])
        return add_prefixes(shared=shared, baseline=baseline_state)

    def set_state(self, state: State) -> None:
        self._impact.set_state(select_prefix(state, "shared/impact"))
        baseline_state = select_prefix(state, "baseline")
        self._baseline = self._restore_baseline(baseline_state) if baseline_state else None
        self.baseline_time_s = state["shared/baseline_seconds"].item()

    def extend_summary(self, summary: dict[str, Any], replica: int) -> None:
        """Add the section `faults` and the field `motes.reward_lost` to a replica's `summary`."""
        has_baseline = self._build_baseline is not None
        summary["faults"] = {
            fault.name: self._impact.summarise_fault(fault_index, replica, has_baseline)
            | self._simulation.environment.faults.summarise_messages(fault_index, replica)
            for fault_index, fault in enumerate(self._faults)
        }
        losses = (fields["reward_lost"] for fields in summary["faults"].values())
        summary["motes"]["reward_lost"] = round(sum(losses), 6) if has_baseline else None
