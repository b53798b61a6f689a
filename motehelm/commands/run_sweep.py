"""`sweep`: run a scenario over a grid of settings and seeds."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from actors.runtime.placement import Placement
from motehelm.execution.field_check import check_summary_fields
from motehelm.execution.metric_functions import MetricArguments, parse_metrics
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.stored_inputs import store_inputs
from motehelm.execution.sweep_executor import check_sweep_size, execute_sweep
from motehelm.plugins.fingerprints import fingerprint_function
from motehelm.results.result_types import Study
from motehelm.results.sweep_results import SweepPlan
from motehelm.scenario.connectivity_check import check_connectivity
from motehelm.scenario.custom_code import fingerprint_scenarios
from motehelm.scenario.job_checks import check_mote_job, check_radio_faults
from motehelm.scenario.loader import RawScenario, ScenarioSource, normalise_dotted_key
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.run_directory import (
    DirectoryPath,
    create_output_directory,
    list_variant_files,
)
from motehelm_core.errors import InputError


def sweep(
    scenario: ScenarioSource,
    *,
    seeds: int,
    vary: Mapping[str, Iterable[Any]] | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    metrics: MetricArguments = (),
    out: DirectoryPath | None = None,
    placement: Placement = "auto",
    workers: int | None = None,
    address: str | None = None,
    chaos: int = 0,
    progress: bool = False,
) -> Study:
    """Run every combination of the values in `vary`, on `seeds` consecutive seeds from `seed`.

    Each of `metrics` is the dotted name of a summary field, a function of a run, or a dictionary
    of such functions by name.
    """
    options = ExecutionOptions(placement, workers, address, kill_count=chaos)
    parsed_metrics = parse_metrics(metrics)
    base_scenario = RawScenario.load(scenario).apply_overrides(set, seed)
    grid = _build_grid(vary or {}, seeds)
    raw_variants = [base_scenario.apply_overrides(overrides) for overrides in grid]
    variants = ResolvedScenario.resolve_variants(raw_variants)
    for raw_scenario, resolved in zip(raw_variants, variants, strict=True):
        check_connectivity(raw_scenario, resolved)
    first_seed = variants[0].scenario.seed
    check_sweep_size(len(variants), seeds, first_seed)
    fingerprints = fingerprint_scenarios(raw_variants)
    _require_runnable_variant(variants, first_seed)
    field_names = [name for name in parsed_metrics.field_names if name not in grid[0]]
    check_summary_fields("--metric", field_names, variants)
    scenario_files = {
        file_name: resolved.scenario
        for file_name, resolved in zip(list_variant_files(len(variants)), variants, strict=True)
    }
    labels = [{key: _to_label(value) for key, value in overrides.items()} for overrides in grid]
    plan = SweepPlan(first_seed, seeds, labels, parsed_metrics.names)
    functions = parsed_metrics.functions
    manifest_fields = plan.to_manifest() | {
        "name": base_scenario.name,
        "code": fingerprints,
        "metric_code": [fingerprint_function(*item) for item in functions.items()],
    }
    with (
        create_output_directory(out, f"{base_scenario.name}-sweep") as directory,
        store_inputs(directory, "sweep", scenario_files, **manifest_fields),
    ):
        return execute_sweep(directory, variants, plan, functions, options, progress)


def _build_grid(vary: Mapping[str, Iterable[Any]], seed_count: int) -> list[dict[str, Any]]:
    """The overrides of each variant: the Cartesian product of the values in `vary`."""
    axes = {normalise_dotted_key(key): _to_list(values) for key, values in vary.items()}
    for key, values in axes.items():
        if key == "seed":
            raise InputError("--vary seed: use --seeds N, and --seed for the first seed")
        if not values:
            raise InputError(f"--vary {key}: expected at least one value")
    check_sweep_size(math.prod(map(len, axes.values())), seed_count)
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _to_list(values: Any) -> list[Any]:
    is_collection = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    return list(values) if is_collection else [values]


def _to_label(value: Any) -> Any:
    """A JSON-serialisable form of a varied value."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.__name__ if isinstance(value, type) else value


def _require_runnable_variant(variants: Sequence[ResolvedScenario], seed: int) -> None:
    """An invalid variant becomes rows with an error. If all are invalid, raise the first error."""
    errors = []
    for resolved in variants:
        try:
            if resolved.motes:
                check_radio_faults(mote_job := resolved.build_mote_job([seed]))
                check_mote_job(mote_job)
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[0]
