"""Detect lines and blocks from visibility counts (Klein, Bourjot and Chevrier, section 5.2)."""

from typing import NamedTuple

import numpy as np

from controller.corridor.dynamics import VisibilityCounts
from motehelm_core.jit import jit

UNGROUPED, LINE, BLOCK = 0, 1, 2


class Groups(NamedTuple):
    """The groups of n corridors."""

    label: np.ndarray
    """(n, walkers): each walker's cluster label."""
    kind: np.ndarray
    """(n, walkers): UNGROUPED, LINE or BLOCK."""
    behaviour: np.ndarray
    """(n, 2): the line count and the block count."""


def classify_groups(labels: np.ndarray, directions: np.ndarray, min_group: int) -> Groups:
    """A cluster of at least `min_group` walkers is a line if they share a direction, else a block.

    Each row of `labels` has the cluster labels of one corridor, in [0, walker count).
    """
    return Groups(labels, *_classify_clusters(labels, directions, min_group))


@jit
def _get_group_kind(size: int, forward_count: int, min_group: int) -> int:
    if size < min_group:
        return UNGROUPED
    return BLOCK if 0 < forward_count < size else LINE


@jit
def _classify_clusters(
    labels: np.ndarray, directions: np.ndarray, min_group: int
) -> tuple[np.ndarray, np.ndarray]:
    corridor_count, walker_count = labels.shape
    kinds, behaviours = np.empty(labels.shape, np.int8), np.zeros((corridor_count, 2), np.int64)
    sizes, forward_counts = np.zeros(labels.shape, np.int64), np.zeros(labels.shape, np.int64)
    for row in range(corridor_count):
        for i in range(walker_count):
            sizes[row, labels[row, i]] += 1
            forward_counts[row, labels[row, i]] += directions[i] > 0
        for i in range(walker_count):  # i is both a walker and a label
            label = labels[row, i]
            kinds[row, i] = _get_group_kind(
                sizes[row, label], forward_counts[row, label], min_group
            )
            cluster_kind = _get_group_kind(sizes[row, i], forward_counts[row, i], min_group)
            if cluster_kind != UNGROUPED:
                behaviours[row, cluster_kind - LINE] += 1
    return kinds, behaviours


@jit
def allocate_visibility_counts(
    x: np.ndarray, rows: np.ndarray, length_m: float, range_m: float
) -> VisibilityCounts:
    """Return zero counts for `rows`, with a band that covers every pair within `range_m` in x."""
    corridor_count, walker_count = x.shape
    ranks = np.empty((corridor_count, walker_count), np.int32)
    bandwidth = 0
    for row in rows:
        order = np.argsort(x[row])
        for rank in range(walker_count):
            ranks[row, order[rank]] = rank
            while bandwidth < walker_count // 2:
                periods, other_rank = divmod(rank + bandwidth + 1, walker_count)
                if x[row, order[other_rank]] + periods * length_m - x[row, order[rank]] > range_m:
                    break
                bandwidth += 1
    steps = np.zeros((corridor_count, walker_count, 2 * bandwidth + 3), np.uint16)
    return VisibilityCounts(ranks, steps)


@jit
def update_unsettled_rows(
    rows: np.ndarray,
    detected: np.ndarray,
    behaviours: np.ndarray,
    repeat_counts: np.ndarray,
    settle_windows: int,
) -> np.ndarray:
    """Write the `detected` behaviour of each of `rows` to `behaviours`, and update `repeat_counts`.

    Return the rows whose behaviour has not yet been equal in `settle_windows` consecutive windows.
    """
    for index, row in enumerate(rows):
        line_count, block_count = detected[index, 0], detected[index, 1]
        is_repeat = line_count == behaviours[row, 0] and block_count == behaviours[row, 1]
        repeat_counts[row] = repeat_counts[row] * is_repeat + 1
        behaviours[row, 0], behaviours[row, 1] = line_count, block_count
    return rows[repeat_counts[rows] < settle_windows]


@jit
def _find_root(parents: np.ndarray, walker: int) -> int:
    while parents[walker] != walker:
        parents[walker] = parents[parents[walker]]
        walker = parents[walker]
    return walker


@jit
def label_visibility_clusters(
    visibility: VisibilityCounts, rows: np.ndarray, min_steps: int
) -> np.ndarray:
    """Label the weakly connected components of the graph "i saw j for at least `min_steps`".

    The paper specifies strongly connected components, but a walker in a line cannot see behind.
    """
    _, walker_count, column_count = visibility.steps.shape
    labels = np.empty((len(rows), walker_count), np.int64)
    walkers_by_rank = np.empty(walker_count, np.int64)
    for index, row in enumerate(rows):
        parents = labels[index]
        for i in range(walker_count):
            parents[i] = i
            walkers_by_rank[visibility.rank[row, i]] = i
        for i in range(walker_count):
            for column in range(1, column_count - 1):
                if visibility.steps[row, i, column] >= min_steps:
                    rank = (visibility.rank[row, i] + column - column_count // 2) % walker_count
                    j = walkers_by_rank[rank]
                    root_i, root_j = _find_root(parents, i), _find_root(parents, j)
                    parents[max(root_i, root_j)] = min(root_i, root_j)
        for i in range(walker_count):
            parents[i] = _find_root(parents, i)
    return labels
