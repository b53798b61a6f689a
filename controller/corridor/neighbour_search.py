"""Find the pairs of nearby walkers in a periodic corridor, by sorting and sweeping along x."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from motehelm_core.jit import jit_in_place, jit_unchecked


class SortedWalkers(NamedTuple):
    """The walkers in order of x, repeated for a second period so that a sweep need not wrap."""

    walker: np.ndarray
    x: np.ndarray
    y: np.ndarray


class PairBuffer(NamedTuple):
    """Pairs of nearby walkers. `x` and `y` are the vector from `first` to `second`.

    `find_pairs` fills the first four arrays. The others are scratch space for the caller.
    """

    first: np.ndarray
    second: np.ndarray
    x: np.ndarray
    y: np.ndarray
    distance: np.ndarray
    weight: np.ndarray
    avoidance_sign: np.ndarray
    contact_indices: np.ndarray


@jit_unchecked
def allocate_pairs(walker_count: int, range_in_radii: float) -> PairBuffer:
    """Allocate for the maximum number of pairs among discs that do not overlap."""
    size = walker_count * (min(walker_count, int((range_in_radii + 1) ** 2)) // 2 + 2)
    indices, floats = np.empty((3, size), np.uint32), np.empty((5, size), np.float32)
    return PairBuffer(
        indices[0], indices[1], floats[0], floats[1], floats[2], floats[3], floats[4], indices[2]
    )


@jit_in_place
def sort_walkers(xs: np.ndarray, ys: np.ndarray, length_m: float, order: SortedWalkers) -> None:
    """Update `order` by insertion sort, which is linear because few walkers overtake in a step."""
    walker_count = uint64(len(xs))
    one = uint64(1)
    for rank in range(walker_count):
        walker = order.walker[rank]
        x = xs[walker]
        index = uint64(rank)
        while index > 0 and order.x[index - one] >= x:
            if order.x[index - one] == x and order.walker[index - one] < walker:
                break
            order.x[index], order.walker[index] = order.x[index - one], order.walker[index - one]
            index -= one
        order.x[index], order.walker[index] = x, walker
    for rank in range(walker_count):
        order.walker[rank + walker_count] = order.walker[rank]
        order.x[rank + walker_count] = order.x[rank] + length_m
        order.y[rank] = order.y[rank + walker_count] = ys[order.walker[rank]]


@jit_in_place
def find_pairs(range_m: float, length_m: float, order: SortedWalkers, pairs: PairBuffer) -> int:
    """Write each pair whose minimum-image distance is below `range_m`, and return their count."""
    walker_count = len(order.x) // 2
    max_dx = min(range_m, 0.4999 * length_m)
    pair_count = uint64(0)
    for rank in range(uint64(walker_count)):
        if pair_count > len(pairs.x) - walker_count:
            raise ValueError("walkers overlap")
        walker, x, y = order.walker[rank], order.x[rank], order.y[rank]
        other_rank = rank + uint64(1)
        while order.x[other_rank] - x < max_dx:
            dx, dy = order.x[other_rank] - x, order.y[other_rank] - y
            pairs.first[pair_count], pairs.second[pair_count] = walker, order.walker[other_rank]
            pairs.x[pair_count], pairs.y[pair_count] = dx, dy
            pair_count += uint64(dx * dx + dy * dy < range_m * range_m)
            other_rank += uint64(1)
    return pair_count
