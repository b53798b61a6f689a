"""A heat map panel, with the maximum of each row marked."""

from collections.abc import Sequence

import numpy as np

from motehelm.reporting.charts.panel import Axis, Mark, Panel
from motehelm.reporting.palette import COLOURS
from motehelm.results.formatting import format_value

_ROW_HEIGHT_PX = 20
_MAX_LABELLED_COLUMNS = 40


def build_heatmap_panel(
    values: np.ndarray,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    x_label: str,
    value_label: str,
) -> Panel:
    """`values` has the shape (rows, columns). A cell with NaN is grey."""
    row_count, column_count = values.shape
    is_finite = np.isfinite(values)
    cells = [
        {
            "x": column - 0.5,
            "x2": column + 0.5,
            "y": row - 0.5,
            "y2": row + 0.5,
            "value": (value := values[row, column].item()),
            "tooltip": f"{row_labels[row]}\n{column_labels[column]}\n{value_label}: {format_value(value)}",
        }
        for row, column in np.argwhere(is_finite).tolist()
    ]
    is_maximum = values == np.fmax.reduce(values, axis=1)[:, None]
    is_maximum &= (is_maximum.sum(axis=1) == 1)[:, None]
    maxima = [{"x": column, "y": row} for row, column in np.argwhere(is_maximum).tolist()]
    fields = {name: name for name in ("x", "x2", "y", "y2")}
    background = [{"x": -0.5, "x2": column_count - 0.5, "y": -0.5, "y2": row_count - 0.5}]
    dot_style = {"fill": "white", "stroke": COLOURS["black"], "strokeWidth": 1, "size": 36}
    marks = [
        Mark("rect", background, fields, {"fill": COLOURS["grey"], "opacity": 0.25}),
        Mark(
            "rect",
            cells,
            fields | {"tooltip": "tooltip"},
            {"fill": {"scale": "colour", "field": "value"}},
        ),
        Mark("symbol", maxima, {"x": "x", "y": "y"}, dot_style),
    ]
    x_axis = Axis(x_label, "integer")
    if column_count <= _MAX_LABELLED_COLUMNS:
        x_axis = Axis(x_label, categories=column_labels)
    finite_values = values[is_finite].tolist() or [0.0]
    return Panel(
        x_axis,
        Axis(categories=row_labels, has_grid=False),
        marks,
        _ROW_HEIGHT_PX * row_count,
        legend_title=value_label,
        colour_domain=(min(finite_values), max(finite_values)),
    )
