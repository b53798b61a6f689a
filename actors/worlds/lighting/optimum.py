"""The optimal actions of the lighting world, as an integer program.

There are two binary variables for each mote, its LOW and its HIGH lamp. A cell group is the set
of cells that the same lamps light.
"""

import itertools
from functools import lru_cache, partial

import numpy as np

from actors.worlds.layouts import Site
from actors.worlds.lighting import floor
from actors.worlds.settings import WorldSettings

MAX_MOTES = 300
# These limit work and not time, so that every machine gives the same result.
MAX_NODES = 200
MAX_DIFFICULTY = 400  # fractional variables of the relaxation × mean lamps per cell group
_MAX_ENUMERATED_MOTES = 6
# The solver's tolerances are absolute, so it always gets the problem scaled to this gain.
_SOLVER_GAIN = 0.1
_MAX_COST_IN_CELLS = floor.AREA_SIDE**2 + 1  # no lamp with this cost or more is ever on


def solve_optimal_actions(site: Site, settings: WorldSettings) -> np.ndarray | None:
    """Each mote's action in a proven optimum, or None if the proof exceeds the work limits."""
    if len(site.layout.ids) > MAX_MOTES:
        return None
    if settings.gain == 0:
        return np.zeros(len(site.layout.ids), int)
    cells, shape = floor.compute_mote_cells(site, settings.cell_m)
    low_cost, high_cost = (
        _scale_cost(cost, settings.gain) for cost in (settings.low_cost, settings.high_cost)
    )
    prices = (_SOLVER_GAIN, low_cost, high_cost)
    return _solve_program(tuple(map(tuple, cells.tolist())), tuple(shape.tolist()), prices)


def _scale_cost(cost: float, gain: float) -> float:
    """Rounded, so that proportional prices give the solver an identical problem."""
    return round(_SOLVER_GAIN * min(cost / gain, _MAX_COST_IN_CELLS), 12)


@lru_cache(maxsize=256)
def _solve_program(
    cells: tuple[tuple[int, int], ...], shape: tuple[int, int], prices: tuple[float, float, float]
) -> np.ndarray | None:
    gain, *costs = prices
    coverage, cell_counts = _group_cells(np.array(cells), shape)
    solve = _solve_by_enumeration if len(cells) <= _MAX_ENUMERATED_MOTES else _solve_by_milp
    is_on = solve(coverage, gain * cell_counts, np.tile(costs, len(cells)))
    return None if is_on is None else (is_on.reshape(-1, 2) * [1, 2]).max(axis=1)


def _group_cells(mote_cells: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return a (cell groups, lamps) coverage matrix, and the number of cells in each group."""
    area_cells = (mote_cells[:, None] + floor.AREA_OFFSETS).reshape(-1, 2)
    cells = np.unique(area_cells[((area_cells >= 0) & (area_cells < shape)).all(axis=1)], axis=0)
    coverage = floor.compute_footprints(cells[:, None] - mote_cells)[..., 1:]
    return np.unique(coverage.reshape(len(cells), -1), axis=0, return_counts=True)


def _solve_by_enumeration(coverage: np.ndarray, gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For a few motes, exhaustive search is faster than importing the solver."""
    candidates = np.array(list(itertools.product([0, 1], repeat=len(costs))))
    return candidates[((candidates @ coverage.T > 0) @ gains - candidates @ costs).argmax()]


def _solve_by_milp(coverage: np.ndarray, gains: np.ndarray, costs: np.ndarray) -> np.ndarray | None:
    """A cell group earns its gain only if a lamp that covers it is on.

    On a dense floor the root node alone can take many seconds, which the relaxation predicts.
    """
    from scipy import optimize, sparse

    matrix = sparse.hstack([-sparse.csr_array(coverage, dtype=float), sparse.eye_array(len(gains))])
    solve = partial(
        optimize.milp,
        np.concatenate([costs, -gains]),
        constraints=optimize.LinearConstraint(matrix, ub=0),
        bounds=optimize.Bounds(0, 1),
    )
    relaxation = solve().x[: len(costs)]
    fractional_count = np.count_nonzero(abs(relaxation - relaxation.round()) > 1e-6)
    if fractional_count * coverage.sum(axis=1).mean() > MAX_DIFFICULTY:
        return None
    result = solve(
        integrality=np.arange(matrix.shape[1]) < len(costs),
        options={"node_limit": MAX_NODES, "mip_rel_gap": 0},
    )
    return result.x[: len(costs)].round().astype(int) if result.success else None
