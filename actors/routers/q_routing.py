"""`q-routing` (Boyan and Littman): each mote learns the delivery time by each neighbour."""

from typing import Any, ClassVar

import numpy as np

from actors.learners.base import GroupSpec, Outbox, RoundContext
from actors.motes.message_format import MessageField
from actors.motes.settings import MoteSettings
from actors.routers import delay_table
from actors.routers.delay_table import DelayTable
from actors.routers.distance_vector import COST_FIELD
from actors.routers.forwarding import ForwardingLearner
from actors.routers.link_estimator import resume_links
from actors.routers.packet_queue import PacketBatch
from actors.routers.send_policy import apply_send_policy
from motehelm_core.key_usage import KeyUse, declare_keys
from netmodel.messages import BROADCAST, SendResults


class QRouter(ForwardingLearner):
    """The receiver of a packet returns its own estimate in a unicast with the beacon number 0.

    Beacons only announce a mote to its neighbours.
    """

    default_settings: ClassVar[dict[str, Any]] = {"step_size": 0.5}
    silenced_fields = (COST_FIELD,)

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self._table = DelayTable(
            self.link_offsets,
            self.estimates.etx,
            q=self.arrays.add_link_array("q", np.float32(0), self.destination_count),
            hop_delay=self.arrays.add_link_array(
                "hop_delay", np.float32(0), self.destination_count
            ),
        )
        self._feedback = np.zeros(0, np.int32), np.zeros((0, 3), np.int64)  # links and messages

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return [*super().declare_keys(settings), *declare_keys("motes", ["step_size"])]

    @classmethod
    def get_control_fields(cls, destination_count: int) -> tuple[MessageField, ...]:
        return MessageField("destination", role="label"), COST_FIELD

    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        round_index = context.round_index
        if context.is_learning:
            resume_links(self.estimates, self.link_offsets, batch.mote, round_index)
        links = delay_table.select_links(self._table, batch, self.group_spec.rng_keys, round_index)
        apply_send_policy(self.estimates, *self.group_spec.neighbours, batch, links)
        return links

    def get_q_values(self) -> tuple[np.ndarray, np.ndarray]:
        q_values = np.where(np.isfinite(self.estimates.etx[:, None]), self._table.q, np.inf)
        return q_values, delay_table.find_greedy_links(self._table)

    def learn_from_sends(
        self, context: RoundContext, batch: PacketBatch, links: np.ndarray, results: SendResults
    ) -> None:
        step_size = self.settings.step_size
        delay_table.record_delays(
            self._table, batch, links, *results, context.round_index, step_size
        )

    def learn_from_data(self, context: RoundContext, links: np.ndarray, rows: np.ndarray) -> None:
        receivers, address = self.link_mote[links], self.queues.address
        self._feedback = delay_table.build_feedback(self._table, address, receivers, links, rows)

    def build_control_outbox(self, context: RoundContext, beacon_motes: np.ndarray) -> Outbox:
        links, rows = self._feedback
        self._feedback = links[:0], rows[:0]
        senders, destinations = self.link_mote[links], self.link_neighbour[links]
        if not len(beacon_motes):
            return Outbox(senders, rows, destinations)
        beacons = np.zeros((len(beacon_motes), rows.shape[1]), np.int64)
        beacons[:, 0] = self.timers.number[beacon_motes]
        senders = np.r_[senders, beacon_motes]
        destinations = np.r_[destinations, np.full(len(beacons), BROADCAST)]
        order = senders.argsort(stable=True)
        return Outbox(senders[order], np.vstack([rows, beacons])[order], destinations[order])

    def learn_from_control(
        self, context: RoundContext, links: np.ndarray, rows: np.ndarray
    ) -> None:
        delay_table.apply_feedback(self._table, links, rows, self.settings.step_size)
