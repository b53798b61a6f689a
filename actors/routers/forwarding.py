"""What all routers share: queues, acknowledgements, link estimates and beacon timers."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.settings import MoteSettings
from actors.routers import link_estimator, packet_queue
from actors.routers.beacon_timer import BeaconTimers, fire_timers
from actors.routers.link_estimator import LinkEstimates
from actors.routers.packet_queue import PacketBatch, QueueLimits, Queues
from actors.worlds.base import Observations
from actors.worlds.settings import WorldSettings
from actors.worlds.traffic import events
from motehelm_core.arrays import Columns, State, add_prefixes
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse, declare_keys
from netmodel.messages import SendResults
from netmodel.settings import NetworkSettings

DATA_EXCHANGE, CONTROL_EXCHANGE = range(2)

_MAX_VALUE = 2.0**53
_HEADER_NAMES = ("origin", "created_round", "sequence", "destination", "hop_count", "payload")
HEADER_FIELDS = tuple(MessageField(name, role="label") for name in _HEADER_NAMES)
BEACON_NUMBER_FIELD = MessageField("beacon_number", role="label")


class ForwardingLearner(ArrayLearner):
    """A router. A subclass selects each packet's next hop, and defines the control messages.

    The first exchange of a round has the data messages, and the second the control messages.
    Each is a row of integers. A link index names the neighbour from which that link comes.
    """

    traffic: ClassVar[WorldSettings]  # the world sets it
    piggybacked_fields: ClassVar[tuple[MessageField, ...]] = ()  # of a data message
    silenced_fields: ClassVar[tuple[MessageField, ...]] = ()  # those that `motes.silenced` zeroes

    forwards_packets = True
    exchanges = 2
    listens_when_greedy = True
    reads_send_results = True
    silences_messages = True
    updates_per_round = 0  # a router computes for each frame, which `cpu_message_s` covers

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self.link_offsets, self.link_neighbour = group_spec.neighbours
        self.estimates = self.arrays.add_link_tuple(LinkEstimates)
        self.timers = self.arrays.add_mote_tuple(BeaconTimers)
        motes_per_replica = len(group_spec.mote_ids)
        self.destination_count = self.traffic.count_destinations(motes_per_replica)
        self.limits = QueueLimits(
            motes_per_replica,
            self.destination_count,
            self.traffic.hop_limit,
            self.traffic.queues_new_packets,
        )
        self.queues = self._create_queues()
        self._events = events.EventBuffer.create_empty()
        formats = self._get_formats(motes_per_replica)
        self._row_lengths = [len(message_format.fields) for message_format in formats]
        self._silence_masks = [
            np.array([field not in self.silenced_fields for field in message_format.fields])
            for message_format in formats
        ]

    def _create_queues(self) -> Queues:
        spec, mote_count = self.group_spec, self.mote_count
        address = np.where(spec.initial_states == events.SINK_STATE, 0, -1)
        if self.traffic.destination == "random":
            address = spec.mote_indices % len(spec.mote_ids)
        shape = (mote_count, self.traffic.queue_capacity, packet_queue.FIELD_COUNT)
        return Queues(
            packets=np.zeros(shape, np.int32),
            head=np.zeros(mote_count, np.int32),
            length=np.zeros(mote_count, np.int32),
            is_unroutable=self.arrays.add_mote_array("is_unroutable", np.False_),
            signatures=self.arrays.add_mote_array(
                "signatures", np.uint32(0), packet_queue.SIGNATURE_COUNT
            ),
            global_index=spec.mote_indices.astype(np.int64),
            address=address.astype(np.int32),
        )

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return declare_keys("motes", ["beacon_rounds", "silenced"])

    @classmethod
    def check_settings(
        cls, motes: MoteSettings, world: WorldSettings, network: NetworkSettings
    ) -> None:
        if not hasattr(cls, "traffic"):
            raise InputError(
                f'motes.learner: the router {motes.learner} needs world.kind = "traffic"'
            )
        if motes.tables is not None:
            raise InputError("motes.tables: a router learns its links in each run, and loads none")
        if network.hops > 1:
            raise InputError(
                f"network.hops = {network.hops}: a router forwards packets itself, so it needs 1"
            )

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        return {"state"}

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        return cls._get_formats(limits.mote_count)

    @classmethod
    def _get_formats(cls, mote_count: int) -> tuple[MessageFormat, ...]:
        """The format of each exchange."""
        control_fields = cls.get_control_fields(cls.traffic.count_destinations(mote_count))
        return (
            MessageFormat("data", HEADER_FIELDS + cls.piggybacked_fields, DATA_EXCHANGE),
            MessageFormat("control", (BEACON_NUMBER_FIELD, *control_fields), CONTROL_EXCHANGE),
        )

    @classmethod
    @abstractmethod
    def get_control_fields(cls, destination_count: int) -> tuple[MessageField, ...]:
        """The fields of a control message, after its beacon number."""

    @abstractmethod
    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        """Return the link to each packet's next hop, or `HOLD` or `UNROUTABLE`, as int64."""

    @abstractmethod
    def get_q_values(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each link's cost to each destination, and a mask of the greedy next hops."""

    def build_data_outbox(
        self, context: RoundContext, batch: PacketBatch, rows: np.ndarray, destinations: np.ndarray
    ) -> Outbox:
        """`batch` has the packets that are sent. An override fills the piggybacked fields."""
        return Outbox(batch.mote, rows, destinations)

    @abstractmethod
    def build_control_outbox(self, context: RoundContext, beacon_motes: np.ndarray) -> Outbox:
        """Return the control messages, including a broadcast from each of `beacon_motes`."""

    def learn_from_sends(
        self, context: RoundContext, batch: PacketBatch, links: np.ndarray, results: SendResults
    ) -> None:
        """`batch` and `links` match `results`. The link estimates are up to date."""

    @abstractmethod
    def learn_from_data(self, context: RoundContext, links: np.ndarray, rows: np.ndarray) -> None:
        """`links` and `rows` have an entry for each intact data message that was delivered."""

    @abstractmethod
    def learn_from_control(
        self, context: RoundContext, links: np.ndarray, rows: np.ndarray
    ) -> None:
        """`links` and `rows` have an entry for each control message that was delivered."""

    def select_actions(self, context: RoundContext) -> np.ndarray:
        return np.ones(self.mote_count, np.uint8)

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        if not context.is_active.all():
            self._drop_packets(context.battery_j <= 0)
        counts = (observations.state & events.MAX_NEW_PACKETS) * context.is_active
        (motes,) = counts.nonzero()
        self._send_limits = self.traffic.service_rate + (
            0 if self.traffic.queues_new_packets else counts.astype(np.int32)
        )
        buffer = self._reserve_events(2 * counts.sum().item())
        packet_queue.enqueue_generated(
            self.queues, self.limits, motes, observations.state, context.round_index, buffer
        )

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        if exchange_index == CONTROL_EXCHANGE:
            is_sending = context.is_active & context.is_learning
            schedule = context.round_index, self.settings.beacon_rounds
            motes = fire_timers(self.timers, self.group_spec.rng_keys, is_sending, *schedule)
            return self.build_control_outbox(context, motes)
        counts = np.minimum(self.queues.length, self._send_limits) * context.is_active
        batch = self._batch = packet_queue.copy_packets(self.queues, counts, True)
        links = self._links = self.select_links(context, batch)
        (sent_rows,) = (links >= 0).nonzero()
        if len(sent_rows) < len(links):
            batch, links = (
                PacketBatch(batch.mote[sent_rows], batch.fields[sent_rows]),
                links[sent_rows],
            )
        self._sent = batch, links
        rows = packet_queue.build_data_rows(batch.fields, self._row_lengths[DATA_EXCHANGE])
        return self.build_data_outbox(context, batch, rows, self.link_neighbour[links])

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        rows = inbox.messages.to_rows(self._row_lengths[exchange_index])
        rows = rows.clip(-_MAX_VALUE, _MAX_VALUE).astype(np.int64)  # a fault can send any number
        if self.settings.silenced:
            rows *= self._silence_masks[exchange_index]
        links, messages = inbox.link_index, inbox.message_index
        if inbox.age_rounds.any():
            is_recent = inbox.age_rounds[messages] <= events.MAX_MESSAGE_AGE_ROUNDS
            links, messages = links[is_recent], messages[is_recent]
        rows = rows.take(messages, axis=0)
        if exchange_index == DATA_EXCHANGE:
            self._settle_sends(context, inbox)
            self._receive_data(context, links, rows)
        elif context.is_learning and len(links):
            link_estimator.record_beacons(self.estimates, links, rows[:, 0].copy())
            self.learn_from_control(context, links, rows)

    def _settle_sends(self, context: RoundContext, inbox: DecodedInbox) -> None:
        assert inbox.send_results is not None
        results, (batch, links) = inbox.send_results, self._sent
        if context.is_learning and len(links):
            link_estimator.record_sends(self.estimates, links, *results, context.round_index)
            self.learn_from_sends(context, batch, links, results)
        buffer = self._reserve_events(len(self._links))
        packet_queue.settle_packets(
            self.queues, self.limits, self._batch, self._links, self.link_neighbour, results, buffer
        )

    def _receive_data(self, context: RoundContext, links: np.ndarray, rows: np.ndarray) -> None:
        buffer = self._reserve_events(2 * len(links))
        is_intact = packet_queue.enqueue_received(
            self.queues,
            self.limits,
            self.link_mote[links],
            rows,
            context.is_discarding,
            context.round_index,
            buffer,
        )
        if not is_intact.all():
            links, rows = links[is_intact], rows[is_intact]
        if context.is_learning:
            self.learn_from_data(context, links, rows)

    def update_policy(self, context: RoundContext) -> None:
        """A router learns as results and messages arrive."""

    def _reserve_events(self, event_count: int) -> events.EventBuffer:
        self._events = self._events.reserve_rows(event_count)
        return self._events

    def drain_reports(self) -> np.ndarray:
        return self._events.drain_rows()

    def _drop_packets(self, mote_mask: np.ndarray) -> None:
        batch = packet_queue.copy_packets(self.queues, self.queues.length * mote_mask, True)
        buffer = self._reserve_events(len(batch.mote))
        packet_queue.report_drops(self.queues, self.limits, batch, events.MOTE_DOWN, buffer)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self._drop_packets(mote_mask)
        self.arrays.reset_motes(mote_mask)

    def get_state(self) -> State:
        counts = self.queues.length.copy()
        packets = packet_queue.copy_packets(self.queues, counts, False).fields
        queue = {"counts": counts, "packets": packets}
        return self.arrays.get_state() | add_prefixes(queue=queue, table=self.build_table())

    def build_table(self) -> Columns:
        """A row for each neighbour that a mote has heard. It is derived from the other state."""
        has_received = self.estimates.beacon_number > 0
        q_values, is_next_hop = self.get_q_values()
        return {
            "counts": np.bincount(self.link_mote[has_received], minlength=self.mote_count),
            "neighbour_index": self.link_neighbour[has_received] % self.limits.motes_per_replica,
            "etx": self.estimates.etx[has_received],
            "q": q_values[has_received],
            "is_next_hop": is_next_hop[has_received],
        }

    def set_state(self, state: State) -> None:
        self.arrays.set_state(state)
        queues = self.queues
        queues.head[:], queues.length[:] = 0, state["queue/counts"]
        is_used = np.arange(queues.packets.shape[1]) < queues.length[:, None]
        queues.packets[is_used] = state["queue/packets"]

    def describe_mote(self, mote_index: int) -> dict[str, Any]:
        """The queue's length and, if all packets go to the sinks, the cost by each neighbour."""
        description: dict[str, Any] = {"queue_length": int(self.queues.length[mote_index])}
        if self.destination_count == 1:
            links = np.flatnonzero((self.link_mote == mote_index) & np.isfinite(self.estimates.etx))
            mote_ids = self.group_spec.mote_ids
            ids = mote_ids[self.link_neighbour[links] % len(mote_ids)]
            q_values, is_next_hop = (values[links, 0] for values in self.get_q_values())
            description["next_hop"] = next(iter(ids[is_next_hop].tolist()), None)
            description["route_costs"] = dict(zip(ids.tolist(), q_values.tolist(), strict=True))
        return description
