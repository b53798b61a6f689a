"""The baselines `etx` and `min-hop`: each mote forwards to its parent in a shortest-path tree."""

from typing import ClassVar

import numpy as np

from actors.learners.base import GroupSpec, Outbox, RoundContext
from actors.motes.message_format import MessageField
from actors.motes.settings import MoteSettings
from actors.routers import route_table
from actors.routers.forwarding import ForwardingLearner
from actors.routers.link_estimator import resume_links
from actors.routers.packet_queue import DESTINATION, PacketBatch
from actors.routers.route_table import Neighbours, RouteMetric, Routes
from actors.routers.send_policy import apply_send_policy

COST_FIELD = MessageField("cost", minimum=0, role="route-cost", cost_scale=route_table.COST_SCALE)


class EtxRouter(ForwardingLearner):
    """A collection tree: a link costs its expected transmission count (De Couto et al.)."""

    metric: ClassVar = RouteMetric(
        max_hop_etx=1.0, switch_margin=0.5, beacon_margin=1.5, beacon_margin_share=0.1
    )
    piggybacked_fields = (COST_FIELD,)
    silenced_fields: ClassVar[tuple[MessageField, ...]] = (COST_FIELD,)

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        column_count = self.destination_count
        self.routes = self.arrays.add_mote_tuple(Routes, column_count)
        costs = self.arrays.add_link_array("cost", np.float32(np.inf), column_count)
        self.neighbours = Neighbours(self.link_offsets, self.estimates.etx, costs)
        self.next_hop = self.routes.parent  # as `Routes.parent`; a subclass may replace it
        self._tables = self.routes, self.neighbours, self.timers
        self._is_stale = np.zeros(self.mote_count, bool)  # all false between rounds

    @classmethod
    def get_control_fields(cls, destination_count: int) -> tuple[MessageField, ...]:
        return (COST_FIELD,) * destination_count

    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        self._is_stale[batch.mote] = context.is_learning
        links = route_table.get_parent_links(self.next_hop, self.link_offsets, batch)
        apply_send_policy(self.estimates, *self.group_spec.neighbours, batch, links)
        return links

    def get_q_values(self) -> tuple[np.ndarray, np.ndarray]:
        link_costs = route_table.get_link_costs(self.estimates.etx, self.metric.max_hop_etx)
        q_values = (link_costs[:, None] + self.neighbours.cost).astype(np.float32)
        return q_values, self.get_next_hop_mask()

    def get_next_hop_mask(self) -> np.ndarray:
        offsets = np.arange(len(self.link_mote)) - self.link_offsets[self.link_mote]
        return self.next_hop[self.link_mote] == offsets[:, None]

    def build_data_outbox(
        self, context: RoundContext, batch: PacketBatch, rows: np.ndarray, destinations: np.ndarray
    ) -> Outbox:
        entries = batch.mote, batch.fields[:, DESTINATION]
        costs = np.maximum(self.routes.cost[entries], self.routes.advertised_cost[entries])
        rows[:, -1] = route_table.encode_costs(costs)
        return Outbox(batch.mote, rows, destinations)

    def build_control_outbox(self, context: RoundContext, beacon_motes: np.ndarray) -> Outbox:
        self._is_stale[beacon_motes] = True
        rows = [self.timers.number[beacon_motes], *self.advertise_values(context, beacon_motes)]
        return Outbox(beacon_motes, np.column_stack(rows))

    def advertise_values(self, context: RoundContext, motes: np.ndarray) -> list[np.ndarray]:
        """Return the columns of the beacons of `motes`, as `get_control_fields` declares them."""
        costs = self.routes.advertised_cost[motes] = self.routes.cost[motes]
        return [route_table.encode_costs(costs)]

    def learn_from_data(self, context: RoundContext, links: np.ndarray, rows: np.ndarray) -> None:
        receivers = self.link_mote[links]
        route_table.validate_data_path(*self._tables, receivers, links, rows)
        self._is_stale[receivers] = True

    def learn_from_control(
        self, context: RoundContext, links: np.ndarray, rows: np.ndarray
    ) -> None:
        receivers = self.link_mote[links]
        route_table.store_beacon_costs(*self._tables, receivers, links, rows)
        self._is_stale[receivers] = True

    def update_policy(self, context: RoundContext) -> None:
        (motes,) = self._is_stale.nonzero()
        if len(motes):
            self._is_stale[motes] = False
            resume_links(self.estimates, self.link_offsets, motes, context.round_index)
            self.update_routes(context, motes)

    def update_routes(self, context: RoundContext, motes: np.ndarray) -> None:
        route_table.update_routes(*self._tables, self.metric, self.queues.address, motes)


class MinHopRouter(EtxRouter):
    """The fewest hops over the links that work; a poor link is a last resort."""

    metric = RouteMetric(
        max_hop_etx=4.0, switch_margin=0.0, beacon_margin=0.5, beacon_margin_share=0.0
    )
