"""Sparse cooperative Q-learning on a coordination graph, with max-plus to select the joint action.

The coordination graph is the radio's neighbour graph. The team's value is a sum of one table for
each mote and one for each edge, and none of them depends on the sensed state.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.decision import Decision
from actors.learners.exploration import ExplorationPolicy
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.row_table import RowTable
from actors.motes.send_policy import SendPolicy
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from motehelm_core.jit import jit, jit_inline
from motehelm_core.key_usage import KeyUse, declare_keys

_ACTION, _ERROR, _BELIEF = range(3)  # the fields of a message; the belief has one for each action
DAMPING = 0.5  # the weight of the previous payoff message; without it, cycles oscillate
_MAX_MAGNITUDE = 1e30  # keeps sent values within single precision, whatever was received


class CoordinationGraph(NamedTuple):
    link_offsets: np.ndarray  # each mote's first link
    node_q: np.ndarray  # Q_i[mote, its action]
    edge_q: np.ndarray  # the receiver's copy of Q_ij[link, its action, neighbour's action]
    incoming: np.ndarray  # μ_ji[link, receiver's action]
    outgoing: np.ndarray  # μ_ij[link, neighbour's action], as the neighbour will compute it


class MaxPlusLearner(ArrayLearner):
    """Each exchange is one iteration of max-plus, which continues from the previous round.

    Both ends of an edge hold its table, so a mote need not unicast a payoff message to each
    neighbour. It broadcasts their sum, its belief, from which each neighbour derives its message.
    """

    default_settings: ClassVar[dict[str, Any]] = {
        "step_size": 0.8,
        "exploration": "boltzmann",
        "explore_from": 0.5,
        "explore_to": 0.02,
        "send_threshold": 0.002,  # an error is divided among about 12 edges, so it is small
    }
    listens_when_greedy = True
    addresses_messages = False

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        arrays, action_count = self.arrays, self.action_count
        field_types = (int, float, *[float] * action_count)
        self._neighbour_table = arrays.add_component(
            RowTable(settings, group_spec, len(field_types))
        )
        self._send_policy = arrays.add_component(SendPolicy(settings, group_spec, field_types))
        self._graph = CoordinationGraph(
            group_spec.neighbours.offsets,
            node_q=arrays.add_mote_array("q", 0.0, action_count, is_learned=True),
            edge_q=arrays.add_link_array(
                "q_pair", 0.0, action_count, action_count, is_learned=True
            ),
            incoming=arrays.add_link_array("heard/inward", 0.0, action_count),
            outgoing=arrays.add_link_array("heard/outward", 0.0, action_count),
        )
        self._payload = arrays.add_mote_array("news", 0.0, len(field_types))

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return [
            *declare_keys("motes", ["step_size", "iterations"]),
            *ExplorationPolicy.declare_keys(settings),
            *RowTable.declare_keys(),
            *SendPolicy.declare_keys(settings),
        ]

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        return {"share"}

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        return settings.iterations

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        """An error and a belief are differences of rewards, which their spread bounds in practice."""
        spread = limits.reward_range[1] - limits.reward_range[0]
        fields = (
            MessageField("action", 0, limits.action_count - 1, is_checked=True),
            MessageField("error", -spread, spread),
            *(MessageField(f"belief_{a}", -spread, spread) for a in range(limits.action_count)),
        )
        return (MessageFormat("belief", fields),)

    def select_actions(self, context: RoundContext) -> np.ndarray:
        self._actions = self.sample_actions(context, self._payload[:, _BELIEF:])
        return self._actions

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        return Decision(self._payload[mote_index, _BELIEF:].copy())

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        self._shares = observations.share
        self._payload[:, _ACTION], self._payload[:, _ERROR] = self._actions, 0.0

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        return self._send_policy.build_outbox(context, self._payload)

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        """Exchange 0 delivers the neighbours' actions, which a mote needs to compute its error."""
        table = self._neighbour_table
        table.store_messages(context.round_index, inbox)
        actions = table.rows[:, _ACTION]
        self._is_valid = table.get_valid_mask(context.round_index) & (actions >= 0)
        self._is_valid &= actions < self.group_spec.action_count
        arguments = self._graph, self._payload, context.is_active, table.rows, self._is_valid
        if exchange_index == 0 and context.is_learning:
            compute_errors(*arguments, self._shares)
        propagate_payoffs(*arguments)

    def update_policy(self, context: RoundContext) -> None:
        if context.is_learning:
            table = self._neighbour_table
            table.rows[table.sent_round < context.round_index, _ERROR] = 0  # apply an error once
            arguments = self._graph, self._payload, context.is_active, table.rows, self._is_valid
            update_q_values(*arguments, self.settings.step_size)


@jit_inline
def _clamp_magnitude(value: float) -> float:
    return min(max(value, -_MAX_MAGNITUDE), _MAX_MAGNITUDE)


@jit
def compute_errors(
    graph: CoordinationGraph,
    payload: np.ndarray,
    is_active: np.ndarray,
    received: np.ndarray,
    is_valid: np.ndarray,
    shares: np.ndarray,
) -> None:
    """A mote's value is Q_i plus half of each Q_ij. Its error is divided among those tables."""
    for mote in np.flatnonzero(is_active):
        action = int(payload[mote, _ACTION])
        value, table_count = graph.node_q[mote, action], 1
        for link in range(graph.link_offsets[mote], graph.link_offsets[mote + 1]):
            if is_valid[link]:
                value += graph.edge_q[link, action, int(received[link, _ACTION])] / 2
                table_count += 1
        error = _clamp_magnitude((shares[mote] - value) / table_count)
        payload[mote, _ERROR] = np.float32(error)  # rounded as in a message


@jit
def update_q_values(
    graph: CoordinationGraph,
    payload: np.ndarray,
    is_active: np.ndarray,
    received: np.ndarray,
    is_valid: np.ndarray,
    step_size: float,
) -> None:
    """The agent-based update: an edge is updated with the sum of the errors at its two ends."""
    for mote in np.flatnonzero(is_active):
        action, error = int(payload[mote, _ACTION]), payload[mote, _ERROR]
        graph.node_q[mote, action] += step_size * error
        for link in range(graph.link_offsets[mote], graph.link_offsets[mote + 1]):
            if is_valid[link]:
                edge_error = error + _clamp_magnitude(received[link, _ERROR])
                graph.edge_q[link, action, int(received[link, _ACTION])] += step_size * edge_error


@jit
def propagate_payoffs(
    graph: CoordinationGraph,
    payload: np.ndarray,
    is_active: np.ndarray,
    received: np.ndarray,
    is_valid: np.ndarray,
) -> None:
    """μ_ji(a_i) = max over a_j of Q_ij(a_i, a_j) + belief_j(a_j) − μ_ij(a_j), minus its mean."""
    link_offsets, node_q, edge_q, incoming, outgoing = graph
    action_count = node_q.shape[1]
    belief, new_incoming, new_outgoing = np.empty((3, action_count))
    for mote in np.flatnonzero(is_active):
        belief[:] = node_q[mote]
        for link in range(link_offsets[mote], link_offsets[mote + 1]):
            if not is_valid[link]:
                continue
            mean_in = mean_out = 0.0
            for a in range(action_count):
                max_in = max_out = -np.inf
                for b in range(action_count):
                    remote_value = _clamp_magnitude(received[link, _BELIEF + b]) - outgoing[link, b]
                    local_value = payload[mote, _BELIEF + b] - incoming[link, b]
                    max_in = max(max_in, edge_q[link, a, b] + remote_value)
                    max_out = max(max_out, edge_q[link, b, a] + local_value)
                new_incoming[a], new_outgoing[a] = max_in, max_out
                mean_in += max_in / action_count
                mean_out += max_out / action_count
            step_size = 1 - DAMPING
            for a in range(action_count):
                incoming[link, a] += step_size * (new_incoming[a] - mean_in - incoming[link, a])
                outgoing[link, a] += step_size * (new_outgoing[a] - mean_out - outgoing[link, a])
                belief[a] += incoming[link, a]
        for a in range(action_count):
            payload[mote, _BELIEF + a] = _clamp_magnitude(belief[a])
