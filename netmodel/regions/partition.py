"""Assign the motes to regions of equal size, with few links between regions."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from netmodel.topology.layout import Layout, MeasuredLinks

MAX_REGION_COUNT = 256  # every pair of regions has a connection


def partition_motes(
    layout: Layout, measured: MeasuredLinks | None, region_count: int
) -> np.ndarray:
    """Return each mote's region index, as uint8.

    Measured links need not follow the positions, so they may partition the motes instead.
    """
    mote_count = len(layout.ids)
    owners = np.zeros(mote_count, np.uint8)
    _bisect_floor(layout.positions_m, np.arange(mote_count), range(region_count), owners)
    if measured is None:
        return owners
    return min(
        owners,
        _partition_graph(measured, mote_count, region_count),
        key=lambda owners: np.count_nonzero(owners[measured.sender] != owners[measured.receiver]),
    )


def _bisect_floor(
    positions_m: np.ndarray, motes: np.ndarray, regions: range, owners: np.ndarray
) -> None:
    """Recursive coordinate bisection of `motes` among `regions`, written to `owners`."""
    if len(regions) == 1:
        owners[motes] = regions[0]
        return
    x_m, y_m = positions_m[motes, 0], positions_m[motes, 1]
    # Generated layouts are numbered row by row, so a cut between rows keeps indices consecutive.
    order = (x_m if np.ptp(x_m) > 1.5 * np.ptp(y_m) else y_m).argsort(stable=True)
    lower_regions, upper_regions = regions[: len(regions) // 2], regions[len(regions) // 2 :]
    lower_count = len(motes) * len(lower_regions) // len(regions)
    _bisect_floor(positions_m, motes[order[:lower_count]], lower_regions, owners)
    _bisect_floor(positions_m, motes[order[lower_count:]], upper_regions, owners)


def _partition_graph(measured: MeasuredLinks, mote_count: int, region_count: int) -> np.ndarray:
    """Equal ranges of the reverse Cuthill-McKee order, in which linked motes are close."""
    is_linked = np.ones(len(measured.sender), bool)
    adjacency = csr_array((is_linked, (measured.sender, measured.receiver)), (mote_count,) * 2)
    owners = np.empty(mote_count, np.uint8)
    owners[reverse_cuthill_mckee(adjacency)] = np.arange(mote_count) * region_count // mote_count
    return owners
