"""What the true topology permits: which motes have a route, and the bound on the lifetime.

Only the summary uses it; no mote does.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from actors.motes import message_codec
from actors.routers import packet_queue
from actors.worlds.settings import WorldSettings
from actors.worlds.traffic.lifetime_bound import (
    EnergyCosts,
    TwoWayLinks,
    find_routable_motes,
    solve_lifetime_rounds,
)
from netmodel.energy.battery import get_battery_capacities_j
from netmodel.energy.frame_costs import compute_frame_costs_j, compute_idle_round_j
from netmodel.mac.timings import get_ack_bytes
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import build_topology, get_link_receivers
from netmodel.topology.layout import Layout, MeasuredLinks
from netmodel.topology.propagation import get_tx_powers_dbm

MAX_MOTES = 10_000  # one process holds the whole topology
_TYPICAL_ROUND = 256  # from here to round 65,535 the round takes 3 bytes of a packet's header


class TopologyAnalysis(NamedTuple):
    """A field is None if it does not apply, or would take too long to compute."""

    is_routable: np.ndarray | None = None  # by mote, False for a sink
    lifetime_bound_rounds: float | None = None


def analyse_topology(
    settings: WorldSettings,
    radio: NetworkSettings,
    layout: Layout,
    seed: int,
    measured: MeasuredLinks | None,
    is_sink: np.ndarray,
    has_harvest: bool,
) -> TopologyAnalysis:
    """Faults and collisions are ignored, and a replayed trace has its mean probabilities."""
    if settings.destination == "random" or len(is_sink) > MAX_MOTES:
        return TopologyAnalysis()
    frame_bytes = _get_packet_bytes() + radio.profile.overhead_bytes, get_ack_bytes(radio.profile)
    links = _find_two_way_links(radio, layout, seed, measured, frame_bytes)
    is_routable = find_routable_motes(links, is_sink) & ~is_sink
    if has_harvest or radio.replay_links:
        return TopologyAnalysis(is_routable)
    power_dbm = get_tx_powers_dbm(radio, layout)
    data_costs_j, ack_costs_j = (compute_frame_costs_j(radio, power_dbm, n) for n in frame_bytes)
    battery_j = np.where(is_sink, np.inf, get_battery_capacities_j(radio, layout))
    round_j = np.full(len(is_sink), compute_idle_round_j(radio))
    costs = EnergyCosts(battery_j, round_j, *data_costs_j, *ack_costs_j)
    bound = solve_lifetime_rounds(links, settings.packet_rate * is_routable, is_sink, costs)
    return TopologyAnalysis(is_routable, bound and round(bound, 1))


def _get_packet_bytes() -> int:
    """The size of a data message with no piggybacked value, and one byte for its origin."""
    fields = np.zeros((1, packet_queue.FIELD_COUNT), np.int32)
    fields[0, packet_queue.CREATED_ROUND] = _TYPICAL_ROUND
    rows = packet_queue.build_data_rows(fields, packet_queue.PAYLOAD + 1)
    return len(message_codec.encode_messages(rows.tolist())[1])


def _find_two_way_links(
    radio: NetworkSettings,
    layout: Layout,
    seed: int,
    measured: MeasuredLinks | None,
    frame_bytes: tuple[int, int],
) -> TwoWayLinks:
    """`frame_bytes` has the sizes of a data frame and an acknowledgement on the air."""
    topology = build_topology(radio, [layout], [seed], measured)
    sender, receiver = topology.graph.sender, get_link_receivers(topology.graph)
    probability = topology.success_probability
    if not len(probability):
        probability = np.ones(len(sender))
    # A burst loses every frame of a round, so a router can wait for its end.
    common_factor = (1 - radio.loss) * radio.tx_success
    data_probability, ack_probability = (
        common_factor * probability ** (size if topology.is_per_byte else 1) for size in frame_bytes
    )
    if len(sender):
        matrix = sparse.csr_array((ack_probability, (sender, receiver)), (len(layout.ids),) * 2)
        ack_probability = matrix[receiver, sender]
    links = TwoWayLinks(sender, receiver, data_probability, ack_probability)
    return TwoWayLinks(*(column[links.success_probability > 0] for column in links))
