"""The shared medium: which motes each signal reaches, and how strongly."""

import numpy as np

from netmodel.mac.medium_access import EDGE_DTYPE, Medium
from netmodel.mac.timings import NS_PER_S, compute_mac_timings
from netmodel.phy.channel import Channel
from netmodel.phy.receiver import RECEIVER_DTYPE, build_error_table
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import Topology, get_link_receivers

_ENERGY_DETECTION_MARGIN_DB = 10  # above the sensitivity: the limit of IEEE 802.15.4


def build_medium(
    settings: NetworkSettings, channel: Channel, interferers: Topology
) -> tuple[Medium, np.ndarray]:
    """Also return, for each link of `channel`, the index of its edge among those of its sender.

    `interferers` has an edge for each link, and for each signal that only interferes.
    """
    budget, global_index = channel.budget, channel.halo.global_index
    mote_count = len(global_index)
    sender, receiver = interferers.graph.sender, get_link_receivers(interferers.graph)
    link_graph = channel.fan_out.graph
    link_keys = get_link_receivers(link_graph).astype(np.int64) * mote_count + link_graph.sender
    link_edges = (receiver.astype(np.int64) * mote_count + sender).searchsorted(link_keys)

    edges = np.zeros(len(sender), EDGE_DTYPE)
    edges["receiver"] = receiver
    edges["index_offset"] = global_index[receiver] - global_index[sender]
    edges["power_mw"], edges["min_power_ratio"] = 1, np.inf
    edges["min_power_ratio"][link_edges] = 0
    if settings.replay_links:  # a link that is absent at this time carries no signal
        edges["power_mw"] = interferers.success_probability > 0
    receivers = np.zeros((mote_count, settings.channels), RECEIVER_DTYPE)
    receivers["busy_mw"] = 1 / 2  # without powers every signal has the power 1, and is sensed
    if len(received_dbm := interferers.received_dbm.astype(float)):
        edges["power_mw"] = _convert_from_db(received_dbm)
        received_dbm = np.maximum(received_dbm, -1000)  # not -inf, as the sensitivity may be
        deficit_db = np.minimum(budget.sensitivity_dbm[receiver] - received_dbm, 0)
        edges["min_power_ratio"][link_edges] = _convert_from_db(deficit_db[link_edges])
        sensitivity_dbm = np.maximum(budget.sensitivity_dbm, budget.noise_dbm)[:, None]
        receivers["busy_mw"] = _convert_from_db(sensitivity_dbm + _ENERGY_DETECTION_MARGIN_DB)
        receivers["noise_mw"] = _convert_from_db(budget.noise_dbm)[:, None]

    order = sender.argsort(stable=True)
    edge_offsets = np.append(0, np.bincount(sender, minlength=mote_count).cumsum())
    edge_ordinals = np.empty(len(order), np.uint32)
    edge_ordinals[order] = np.arange(len(order)) - edge_offsets[sender[order]]
    profile = settings.profile
    trial_ns = None if budget.uses_tossim_curve else profile.byte_airtime_s * NS_PER_S
    medium = Medium(
        edge_offsets=edge_offsets.astype(np.uint64),
        edges=edges[order],
        receivers=receivers.ravel(),
        accessing_frames=np.empty(mote_count, np.int32),
        is_simulated=channel.halo.is_owned.copy(),
        channel_count=settings.channels,
        error_table=build_error_table(budget.compute_success_probability, trial_ns),
        timings=compute_mac_timings(profile),
        uses_carrier_sense=settings.contention == "csma",
    )
    return medium, edge_ordinals[link_edges]


def _convert_from_db(values_db: np.ndarray) -> np.ndarray:
    return 10 ** (values_db / 10)
