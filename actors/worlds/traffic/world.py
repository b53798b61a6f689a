"""The traffic world: it generates packets at the motes, and scores what the routers deliver."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np

from actors.routers.forwarding import ForwardingLearner
from actors.worlds.base import ArrayWorld, Observations, Site
from actors.worlds.settings import WorldSettings
from actors.worlds.traffic import summary
from actors.worlds.traffic.arrivals import ArrivalProcess, sample_arrivals
from actors.worlds.traffic.events import SINK_STATE
from actors.worlds.traffic.sinks import find_sinks
from actors.worlds.traffic.statistics import MEASURE_NAMES, PacketStatistics
from actors.worlds.traffic.topology_analysis import TopologyAnalysis, analyse_topology
from motehelm_core.arrays import Columns, State, Tables
from motehelm_core.custom_classes import configure_class
from motehelm_core.errors import InputError
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.rng import derive_mote_keys
from netmodel.network import Network
from netmodel.regions.region import Region
from netmodel.topology.layout import Layout, MeasuredLinks

MAX_PAIR_MOTES = 500  # each mote has a route to every other, and a beacon lists them all
_QUEUE_SLOT_BYTES = 32
_ROUTER_BYTES_PER_MOTE = 1500  # the tables of about 16 links, and a checkpoint's copy


class TrafficWorld(ArrayWorld):
    """Action 1 lets a mote generate packets. The team's reward is the number delivered.

    A mote's own reward is the number of its packets delivered in the previous round.
    """

    action_count = 2
    state_bits = 0  # the state announces packets, and is not a reading that noise can alter
    measure_names = MEASURE_NAMES
    action_colours: ClassVar = {"off": "#8a919c", "on": "#f08c00"}
    is_partitionable = True
    scores_reports = True
    links_replace_layout = True

    def __init__(
        self,
        settings: WorldSettings,
        sites: Sequence[Site],
        seeds: list[int],
        region: Region | None = None,
    ) -> None:
        super().__init__(settings, sites, seeds, region)
        self._sites, self._seeds = sites, seeds
        self._sink_masks = [find_sinks(settings, site.layout) for site in sites]
        self._is_sink = self.region.select_values(np.concatenate(self._sink_masks))
        keys = derive_mote_keys(seeds, "traffic arrivals", self.mote_count)
        self._rng_keys = self.region.select_values(keys)
        self._process = ArrivalProcess(
            settings.packet_rate,
            settings.arrivals == "poisson",
            settings.count_destinations(self.mote_count),
        )
        self._statistics = PacketStatistics(self.region, self.replica_count)
        self._no_measures = np.zeros((self.replica_count, len(self.measure_names)))
        self._analyses: dict[int, TopologyAnalysis] = {}

    @classmethod
    def declare_keys(cls, settings: WorldSettings, sensed_fields: Collection[str]) -> list[KeyUse]:
        has_sinks = Condition(settings.destination == "sink", 'world.destination = "sink"')
        selects_sinks = Condition(settings.sinks is None, "world.sinks unset")
        return [
            *declare_keys("world", ["destination", "arrivals", "packet_rate"]),
            *declare_keys("world", ["queues_new_packets", "max_packets"]),
            *declare_keys("world", ["queue_capacity", "service_rate", "hop_limit"]),
            *declare_keys("world", ["sinks"], has_sinks),
            *declare_keys("world", ["sink_count"], has_sinks, selects_sinks),
        ]

    @classmethod
    def wrap_learner(cls, learner_class: type, settings: WorldSettings) -> type:
        if not issubclass(learner_class, ForwardingLearner):
            raise InputError(
                'motes.learner: world.kind = "traffic" needs a router: min-hop, etx, q-routing, '
                "energy-aware, aloha-q, or a subclass of motehelm.Router"
            )
        return configure_class(learner_class, {"traffic": settings})

    @classmethod
    def arrange_random_site(cls, settings: WorldSettings, site: Site) -> Site:
        """Unless `world.sinks` names them, the sinks get the first ids, whatever the seed."""
        if settings.sinks is not None:
            return site
        ids, positions_m = site.layout
        order = (~find_sinks(settings, site.layout)).argsort(stable=True)
        return site._replace(layout=Layout(ids, positions_m[order]))

    @classmethod
    def check_site(cls, settings: WorldSettings, site: Site) -> None:
        mote_count = len(site.layout.ids)
        if settings.destination == "random" and not 2 <= mote_count <= MAX_PAIR_MOTES:
            raise InputError(
                f'world.destination = "random" takes 2 to {MAX_PAIR_MOTES} motes, not {mote_count:,}'
            )
        if find_sinks(settings, site.layout).all():
            raise InputError("world.sinks lists every mote, so none would send packets")

    @classmethod
    def estimate_memory(cls, settings: WorldSettings, mote_count: int) -> tuple[int, str]:
        mote_bytes = _ROUTER_BYTES_PER_MOTE + _QUEUE_SLOT_BYTES * settings.queue_capacity
        return mote_count * mote_bytes, "use fewer motes or a smaller world.queue_capacity"

    def attach_network(
        self, network: Network, measured_links: MeasuredLinks | None, has_harvest: bool
    ) -> None:
        self._network, self._measured_links, self._has_harvest = (
            network,
            measured_links,
            has_harvest,
        )
        network.set_mains_powered(self._is_sink)

    def get_initial_states(self) -> np.ndarray:
        return (self._is_sink * SINK_STATE).astype(np.uint32)

    def step(self, round_index: int, actions: np.ndarray) -> tuple[Observations, np.ndarray]:
        is_source = actions > self._is_sink
        if self.settings.max_packets is not None:
            is_source &= self._statistics.sum_queued_packets() < self.settings.max_packets
        states = sample_arrivals(
            self._process, self._rng_keys, self.region.motes, is_source, round_index
        )
        rewards = self._statistics.recent_deliveries
        return Observations(states, rewards, rewards), self._no_measures

    def score_reports(self, round_index: int, reports: np.ndarray) -> np.ndarray:
        return self._statistics.add_round(round_index, reports, self._network.has_charge)

    def build_snapshots(self) -> Tables:
        battery_j = self._network.battery_j
        columns = self._statistics.build_snapshot() | {"energy_j": self._network.consumed_j}
        return {"routes": columns | ({} if battery_j is None else {"battery_j": battery_j})}

    def build_mote_columns(self, replica: int) -> Columns:
        motes = self._get_positions(replica)
        columns = summary.build_mote_columns(self._statistics, motes, self._network.consumed_j)
        return {"is_sink": self._is_sink[motes], **columns}

    def summarise_replica(self, replica: int) -> dict[str, Any]:
        if replica not in self._analyses and self.region.is_root:
            self._analyses[replica] = analyse_topology(
                self.settings,
                self._network.settings,
                self._sites[replica].layout,
                self._seeds[replica],
                self._measured_links,
                self._sink_masks[replica],
                self._has_harvest,
            )
        is_sink, motes = self._sink_masks[replica], self._get_positions(replica)
        fields = summary.summarise_packets(
            self._statistics,
            replica,
            motes,
            self._network.consumed_j[motes] * ~self._is_sink[motes],
            self._analyses.get(replica, TopologyAnalysis()),
        )
        return {"traffic": {"sinks": self._sites[replica].layout.ids[is_sink].tolist(), **fields}}

    def check_mote_state(self, mote_state: State) -> None:
        self._statistics.check_conservation(mote_state["queue/counts"])

    def _get_positions(self, replica: int) -> slice:
        start = replica * self.mote_count
        return self.region.find_positions(slice(start, start + self.mote_count))

    def get_state(self) -> State:
        return self._statistics.get_state()

    def set_state(self, state: State) -> None:
        self._statistics.set_state(state)
