"""`shrink`: find a fault schedule that makes a scenario fail, and minimise it."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from actors.faults.schedule import select_motes
from actors.faults.settings import MoteFaultSettings
from actors.runtime.placement import Placement
from motehelm.execution.batch_executor import open_batch_executor
from motehelm.execution.fault_minimisation import (
    FaultExtent,
    FaultSchedule,
    FaultTable,
    ScheduleMinimiser,
    TrialLimitError,
)
from motehelm.execution.fault_search import sample_fault_schedule
from motehelm.execution.fault_trials import ScheduleEvaluator
from motehelm.execution.field_check import check_summary_fields
from motehelm.execution.metric_functions import MetricArguments, MetricFunction, parse_metrics
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.progress import ProgressDisplay
from motehelm.execution.stored_inputs import store_scenario
from motehelm.results.failure_predicate import FailurePredicate
from motehelm.results.result_types import Result
from motehelm.results.summary import list_numeric_fields
from motehelm.scenario.connectivity_check import check_connectivity
from motehelm.scenario.fault_checks import count_fault_rounds
from motehelm.scenario.job_checks import check_mote_job
from motehelm.scenario.loader import RawScenario, ScenarioSource
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.atomic_files import write_atomically, write_json
from motehelm.storage.manifest import DIRECTORY_FORMAT, SUMMARY_FILE
from motehelm.storage.run_directory import SCENARIO_FILE, DirectoryPath, create_output_directory
from motehelm.storage.sweep_table import build_arrow_table
from motehelm_core.errors import InputError

DEFAULT_NARROWING_RUNS = 200
_NO_FAILURE_FIELDS: dict[str, Any] = {
    "found": False, "faults_before": None, "faults": None, "minimal": None, "scenario": None,
}  # fmt: skip
_logger = logging.getLogger(__name__)


def shrink(
    scenario: ScenarioSource,
    *,
    fails: str | MetricFunction,
    metrics: MetricArguments = (),
    search: int = 0,
    narrow: int = DEFAULT_NARROWING_RUNS,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: DirectoryPath | None = None,
    placement: Placement = "auto",
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
) -> Result:
    """Write a scenario for which `fails` is true, and is false if any one fault is removed.

    If `fails` is false for `scenario`, up to `search` random fault schedules are tried first.
    Up to `narrow` further runs then reduce each remaining fault's motes and window.
    `fails` compares summary fields or the functions of `metrics`, or is itself a function of a run.
    """
    options, functions = (
        ExecutionOptions(placement, workers, address),
        parse_metrics(metrics).functions,
    )
    if not isinstance(fails, str):
        functions["fails"], fails = fails, "fails == true"
    predicate = FailurePredicate.from_string(fails)
    if narrow < 0:
        raise InputError(f"narrow must be at least 0, but it is {narrow}")
    raw_scenario = RawScenario.load(scenario).apply_overrides(set, seed)
    resolved = ResolvedScenario.from_raw(raw_scenario)
    faults = raw_scenario.merge_settings().get("faults", [])
    check_connectivity(raw_scenario, resolved)
    if not faults and search < 1:
        raise InputError(
            f"{raw_scenario.name} has no faults to shrink; add --search N to sample random ones"
        )
    if resolved.motes:
        check_mote_job(resolved.build_mote_job([resolved.scenario.seed]))
    field_names = [name for name in predicate.field_names if name not in functions]
    check_summary_fields("--fails", field_names, [resolved])
    max_concurrent_runs = 2 * max(len(faults), search)
    with (
        create_output_directory(out, f"{raw_scenario.name}-shrink") as directory,
        ProgressDisplay(progress) as display,
        open_batch_executor(
            options, [resolved], max_concurrent_runs, metric_functions=functions
        ) as executor,
    ):
        evaluator = ScheduleEvaluator(raw_scenario, predicate, executor, display.add_bar("shrink"))
        initial_summary = evaluator.get_summary(faults)
        _validate_fields(predicate, initial_summary, evaluator, is_searching=search > 0)
        if search < 1 and not predicate.is_failure(initial_summary):
            raise InputError(
                f"the scenario does not fail: {predicate.describe_value(initial_summary)}; "
                "try --search N"
            )
        sampled = (faults + sample_fault_schedule(resolved, attempt) for attempt in range(search))
        try:
            failing_faults = evaluator.find_first_failing("initial", [faults])
            if failing_faults is None:
                failing_faults = evaluator.find_first_failing("search", sampled)
            summary: dict[str, Any] = {"format": DIRECTORY_FORMAT, "fails": fails, "search": search}
            summary |= _NO_FAILURE_FIELDS | {"value": predicate.get_value(initial_summary)}
            if failing_faults is not None:
                summary |= _minimise_failure(failing_faults, evaluator, narrow, directory)
                summary["value"] = predicate.get_value(evaluator.get_summary(summary["faults"]))
        finally:
            _write_trials(directory, evaluator)
        summary["runs"] = len(evaluator.trials)
        write_json(directory / SUMMARY_FILE, summary)
    return Result(directory, summary)


def _validate_fields(
    predicate: FailurePredicate,
    initial_summary: dict[str, Any],
    evaluator: ScheduleEvaluator,
    is_searching: bool,
) -> None:
    """Reject a counter or a logged name that is absent with the faults and without them.

    A search may still find faults under which the user's code creates it.
    """
    known_fields = list_numeric_fields(initial_summary)
    if not (absent := [name for name in predicate.field_names if name not in known_fields]):
        return
    known_fields += list_numeric_fields(evaluator.get_summary([]))
    if not is_searching or predicate.is_failure(initial_summary):
        predicate.validate_fields(known_fields)
    elif absent := [name for name in absent if name not in known_fields]:
        _logger.warning(
            f"No run has {', '.join(absent)} yet; if none is found, check its spelling."
        )


def _minimise_failure(
    faults: FaultSchedule, evaluator: ScheduleEvaluator, narrowing_run_count: int, directory: Path
) -> dict[str, Any]:
    """Store the scenario with the minimised `faults`, and return its fields of the summary."""
    get_extent = partial(_get_fault_extent, evaluator)
    minimiser = ScheduleMinimiser(faults, evaluator.find_first_failing, get_extent)
    minimiser.remove_faults()
    evaluator.max_trial_count = len(evaluator.trials) + narrowing_run_count
    try:
        minimiser.narrow_faults()
        is_minimal = True
    except TrialLimitError:
        is_minimal = False
        evaluator.max_trial_count = None
        minimiser.remove_faults()
    store_scenario(directory, SCENARIO_FILE, evaluator.resolve_scenario(minimiser.faults).scenario)
    return {
        "found": True,
        "faults_before": len(faults),
        "faults": minimiser.faults,
        "minimal": is_minimal,
        "scenario": str(directory / SCENARIO_FILE),
    }


def _get_fault_extent(evaluator: ScheduleEvaluator, fault_table: FaultTable) -> FaultExtent:
    resolved = evaluator.resolve_scenario([fault_table])
    scenario, (fault,) = resolved.scenario, resolved.scenario.faults
    if not isinstance(fault, MoteFaultSettings):
        assert scenario.control is not None
        return FaultExtent([], scenario.control.max_episode_actions)
    layout = resolved.build_mote_job([scenario.seed]).sites[0].layout
    mote_ids = layout.ids[select_motes(fault, layout, scenario.seed)].tolist()
    return FaultExtent(mote_ids, count_fault_rounds(scenario, resolved.coupled_world))


def _write_trials(directory: Path, evaluator: ScheduleEvaluator) -> None:
    if evaluator.trials:
        with write_atomically(directory / "trials.parquet") as temporary_path:
            pq.write_table(build_arrow_table(list(evaluator.trials.values())), temporary_path)
