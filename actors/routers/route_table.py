"""Distance-vector routes, with the loop repair of the Collection Tree Protocol (Gnawali et al.)."""

from typing import NamedTuple

import numpy as np

from actors.routers.beacon_timer import MIN_INTERVAL_ROUNDS, BeaconTimers
from actors.routers.packet_queue import DESTINATION, UNROUTABLE, PacketBatch
from motehelm_core.jit import jit, jit_in_place, jit_inline, jit_ufunc

COST_SCALE = 10  # a message has a cost in tenths, or NO_ROUTE_CODE
NO_ROUTE_CODE = -1
MIN_PROGRESS = 0.5  # the cost by which a next hop other than the parent must be nearer

_MAX_COST = 1e8
_MAX_COST_INCREASE = 30.0  # above twice the lowest cost, as RPL bounds counting to infinity
_HOLD_DOWN_ROUNDS = 32  # the beacon interval at which a mote with no route accepts any cost again


class Routes(NamedTuple):
    """Each array has a row per mote and a column per destination. No route costs infinity."""

    parent: np.ndarray  # an offset into the mote's links, or -1
    cost: np.ndarray
    advertised_cost: np.ndarray  # in the mote's last beacon
    lowest_cost: np.ndarray

    @classmethod
    def get_initial_values(cls) -> dict[str, np.generic]:
        """By checkpoint name, in the order of the fields."""
        costs = dict.fromkeys(("cost", "advertised_cost", "lowest_cost"), np.float32(np.inf))
        return {"parent": np.int32(-1), **costs}


class RouteMetric(NamedTuple):
    max_hop_etx: float  # a link up to this ETX costs 1, and any other its ETX
    switch_margin: float  # the saving for which a mote changes its parent
    beacon_margin: float  # the change of cost that triggers a beacon
    beacon_margin_share: float  # of the advertised cost, added to `beacon_margin`


class Neighbours(NamedTuple):
    link_offsets: np.ndarray
    etx: np.ndarray  # by link
    cost: np.ndarray  # by link and destination, as last received


@jit_inline
def encode_cost(cost: float) -> int:
    code = int(min(cost, _MAX_COST) * COST_SCALE + 0.5)
    return NO_ROUTE_CODE if np.isinf(cost) else code


@jit_ufunc
def encode_costs(cost: float) -> int:
    return encode_cost(cost)


@jit_inline
def decode_cost(code: int) -> np.float32:
    return np.float32(code / COST_SCALE if code >= 0 else np.inf)


@jit_inline
def get_link_cost(etx: float, max_hop_etx: float) -> float:
    return 1.0 if etx <= max_hop_etx else etx


@jit_ufunc
def get_link_costs(etx: float, max_hop_etx: float) -> float:
    return get_link_cost(etx, max_hop_etx)


@jit_in_place
def _select_parent(
    neighbours: Neighbours, metric: RouteMetric, mote: int, destination: int, parent: int
) -> tuple[int, float]:
    """Return the new parent and its cost. Ties go to the better link, then to the first."""
    start = neighbours.link_offsets[mote]
    best_parent, best_cost, best_score = -1, np.inf, np.inf
    for link in range(start, neighbours.link_offsets[mote + 1]):
        etx = neighbours.etx[link]
        cost = get_link_cost(etx, metric.max_hop_etx) + neighbours.cost[link, destination]
        score = cost - metric.switch_margin * (link - start == parent)
        score += np.rint(etx) / 1000
        if score < best_score:
            best_parent, best_cost, best_score = link - start, cost, score
    return best_parent, best_cost


@jit_in_place
def update_routes(
    routes: Routes,
    neighbours: Neighbours,
    timers: BeaconTimers,
    metric: RouteMetric,
    address: np.ndarray,
    motes: np.ndarray,
) -> None:
    """Reselect the parents of `motes`, and request a beacon where a cost has changed."""
    for mote in motes:
        for destination in range(routes.cost.shape[1]):
            entry = mote, destination
            parent, cost = -1, 0.0
            if destination != address[mote]:
                parent = routes.parent[entry]
                parent, cost = _select_parent(neighbours, metric, mote, destination, parent)
            if cost > 2 * routes.lowest_cost[entry] + _MAX_COST_INCREASE:
                if np.isinf(routes.cost[entry]) and (
                    timers.interval_rounds[mote] > _HOLD_DOWN_ROUNDS
                ):
                    routes.lowest_cost[entry] = cost
                else:
                    parent, cost = -1, np.inf
            routes.parent[entry], routes.cost[entry] = parent, cost
            routes.lowest_cost[entry] = min(routes.lowest_cost[entry], cost)
            advertised = routes.advertised_cost[entry]
            margin = metric.beacon_margin + metric.beacon_margin_share * advertised
            if np.isinf(cost) != np.isinf(advertised):
                timers.due_round[mote], timers.interval_rounds[mote] = 0, MIN_INTERVAL_ROUNDS
            elif abs(cost - advertised) > margin:
                timers.due_round[mote] = 0
            elif parent >= 0:
                # Advertised costs must fall along a route, or a loop could stay within the margins.
                link = neighbours.link_offsets[mote] + parent
                if neighbours.cost[link, destination] >= advertised:
                    timers.due_round[mote] = 0


@jit_in_place
def store_beacon_costs(
    routes: Routes,
    neighbours: Neighbours,
    timers: BeaconTimers,
    receivers: np.ndarray,
    link_index: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Store the costs after each row's beacon number, and answer a neighbour with no route."""
    for delivery, mote in enumerate(receivers):
        link = link_index[delivery]
        for destination in range(routes.cost.shape[1]):
            cost = decode_cost(rows[delivery, 1 + destination])
            neighbours.cost[link, destination] = cost
            if np.isinf(cost) and np.isfinite(routes.cost[mote, destination]):
                timers.due_round[mote] = 0


@jit_in_place
def validate_data_path(
    routes: Routes,
    neighbours: Neighbours,
    timers: BeaconTimers,
    receivers: np.ndarray,
    link_index: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Store the cost at the end of each data message, and send a beacon if it reveals a loop.

    Costs fall along a route, so a sender whose cost is not higher has missed a beacon.
    """
    for delivery, mote in enumerate(receivers):
        destination, cost = rows[delivery, DESTINATION], decode_cost(rows[delivery, -1])
        neighbours.cost[link_index[delivery], destination] = cost
        if cost <= routes.advertised_cost[mote, destination]:
            timers.due_round[mote] = 0


@jit
def get_parent_links(
    parent: np.ndarray, link_offsets: np.ndarray, batch: PacketBatch
) -> np.ndarray:
    """Return the link to each packet's next hop, given `parent` as in `Routes`."""
    links = np.empty(len(batch.mote), np.int64)
    for row, mote in enumerate(batch.mote):
        offset = parent[mote, batch.fields[row, DESTINATION]]
        links[row] = link_offsets[mote] + offset if offset >= 0 else UNROUTABLE
    return links
