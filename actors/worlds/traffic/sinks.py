"""Which motes are sinks."""

import math
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from actors.worlds.settings import WorldSettings
from motehelm_core.arrays import split_evenly
from motehelm_core.errors import InputError
from netmodel.topology.layout import Layout


def find_sinks(settings: WorldSettings, layout: Layout) -> np.ndarray:
    """Return a mask of `world.sinks`, or else of `world.sink_count` evenly spread motes."""
    mote_count = len(layout.ids)
    if settings.destination == "random":
        return np.zeros(mote_count, bool)
    if settings.sinks is not None:
        sink_ids = np.array(settings.sinks)
        if len(unknown_ids := sink_ids[~np.isin(sink_ids, layout.ids)]):
            raise InputError(f"world.sinks: there is no mote {unknown_ids[0]}")
        return np.isin(layout.ids, sink_ids)
    if settings.sink_count >= mote_count:
        raise InputError(
            f"world.sink_count = {settings.sink_count} leaves none of the {mote_count:,} motes "
            "to send packets"
        )
    return _select_central_motes(layout.positions_m[:, :2], settings.sink_count)


def _select_central_motes(positions_m: np.ndarray, count: int) -> np.ndarray:
    """Cut the bounding box into `count` cells, and take the nearest free mote to each centre."""
    corner_m, size_m = positions_m.min(axis=0), np.ptp(positions_m, axis=0)
    width_m, height_m = np.maximum(size_m, 1e-9)
    row_count = min(max(round(math.sqrt(count * height_m / width_m)), 1), count)
    centres = [
        ((column + 0.5) / (stop - start), (row + 0.5) / row_count)
        for row, (start, stop) in enumerate(pairwise(split_evenly(count, row_count)))
        for column in range(stop - start)
    ]
    tree, is_selected = cKDTree(positions_m), np.zeros(len(positions_m), bool)
    for centre_m in corner_m + size_m * np.array(centres):
        free_motes, candidate_count = np.zeros(0, int), 4
        while not len(free_motes):
            candidate_count = min(2 * candidate_count, len(positions_m))
            distances_m, motes = tree.query(centre_m, candidate_count)
            motes = motes[np.lexsort([motes, distances_m])]
            free_motes = motes[~is_selected[motes]]
        is_selected[free_motes[0]] = True
    return is_selected
