"""Run the variants and seeds of a sweep that are missing from its run log."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from actors.job import Progress
from motehelm.execution.batch_executor import RunRecord, open_batch_executor
from motehelm.execution.metric_functions import MetricError, MetricFunctions
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.progress import ProgressDisplay
from motehelm.execution.resume_hint import add_resume_hint
from motehelm.results.result_types import Study
from motehelm.results.summary import flatten_summary
from motehelm.results.sweep_results import SweepPlan, SweepResults
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.schema import MAX_SEED
from motehelm.storage.actor_list import ActorListFile
from motehelm.storage.manifest import write_summary
from motehelm.storage.sweep_table import CURVES_KEY, Row, RunLog
from motehelm_core.errors import InputError

MAX_VARIANTS = 10_000
MAX_RUNS = 1_000_000
_MAX_LIST_LENGTH = 10_000  # a longer summary field is omitted from the table


def check_sweep_size(variant_count: int, seed_count: int, first_seed: int = 0) -> None:
    if not isinstance(seed_count, int) or seed_count < 1:
        raise InputError(f"--seeds: expected an integer of at least 1, got {seed_count!r}")
    if variant_count > MAX_VARIANTS or variant_count * seed_count > MAX_RUNS:
        raise InputError(
            f"{variant_count:,} variants × {seed_count:,} seeds is too many: "
            f"the limits of a sweep are {MAX_VARIANTS:,} variants and {MAX_RUNS:,} runs"
        )
    if first_seed + seed_count > MAX_SEED:
        raise InputError(f"--seeds: the last seed would be above {MAX_SEED}")


def execute_sweep(
    directory: Path,
    variants: Sequence[ResolvedScenario],
    plan: SweepPlan,
    metric_functions: MetricFunctions,
    options: ExecutionOptions,
    show_progress: bool,
) -> Study:
    """Run what the run log in `directory` lacks, and write the tables and the summary."""
    seeds, recovery_count = range(plan.first_seed, plan.first_seed + plan.seed_count), 0
    with add_resume_hint(directory, options), ProgressDisplay(show_progress, directory) as display:
        run_log, update_bar = RunLog(directory), display.add_bar("sweep")
        pending_runs = [
            (resolved, [seed for seed in seeds if (index, seed) not in run_log.rows])
            for index, resolved in enumerate(variants)
        ]
        if pending_count := plan.run_count - len(run_log.rows):
            report_actors = partial(ActorListFile(directory).update_actors, "sweep")
            with open_batch_executor(
                options, variants, pending_count, report_actors, metric_functions
            ) as executor:
                update_bar(Progress("runs", len(run_log.rows), plan.run_count, False))
                try:
                    for records in executor.run_variants(pending_runs, keeps_curves=True):
                        run_log.append_rows([_build_row(record, plan) for record in records])
                        update_bar(Progress("runs", len(run_log.rows), plan.run_count, False))
                except MetricError as error:
                    if not run_log.rows:
                        raise
                    raise InputError(
                        f"{error}. The finished runs are kept: correct the function, and resume "
                        f"{directory} with --allow-code-change"
                    ) from None
                recovery_count = executor.recovery_count
        results = SweepResults(plan, run_log)
        results.write_tables(directory)
        summary = results.build_summary() | {"recoveries": recovery_count}
        return Study(directory, write_summary(directory, summary))


def _build_row(record: RunRecord, plan: SweepPlan) -> Row:
    labels = plan.variant_labels[record.variant]
    summary_fields = {
        name: value
        for name, value in flatten_summary(record.summary)
        if name not in ("format", "recoveries")
        and not (isinstance(value, list) and len(value) > _MAX_LIST_LENGTH)
    }
    row = {"variant": record.variant, **labels, "seed": record.seed, "error": record.error}
    # A label overrides the summary field of the same name.
    return row | summary_fields | labels | {CURVES_KEY: record.curves}
