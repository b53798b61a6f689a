"""A scenario in which outside agents replace the learner."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from actors.agents.base import AgentLearner, AgentSpec
from actors.agents.episode import AgentEpisode
from actors.agents.traffic_agents import NextHopAgents, SlotAgents
from actors.agents.world_agents import WorldAgents
from actors.motes.message_codec import get_min_message_bytes
from actors.simulation.mote_job import MoteJob
from actors.worlds.custom import CustomWorldAdapter
from actors.worlds.traffic.world import TrafficWorld
from motehelm.envs.actions import DictActions, DiscreteActions, FlatActions
from motehelm.envs.seeding import get_user_seed
from motehelm.scenario.connectivity_check import check_connectivity
from motehelm.scenario.job_checks import check_mote_job, check_radio_faults
from motehelm.scenario.key_usage import Variant, check_key_usage, get_built_in_declarations
from motehelm.scenario.loader import RawScenario, ScenarioSource, flatten_settings
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.schema import Scenario, get_changed_keys
from motehelm.scenario.validation import validate_scenario
from motehelm_core.custom_classes import configure_class
from motehelm_core.errors import InputError

type Selection = Literal["next-hop", "slot"]

MAX_MESSAGE_SIZE = 2**16 - 1  # the longest msgpack array that the decoder reads
_MAX_STATE_BITS = 31
_TRAFFIC_AGENTS: dict[str, type[AgentLearner]] = {"next-hop": NextHopAgents, "slot": SlotAgents}
# The keys of `[network]` that define the motes or their energy, and so need no messages.
_NON_RADIO_KEYS = {
    *("links", "channel", "hardware", "round_s"),
    *("cpu_sleep", "cpu_update_s", "battery_j", "mains_powered"),
}


class AgentScenario:
    """What the mote environments share: the checked settings, the spaces and new episodes."""

    def __init__(
        self,
        source: ScenarioSource,
        overrides: Mapping[str, Any] | None,
        *,
        message_size: int,
        select: Selection | None,
        max_neighbours: int | None,
        flat_actions: bool,
    ) -> None:
        message_size = check_integer("message_size", message_size, 0, MAX_MESSAGE_SIZE)
        if flat_actions and not message_size:
            raise InputError("flat_actions has no effect: it needs a message_size above 0")
        raw_scenario = RawScenario.load(source).apply_overrides(overrides)
        scenario = validate_scenario(raw_scenario.merge_settings())
        if scenario.motes is None:
            raise InputError(f"{raw_scenario.name} has no [motes] table, so it has no agents")
        self.user_seed = get_user_seed(raw_scenario, scenario)
        self._agent_class = _select_agent_class(scenario, select)
        raw_scenario = _remove_learner(raw_scenario, self._agent_class)
        self.resolved = ResolvedScenario.resolve_unchecked(raw_scenario)

        self._bind_agents(AgentSpec(message_size))
        job = self.resolved.build_mote_job([scenario.seed], records_details=False)
        self.has_radio = job.traits.sends_messages
        self._check_settings(raw_scenario, job, message_size)
        self.mote_ids: list[str] = job.sites[0].layout.ids.tolist()
        self.round_count = job.motes.rounds
        neighbour_count = 0
        if message_size or self._agent_class is NextHopAgents:
            neighbour_count = _get_neighbour_count(job, max_neighbours)
        elif max_neighbours is not None:
            raise InputError("max_neighbours has no effect: it needs messages or next hops")
        self._bind_agents(AgentSpec(message_size, neighbour_count, _get_state_bits(job)))

        agents = self.start_episode([scenario.seed]).agents
        self.observation_fields = agents.field_slices
        widths = [field.width for field in agents.fields]
        self._observation_bounds = [
            np.repeat(bounds, widths).astype(agents.observation_dtype)
            for bounds in zip(*((field.low, field.high) for field in agents.fields), strict=True)
        ]
        self.action_format = DiscreteActions(agents.action_count)
        if message_size:
            format_class = FlatActions if flat_actions else DictActions
            self.action_format = format_class(agents.action_count, message_size)

    def _bind_agents(self, spec: AgentSpec) -> None:
        motes, self._spec = self.resolved.motes, spec
        assert motes is not None
        agent_class = configure_class(self._agent_class, {"spec": spec})
        motes = replace(
            motes,
            settings=motes.settings.model_copy(update={"learner": "an environment"}),
            learner_class=motes.world_class.wrap_learner(agent_class, self.resolved.scenario.world),
        )
        self.resolved = replace(self.resolved, motes=motes)

    def _check_settings(self, raw_scenario: RawScenario, job: MoteJob, message_size: int) -> None:
        resolved = self.resolved
        advice = "" if self.has_radio else "; pass message_size to switch the radio on"
        if not self.has_radio:
            for key in set(raw_scenario.get_checked_keys()) & {
                *get_changed_keys(resolved.scenario)
            }:
                if key.startswith("network.") and key.split(".")[1] not in _NON_RADIO_KEYS:
                    raise InputError(f"{key} has no effect without messages{advice}")
        check_key_usage([Variant(raw_scenario, resolved.scenario, resolved.motes)])
        check_connectivity(raw_scenario, resolved)
        try:
            check_radio_faults(job)
        except InputError as error:
            raise InputError(f"{error}{advice}") from None
        byte_count = get_min_message_bytes((float,) * message_size) if message_size else 0
        if byte_count > job.network.max_message_bytes:
            raise InputError(
                f"message_size = {message_size} needs {byte_count:,} bytes, but this network "
                f"carries at most {job.network.max_message_bytes:,.0f} in a message"
            )
        check_mote_job(job)

    def build_observation_space(self) -> spaces.Box:
        low, high = self._observation_bounds
        return spaces.Box(low, high, dtype=low.dtype.type)

    def start_episode(self, seeds: list[int]) -> AgentEpisode:
        """Return an episode with one network for each of `seeds`."""
        episode = AgentEpisode(self.resolved.build_mote_job(seeds, records_details=False))
        if limit := self._spec.neighbour_count:
            counts = np.diff(episode.simulation.network.neighbours.offsets)
            if counts.max() > limit:
                replica, mote = divmod(counts.argmax().item(), len(self.mote_ids))
                raise InputError(
                    f"max_neighbours is {limit}, but on seed {seeds[replica]} mote "
                    f"{self.mote_ids[mote]} has {counts.max()} neighbours; pass a higher value"
                )
        return episode


def check_integer(name: str, value: Any, minimum: int, maximum: int) -> int:
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (is_integer and minimum <= value <= maximum):
        raise InputError(f"{name} is {value!r}, expected an integer from {minimum} to {maximum:,}")
    return int(value)


def _select_agent_class(scenario: Scenario, select: str | None) -> type[AgentLearner]:
    if not issubclass(scenario.world_class, TrafficWorld):
        if select is not None:
            raise InputError('select has no effect: it needs world.kind = "traffic"')
        return WorldAgents
    is_slotted = scenario.network.contention == "slotted"
    if select is None:
        select = "slot" if is_slotted else "next-hop"
    if select not in _TRAFFIC_AGENTS:
        raise InputError(f'select is {select!r}, expected "next-hop" or "slot"')
    if select == "slot" and not is_slotted:
        raise InputError('select = "slot" needs network.contention = "slotted"')
    return _TRAFFIC_AGENTS[select]


def _remove_learner(raw_scenario: RawScenario, agent_class: type[AgentLearner]) -> RawScenario:
    """Resolve with a built-in learner, and accept the keys that only a run would read.

    So one scenario serves both an environment and the run of a baseline.
    """
    learner = "independent" if agent_class is WorldAgents else "min-hop"
    raw_scenario = raw_scenario.apply_overrides({"motes.learner": learner, "motes.tables": None})
    declarations = get_built_in_declarations()["motes.learner"].values()
    learner_keys = {use.key for uses in declarations for use in uses} | {"motes.options"}
    learner_keys.discard("motes.silenced")
    optional_values = {
        key: value
        for key, value in flatten_settings(raw_scenario.user_settings).items()
        if key in learner_keys or key.startswith("record.")
    }
    return replace(raw_scenario, optional_values=raw_scenario.optional_values | optional_values)


def _get_state_bits(job: MoteJob) -> int:
    is_unknown = issubclass(job.world_class, CustomWorldAdapter) and not job.world_class.state_bits
    return _MAX_STATE_BITS if is_unknown else job.world_class.state_bits


def _get_neighbour_count(job: MoteJob, max_neighbours: int | None) -> int:
    """The spaces must fit every seed, so a topology that varies by seed gets spare entries."""
    if max_neighbours is not None:
        return check_integer("max_neighbours", max_neighbours, 1, 10**6)
    count = int(np.diff(job.build_network().neighbours.offsets).max())
    has_random_layout = job.motes.layout == "random" and job.motes.positions is None
    if job.measured_links is None and (has_random_layout or job.network.model == "shadowing"):
        count = min(2 * count + 8, job.mote_count - 1)
    return max(count, 1)
