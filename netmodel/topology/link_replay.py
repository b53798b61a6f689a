"""Plays the history of measured links, for `network.replay_links`."""

import numpy as np

from netmodel.regions.halo import Halo
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import Topology, get_link_receivers
from netmodel.topology.layout import Layout, MeasuredLinks
from netmodel.topology.propagation import compute_measured_probabilities, compute_received_dbm

_ABSENT_VALUES = {"probability": 0.0, "gain_db": -np.inf, "bit_error_rate": 1.0}


class LinkReplay:
    """Updates `topologies` in place. The links depend only on the round, so there is no checkpoint."""

    def __init__(
        self,
        settings: NetworkSettings,
        layout: Layout,
        measured: MeasuredLinks,
        topologies: list[Topology],
        halo: Halo,
    ) -> None:
        assert measured.history is not None
        self._settings, self._layout, self._topologies = settings, layout, topologies
        self._history = measured.history
        self._measured = measured._replace(value=np.empty(len(measured.value)))
        self._applied_count = np.iinfo(np.int64).max  # of the changes in `_history`
        mote_count = np.int64(len(layout.ids))
        keys = measured.sender * mote_count + measured.receiver
        order = keys.argsort()
        self._measured_indices = []  # for each topology, by link
        for graph, *_ in topologies:
            sender, receiver = (
                halo.convert_to_global(motes) % mote_count
                for motes in (graph.sender, get_link_receivers(graph))
            )
            link_keys = sender * mote_count + receiver
            self._measured_indices.append(order[keys[order].searchsorted(link_keys)])

    def begin_round(self, round_index: int) -> bool:
        """Give each link its value at the start of the round. Return whether any has changed."""
        history, measured = self._history, self._measured
        time_s = (round_index + 1e-6) * self._settings.round_s  # with a margin for rounding
        change_count = int(history.time_s.searchsorted(time_s, "right"))
        if change_count == self._applied_count:
            return False
        if change_count < self._applied_count:
            measured.value[:], self._applied_count = _ABSENT_VALUES[measured.quantity], 0
        changes = slice(self._applied_count, change_count)
        measured.value.put(history.link[changes], history.value[changes])  # the last one is kept
        self._applied_count = change_count
        probability = compute_measured_probabilities(self._settings, self._layout, measured)
        for topology, links in zip(self._topologies, self._measured_indices, strict=True):
            topology.success_probability[:] = probability[links]
            if len(topology.received_dbm):
                received_dbm = compute_received_dbm(self._settings, self._layout, measured)
                topology.received_dbm[:] = received_dbm[links]
        return True
