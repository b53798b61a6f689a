"""The public interface of a user's router, and its adapter to the routers' shared machinery."""

from typing import ClassVar, NamedTuple

import numpy as np

from actors.learners.base import GroupSpec, RoundContext
from actors.learners.per_mote import Learner, Mote
from actors.learners.per_mote_adapter import PerMoteAdapter
from actors.motes.message_format import MessageField
from actors.motes.neighbour_table import NEVER
from actors.motes.settings import LEARNING_KEYS, MoteSettings
from actors.routers import packet_queue
from actors.routers.distance_vector import COST_FIELD, EtxRouter
from actors.routers.packet_queue import UNROUTABLE, PacketBatch
from actors.routers.route_table import MIN_PROGRESS
from actors.routers.send_policy import apply_send_policy
from actors.worlds.base import Observations
from motehelm_core.arrays import Columns, State, add_prefixes, select_prefix
from motehelm_core.custom_classes import configure_class
from motehelm_core.errors import InputError
from motehelm_core.key_usage import KeyUse, declare_keys

_BATTERY_FIELD = MessageField("battery_percent", 0, 100)
_BEACON_STEP_PERCENT = 2  # the change of charge that triggers a beacon


class Route(NamedTuple):
    """What a mote knows of the way to a packet's destination by one neighbour."""

    neighbour: str
    etx: float  # the expected transmissions to that neighbour, from acknowledgements and beacons
    cost: float  # the ETX from there to the destination, as the neighbour last advertised it
    battery_share: float  # of the neighbour, from 0 to 1, as last advertised; 1 on the mains
    is_nearer: bool  # choosing only such routes avoids loops; at least one route is


class Packet(NamedTuple):
    origin: str
    destination: str | None  # None for any sink
    hop_count: int
    age_rounds: int
    routes: list[Route]  # never empty


class Router(Learner):
    """The base class of a user's router. Each mote has an instance, whose attributes are its state.

    Class attributes that are numbers or strings are its settings. `start` and `learn` are optional.
    """

    def select_next_hop(self, mote: Mote, packet: Packet) -> str | None:
        """Return the id of one of `mote.neighbours`, or None to requeue the packet."""
        raise NotImplementedError

    def act(self, mote: Mote) -> int:
        return 1


class _RouterInstances(PerMoteAdapter):
    """Holds the instances. It sends nothing, but learns of each neighbour that is heard."""

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        return EtxRouter.get_exchange_count(settings)  # so that the radio's controls are available

    def add_neighbours(self, links: np.ndarray) -> None:
        """Add the senders of `links` to `mote.neighbours`, but not to `mote.heard`."""
        self._mailbox.neighbour_table.sent_round[links] = NEVER + 1

    def select_next_hop(self, mote_index: int, packet: Packet) -> str | None:
        router = self._instances[mote_index]
        assert isinstance(router, Router)
        return router.select_next_hop(self._motes[mote_index], packet)


class RouterAdapter(EtxRouter):
    """The ETX tree supplies the costs, and the user's class selects each next hop."""

    instances_class: ClassVar[type[_RouterInstances]]
    silenced_fields = (COST_FIELD, _BATTERY_FIELD)

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self._instances = self.instances_class(settings, group_spec)
        self.controls, self.counters = self._instances.controls, self._instances.counters
        self._advertised_percent = self.arrays.add_mote_array("battery_percent", np.int8(100))
        self._neighbour_percent = self.arrays.add_link_array("battery_percent", np.int8(100))
        self._mote_ids = group_spec.mote_ids.astype(object)
        self._neighbour_ids = self._mote_ids[self.link_neighbour % len(self._mote_ids)]

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        keys = [key for key in LEARNING_KEYS if key not in ("use_state", "memory_rounds")]
        return [*super().declare_keys(settings), *declare_keys("motes", ["options", *keys])]

    @classmethod
    def get_control_fields(cls, destination_count: int) -> tuple[MessageField, ...]:
        return *super().get_control_fields(destination_count), _BATTERY_FIELD

    def select_actions(self, context: RoundContext) -> np.ndarray:
        return self._instances.select_actions(context)

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        super().set_observations(context, observations)
        self._instances.set_observations(context, observations)

    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        """The user's class is not asked about a packet that is being retried, or has no route."""
        has_route = super().select_links(context, batch) != UNROUTABLE
        links = np.full(len(batch.mote), UNROUTABLE)
        policy_inputs = self.estimates, *self.group_spec.neighbours, batch
        apply_send_policy(*policy_inputs, links)
        for row in np.flatnonzero(has_route & (links == UNROUTABLE)).tolist():
            links[row] = self._select_link(context, batch.mote[row], batch.fields[row].tolist())
        apply_send_policy(*policy_inputs, links)
        return links

    def _select_link(self, context: RoundContext, mote: int, fields: list[int]) -> int:
        links = slice(*self.link_offsets[mote : mote + 2].tolist())
        destination = fields[packet_queue.DESTINATION]
        packet = Packet(
            self._mote_ids[fields[packet_queue.ORIGIN]],
            self._mote_ids[destination] if self.destination_count > 1 else None,
            fields[packet_queue.HOP_COUNT],
            context.round_index - fields[packet_queue.CREATED_ROUND],
            self._list_routes(mote, links, destination),
        )
        next_hop = self._instances.select_next_hop(mote, packet)
        if next_hop is None:
            return UNROUTABLE
        neighbour_ids = self._neighbour_ids[links].tolist()
        if isinstance(next_hop, str | int) and str(next_hop) in neighbour_ids:
            link = links.start + neighbour_ids.index(str(next_hop))
            if self.estimates.beacon_number[link]:
                return link
        raise InputError(
            f"{self.instances_class.custom_class.__name__}.select_next_hop returned {next_hop!r} "
            f"at mote {self.group_spec.get_mote_id(mote)} in round {context.round_index}, "
            "expected None or an id in mote.neighbours"
        )

    def _list_routes(self, mote: int, links: slice, destination: int) -> list[Route]:
        etx, costs = self.estimates.etx[links], self.neighbours.cost[links, destination]
        is_nearer = costs < self.routes.advertised_cost[mote, destination] - MIN_PROGRESS
        is_nearer[self.routes.parent[mote, destination]] = True
        shares = self._neighbour_percent[links] / 100
        is_usable = np.isfinite(etx + costs)
        columns = self._neighbour_ids[links], etx, costs, shares, is_nearer
        return list(map(Route, *(column[is_usable].tolist() for column in columns), strict=True))

    def _get_battery_percent(self, context: RoundContext, motes: np.ndarray) -> np.ndarray:
        battery_j = context.battery_j[motes]
        shares = np.ones(len(motes))
        np.divide(battery_j, self.group_spec.battery_capacity_j, shares, where=battery_j < np.inf)
        return np.ceil(100 * shares).astype(np.int64)

    def advertise_values(self, context: RoundContext, motes: np.ndarray) -> list[np.ndarray]:
        percent = self._advertised_percent[motes] = self._get_battery_percent(context, motes)
        return [*super().advertise_values(context, motes), percent]

    def learn_from_control(
        self, context: RoundContext, links: np.ndarray, rows: np.ndarray
    ) -> None:
        super().learn_from_control(context, links, rows)
        self._neighbour_percent[links] = rows[:, -1].clip(0, 100)
        self._instances.add_neighbours(links[self.estimates.beacon_number[links] > 0])

    def update_routes(self, context: RoundContext, motes: np.ndarray) -> None:
        super().update_routes(context, motes)
        change = self._get_battery_percent(context, motes) - self._advertised_percent[motes]
        self.timers.due_round[motes[abs(change) >= _BEACON_STEP_PERCENT]] = 0

    def update_policy(self, context: RoundContext) -> None:
        super().update_policy(context)
        self._instances.update_policy(context)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        super().reset_motes(mote_mask)
        self._instances.reset_motes(mote_mask)

    def build_table(self) -> Columns:
        return {}

    def get_state(self) -> State:
        """The table is the attributes of the instances, as for a user's learner."""
        state = self._instances.get_state()
        table = select_prefix(state, "table")
        others = {name: array for name, array in state.items() if not name.startswith("table/")}
        return super().get_state() | add_prefixes(instances=others, table=table)

    def set_state(self, state: State) -> None:
        super().set_state(state)
        table = add_prefixes(table=select_prefix(state, "table"))
        self._instances.set_state(select_prefix(state, "instances") | table)

    def drain_logs(self) -> Columns:
        return self._instances.drain_logs()


def create_adapter_class(custom_class: type[Router]) -> type[RouterAdapter]:
    for name in ("act", "talk"):
        if getattr(custom_class, name) is not getattr(Router, name):
            raise InputError(
                f"motes.learner: {custom_class.__name__} defines {name}, but a motehelm.Router "
                "has only select_next_hop, start and learn"
            )
    instances_class = configure_class(_RouterInstances, {"custom_class": custom_class})
    return configure_class(RouterAdapter, {"instances_class": instances_class})
