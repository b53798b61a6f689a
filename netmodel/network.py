"""The facade of the network model: rounds of exchanges, with every delivery accounted for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from motehelm_core.arrays import Columns, State, add_prefixes, select_rows
from motehelm_core.mote_state import MoteReader
from netmodel.delay_queue import DelayQueue, MessageDeliveries, merge_batches
from netmodel.deliveries import (
    DeliveryBatch,
    DeliveryStatus,
    LogicalTime,
    PacketBatch,
    drop_deliveries,
)
from netmodel.energy.battery import Batteries, get_mains_mask
from netmodel.energy.harvest import HarvestTrace
from netmodel.energy.meter import EnergyMeter
from netmodel.link_fault_selection import LinkFault
from netmodel.link_faults import apply_message_faults
from netmodel.mac.contention import ASLEEP, LISTEN_CHANNELS, ContentionMac
from netmodel.mac.duty_cycle import SLEEP_FRACTION
from netmodel.mac.link_layer import LinkLayer
from netmodel.mac.retransmission import IdealMac
from netmodel.message_accounting import collect_delivered, count_offered, validate_messages
from netmodel.messages import (
    Inbox,
    MessageBatch,
    NeighbourGraph,
    RadioUsage,
    SendResults,
)
from netmodel.metrics.counters import NetworkCounters
from netmodel.metrics.summary import ReplicaMetrics
from netmodel.metrics.trace import DeliveryTrace
from netmodel.phy.channel import Channel
from netmodel.phy.link_budget import build_link_budget
from netmodel.regions.boundary import ForeignDrops, share_link_faults, share_messages
from netmodel.regions.region import Region
from netmodel.routing.flooding import FloodingLayer
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import (
    build_halo,
    build_multi_hop_graph,
    build_topology,
    select_owned_links,
)
from netmodel.topology.layout import Layout, MeasuredLinks
from netmodel.topology.link_replay import LinkReplay
from netmodel.topology.propagation import has_powers

_ROUND_INDEX_ARRAY, _ROUND_COUNT_ARRAY = "shared/round", "shared/rounds"  # names in checkpoints


class Network:
    """R replicas of n motes, as one graph in which mote i of replica r has the index r × n + i.

    A round is `begin_round`, a fixed number of calls to `exchange_messages`, and `end_round`.
    A replica's results equal those of a network with only its seed.

    With a `region`, this is one part of a partitioned network, and its methods are collective.
    Per-mote arguments and results then have a row for each owned mote, and mote indices in messages
    stay global. The layers below this class use the local indices of the region's halo.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        layouts: Sequence[Layout],
        seeds: Sequence[int],
        measured: MeasuredLinks | None = None,
        *,
        radio_on: bool = True,
        usage: RadioUsage = RadioUsage(),  # noqa: B008  (it is immutable)
        trace: bool = False,
        region: Region | None = None,
        harvest: HarvestTrace | None = None,
    ) -> None:
        mote_counts = [len(layout.ids) for layout in layouts]
        if len(layouts) != len(seeds) or len(set(mote_counts)) != 1 or 0 in mote_counts:
            raise ValueError(
                f"layouts have the mote counts {mote_counts}, "
                f"expected {len(seeds)} equal positive counts, one per seed"
            )
        self.settings = settings
        self._motes_per_replica = mote_counts[0]
        self._max_message_bytes = settings.max_message_bytes
        self._is_radio_on, self._is_tracing = radio_on, trace
        region = region or Region.build_whole(sum(mote_counts))
        self._halo = halo = build_halo(settings, layouts[0], measured, region)
        local_topology = build_topology(settings, layouts, seeds, measured, halo)
        topology = local_topology.select_owned_links(halo)
        self._graph = topology.graph
        self._counters = NetworkCounters(
            len(seeds), len(halo.global_index), len(self._graph.sender)
        )
        budget = build_link_budget(settings, layouts, measured, halo)
        is_mains_powered = np.concatenate([get_mains_mask(settings, layout) for layout in layouts])
        self._batteries = Batteries(settings, halo.select_values(is_mains_powered), harvest)
        self._meter = EnergyMeter(
            settings, self._counters, self._batteries, budget.default_power_dbm, radio_on
        )
        self._channel = channel = Channel(
            settings, topology, self._counters, self._meter, budget, halo
        )
        topologies, self._contention = [topology], None
        if settings.contention != "none":
            interferers = build_topology(
                settings, layouts, seeds, measured, halo, includes_interferers=True
            )
            topologies.append(interferers.select_owned_links(halo))
            self._contention = ContentionMac(settings, usage, channel, topologies[-1])
        self.has_powers = has_powers(settings, measured)
        self._reports_rssi = usage.reads_rssi
        self._received_dbm = topology.received_dbm if settings.hops == 1 else np.empty(0)
        self._takes_options = settings.hops == 1 and (
            self.has_powers or settings.contention == "slotted"
        )
        link_layer = LinkLayer(
            settings, channel, self._contention or IdealMac(settings, usage, channel)
        )
        self._top_layer: LinkLayer | FloodingLayer = link_layer
        if settings.hops > 1:
            flood_graph, _ = select_owned_links(
                build_multi_hop_graph(local_topology.graph, settings.hops), halo
            )
            self._top_layer = FloodingLayer(settings, link_layer, flood_graph)
        self._controls: State = {}  # by local mote
        self._link_replay = None
        if measured is not None and measured.history is not None:
            self._link_replay = LinkReplay(settings, layouts[0], measured, topologies, halo)
        offsets, sender = top_graph = self._top_layer.fan_out.graph
        self._delay_queue = DelayQueue(top_graph, halo)
        self._foreign_drops = ForeignDrops(halo, self._counters)
        self._trace = DeliveryTrace(self._motes_per_replica)
        self._round_index = self._exchange_index = 0
        # Called with each exchange's deliveries, in local indices, once their statuses are final.
        self.delivery_observer: Callable[[MessageDeliveries, LogicalTime], None] | None = None
        self.neighbours = NeighbourGraph(
            np.append(offsets[:-1][halo.owned], offsets[-1]), halo.convert_to_global(sender)
        )
        self.set_seeds(seeds)

    @property
    def has_charge(self) -> np.ndarray:
        """Boolean per mote, False while its battery is empty."""
        return self._batteries.has_charge[self._halo.owned]

    @property
    def battery_j(self) -> np.ndarray | None:
        """A copy of each mote's charge, infinite on the mains. None if there are no batteries."""
        levels_j = self._batteries.get_levels_j()
        return None if levels_j is None else levels_j[self._halo.owned]

    @property
    def consumed_j(self) -> np.ndarray:
        """The energy that each mote has used in the completed rounds."""
        return self._meter.compute_energy(self._halo.owned).total_j

    @property
    def default_power_dbm(self) -> np.ndarray:
        """Each mote's `network.tx_power_dbm`."""
        return self._channel.budget.default_power_dbm[self._halo.owned]

    def set_mains_powered(self, mote_mask: np.ndarray) -> None:
        """Add motes to those of `network.mains_powered`, before the first round."""
        self._batteries.is_mains_powered[self._halo.owned] |= mote_mask
        self._batteries.update_levels()

    def set_controls(self, controls: State) -> None:
        """Replace some of the motes' own radio settings, before the round's first exchange."""
        for name, values in controls.items():
            self._controls[name] = self._halo.pad_values(values.copy())
        sleep_fraction = self._controls.get(SLEEP_FRACTION)
        self._channel.duty_cycle.sleep_fraction = sleep_fraction
        listen_fraction = None if sleep_fraction is None else 1 - sleep_fraction
        if self._contention is not None:
            self._contention.listen_channels = channels = self._controls.get(LISTEN_CHANNELS)
            if channels is not None:
                slot_fraction = (channels != ASLEEP).mean(axis=1)
                listen_fraction = slot_fraction * (
                    1 if listen_fraction is None else listen_fraction
                )
        self._meter.set_listen_fraction(listen_fraction)

    def set_seeds(self, seeds: Sequence[int]) -> None:
        """Key later random samples on `seeds`. The topology, including shadowing, is unchanged."""
        replica_count = len(self._counters.offered)
        if len(seeds) != replica_count:
            raise ValueError(f"seeds has length {len(seeds)}, expected {replica_count}")
        self._channel.set_seeds(list(seeds))
        if self._contention is not None:
            self._contention.set_seeds(list(seeds))

    def begin_round(
        self, round_index: int, is_active: np.ndarray, faults: Sequence[LinkFault] = ()
    ) -> None:
        """Start a round in which only active motes with charge transmit and receive."""
        self._round_index, self._exchange_index = int(round_index), 0
        has_new_links = self._link_replay and self._link_replay.begin_round(self._round_index)
        if has_new_links and self._contention is not None:
            self._contention.update_medium()
        halo = self._halo
        is_up = halo.share_values(halo.pad_values(np.logical_and(is_active, self.has_charge)))
        self._channel.begin_round(self._round_index, is_up, share_link_faults(halo, faults))

    def exchange_messages(self, messages: MessageBatch) -> Inbox:
        """Transmit `messages`, and return the deliveries that arrive in this exchange."""
        time = LogicalTime(self._round_index, self._exchange_index, 0)
        self._validate_batch(messages)
        messages, global_destination = share_messages(self._halo, messages, self._takes_options)
        packets = PacketBatch(messages.sender, messages.destination, messages.size)
        out_degree, offered = self._top_layer.fan_out.out_degree, self._counters.offered
        max_size = count_offered(packets, out_degree, self._motes_per_replica, offered)
        self._exchange_index += 1
        sender, options = messages.sender, messages.options
        deliveries, results = self._top_layer.send_packets(packets, max_size, time, options)
        age = np.zeros(len(sender), np.int32)
        offsets_db = np.zeros(len(sender), np.float32)
        if options is not None:
            offsets_db[:] = self._channel.compute_power_offsets_db(sender, options)
        batch = MessageDeliveries(deliveries, sender, age, offsets_db, messages.size, messages.data)
        if self._halo.is_partial:
            batch = self._defer_foreign_drops(batch, global_destination, time)
        if self._channel.faults:
            batch = self._apply_message_faults(batch, time)
        if self._delay_queue.batches and (delayed := self._delay_queue.batches.pop(time[:2], None)):
            is_down = ~self._channel.is_up[delayed.deliveries.receiver]
            drop_deliveries(delayed.deliveries, is_down, DeliveryStatus.RECEIVER_DOWN)
            batch = merge_batches([delayed, batch])
        inbox = self._record_deliveries(batch, time)
        if self._reports_rssi:
            inbox = inbox._replace(rssi_dbm=self._compute_rssi_dbm(inbox, batch.power_offset_db))
        if results is not None:
            is_owned = self._halo.is_owned[sender]
            inbox = inbox._replace(
                send_results=SendResults(*(column[is_owned] for column in results))
            )
        return inbox

    def end_round(self, update_counts: np.ndarray) -> None:
        """Account for the round's energy. `update_counts` has each mote's learner updates."""
        if len(update_counts) != (mote_count := len(self._halo.region.motes)):
            raise ValueError(
                f"update_counts has length {len(update_counts)}, expected {mote_count}"
            )
        self._meter.record_round(self._channel.is_up, self._halo.pad_values(update_counts))

    def synchronise_counters(self) -> None:
        """Move deferred counts to their regions. A partitioned `get_state` needs this first."""
        self._foreign_drops.flush_counts()

    def finish_run(self) -> None:
        """Drop the queued deliveries, and check that deliveries and energy are conserved."""
        for (_, exchange_index), batch in sorted(self._delay_queue.batches.items()):
            batch.deliveries.status[:] = DeliveryStatus.RUN_ENDED
            self._record_deliveries(batch, LogicalTime(self._round_index, exchange_index, 0))
        self._delay_queue.batches.clear()
        self.synchronise_counters()
        self._check_conservation()
        self._meter.check_balance(self._halo.owned)

    def _count_accounted(self) -> np.ndarray:
        """Return each replica's deliveries that are delivered, dropped or queued."""
        replica_count = len(self._counters.offered)
        queued_replicas = self._delay_queue.list_receivers() // self._motes_per_replica
        recorded = self._counters.status_counts.sum(axis=0).reshape(replica_count, -1).sum(axis=1)
        return recorded + np.bincount(queued_replicas, minlength=replica_count)

    def _check_conservation(self) -> None:
        offered, recorded = self._counters.offered, self._count_accounted()
        if not np.array_equal(offered, recorded):
            raise RuntimeError(
                f"{offered} deliveries were offered, but {recorded} were delivered or dropped"
            )

    def freeze_batteries(self) -> None:
        """Keep `has_charge` and `battery_j` constant until the next `set_state`."""
        self._batteries.is_frozen = True

    def _get_mote_arrays(self) -> State:
        return self._counters.get_mote_arrays() | self._meter.get_state_arrays()

    def _get_link_arrays(self) -> State:
        arrays = self._counters.get_link_arrays() | {"in_burst": self._channel.in_burst}
        return add_prefixes(links=arrays)

    def get_state(self) -> State:
        """Return the mutable state, which is valid until the next round. Zeros are omitted."""
        self._check_conservation()
        owned = self._halo.owned
        arrays = {name: array[owned] for name, array in self._get_mote_arrays().items()}
        arrays |= self._get_link_arrays()
        return {
            **{name: array for name, array in arrays.items() if array.any()},
            **self._delay_queue.get_state(),
            "links/counts": np.diff(self._graph.offsets)[owned].astype(np.int32),
            _ROUND_INDEX_ARRAY: np.array([self._round_index]),
            _ROUND_COUNT_ARRAY: self._counters.round_count.copy(),
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state` on a network with the same topology."""
        for name, array in self._get_mote_arrays().items():
            _restore_rows(array, self._halo.owned, state, name)
        for name, array in self._get_link_arrays().items():
            _restore_rows(array, slice(None), state, name)
        self._counters.round_count[:] = state[_ROUND_COUNT_ARRAY]
        for counter in self._counters.activity:
            counter.fill(0)
        self._round_index = int(state[_ROUND_INDEX_ARRAY][0])
        self._delay_queue.set_state(state)
        self._counters.offered[:] = self._count_accounted()
        self._trace = DeliveryTrace(self._motes_per_replica)
        self._meter.finish_restore()
        self._controls = {}  # the motes send theirs again
        self.set_controls({})

    def count_links(self, replica: int = 0) -> int:
        """Return the number of directed one-hop links."""
        return self._get_metrics(replica).count_links()

    def compute_totals(
        self, replica: int = 0, stop_rounds: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Return traffic, drops by cause, energy and deaths as JSON-compatible values.

        `stop_rounds` has, for the motes of all replicas, the round in which a fault stopped each
        permanently, or infinity.
        """
        return self._get_metrics(replica).compute_totals(stop_rounds)

    def build_mote_table(self, replica: int = 0) -> Columns:
        """Return each mote's delivery counts, energy and time per state."""
        return self._get_metrics(replica).build_mote_table()

    def build_link_reader(self, replica: int = 0) -> MoteReader:
        """Return a reader of each one-hop link's frame counts and energy, by receiver."""
        return self._get_metrics(replica).build_link_reader()

    def compute_digest(self, replica: int = 0) -> bytes:
        """Return a hash of the integer counters."""
        return self._get_metrics(replica).compute_digest()

    def drain_trace(self) -> Columns:
        """Return a row per delivery recorded since the last call, or no rows if `trace` is off."""
        return self._trace.drain_rows()

    def drain_outages(self) -> Columns:
        """Return a row for each mote that stopped or restarted under a harvest since the last call."""
        if not (events := self._batteries.drain_events()):
            return {}
        events = select_rows(events, self._halo.is_owned[events["mote"]])
        return events | {"mote": self._halo.convert_to_global(events["mote"]).astype(np.int64)}

    def _get_metrics(self, replica: int) -> ReplicaMetrics:
        return ReplicaMetrics(self._counters, self._meter, self._graph, self._halo, replica)

    def _compute_rssi_dbm(self, inbox: Inbox, power_offsets_db: np.ndarray) -> np.ndarray:
        if not len(self._received_dbm):
            return np.full(len(inbox.link_index), np.nan, np.float32)
        return self._received_dbm[inbox.link_index] + power_offsets_db[inbox.message_index]

    def _validate_batch(self, messages: MessageBatch) -> None:
        if not self._is_radio_on and len(messages.sender):
            raise ValueError("cannot send a message on a network with radio_on=False")
        packets = PacketBatch(messages.sender, messages.destination, messages.size)
        mote_counts = self._motes_per_replica, len(self._halo.region.owners)
        max_size = validate_messages(packets, len(messages.data), *mote_counts)
        if max_size > self._max_message_bytes:
            raise ValueError(
                f"a message of {max_size} bytes is too long: network.hardware sends at most "
                f"{self._max_message_bytes} bytes, with fragmentation"
            )

    def _defer_foreign_drops(
        self, batch: MessageDeliveries, global_destination: np.ndarray, time: LogicalTime
    ) -> MessageDeliveries:
        """Trace and remove the dropped unicasts to motes of other regions."""
        deliveries, foreign_rows = (
            batch.deliveries,
            self._foreign_drops.find_rows(batch, global_destination),
        )
        if not len(foreign_rows):
            return batch
        foreign = batch._replace(deliveries=deliveries.select_rows(foreign_rows))
        receiver = global_destination[foreign.deliveries.packet_index]
        self._foreign_drops.add_drops(foreign.deliveries.status, receiver)
        if self._is_tracing:
            self._trace.record_batch(
                foreign, self._halo.convert_to_global(batch.sender), receiver, time
            )
        return batch._replace(
            deliveries=DeliveryBatch(*(np.delete(column, foreign_rows) for column in deliveries))
        )

    def _apply_message_faults(
        self, batch: MessageDeliveries, time: LogicalTime
    ) -> MessageDeliveries:
        """Corrupt, duplicate and delay deliveries, and return those that are not delayed."""
        result = apply_message_faults(self._channel.faults, batch, time, self._halo.global_index)
        if result is None:
            return batch
        batch, delay_rounds, duplicate_receivers = result
        np.add.at(self._counters.offered, duplicate_receivers // self._motes_per_replica, 1)
        for delay in np.unique(delay_rounds[delay_rounds > 0]).tolist():
            delayed = batch.select_deliveries(delay_rounds == delay)
            delayed.age_rounds[:] = delay
            self._delay_queue.enqueue_batch(delayed, time.round_index + delay, time.exchange_index)
        return batch._replace(deliveries=batch.deliveries.select_rows(delay_rounds == 0))

    def _record_deliveries(self, batch: MessageDeliveries, time: LogicalTime) -> Inbox:
        """Count and trace the final status of each delivery, and return the successful ones."""
        if self.delivery_observer is not None:
            self.delivery_observer(batch, time)
        if self._is_tracing:
            sender, receiver = map(
                self._halo.convert_to_global, (batch.sender, batch.deliveries.receiver)
            )
            self._trace.record_batch(batch, sender, receiver, time)
        deliveries = batch.deliveries
        links, messages = np.empty_like(deliveries.link_index), np.empty_like(deliveries.receiver)
        count = collect_delivered(deliveries, self._counters.status_counts, links, messages)
        return Inbox(links[:count], messages[:count], batch.age_rounds, batch.size, batch.data)


def _restore_rows(array: np.ndarray, rows: np.ndarray | slice, state: State, name: str) -> None:
    """Write `state[name]` to `rows` of `array`, and zeros elsewhere or if `state` omits it."""
    if name not in state:
        if array.any():  # so that unused counters stay out of resident memory
            array.fill(0)
    elif state[name].shape == (expected_shape := array[rows].shape):
        values = state[name].copy()  # which may be a view of `array`
        array.fill(0)
        array[rows] = values
    else:
        raise ValueError(
            f"checkpoint array {name!r} has shape {state[name].shape}, expected {expected_shape}"
        )
