"""`resume`: continue an interrupted run or sweep, or add seeds to a sweep."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from actors.runtime.placement import Placement
from motehelm.compatibility.migration import BACKUP_DIRECTORY, migrate_directory
from motehelm.execution.metric_functions import MetricArguments, MetricFunctions, parse_metrics
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.resume_hint import add_resume_hint
from motehelm.execution.run_executor import RunExecutor
from motehelm.execution.sweep_executor import check_sweep_size, execute_sweep
from motehelm.plugins.fingerprints import find_changed_code, fingerprint_function
from motehelm.results.result_types import Run, Study, load
from motehelm.results.sweep_results import SweepPlan
from motehelm.scenario.custom_code import fingerprint_scenarios, list_custom_names, match_classes
from motehelm.scenario.job_checks import check_radio_settings
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.actor_list import ACTOR_LIST_FILE
from motehelm.storage.checksums import verify_files
from motehelm.storage.manifest import (
    DIRECTORY_FORMAT,
    RESTORE_REMEDY,
    SUMMARY_FILE,
    Manifest,
    add_provenance,
    read_manifest,
    write_manifest,
)
from motehelm.storage.run_directory import (
    SCENARIO_FILE,
    DirectoryPath,
    has_checkpoint,
    list_variant_files,
    lock_directory,
)
from motehelm_core.errors import InputError

_logger = logging.getLogger(__name__)


def resume(
    folder: DirectoryPath,
    *,
    seeds: int | None = None,
    code: Sequence[type | str] = (),
    metrics: MetricArguments = (),
    allow_code_change: bool = False,
    placement: Placement = "auto",
    workers: int | None = None,
    address: str | None = None,
    ports: str | None = None,
    chaos: int = 0,
    progress: bool = False,
) -> Run | Study:
    """Continue the run or sweep in `folder` from its last checkpoint.

    `seeds` raises a sweep's total number of seeds, whether or not it has finished.
    `code` must name each custom class of the scenario, and `metrics` each metric function of a
    sweep: a directory never selects the code to run.
    Code that has changed since the last checkpoint is rejected unless `allow_code_change` is true.
    """
    directory = Path(folder).expanduser().absolute()
    options = ExecutionOptions(placement, workers, address, ports, chaos)
    # The first check is before the lock, which would add a file to an unrelated directory.
    if _is_complete(directory, seeds):
        return _load_finished_result(directory)
    with lock_directory(directory):
        if _is_complete(directory, seeds):  # finished before the lock was acquired
            return _load_finished_result(directory)
        manifest = read_manifest(directory)
        verify_files(directory, manifest["files"], RESTORE_REMEDY)
        is_run = manifest["kind"] == "run"
        file_names = [SCENARIO_FILE] if is_run else list_variant_files(len(manifest["variants"]))
        raw_scenarios = [RawScenario.load(directory / name) for name in file_names]
        stored_names = {name for raw in raw_scenarios for name in list_custom_names(raw)}
        classes = match_classes(stored_names, code, "resume")
        functions = _match_metric_functions(manifest, metrics)
        raw_scenarios = [replace(raw, classes=classes) for raw in raw_scenarios]
        variants = [ResolvedScenario.resolve_unchecked(raw) for raw in raw_scenarios]
        with add_resume_hint(directory, options):
            (directory / ACTOR_LIST_FILE).unlink(missing_ok=True)
            if manifest["format"] < DIRECTORY_FORMAT:
                _check_still_valid(directory, variants)
                _back_up_summary(directory)
                manifest = migrate_directory(directory, manifest, variants)
            if has_checkpoint(directory):
                manifest = _check_code_changes(manifest, classes, functions, allow_code_change)
            manifest |= {"code": fingerprint_scenarios(raw_scenarios)}
            if not is_run:
                manifest |= {
                    "seeds": seeds or manifest["seeds"],
                    "metric_code": [fingerprint_function(*item) for item in functions.items()],
                }
            (directory / SUMMARY_FILE).unlink(missing_ok=True)  # of a sweep that is extended
            write_manifest(directory, manifest)
        if is_run:
            return RunExecutor(variants[0], options).execute_run(directory, progress)
        plan = SweepPlan.from_manifest(manifest)
        return execute_sweep(directory, variants, plan, functions, options, progress)


def _is_complete(directory: Path, seed_count: int | None) -> bool:
    """Whether there is nothing left to run. Raises InputError if `seed_count` does not apply."""
    manifest = read_manifest(directory)
    if seed_count is not None:
        if manifest["kind"] != "sweep":
            raise InputError(f"--seeds extends a sweep, but {directory} is a single run")
        check_sweep_size(len(manifest["variants"]), seed_count, manifest["seed"])
        if seed_count < manifest["seeds"]:
            raise InputError(
                f"--seeds is the new total, so it must be at least the sweep's "
                f"{manifest['seeds']:,}; got {seed_count:,}"
            )
    return (directory / SUMMARY_FILE).exists() and seed_count in (None, manifest.get("seeds"))


def _check_still_valid(directory: Path, variants: Sequence[ResolvedScenario]) -> None:
    """Reject, before any file is changed, a radio setting that only 0.1.0 accepted."""
    try:
        for resolved in variants:
            if resolved.motes:
                check_radio_settings(resolved.build_mote_job([resolved.scenario.seed]))
    except InputError as error:
        raise InputError(
            f"{error}. motehelm 0.1.0 accepted that, so {directory} cannot be continued; "
            "start a new run from its scenario with a valid value"
        ) from None


def _back_up_summary(directory: Path) -> None:
    """Keep the summary of a sweep that 0.1.0 finished, since its runs may now be repeated."""
    if (path := directory / SUMMARY_FILE).exists():
        (directory / BACKUP_DIRECTORY).mkdir(exist_ok=True)
        path.rename(directory / BACKUP_DIRECTORY / SUMMARY_FILE)


def _match_metric_functions(manifest: Manifest, metrics: MetricArguments) -> MetricFunctions:
    """The functions of `metrics`, in the order of the sweep's. Each must be given."""
    parsed_metrics = parse_metrics(metrics)
    for name in parsed_metrics.names:
        if name not in manifest.get("metrics", []):
            raise InputError(
                f"--metric {name}: resume cannot add a metric; "
                "to compare another summary field, use motehelm compare"
            )
    stored_names = [fingerprint["name"] for fingerprint in manifest.get("metric_code", [])]
    for name in stored_names:
        if name not in parsed_metrics.functions:
            raise InputError(
                f"{name} is a metric function, which resume runs only if it is named: "
                f"add --metric FILE.py:{name}, or in Python pass the sweep's `metrics`"
            )
    return {name: parsed_metrics.functions[name] for name in stored_names}


def _load_finished_result(directory: Path) -> Run | Study:
    checksums = read_manifest(directory).get("results", {})
    verify_files(directory, checksums, "delete it, and resume writes it again")
    return load(directory)


def _check_code_changes(
    manifest: Manifest, classes: Mapping[str, type], functions: MetricFunctions, allow_change: bool
) -> Manifest:
    """Compare the user's code with that which wrote the checkpoint, and record any difference."""
    if "code" not in manifest:
        if classes:
            _logger.warning(
                f"motehelm 0.1.0 stored no checksum of {', '.join(classes)}, "
                "so a change to that code cannot be detected."
            )
        return add_provenance(manifest, "unverified_code", list(classes))
    current_code: dict[str, Callable[..., Any]] = {**classes, **functions}
    changed_sources = dict.fromkeys(
        source
        for fingerprint in manifest["code"] + manifest.get("metric_code", [])
        for source in find_changed_code(fingerprint, current_code[fingerprint["name"]])
    )
    if changed_sources and not allow_change:
        raise InputError(
            f"{', '.join(changed_sources)} changed after the checkpoint was written; restore the code, "
            "or add --allow-code-change to get one result from both versions"
        )
    return add_provenance(manifest, "changed_code", list(changed_sources))
