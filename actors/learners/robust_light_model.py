"""How `robust-coverage` learns the cells that each lamp lights, from data that may be false.

A neighbour's reported action is treated as an opaque symbol, whose footprint is the set of cells
that stay bright while it is reported. A symbol that is unrelated to the lamp therefore gets an
empty footprint, and permuted symbols get the correct ones.
"""

from typing import NamedTuple

import numpy as np

from actors.learners.coverage_model import (
    LocalModel,
    NeighbourModel,
    ReceivedActions,
    SceneEstimate,
)
from motehelm_core.jit import jit, jit_inline


class ContradictedCells(NamedTuple):
    """By action, the cells of a footprint that were dark when last visible under that action."""

    local: np.ndarray  # a row for each mote
    neighbour: np.ndarray  # a row for each incoming link


@jit_inline
def update_footprint(
    lit_cells: int, contradicted_cells: int, state: int, occluded_cells: int
) -> tuple[int, int]:
    """Return the new `lit_cells` and `contradicted_cells`, given the observed `state`.

    A cell is removed when it is dark twice with no bright observation in between, so one false
    reading or message removes nothing. A bright cell in `occluded_cells` is not an observation.
    """
    dark_cells = lit_cells & ~state
    return (
        lit_cells & ~(dark_cells & contradicted_cells),
        dark_cells | contradicted_cells & occluded_cells,
    )


@jit_inline
def _explain_cells(
    neighbour_cells: np.ndarray,
    contradicted_cells: np.ndarray,
    received: ReceivedActions,
    mote: int,
    state: int,
    occluded_cells: int,
    is_learning: bool,
) -> int:
    """Test each neighbour's report against `state`, and return the cells that the reports light."""
    explained_cells = 0
    for link in range(received.link_offsets[mote], received.link_offsets[mote + 1]):
        sent_round = received.sent_round[link]
        if sent_round < received.oldest_valid_round or not (
            0 <= received.action[link] < neighbour_cells.shape[1]
        ):
            continue
        action = int(received.action[link])
        lit_cells = np.int64(neighbour_cells[link, action])
        if sent_round >= received.current_round:
            remaining_cells, contradicted_cells[link, action] = update_footprint(
                lit_cells, contradicted_cells[link, action], state, occluded_cells
            )
            if is_learning:
                neighbour_cells[link, action] = remaining_cells
        lit_cells &= ~np.int64(contradicted_cells[link, action])
        if lit_cells & ~state == 0:  # otherwise the neighbour has changed action since it sent this
            explained_cells |= int(lit_cells)
    return explained_cells


@jit_inline
def _extend_footprints(
    neighbours: NeighbourModel, received: ReceivedActions, mote: int, unexpected_cells: int
) -> None:
    """Add `unexpected_cells` to the footprint of each neighbour that reports a new action."""
    for link in range(received.link_offsets[mote], received.link_offsets[mote + 1]):
        is_current = received.sent_round[link] >= received.current_round
        if is_current and 0 <= received.action[link] < neighbours.lit_cells.shape[1]:
            action = int(received.action[link])
            if action != neighbours.action[link]:
                neighbours.lit_cells[link, action] |= unexpected_cells
                neighbours.action[link] = action


@jit
def update_light_model(
    model: LocalModel,
    estimate: SceneEstimate,
    neighbours: NeighbourModel,
    contradicted: ContradictedCells,
    received: ReceivedActions,
    motes: np.ndarray,
    actions: np.ndarray,
    states: np.ndarray,
    is_learning: bool,
) -> None:
    """Update the footprints of `motes`, and their estimates of the cells that other motes light."""
    for mote in motes:
        action, state = actions[mote], np.int64(states[mote])
        if is_learning:
            model.lit_cells[mote, action], contradicted.local[mote, action] = update_footprint(
                model.lit_cells[mote, action], contradicted.local[mote, action], state, 0
            )
        occluded = model.lit_cells[mote, action] & state
        explained = _explain_cells(
            neighbours.lit_cells,
            contradicted.neighbour,
            received,
            mote,
            state,
            occluded,
            is_learning,
        )
        if is_learning:
            unexpected = state & ~(estimate.state[mote] | explained | occluded)
            _extend_footprints(neighbours, received, mote, unexpected)
            if action != estimate.action[mote]:
                model.lit_cells[mote, action] |= unexpected
                occluded |= unexpected
        unexplained = (estimate.unexplained_cells[mote] & occluded | state & ~occluded) & ~explained
        estimate.unexplained_cells[mote] = unexplained
        estimate.external_cells[mote] = unexplained | explained
        estimate.action[mote], estimate.state[mote] = action, state
