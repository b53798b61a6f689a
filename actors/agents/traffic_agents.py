"""Agents that select a packet's next hop, or its slot, on top of the protocol of `min-hop`.

The last action is to wait. An action that the mask excludes has the same effect.
"""

import math
from abc import abstractmethod

import numpy as np

from actors.agents.base import AgentLearner, ObservationField, Readings
from actors.learners.base import GroupSpec, Outbox, RoundContext
from actors.motes.settings import MoteSettings
from actors.routers import packet_queue
from actors.routers.aloha_q import AlohaQRouter
from actors.routers.distance_vector import MinHopRouter
from actors.routers.packet_queue import DESTINATION, HOLD, UNROUTABLE, PacketBatch
from actors.routers.route_table import get_parent_links
from actors.routers.send_policy import apply_send_policy
from netmodel.messages import SendOptions, SendResults


class _TrafficAgents(AgentLearner, MinHopRouter):
    decides_after_sensing = True

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        # Of the first packet of each mote's queue, in the last round.
        self._is_acknowledged = self.arrays.add_mote_array("is_acknowledged", np.False_)
        self._is_unacknowledged = self.arrays.add_mote_array("is_unacknowledged", np.False_)

    def list_fields(self) -> list[ObservationField]:
        return [
            ObservationField("action_mask", self.action_count),
            ObservationField("down"),
            ObservationField("battery"),
            ObservationField("queue_length", high=math.inf),
            ObservationField("acknowledged"),
            ObservationField("unacknowledged"),
        ]

    @abstractmethod
    def write_packet_fields(self, rows: np.ndarray, batch: PacketBatch, round_index: int) -> None:
        """`batch` has the first packet of each active mote that has one."""

    def write_fields(self, rows: np.ndarray, readings: Readings) -> None:
        columns = self.field_slices
        rows[:, columns["action_mask"].stop - 1] = 1
        rows[:, columns["queue_length"].start] = self.queues.length
        rows[:, columns["acknowledged"].start] = self._is_acknowledged
        rows[:, columns["unacknowledged"].start] = self._is_unacknowledged
        counts = np.minimum(self.queues.length, 1) * readings.is_active
        batch = packet_queue.copy_packets(self.queues, counts, False)
        self.write_packet_fields(rows, batch, readings.round_index)

    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        self._is_acknowledged[:] = self._is_unacknowledged[:] = False
        return super().select_links(context, batch)

    def learn_from_sends(
        self, context: RoundContext, batch: PacketBatch, links: np.ndarray, results: SendResults
    ) -> None:
        motes, rows = np.unique(batch.mote, return_index=True)
        self._is_acknowledged[motes] = results.is_acknowledged[rows]
        self._is_unacknowledged[motes] = ~results.is_acknowledged[rows]

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        super().reset_motes(mote_mask)
        self.reset_inbox(mote_mask)


class NextHopAgents(_TrafficAgents):
    """Action j sends to the mote's j-th neighbour."""

    @property
    def action_count(self) -> int:
        return self.spec.neighbour_count + 1

    def list_fields(self) -> list[ObservationField]:
        neighbour_count, destination_count = self.spec.neighbour_count, self.destination_count
        return [
            *super().list_fields(),
            ObservationField("destination", destination_count if destination_count > 1 else 0),
            ObservationField("hop_count", high=math.inf),
            ObservationField("packet_age_rounds", high=math.inf),
            ObservationField("min_hop", self.action_count),
            ObservationField("extra_hops", neighbour_count, math.inf, -math.inf),
            ObservationField("etx", neighbour_count, math.inf),
        ]

    def _find_valid_links(self, batch: PacketBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each packet's links by action, a mask of the valid ones, and min-hop's link."""
        first_links = self.link_offsets[batch.mote, None]
        links = first_links + np.arange(self.spec.neighbour_count)
        is_valid = links < self.link_offsets[batch.mote + 1, None]
        row_index, _ = is_valid.nonzero()
        present_links, destinations = links[is_valid], batch.fields[row_index, DESTINATION]
        is_valid[is_valid.copy()] = np.isfinite(
            self.estimates.etx[present_links] + self.neighbours.cost[present_links, destinations]
        )
        retry_links = np.full(len(links), UNROUTABLE)
        apply_send_policy(self.estimates, *self.group_spec.neighbours, batch, retry_links)
        is_retry = retry_links != UNROUTABLE
        parent_links = get_parent_links(self.next_hop, self.link_offsets, batch)
        default_links = np.where(is_retry, retry_links, parent_links)
        is_valid &= (~is_retry & (parent_links >= 0))[:, None]
        return links, is_valid | (links == default_links[:, None]), default_links

    def write_packet_fields(self, rows: np.ndarray, batch: PacketBatch, round_index: int) -> None:
        start = {name: columns.start for name, columns in self.field_slices.items()}
        motes, destinations = batch.mote, batch.fields[:, DESTINATION]
        if self.destination_count > 1:
            rows[motes, start["destination"] + destinations] = 1
        rows[motes, start["hop_count"]] = batch.fields[:, packet_queue.HOP_COUNT]
        ages = round_index - batch.fields[:, packet_queue.CREATED_ROUND]
        rows[motes, start["packet_age_rounds"]] = ages

        links, is_valid, default_links = self._find_valid_links(batch)
        default_actions = np.full(self.mote_count, self.spec.neighbour_count)
        has_route = default_links >= 0
        default_actions[motes[has_route]] = (default_links - self.link_offsets[motes])[has_route]
        rows[np.arange(self.mote_count), start["min_hop"] + default_actions] = 1

        row_index, actions = is_valid.nonzero()
        links, destinations = links[is_valid], destinations[row_index]
        motes, costs = motes[row_index], self.neighbours.cost
        with np.errstate(invalid="ignore"):  # the next hop of a retry may have lost its route
            extra_hops = costs[links, destinations] - costs[default_links[row_index], destinations]
        rows[motes, start["action_mask"] + actions] = 1
        rows[motes, start["extra_hops"] + actions] = np.nan_to_num(extra_hops)
        rows[motes, start["etx"] + actions] = np.nan_to_num(self.estimates.etx[links], posinf=0)

    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        """An action that differs from min-hop's applies to the mote's first packet, and to the
        others of this round with the same destination. The remaining packets follow min-hop."""
        super().select_links(context, batch)  # marks the routes that need an update
        _, first_rows, counts = np.unique(batch.mote, return_index=True, return_counts=True)
        first_packets = PacketBatch(batch.mote[first_rows], batch.fields[first_rows])
        _, is_valid, default_links = self._find_valid_links(first_packets)
        actions = self.decisions.action[first_packets.mote]
        is_sent = (is_valid & (np.arange(is_valid.shape[1]) == actions[:, None])).any(axis=1)
        selected_links = np.where(is_sent, self.link_offsets[first_packets.mote] + actions, HOLD)
        is_replaced = ((selected_links != default_links) & (default_links >= 0)).repeat(counts)
        destinations = batch.fields[:, DESTINATION]
        is_replaced &= destinations == destinations[first_rows].repeat(counts)
        parent_links = get_parent_links(self.next_hop, self.link_offsets, batch)
        links = np.where(is_replaced, selected_links.repeat(counts), parent_links)
        apply_send_policy(self.estimates, *self.group_spec.neighbours, batch, links)
        links[is_replaced & ~is_sent.repeat(counts)] = HOLD  # also a retry
        return links


class SlotAgents(_TrafficAgents):
    """Action j sends in slot j, and further packets of the round in the slots after it."""

    metric = AlohaQRouter.metric

    @property
    def action_count(self) -> int:
        return self.group_spec.radio.slot_count + 1

    def list_fields(self) -> list[ObservationField]:
        return [*super().list_fields(), ObservationField("previous_action", self.action_count)]

    def write_packet_fields(self, rows: np.ndarray, batch: PacketBatch, round_index: int) -> None:
        has_route = get_parent_links(self.next_hop, self.link_offsets, batch) >= 0
        rows[batch.mote[has_route], self.field_slices["action_mask"]] = 1
        has_sent = self._is_acknowledged | self._is_unacknowledged
        actions = np.where(has_sent, self.decisions.action, self.action_count - 1)
        rows[np.arange(self.mote_count), self.field_slices["previous_action"].start + actions] = 1

    def select_links(self, context: RoundContext, batch: PacketBatch) -> np.ndarray:
        links, slot_count = super().select_links(context, batch), self.action_count - 1
        is_held = self.decisions.action[batch.mote] == slot_count
        is_held |= _get_queue_positions(batch) >= slot_count
        links[is_held & (links >= 0)] = HOLD
        return links

    def build_data_outbox(
        self, context: RoundContext, batch: PacketBatch, rows: np.ndarray, destinations: np.ndarray
    ) -> Outbox:
        outbox = super().build_data_outbox(context, batch, rows, destinations)
        slots = self.decisions.action[batch.mote] + _get_queue_positions(batch)
        outbox.options = SendOptions(slot=slots % (self.action_count - 1))
        return outbox


def _get_queue_positions(batch: PacketBatch) -> np.ndarray:
    """Return each packet's index among those of its mote."""
    return np.arange(len(batch.mote)) - batch.mote.searchsorted(batch.mote)
