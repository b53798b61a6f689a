"""The settings and inputs from which any process can build a simulation of motes."""

from dataclasses import dataclass

import numpy as np

from actors.faults.context import MoteTraits
from actors.faults.injector import FaultInjector
from actors.faults.settings import MoteFaultSettings
from actors.learners.base import ArrayLearner, GroupSpec
from actors.motes.message_format import WorldLimits
from actors.motes.mote_group import MoteGroup
from actors.motes.radio_limits import RadioLimits
from actors.motes.settings import MoteSettings
from actors.simulation.environment import MoteEnvironment
from actors.simulation.remote_mote_group import RemoteMoteGroup
from actors.simulation.round_loop import MoteSimulation
from actors.simulation.settings import RecordSettings
from actors.worlds.base import ArrayWorld, Site
from actors.worlds.settings import WorldSettings
from motehelm_core.arrays import State, concatenate_rows
from motehelm_core.mote_state import select_motes
from motehelm_core.rng import derive_mote_keys
from netmodel.energy.harvest import HarvestTrace
from netmodel.energy.meter import compute_message_cost_j
from netmodel.network import Network
from netmodel.regions.region import Region
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import MeasuredLinks


@dataclass(frozen=True)
class SimulationSpec:
    """One replica for each entry of `seeds` and `sites`."""

    motes: MoteSettings
    learner_class: type[ArrayLearner]
    world: WorldSettings
    world_class: type[ArrayWorld]
    network: NetworkSettings
    seeds: list[int]
    sites: list[Site]
    measured_links: MeasuredLinks | None = None
    harvest: HarvestTrace | None = None
    faults: tuple[MoteFaultSettings, ...] = ()
    initial_tables: State | None = None  # learned by another run
    record: RecordSettings = RecordSettings()  # noqa: RUF009  (it is frozen)
    records_details: bool = True  # whether to record the per-mote and per-link tables
    region: Region | None = None  # the part that this process simulates; None is the whole

    @property
    def mote_count(self) -> int:
        """The number of motes in one replica."""
        return len(self.sites[0].layout.ids)

    @property
    def traits(self) -> MoteTraits:
        learner, world = self.learner_class, self.world_class
        reward_range = world.get_reward_range(self.world)
        limits = WorldLimits(self.mote_count, world.action_count, world.state_bits, reward_range)
        return MoteTraits(
            learner_name=self.motes.learner,
            action_count=world.action_count,
            state_bits=world.state_bits,
            sends_messages=learner.get_exchange_count(self.motes) > 0,
            forwards_packets=learner.forwards_packets,
            message_formats=learner.get_message_formats(self.motes, limits),
            max_message_bytes=self.network.max_message_bytes,
        )

    @property
    def has_baseline(self) -> bool:
        """Whether a second simulation runs the same seeds without the faults."""
        return bool(self.faults) and self.record.fault_baseline

    def build_network(self) -> Network:
        layouts = [site.layout for site in self.sites]
        usage = self.learner_class.get_radio_usage(self.motes)
        trace = self.record.trace and self.records_details
        return Network(
            self.network,
            layouts,
            self.seeds,
            self.measured_links,
            radio_on=usage.exchange_count > 0,
            usage=usage,
            trace=trace,
            region=self.region,
            harvest=self.harvest,
        )

    def build_environment(
        self, network: Network | None, world: ArrayWorld | None = None
    ) -> MoteEnvironment:
        """`world` defaults to a new instance of `world_class`."""
        if world is None:
            region_arguments = [self.region] if self.region else []
            world = self.world_class(self.world, self.sites, self.seeds, *region_arguments)
        if network is not None:
            world.attach_network(network, self.measured_links, self.harvest is not None)
        layouts = [site.layout for site in self.sites]
        faults = FaultInjector(
            self.faults, layouts, self.seeds, world, self.traits, self.motes.rounds
        )
        return MoteEnvironment(world, network, faults)

    def build_simulation(
        self, motes: MoteGroup | RemoteMoteGroup | None = None, world: ArrayWorld | None = None
    ) -> MoteSimulation:
        """A simulation at round 0. `motes` defaults to a new group in this process."""
        if motes is None:
            motes = MoteGroup(self.learner_class, self.motes)
        network = self.build_network()
        environment = self.build_environment(network, world)
        motes.create_learner(self._build_group_spec(environment.world, network))
        if self.initial_tables is not None:
            tables = concatenate_rows([self.initial_tables] * len(self.seeds))
            motes.load_tables(select_motes(tables, self.region.motes) if self.region else tables)
        exchange_count = self.learner_class.get_exchange_count(self.motes)
        return MoteSimulation(environment, network, motes, self.learner_class, exchange_count)

    def _build_group_spec(self, world: ArrayWorld, network: Network) -> GroupSpec:
        frame_energy_j = compute_message_cost_j(self.network, 1)
        return GroupSpec(
            mote_indices=world.region.motes,
            mote_ids=self.sites[0].layout.ids,
            rng_keys=world.region.select_values(
                derive_mote_keys(self.seeds, "mote", self.mote_count)
            ),
            neighbours=network.neighbours,
            initial_states=world.get_initial_states(),
            action_count=world.action_count,
            frame_energy_j=frame_energy_j,
            byte_energy_j=compute_message_cost_j(self.network, 2) - frame_energy_j,
            max_message_bytes=self.network.max_message_bytes,
            battery_capacity_j=self.network.battery_j or np.inf,
            initial_battery_j=network.battery_j,
            radio=RadioLimits(
                slot_count=self.network.slot_count,
                channel_count=self.network.channels,
                min_power_dbm=self.network.profile.min_power_dbm,
                max_power_dbm=network.default_power_dbm if network.has_powers else None,
                is_flooding=self.network.hops > 1,
            ),
        )
