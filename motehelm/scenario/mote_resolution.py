"""Resolve the mote job of a scenario: its learner, world, positions and links."""

from dataclasses import dataclass
from typing import Any

from actors.learners.base import ArrayLearner
from actors.motes.settings import MoteSettings
from actors.worlds.base import ArrayWorld
from motehelm.scenario.component_resolver import ComponentResolver
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.schema import Scenario
from motehelm.scenario.topology_inputs import (
    TopologyInputs,
    load_topology_inputs,
    normalise_fault_ids,
    normalise_network_ids,
    normalise_sink_ids,
    read_positions_file,
)
from motehelm.scenario.validation import validate_scenario
from motehelm_core.arrays import State
from motehelm_core.errors import InputError, locate_errors
from netmodel.energy.harvest import HarvestTrace
from netmodel.files import PositionsFile
from netmodel.files.cooja import DIRECTED_GRAPH_MEDIUM
from netmodel.files.harvest import read_harvest_trace

RANGE_KEYS = frozenset({"range_m", "path_loss_db", "links"})
"""The keys of `[network]`, any one of which determines the links."""


@dataclass(frozen=True)
class ResolvedMotes:
    settings: MoteSettings
    learner_class: type[ArrayLearner]
    world_class: type[ArrayWorld]
    topology_inputs: TopologyInputs
    harvest: HarvestTrace | None
    initial_tables: State | None = None


def resolve_motes(
    raw_scenario: RawScenario, scenario: Scenario, resolver: ComponentResolver
) -> tuple[Scenario, ResolvedMotes]:
    """Also return `scenario` with the defaults that its classes and files supply."""
    assert scenario.motes is not None
    motes, positions = scenario.motes, read_positions_file(scenario.motes)
    user_keys = set(raw_scenario.user_settings.get("network", ()))
    if positions and (medium := _get_cooja_medium_settings(positions, scenario, user_keys)):
        scenario = validate_scenario(raw_scenario.merge_settings({"network": medium}))
    learner_class, motes = resolver.resolve_learner(motes)
    world_class, world = resolver.resolve_world(scenario.world)
    sections = {name: getattr(scenario, name) for name in world_class.extra_sections}
    world_class = world_class.bind_sections(sections)
    learner_class = world_class.wrap_learner(learner_class, world)
    learner_class.check_settings(motes, world, scenario.network)
    has_user_count = "count" in raw_scenario.user_settings.get("motes", ())
    if world_class.links_replace_layout and scenario.network.links and not has_user_count:
        motes = motes.model_copy(update={"layout": "lattice", "count": None})
    inputs = load_topology_inputs(motes, scenario.network, world_class, positions)
    has_chosen_layout = positions is not None or "layout" in motes.model_fields_set
    if inputs.unlinked_ids and not (has_chosen_layout or world_class.default_site_uses_spacing):
        # The links file defines the motes. Its ids only happen to be some of the room's.
        motes = motes.model_copy(update={"layout": "lattice"})
        inputs = load_topology_inputs(motes, scenario.network, world_class, positions)
    updates = {
        "motes": motes,
        "world": normalise_sink_ids(world, inputs.site),
        "network": normalise_network_ids(scenario.network, inputs.site),
        "faults": normalise_fault_ids(scenario.faults, inputs.site),
    }
    harvest = None
    if scenario.harvest.trace is not None and scenario.network.battery_j is not None:
        with locate_errors("harvest.trace"):
            harvest = read_harvest_trace(scenario.harvest)
    resolved = ResolvedMotes(motes, learner_class, world_class, inputs, harvest)
    return scenario.model_copy(update=updates), resolved


def _get_cooja_medium_settings(
    positions: PositionsFile, scenario: Scenario, user_keys: set[str]
) -> dict[str, Any]:
    """The `[network]` values that a Cooja file supplies. The user set `user_keys` of that table."""
    assert scenario.motes is not None
    network = scenario.network
    if positions.unsupported_medium and not RANGE_KEYS & user_keys:
        if positions.unsupported_medium != DIRECTED_GRAPH_MEDIUM or network.model != "disc":
            raise InputError(
                f"motes.positions: this file has {positions.unsupported_medium}, a Cooja medium "
                "that gives no range; set network.range_m or network.links"
            )
        return {"links": scenario.motes.positions}
    if network.links is not None:
        return {}
    medium = dict(positions.medium)
    if network.model != "disc":
        return {key: value for key, value in medium.items() if key == "range_m"}
    interference_range_m = medium.pop("interference_range_m", None)
    if interference_range_m is not None and network.contention != "none":
        user_range_m = network.range_m if "range_m" in user_keys else 0.0
        medium["interference_range_m"] = max(
            interference_range_m, user_range_m, medium.get("range_m", 0.0)
        )
    return medium
