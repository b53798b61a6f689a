"""Resolve the control job of a scenario: its method, system and initial policy."""

from functools import partial

import numpy as np

from actors.control.control_job import ControlJob, build_corridor, build_facility
from actors.worlds.coupled import CoupledWorld
from controller.facility.loading import inline_floor_plan
from controller.objective import Objective
from motehelm.scenario.component_resolver import ComponentResolver
from motehelm.scenario.fault_checks import check_facility_faults
from motehelm.scenario.job_checks import check_custom_classes
from motehelm.scenario.learned_tables import read_learned_table
from motehelm.scenario.schema import Scenario
from motehelm_core.errors import locate_errors


def resolve_control(
    scenario: Scenario, resolver: ComponentResolver, coupled_world: type[CoupledWorld] | None
) -> tuple[Scenario, ControlJob]:
    """Also return `scenario` with the default options of its custom classes."""
    assert scenario.control is not None
    method_class, settings = resolver.resolve_method(scenario.control)
    build_system, settings = resolver.resolve_system(settings)
    if coupled_world:
        coupled_world.check_control(has_custom_system=settings.system != "corridor")
    if settings.system == "jupedsim":
        facility = inline_floor_plan(scenario.jupedsim)
        max_actions = settings.max_episode_actions
        build_system = partial(build_facility, facility, max_actions, scenario.crowd_faults)
        build_system()  # validates the floor plan
        check_facility_faults(scenario)
    job = ControlJob(
        settings,
        build_system or partial(build_corridor, scenario.corridor, scenario.crowd_faults),
        scenario.seed,
        read_learned_table("control.tables", settings.tables) if settings.tables else None,
        method_class,
    )
    with locate_errors("control"):
        job.build_coordinator(None)  # validates the settings and the policy against the system
    check_custom_classes(job, settings.method, settings.system)
    if coupled_world is None:  # whose system exists only once the motes have learned
        _check_measures(job)
    return scenario.model_copy(update={"control": settings}), job


def _check_measures(job: ControlJob) -> None:
    """Apply one action, and reject a reward or a bound that names none of its measures."""
    system = job.build_system()
    objective = Objective(job.control, tuple(system.features))
    if objective.reads_measures:
        _, outcome = system.step(system.reset(np.zeros(1, np.uint64)), np.zeros(1, np.int64))
        objective.score_outcome(outcome)
