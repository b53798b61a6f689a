"""The Q-values of the `energy-aware` router, and when a mote advertises them."""

import math
from typing import NamedTuple

import numpy as np

from actors.routers.beacon_timer import BeaconTimers
from actors.routers.link_estimator import LinkEstimates, estimate_inbound_probability
from actors.routers.route_table import MIN_PROGRESS, Neighbours, Routes
from motehelm_core.jit import jit_in_place, jit_inline, jit_ufunc

# A message has 0 for a cost of 0, and otherwise _LOG_SCALE × (ln cost + _MAX_LOG).
_LOG_SCALE, _MAX_LOG = 100, 320

_RECEIVE_COST = 1.4  # of a frame and its acknowledgement, relative to sending the frame
_ATTEMPT_PENALTY = 0.01  # of a route's cost; it decides where a distant mote's weight dominates

# The ratios by which a cost must rise or fall to trigger a beacon, and the least time between two.
_BEACON_RISE, _BEACON_FALL = 1.07, 1.1
_MIN_GAP_ROUNDS, _MIN_GAP_SHARE = 10, 0.002


class EnergyRoutes(NamedTuple):
    """Each array has a row per mote and a column per destination."""

    next_hop: np.ndarray  # an offset into the mote's links, or -1
    cost: np.ndarray  # the lowest Q-value
    advertised_total: np.ndarray  # the cost plus the weight in the mote's last beacon

    @classmethod
    def get_initial_values(cls) -> dict[str, np.generic]:
        """By checkpoint name, in the order of the fields."""
        zero = np.float64(0)
        return {"next_hop": np.int32(-1), "energy_cost": zero, "advertised_energy_cost": zero}


class EnergyInputs(NamedTuple):
    """The terms of the Q-values."""

    routes: Routes
    neighbours: Neighbours
    estimates: LinkEstimates
    weight: np.ndarray  # by mote
    neighbour_weight: np.ndarray  # by link, from the neighbour's last beacon
    neighbour_cost: np.ndarray  # by link and destination, from the same beacon


@jit_ufunc
def encode_energy_costs(cost: float) -> int:
    log_cost = min(max(math.log(max(cost, 1e-300)), -_MAX_LOG), _MAX_LOG)
    return int(_LOG_SCALE * (log_cost + _MAX_LOG) + 0.5)


@jit_inline
def _decode_energy_cost(code: int) -> float:
    return math.exp(min(code / _LOG_SCALE - _MAX_LOG, _MAX_LOG)) if code > 0 else 0.0


@jit_in_place
def store_energy_costs(
    costs: np.ndarray, weights: np.ndarray, link_index: np.ndarray, rows: np.ndarray
) -> None:
    """Each row ends with a cost for each destination, and a weight."""
    destination_count = costs.shape[1]
    for delivery, link in enumerate(link_index):
        for destination in range(destination_count):
            code = rows[delivery, destination - destination_count - 1]
            costs[link, destination] = _decode_energy_cost(code)
        weights[link] = _decode_energy_cost(rows[delivery, -1])


@jit_in_place
def update_weights(
    weights: np.ndarray,
    motes: np.ndarray,
    battery_j: np.ndarray,
    full_j: float,
    unit_j: float,
    exponent: float,
) -> None:
    """Set weight = ((`full_j` − charge) / `unit_j`) ** `exponent`, or 0 without a battery."""
    for mote in motes:
        if np.isfinite(battery_j[mote]):
            log_weight = exponent * math.log((full_j - battery_j[mote]) / unit_j)
            weights[mote] = math.exp(min(log_weight, _MAX_LOG))


@jit_inline
def _compute_q_value(inputs: EnergyInputs, mote: int, link: int, destination: int) -> float:
    """The weighted energy of a packet's route over `link`, or infinity if it could loop."""
    routes, neighbours = inputs.routes, inputs.neighbours
    etx, max_rank = neighbours.etx[link], routes.advertised_cost[mote, destination] - MIN_PROGRESS
    is_parent = link - neighbours.link_offsets[mote] == routes.parent[mote, destination]
    if np.isinf(etx) or not (is_parent or neighbours.cost[link, destination] < max_rank):
        return np.inf
    reception_count = min(etx, 1 / estimate_inbound_probability(inputs.estimates, link))
    cost = inputs.weight[mote] * etx + inputs.neighbour_cost[link, destination]
    cost += inputs.neighbour_weight[link] * _RECEIVE_COST * reception_count
    return cost * (1 + _ATTEMPT_PENALTY * etx)


def compute_q_values(inputs: EnergyInputs) -> np.ndarray:
    q_values = np.empty_like(inputs.neighbour_cost)
    _write_q_values(inputs, q_values)
    return q_values


@jit_in_place
def _write_q_values(inputs: EnergyInputs, q_values: np.ndarray) -> None:
    link_offsets = inputs.neighbours.link_offsets
    for mote in range(len(inputs.weight)):
        for link in range(link_offsets[mote], link_offsets[mote + 1]):
            for destination in range(q_values.shape[1]):
                q_values[link, destination] = _compute_q_value(inputs, mote, link, destination)


@jit_in_place
def update_energy_routes(routes: EnergyRoutes, inputs: EnergyInputs, motes: np.ndarray) -> None:
    """Select the lowest Q-value. A tie goes to the parent in the ETX tree."""
    link_offsets = inputs.neighbours.link_offsets
    for mote in motes:
        start = link_offsets[mote]
        for destination in range(routes.cost.shape[1]):
            next_hop, cost = inputs.routes.parent[mote, destination], 0.0
            if next_hop >= 0:
                cost = _compute_q_value(inputs, mote, start + next_hop, destination)
                for link in range(start, link_offsets[mote + 1]):
                    q_value = _compute_q_value(inputs, mote, link, destination)
                    if q_value < cost:
                        next_hop, cost = link - start, q_value
            routes.next_hop[mote, destination], routes.cost[mote, destination] = next_hop, cost


@jit_in_place
def request_beacons(
    routes: EnergyRoutes,
    timers: BeaconTimers,
    weights: np.ndarray,
    has_relayed: np.ndarray,
    motes: np.ndarray,
    round_index: int,
) -> None:
    """A rise needs a beacon only if a neighbour has relied on the old cost."""
    min_gap_rounds = max(_MIN_GAP_ROUNDS, _MIN_GAP_SHARE * round_index)
    for mote in motes:
        if round_index - timers.sent_round[mote] < min_gap_rounds:
            continue
        for destination in range(routes.cost.shape[1]):
            total = routes.cost[mote, destination] + weights[mote]
            advertised = routes.advertised_total[mote, destination]
            has_risen = has_relayed[mote] and total > _BEACON_RISE * advertised
            if has_risen or total * _BEACON_FALL < advertised:
                timers.due_round[mote] = 0
