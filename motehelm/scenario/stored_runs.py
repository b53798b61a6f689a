"""Rebuild the scenario, motes and controlled system of a run directory. No user code runs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from actors.faults.crowd import apply_crowd_faults
from actors.simulation.mote_job import MoteJob
from actors.worlds.coupled import CoupledWorld, StageInputs
from controller.corridor.system import Corridor
from controller.facility.loading import inline_floor_plan, load_facility
from controller.system import System
from motehelm.plugins.loader import is_custom_name
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.schema import Scenario
from motehelm.scenario.validation import validate_scenario
from motehelm.storage.parquet import read_columns
from motehelm_core.arrays import Columns
from motehelm_core.errors import InputError

if TYPE_CHECKING:
    from controller.facility.system import Facility

# The keys of `[control]` against which the faults' start times are checked.
_EPISODE_LENGTH_KEYS = {"max_actions", "forever_actions", "forever_episodes"}


def read_run_table(directory: Path, name: str) -> Columns:
    """The table `name` of a run; empty if there is no such table."""
    path = directory / f"{name}.parquet"
    return read_columns(path) if path.exists() else {}


def read_stored_scenario(directory: Path) -> Scenario:
    """The scenario of a run, without loading the classes that it names."""
    return validate_scenario(RawScenario.load(directory / "scenario.toml").merge_settings())


def load_evaluated_system(directory: Path) -> tuple[System, Corridor]:
    """The system that a finished run evaluated, and the corridor in it."""
    scenario = read_stored_scenario(directory)
    if scenario.control is None or scenario.control.system != "corridor":
        raise InputError(f"{directory} is not the run of a corridor")
    if scenario.controls_through_motes:
        motes = load_evaluated_mote_job(directory)
        assert issubclass(motes.world_class, CoupledWorld)
        inputs = StageInputs(motes, scenario.crowd_faults, partial(read_run_table, directory))
        return motes.world_class.build_evaluated_system(inputs)
    corridor = Corridor(scenario.corridor)
    return apply_crowd_faults(corridor, corridor, scenario.crowd_faults), corridor


def load_evaluated_facility(scenario: Scenario) -> tuple[System, Facility]:
    """The system that a run with `control.system = "jupedsim"` evaluated, and the facility in it."""
    assert scenario.control is not None
    settings = inline_floor_plan(scenario.jupedsim)
    facility = load_facility(settings, scenario.control.max_episode_actions)
    return apply_crowd_faults(facility, facility, scenario.crowd_faults), facility


def load_evaluated_mote_job(directory: Path) -> MoteJob:
    """The motes through which the supervisor of a finished run acted.

    A built-in learner replaces a custom one: lamps do not affect the crowd, and a learner's
    messages affect it only by draining batteries.
    """
    scenario = read_stored_scenario(directory)
    assert scenario.motes is not None
    assert scenario.control is not None
    for fault in scenario.faults:
        if is_custom_name(fault.kind):
            raise InputError(f"{directory} cannot be replayed: it depends on {fault.kind}")
    overrides: dict[str, object] = {
        "control": scenario.control.model_dump(include=_EPISODE_LENGTH_KEYS),
        "motes.tables": None,
    }
    if has_custom_learner := is_custom_name(scenario.motes.learner):
        if scenario.network.battery_j is not None:
            raise InputError(
                f"{directory} cannot be replayed: its batteries depend on {scenario.motes.learner}"
            )
        overrides |= {"motes.learner": "independent", "motes.options": None}
    raw_scenario = RawScenario.load(directory / "scenario.toml").apply_overrides(overrides)
    resolved = ResolvedScenario.resolve_unchecked(raw_scenario)
    if has_custom_learner:
        return resolved.build_mote_job([scenario.seed])
    return resolved.build_trained_mote_job(scenario.seed, partial(read_run_table, directory))
