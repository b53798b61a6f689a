"""Collect the declarations of a scenario's components, and reject keys that none of them reads."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from actors.faults.settings import MoteFaultSettings
from actors.learners.registry import BUILT_IN_LEARNERS
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from actors.worlds.coupled import CoupledWorld
from actors.worlds.registry import WORLDS
from actors.worlds.settings import WorldSettings
from controller.corridor.system import Corridor
from controller.methods.base import Method, MethodContext
from controller.methods.registry import METHOD_CLASSES
from controller.settings import ControlSettings
from controller.supervisor import Supervisor
from motehelm.plugins.loader import is_custom_name
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.mote_resolution import ResolvedMotes
from motehelm.scenario.schema import SECTIONS_BY_JOB, Scenario, get_changed_keys
from motehelm.scenario.topology_inputs import declare_layout_keys
from motehelm_core.errors import InputError
from motehelm_core.key_usage import Condition, KeyUse, declare_keys, get_read_keys, restrict_keys
from netmodel.key_usage import declare_network_keys

_MAX_REPORTED_KEYS = 5


class Variant(NamedTuple):
    """A scenario before and after resolution."""

    raw_scenario: RawScenario
    scenario: Scenario
    motes: ResolvedMotes | None


def check_key_usage(variants: Sequence[Variant]) -> None:
    """Reject a non-default value that the user set, if no variant reads its key."""
    first_variants: dict[str, Variant] = {}  # by key, the first variant that changes it
    read_keys: set[str] = set()
    for variant in variants:
        read_keys |= get_read_keys(collect_key_uses(variant))
        for key in _get_user_changed_keys(variant):
            first_variants.setdefault(key, variant)
    unread_keys = [key for key in first_variants if key not in read_keys][:_MAX_REPORTED_KEYS]
    if unread_keys:
        raise InputError(
            "; ".join(_format_unread_key(key, first_variants[key]) for key in unread_keys)
        )


def collect_key_uses(variant: Variant) -> list[KeyUse]:
    """The declarations of every component of a scenario."""
    scenario, uses = variant.scenario, []
    reads_state = False
    if variant.motes:
        uses += _collect_mote_uses(scenario, variant.motes)
        reads_state = variant.motes.world_class.state_bits > 0 and (
            "state" in variant.motes.learner_class.get_sensed_fields(variant.motes.settings)
        )
    if scenario.control:
        uses += _collect_control_uses(scenario)
    if variant.motes and issubclass(world_class := variant.motes.world_class, CoupledWorld):
        has_control = Condition(scenario.control is not None, "a [control] table")
        uses += restrict_keys(world_class.declare_control_keys(), has_control)
    for fault in scenario.faults:
        uses += fault.declare_keys(reads_state)
    return uses


def _collect_mote_uses(scenario: Scenario, motes: ResolvedMotes) -> list[KeyUse]:
    settings, learner = motes.settings, motes.learner_class
    sends_messages = learner.get_exchange_count(settings) > 0
    has_faults = any(isinstance(fault, MoteFaultSettings) for fault in scenario.faults)
    return [
        *declare_keys("motes", ["learner", "rounds", "greedy_rounds", "tables"]),
        *declare_layout_keys(settings, motes.world_class, motes.topology_inputs),
        *learner.declare_keys(settings),
        *declare_keys("world", ["kind"]),
        *motes.world_class.declare_keys(scenario.world, learner.get_sensed_fields(settings)),
        *declare_network_keys(
            scenario.network,
            motes.topology_inputs.measured_links,
            sends_messages,
            learner.addresses_messages,
        ),
        *scenario.harvest.declare_keys(scenario.network.battery_j is not None),
        *scenario.record.declare_keys(sends_messages, has_faults),
    ]


def _collect_control_uses(scenario: Scenario) -> list[KeyUse]:
    settings = scenario.control
    assert settings is not None
    misreads = any(fault.alters_observations for fault in scenario.crowd_faults)
    context = MethodContext(
        settings, settings.tables is None, scenario.controls_through_motes or misreads
    )
    skips_walkers = scenario.controls_through_motes or any(
        fault.skips_walkers for fault in scenario.crowd_faults
    )
    method = Method if is_custom_name(settings.method) else METHOD_CLASSES[settings.method]
    custom_system = Condition(is_custom_name(settings.system), "a custom control.system")
    corridor_system = Condition(settings.system == "corridor", 'control.system = "corridor"')
    facility_system = Condition(settings.system == "jupedsim", 'control.system = "jupedsim"')
    blocks_exits = any(fault.blocks_exits for fault in scenario.crowd_faults)
    return [
        *Supervisor.declare_keys(settings),
        *method.declare_keys(context),
        *declare_keys("control", ["system"]),
        *declare_keys("control", ["system_options"], custom_system),
        *restrict_keys(Corridor.declare_keys(scenario.corridor, skips_walkers), corridor_system),
        *restrict_keys(scenario.jupedsim.declare_keys(blocks_exits), facility_system),
    ]


def _get_user_changed_keys(variant: Variant) -> list[str]:
    """The keys that the user set to neither the schema's default nor the learner's."""
    changed_keys = set(get_changed_keys(variant.scenario))
    if variant.motes:
        for name, default in variant.motes.learner_class.default_settings.items():
            if getattr(variant.motes.settings, name) == default:
                changed_keys.discard(f"motes.{name}")
    return [
        key
        for key in variant.raw_scenario.get_checked_keys()
        if key in changed_keys or _get_missing_table(key, variant.scenario)
    ]


def _get_missing_table(key: str, scenario: Scenario) -> str | None:
    """The table, `motes` or `control`, that the section of `key` needs and the scenario lacks."""
    section = key.partition(".")[0]
    if section in scenario.world_sections:
        return None
    job_names = (name for name, sections in SECTIONS_BY_JOB.items() if section in sections)
    return next((name for name in job_names if getattr(scenario, name) is None), None)


def _format_unread_key(key: str, variant: Variant) -> str:
    section = key.partition(".")[0]
    if table := _get_missing_table(key, variant.scenario):
        return f"[{section}] has no effect, as this scenario has no [{table}]: {key} is set"
    unmet_conditions = [
        " and ".join(condition.description for condition in use.conditions if not condition.is_met)
        for use in collect_key_uses(variant)
        if use.key == key
    ]
    requirements = dict.fromkeys(unmet_conditions or [_describe_readers(key)])
    return f"{key} has no effect: it needs {', or '.join(requirements)}"


def _describe_readers(key: str) -> str:
    """What would read a key that none of the scenario's components declares."""
    for selector, components in get_built_in_declarations().items():
        names = [name for name, uses in components.items() if any(use.key == key for use in uses)]
        if names:
            return f"{selector} = {' or '.join(map(json.dumps, names))}"
    if key.endswith(".options"):
        return "a custom class, as built-in classes have no options"
    for name, cls in WORLDS.items():
        if issubclass(cls, CoupledWorld) and key in get_read_keys(cls.declare_control_keys()):
            return f"world.kind = {json.dumps(name)} and a [control] table"
    return "a [control] table"


def get_built_in_declarations() -> dict[str, dict[str, list[KeyUse]]]:
    """What each built-in component declares, by the key that selects it and by its name."""
    motes, context = MoteSettings(), MethodContext(ControlSettings(), True, True)
    return {
        "motes.learner": {name: cls.declare_keys(motes) for name, cls in BUILT_IN_LEARNERS.items()},
        "world.kind": {
            name: cls.declare_keys(WorldSettings(), Observations._fields)
            for name, cls in WORLDS.items()
        },
        "control.method": {name: cls.declare_keys(context) for name, cls in METHOD_CLASSES.items()},
    }
