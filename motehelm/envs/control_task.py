"""The system that a control environment steps: from a scenario, or from a finished run."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from actors.faults.crowd import apply_crowd_faults
from actors.worlds.coupled import StageInputs
from controller.corridor.system import Corridor
from controller.system import System
from motehelm.execution.memory_backend import MemoryBackend
from motehelm.execution.pipeline import MOTE_STAGE
from motehelm.results.result_types import Run, load
from motehelm.scenario.connectivity_check import check_connectivity
from motehelm.scenario.job_checks import check_mote_job, check_radio_faults
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.schema import Scenario
from motehelm.scenario.stored_runs import load_evaluated_system, read_stored_scenario
from motehelm.storage.run_directory import DirectoryPath
from motehelm_core.errors import InputError

_NO_MOTES = np.empty((0, 2))


class ControlTask(NamedTuple):
    scenario: Scenario
    build_system: Callable[[], tuple[System, Corridor | None]]  # also the corridor in it, if any
    mote_positions_m: np.ndarray = _NO_MOTES  # of a sensed corridor
    custom_classes: tuple[type, ...] = ()


def resolve_task(raw_scenario: RawScenario) -> ControlTask:
    """For a sensed corridor, this runs the stages before `control`, in this process."""
    resolved = ResolvedScenario.from_raw(raw_scenario)
    scenario = resolved.scenario
    if resolved.control is None:
        raise InputError(f"{resolved.name} has no [control] table, so it has no system to control")
    if resolved.coupled_world is None:
        build_system = partial(_build_direct_system, scenario, resolved.control.build_system)
        return ControlTask(scenario, build_system, custom_classes=resolved.custom_classes)
    check_connectivity(raw_scenario, resolved)
    mote_job = resolved.build_mote_job([scenario.seed])
    check_radio_faults(mote_job)
    check_mote_job(mote_job)
    layout = mote_job.sites[0].layout
    backend = MemoryBackend(layout.ids)
    backend.run_stages({MOTE_STAGE: mote_job})
    for stage in resolved.coupled_world.control_stages[:-1]:
        job = resolved.build_stage_job(stage, scenario.seed, backend.read_table)
        backend.run_stages({stage: job})
    motes = resolved.build_trained_mote_job(scenario.seed, backend.read_table)
    inputs = StageInputs(motes, scenario.crowd_faults, backend.read_table)
    build = partial(resolved.coupled_world.build_evaluated_system, inputs)
    return ControlTask(scenario, build, layout.positions_m[:, :2], resolved.custom_classes)


def _build_direct_system(
    scenario: Scenario, build_custom_system: Callable[[], System]
) -> tuple[System, Corridor | None]:
    assert scenario.control is not None
    if scenario.control.system != "corridor":
        return build_custom_system(), None
    corridor = Corridor(scenario.corridor)
    return apply_crowd_faults(corridor, corridor, scenario.crowd_faults), corridor


def load_task(run: Run | DirectoryPath) -> ControlTask:
    """The corridor that a finished run evaluated, with any motes and estimator that it trained."""
    result = run if isinstance(run, Run) else load(run)
    if not isinstance(result, Run):
        raise InputError(f"run: {result.folder} is a sweep, not a run")
    directory = result.folder.resolve()
    scenario, positions_m = read_stored_scenario(directory), _NO_MOTES
    if scenario.controls_through_motes:
        positions_m = np.column_stack(result.table("motes", ["x_m", "y_m"]).columns)
    return ControlTask(scenario, partial(load_evaluated_system, directory), positions_m)
