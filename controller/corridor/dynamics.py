"""Walker dynamics (Klein, Bourjot and Chevrier, section 5.1), for corridors of any size.

After the neighbour search, every loop runs over flat arrays without branching. Every sum follows
the order of the pairs, which depends only on the positions, so results are bit-identical for any
SIMD width and any division of the steps into calls.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, uint32, uint64

from controller.corridor.neighbour_search import (
    PairBuffer,
    SortedWalkers,
    allocate_pairs,
    find_pairs,
    sort_walkers,
)
from motehelm_core.jit import jit_in_place, jit_unchecked

_ZERO, _ONE, _EPSILON = np.float32(0), np.float32(1), np.float32(1e-12)
_CLEARANCE_M = np.float32(1e-4)  # the minimum gap between discs, so that rounding causes no overlap


class Geometry(NamedTuple):
    """The parameters that all walkers share."""

    length_m: float
    width_m: float
    radius_m: float
    field_m: float
    field_cos: float
    wall_m: float
    contact_range_m: float


class Crowd(NamedTuple):
    """Arrays of shape (walkers,) for one corridor, or (corridors, walkers) for several."""

    x: np.ndarray
    y: np.ndarray
    vx: np.ndarray
    vy: np.ndarray
    walked_m: np.ndarray
    cm: np.ndarray
    cs: np.ndarray
    ca: np.ndarray
    ms: np.ndarray


class VisibilityCounts(NamedTuple):
    """The number of steps for which each walker has seen each other one, as a band matrix.

    `rank` is each walker's order along x when counting started. The middle column of `steps` is the
    walker itself, and the adjacent columns are the adjacent ranks. The two outermost columns
    accumulate all walkers that started too far away to reach the threshold for a group.
    """

    rank: np.ndarray
    steps: np.ndarray


class _StepBuffers(NamedTuple):
    """Each walker's intermediate values within one step."""

    heading_x: np.ndarray
    heading_y: np.ndarray
    separation_x: np.ndarray
    separation_y: np.ndarray
    avoidance: np.ndarray
    step_fraction: np.ndarray  # of the velocity, which can be applied without a collision


@jit_in_place
def _compute_pair_terms(geometry: Geometry, pairs: PairBuffer, pair_count: int) -> None:
    """Normalise each pair's vector, and compute its distance, weight and avoidance sign."""
    inverse_field = float32(1 / geometry.field_m)
    for pair in range(pair_count):
        distance = np.sqrt(pairs.x[pair] * pairs.x[pair] + pairs.y[pair] * pairs.y[pair])
        scale = _ONE / (distance + _EPSILON)
        pairs.x[pair] *= scale
        pairs.y[pair] *= scale
        pairs.distance[pair] = distance
    for pair in range(pair_count):
        pairs.weight[pair] = max(_ZERO, _ONE - pairs.distance[pair] * inverse_field)
    for pair in range(pair_count):
        is_oncoming = uint32(pairs.first[pair] ^ pairs.second[pair]) & uint32(1)
        pairs.avoidance_sign[pair] = np.copysign(float32(np.int32(is_oncoming)), pairs.y[pair])


@jit_in_place
def _update_headings(crowd: Crowd, buffers: _StepBuffers) -> None:
    """Align each heading with the walker's velocity, and clear the previous step's forces."""
    for i in range(uint64(len(crowd.x))):
        scale = _ONE / (np.sqrt(crowd.vx[i] * crowd.vx[i] + crowd.vy[i] * crowd.vy[i]) + _EPSILON)
        buffers.heading_x[i], buffers.heading_y[i] = crowd.vx[i] * scale, crowd.vy[i] * scale
    for i in range(uint64(len(crowd.x))):
        buffers.separation_x[i] = buffers.separation_y[i] = buffers.avoidance[i] = _ZERO


@jit_in_place
def _accumulate_forces(
    geometry: Geometry,
    pairs: PairBuffer,
    pair_count: int,
    buffers: _StepBuffers,
    visibility: VisibilityCounts,
    band_columns: np.ndarray,
) -> int:
    """Sum the forces from visible walkers, and return the number of pairs within contact range."""
    walker_count, last_column = len(visibility.rank), uint64(visibility.steps.shape[1] - 1)
    field_cos = float32(geometry.field_cos)
    contact_count = uint64(0)
    for pair in range(pair_count):
        i, j, ux, uy = pairs.first[pair], pairs.second[pair], pairs.x[pair], pairs.y[pair]
        weight, avoidance_sign = pairs.weight[pair], pairs.avoidance_sign[pair]
        cos_i = ux * buffers.heading_x[i] + uy * buffers.heading_y[i]
        weight_i = weight if cos_i >= field_cos else _ZERO
        cos_j = ux * buffers.heading_x[j] + uy * buffers.heading_y[j]
        weight_j = weight if cos_j <= -field_cos else _ZERO
        buffers.separation_x[i] -= weight_i * ux
        buffers.separation_y[i] -= weight_i * uy
        buffers.avoidance[i] -= weight_i * avoidance_sign
        buffers.separation_x[j] += weight_j * ux
        buffers.separation_y[j] += weight_j * uy
        buffers.avoidance[j] += weight_j * avoidance_sign

        column = band_columns[uint64(walker_count + visibility.rank[j] - visibility.rank[i])]
        visibility.steps[i, column] += weight_i > 0
        visibility.steps[j, last_column - column] += weight_j > 0

        pairs.contact_indices[contact_count] = pair
        contact_count += uint64(
            pairs.distance[pair] < float32(geometry.contact_range_m) + _CLEARANCE_M
        )
    return contact_count


@jit_unchecked
def _build_band_columns(visibility: VisibilityCounts) -> np.ndarray:
    """Return the column of `steps` for each rank difference, offset by the walker count."""
    walker_count, middle = visibility.rank.shape[1], visibility.steps.shape[2] // 2
    columns = np.empty(2 * walker_count, np.uint32)
    for difference in range(-walker_count, walker_count):
        periods = (2 * difference < -walker_count) - (2 * difference > walker_count)
        wrapped_difference = difference + walker_count * periods
        columns[walker_count + difference] = middle + max(-middle, min(middle, wrapped_difference))
    return columns


@jit_in_place
def _locate_obstacle(
    geometry: Geometry, obstacle: np.ndarray, x: float, y: float
) -> tuple[float, float, float]:
    """Return the unit vector from a walker at (x, y) to `obstacle`, and the gap between them."""
    dx, dy = obstacle[0] - x, obstacle[1] - y
    dx -= geometry.length_m * np.rint(dx / geometry.length_m)
    distance = np.sqrt(dx * dx + dy * dy) + _EPSILON
    return dx / distance, dy / distance, distance - obstacle[2] - geometry.radius_m


@jit_in_place
def _add_obstacle_forces(
    geometry: Geometry, obstacle: np.ndarray, crowd: Crowd, buffers: _StepBuffers
) -> None:
    """An obstacle repels like an oncoming walker. It has no effect on walkers that overlap it."""
    for i in range(len(crowd.x)):
        ux, uy, gap = _locate_obstacle(geometry, obstacle, crowd.x[i], crowd.y[i])
        weight = 1 - (gap + 2 * geometry.radius_m) / geometry.field_m
        is_visible = ux * buffers.heading_x[i] + uy * buffers.heading_y[i] >= geometry.field_cos
        if is_visible and gap >= 0 and weight > 0:
            buffers.separation_x[i] -= weight * ux
            buffers.separation_y[i] -= weight * uy
            buffers.avoidance[i] -= np.copysign(weight, uy)


@jit_in_place
def _update_velocities(geometry: Geometry, crowd: Crowd, buffers: _StepBuffers) -> None:
    """Add the forces of movement, separation and avoidance, and cap the speed (Figure 4)."""
    width, radius = float32(geometry.width_m), float32(geometry.radius_m)
    inverse_wall_range = float32(1 / geometry.wall_m)
    for i in range(uint64(len(crowd.x))):
        y, vy = float32(crowd.y[i]), crowd.vy[i]
        wall_distance = width - y if vy > 0 else y
        wall_weight = np.sign(vy) * max(_ZERO, _ONE - wall_distance * inverse_wall_range)
        direction = _ONE - float32(2) * float32(uint32(i) & uint32(1))
        vx = crowd.vx[i] + crowd.cm[i] * direction + crowd.cs[i] * buffers.separation_x[i]
        separation_y = buffers.separation_y[i] - wall_weight
        vy += crowd.cs[i] * separation_y + crowd.ca[i] * buffers.avoidance[i]
        scale = min(_ONE, crowd.ms[i] / (np.sqrt(vx * vx + vy * vy) + _EPSILON))
        vx, vy = vx * scale, vy * scale
        crowd.vx[i], crowd.vy[i] = vx, vy
        gap = (width - y if vy > 0 else y) - radius
        buffers.step_fraction[i] = _compute_step_fraction(gap, abs(vy))


@jit_in_place
def _compute_step_fraction(gap: np.float32, closing_speed: np.float32) -> np.float32:
    """Return the fraction of a step, at most 1, after which `gap` is closed."""
    return min(_ONE, (max(_ZERO, gap - _CLEARANCE_M) + _EPSILON) / (closing_speed + _EPSILON))


@jit_in_place
def _resolve_contacts(
    geometry: Geometry, crowd: Crowd, pairs: PairBuffer, contact_count: int, buffers: _StepBuffers
) -> None:
    """Divide the gap between two approaching walkers by their speeds, so that they never overlap."""
    diameter = float32(2 * geometry.radius_m)
    for contact in range(contact_count):
        pair = pairs.contact_indices[contact]
        i, j, ux, uy = pairs.first[pair], pairs.second[pair], pairs.x[pair], pairs.y[pair]
        speed_i = max(_ZERO, ux * crowd.vx[i] + uy * crowd.vy[i])
        speed_j = max(_ZERO, -(ux * crowd.vx[j] + uy * crowd.vy[j]))
        limit = _compute_step_fraction(pairs.distance[pair] - diameter, speed_i + speed_j)
        buffers.step_fraction[i] = min(buffers.step_fraction[i], max(limit, float32(speed_i == 0)))
        buffers.step_fraction[j] = min(buffers.step_fraction[j], max(limit, float32(speed_j == 0)))


@jit_in_place
def _resolve_obstacle_contacts(
    geometry: Geometry, obstacle: np.ndarray, crowd: Crowd, buffers: _StepBuffers
) -> None:
    for i in range(len(crowd.x)):
        ux, uy, gap = _locate_obstacle(geometry, obstacle, crowd.x[i], crowd.y[i])
        closing_speed = ux * crowd.vx[i] + uy * crowd.vy[i]
        if gap >= 0 and closing_speed > 0:
            limit = _compute_step_fraction(float32(gap), float32(closing_speed))
            buffers.step_fraction[i] = min(buffers.step_fraction[i], limit)


@jit_in_place
def _update_positions(geometry: Geometry, crowd: Crowd, buffers: _StepBuffers) -> None:
    for i in range(uint64(len(crowd.x))):
        dx = crowd.vx[i] * buffers.step_fraction[i]
        x = crowd.x[i] + dx
        x = x + geometry.length_m if x < 0 else x
        crowd.x[i] = x - geometry.length_m if x >= geometry.length_m else x
        crowd.y[i] += crowd.vy[i] * buffers.step_fraction[i]
        crowd.walked_m[i] += -dx if i & uint64(1) else dx


@jit_unchecked
def step_walkers(
    geometry: Geometry,
    crowds: Crowd,
    obstacles: np.ndarray,
    rows: np.ndarray,
    step_count: int,
    visibility: VisibilityCounts,
) -> None:
    """Advance the corridors in `rows`, in place. Even walkers move towards +x, odd ones to -x.

    `obstacles` has a row (x, y, radius) for each corridor. A radius of 0 means no obstacle.
    """
    walker_count = crowds.x.shape[1]
    range_m = max(geometry.field_m, geometry.contact_range_m + float(_CLEARANCE_M))
    pairs = allocate_pairs(walker_count, range_m / geometry.radius_m)
    size = 2 * walker_count
    order = SortedWalkers(np.empty(size, np.uint32), np.empty(size), np.empty(size))
    scratch = np.empty((6, walker_count), np.float32)
    buffers = _StepBuffers(scratch[0], scratch[1], scratch[2], scratch[3], scratch[4], scratch[5])
    band_columns = _build_band_columns(visibility)
    x, y, vx, vy, walked_m, cm, cs, ca, ms = crowds
    for row in rows:
        crowd = Crowd(
            x[row], y[row], vx[row], vy[row], walked_m[row], cm[row], cs[row], ca[row], ms[row]
        )
        row_visibility = VisibilityCounts(visibility.rank[row], visibility.steps[row])
        obstacle = obstacles[row]
        for rank, walker in enumerate(np.argsort(crowd.x)):
            order.walker[rank] = walker
        for _ in range(step_count):
            sort_walkers(crowd.x, crowd.y, geometry.length_m, order)
            pair_count = find_pairs(range_m, geometry.length_m, order, pairs)
            _compute_pair_terms(geometry, pairs, pair_count)
            _update_headings(crowd, buffers)
            contact_count = _accumulate_forces(
                geometry, pairs, pair_count, buffers, row_visibility, band_columns
            )
            if obstacle[2] > 0:
                _add_obstacle_forces(geometry, obstacle, crowd, buffers)
            _update_velocities(geometry, crowd, buffers)
            _resolve_contacts(geometry, crowd, pairs, contact_count, buffers)
            if obstacle[2] > 0:
                _resolve_obstacle_contacts(geometry, obstacle, crowd, buffers)
            _update_positions(geometry, crowd, buffers)
