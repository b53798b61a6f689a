"""Which motes have a route to a sink, and Chang and Tassiulas's bound on their lifetime."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

MIN_ROUTE_PROBABILITY = 0.1  # that one attempt on each link of a route is acknowledged
MAX_LINKS = 20_000  # limits work and not time, so that every machine gives the same result
_MAX_ATTEMPTS = 1e4  # a link that needs more is never part of an optimum


class TwoWayLinks(NamedTuple):
    """The links that have a reverse link for their acknowledgements."""

    sender: np.ndarray
    receiver: np.ndarray
    data_probability: np.ndarray
    ack_probability: np.ndarray

    @property
    def success_probability(self) -> np.ndarray:
        return self.data_probability * self.ack_probability


class EnergyCosts(NamedTuple):
    """Each mote's joules. A frame's cost is in addition to `round_j`."""

    battery_j: np.ndarray  # infinite if mains-powered
    round_j: np.ndarray
    send_data_j: np.ndarray
    receive_data_j: np.ndarray
    send_ack_j: np.ndarray
    receive_ack_j: np.ndarray


def find_routable_motes(links: TwoWayLinks, is_sink: np.ndarray) -> np.ndarray:
    """Return a mask of the motes that usable links join to a sink."""
    is_usable = links.success_probability >= MIN_ROUTE_PROBABILITY
    pairs = links.sender[is_usable], links.receiver[is_usable]
    graph = sparse.coo_array((np.ones(len(pairs[0]), bool), pairs), (len(is_sink),) * 2)
    _, component = connected_components(graph, connection="strong")
    return np.isin(component, component[is_sink])


def solve_lifetime_rounds(
    links: TwoWayLinks, packet_rates: np.ndarray, is_sink: np.ndarray, costs: EnergyCosts
) -> float | None:
    """The most rounds for which all batteries can last while every packet is acknowledged.

    The variables are each link's packets per round, and the largest share of a battery that a
    round uses. Return None if no battery limits the lifetime, or if there are too many links.
    """
    from scipy import optimize

    is_kept = ~is_sink[links.sender] & (links.success_probability * _MAX_ATTEMPTS > 1)
    links = TwoWayLinks(*(column[is_kept] for column in links))
    has_battery = np.isfinite(costs.battery_j)
    if len(links.sender) > MAX_LINKS or not has_battery.any():
        return None
    sender, receiver = links.sender, links.receiver

    def build_matrix(sender_values: np.ndarray, receiver_values: np.ndarray) -> sparse.csr_array:
        """A row for each mote, and a column for each link."""
        indices = np.r_[sender, receiver], np.tile(np.arange(len(sender)), 2)
        values = np.r_[sender_values, receiver_values]
        return sparse.csr_array((values, indices), (len(is_sink), len(sender)))

    ones = np.ones(len(sender))
    net_outflow = build_matrix(ones, -ones)[~is_sink]
    energy_j = build_matrix(
        costs.send_data_j[sender] / links.success_probability + costs.receive_ack_j[sender],
        (costs.receive_data_j + costs.send_ack_j)[receiver] / links.ack_probability,
    )[has_battery]
    # The solver's tolerances are absolute, so energies and batteries are scaled to about 1.
    unit_j = (costs.send_data_j + costs.round_j).max() or 1.0
    battery_j = costs.battery_j[has_battery]
    result = optimize.linprog(
        np.r_[np.zeros(len(sender)), 1.0],
        A_ub=sparse.hstack([energy_j / unit_j, -battery_j[:, None] / battery_j.max()]),
        b_ub=-costs.round_j[has_battery] / unit_j,
        A_eq=sparse.hstack([net_outflow, np.zeros((net_outflow.shape[0], 1))]),
        b_eq=packet_rates[~is_sink],
    )
    if not result.success or result.fun <= 0:
        return None
    return float(battery_j.max() / (result.fun * unit_j))
