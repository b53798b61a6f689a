"""Run one scenario with alternative fault schedules, and record each trial."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from typing import Any

from actors.job import Progress
from actors.runtime.errors import ActorError
from motehelm.execution.batch_executor import BatchExecutor, RunRecord
from motehelm.execution.fault_minimisation import FaultSchedule, TrialLimitError
from motehelm.results.failure_predicate import FailurePredicate
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.toml_output import format_inline_value
from motehelm.storage.sweep_table import Row


class ScheduleEvaluator:
    """Workers run schedules ahead of need. Only a schedule whose result is used becomes a trial,
    so the trials do not depend on the number of workers.
    """

    def __init__(
        self,
        raw_scenario: RawScenario,
        predicate: FailurePredicate,
        executor: BatchExecutor,
        report_progress: Callable[[Progress], None],
    ) -> None:
        self.trials: dict[str, Row] = {}  # by cache key
        self.max_trial_count: int | None = None
        self._raw_scenario, self._predicate = raw_scenario, predicate
        self._executor, self._report_progress = executor, report_progress
        self._records: dict[str, RunRecord] = {}

    def resolve_scenario(self, faults: FaultSchedule) -> ResolvedScenario:
        return ResolvedScenario.resolve_unchecked(
            self._raw_scenario.apply_overrides({"faults": faults})
        )

    def get_summary(self, faults: FaultSchedule) -> dict[str, Any]:
        """The summary of the run with `faults`, which is not recorded as a trial."""
        self._run_schedules([faults])
        record = self._records[_get_cache_key(faults)]
        if record.error:
            raise ActorError(f"with faults = {format_inline_value(faults)}: {record.error}")
        return record.summary

    def find_first_failing(
        self, phase: str, schedules: Iterable[FaultSchedule]
    ) -> FaultSchedule | None:
        for batch in batched(schedules, self._executor.worker_count, strict=False):
            self._run_schedules(batch)
            for faults in batch:
                if self._record_trial(phase, faults)["fails"]:
                    return faults
        return None

    def _record_trial(self, phase: str, faults: FaultSchedule) -> Row:
        if (key := _get_cache_key(faults)) not in self.trials:
            if len(self.trials) == self.max_trial_count:
                raise TrialLimitError
            summary = self.get_summary(faults)
            self.trials[key] = {
                "trial": len(self.trials),
                "phase": phase,
                "fails": self._predicate.is_failure(summary),
                "value": self._predicate.get_value(summary),
                "digest": summary["digest"],
                "faults": format_inline_value(faults),
            }
        return self.trials[key]

    def _run_schedules(self, schedules: Sequence[FaultSchedule]) -> None:
        uncached = {
            key: self.resolve_scenario(faults)
            for faults in schedules
            if (key := _get_cache_key(faults)) not in self._records
        }
        total_count, keys = len(self._records) + len(uncached), list(uncached)
        variants = [(resolved, [resolved.scenario.seed]) for resolved in uncached.values()]
        for (record,) in self._executor.run_variants(variants) if variants else ():
            self._records[keys[record.variant]] = record
            self._report_progress(Progress("runs", len(self._records), total_count, False))


def _get_cache_key(faults: FaultSchedule) -> str:
    return json.dumps(faults, sort_keys=True)
