"""Reject faults that have the same name, or that could never be active."""

from collections import Counter

from actors.faults.settings import CrowdFaultSettings, MoteFaultSettings
from actors.worlds.coupled import CoupledWorld
from motehelm.scenario.schema import Scenario
from motehelm_core.errors import InputError, locate_errors


def check_faults(scenario: Scenario, coupled_world: type[CoupledWorld] | None) -> None:
    for name, count in Counter(fault.name for fault in scenario.faults).items():
        if count > 1:
            raise InputError(f"faults: {count} faults have the name {name}")
    for index, fault in enumerate(scenario.faults):
        if isinstance(fault, CrowdFaultSettings):
            reason = _explain_inactive_crowd_fault(fault, scenario)
        else:
            reason = _explain_inactive_mote_fault(fault, scenario, coupled_world)
        if reason:
            raise InputError(f"faults.{index} ({fault.kind}): it could never fire: {reason}")


def check_facility_faults(scenario: Scenario) -> None:
    for fault in scenario.crowd_faults:
        with locate_errors(f"faults.{fault.name}"):
            fault.check_facility(scenario.jupedsim)


def count_fault_rounds(scenario: Scenario, coupled_world: type[CoupledWorld] | None) -> int:
    """The number of rounds in which a fault of the motes can start."""
    assert scenario.motes is not None
    round_count = scenario.motes.rounds
    if scenario.control and coupled_world:
        round_count += coupled_world.count_episode_rounds(scenario.control.max_episode_actions)
    return round_count


def _explain_inactive_crowd_fault(fault: CrowdFaultSettings, scenario: Scenario) -> str | None:
    control, walker_count = scenario.control, scenario.corridor.walkers
    if control is None or control.system not in fault.systems:
        return f"this scenario has no {' or '.join(fault.systems)} system"
    if fault.at >= (action_count := control.max_episode_actions):
        return f"it starts at action {fault.at}, and an episode has at most {action_count}"
    return fault.explain_inapplicability(walker_count) if control.system == "corridor" else None


def _explain_inactive_mote_fault(
    fault: MoteFaultSettings, scenario: Scenario, coupled_world: type[CoupledWorld] | None
) -> str | None:
    if scenario.motes is None:
        return "this scenario has no motes"
    round_count = count_fault_rounds(scenario, coupled_world)
    if round_count == 0:
        return "a fault must start in a round of learning, and motes.rounds is 0"
    if fault.at >= round_count:
        return (
            f"it starts in round {fault.at}, and only {round_count} rounds are run, counted from 0"
        )
    return None
