"""`run`: run one scenario with one seed."""

from collections.abc import Mapping
from typing import Any

from actors.runtime.placement import Placement
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.run_executor import RunExecutor
from motehelm.execution.stored_inputs import store_inputs
from motehelm.results.result_types import Run
from motehelm.scenario.connectivity_check import check_connectivity
from motehelm.scenario.custom_code import fingerprint_scenarios
from motehelm.scenario.loader import RawScenario, ScenarioSource
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.run_directory import SCENARIO_FILE, DirectoryPath, create_output_directory


def run(
    scenario: ScenarioSource = "demo",
    *,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: DirectoryPath | None = None,
    learner: type | str | None = None,
    placement: Placement = "auto",
    workers: int | None = None,
    address: str | None = None,
    ports: str | None = None,
    chaos: int = 0,
    progress: bool = False,
) -> Run:
    """Run a built-in scenario, a TOML file, or a dictionary with the same structure.

    `set` overrides settings by dotted key, and accepts a class wherever a scenario can name one.
    `learner` overrides `motes.learner`. `chaos` is the number of actors to kill in each stage.
    """
    overrides = {**(set or {}), **({} if learner is None else {"motes.learner": learner})}
    options = ExecutionOptions(placement, workers, address, ports, chaos)
    raw_scenario = RawScenario.load(scenario).apply_overrides(overrides, seed)
    resolved = ResolvedScenario.from_raw(raw_scenario)
    check_connectivity(raw_scenario, resolved)
    fingerprints = fingerprint_scenarios([raw_scenario])
    executor = RunExecutor(resolved, options)
    scenario_files = {SCENARIO_FILE: resolved.scenario}
    with (
        create_output_directory(out, resolved.name) as directory,
        store_inputs(directory, "run", scenario_files, name=resolved.name, code=fingerprints),
    ):
        return executor.execute_run(directory, progress)
