"""A world's floor plan under the greedy actions, drawn with two characters for each cell."""

import numpy as np
from rich.text import Text

from motehelm.results.floor_plan import read_floor_plan
from motehelm.results.result_types import Run

_MAX_ROWS = 40
_MAX_MOTES = 2000


def render_floor_plan(run: Run, max_width: int) -> Text | None:
    """The picture, or None if the world has no floor plan or it is too large for a terminal."""
    if run["motes"]["count"] > _MAX_MOTES or (plan := read_floor_plan(run)) is None:
        return None
    column_count, row_count = plan.shape
    if 2 * column_count > max_width or row_count > _MAX_ROWS:
        return None
    actions = np.array(run["motes"]["greedy_actions"])
    order = actions.argsort()  # of several motes in one cell, the highest action is shown
    action_by_cell = dict(zip(map(tuple, plan.cells[order]), actions[order], strict=True))
    picture = Text()
    for row, bright_cells in reversed(list(enumerate(plan.compute_bright_mask(actions)))):
        for column, is_bright in enumerate(bright_cells):
            if (column, row) in action_by_cell:
                mark = plan.action_marks[action_by_cell[column, row]]
                picture.append(mark, "bold black on yellow" if is_bright else "bold")
            elif is_bright:
                picture.append("██", "yellow")
            else:
                picture.append(" ·", "dim")
        picture.append("\n")
    picture.append(f"██ bright   · dark   {plan.marks_legend}\n", "dim")
    return picture
