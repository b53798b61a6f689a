"""An interval panel: a labelled row for each estimate."""

from collections.abc import Sequence
from typing import NamedTuple

from motehelm.reporting.charts.panel import Axis, Mark, Panel
from motehelm.reporting.palette import COLOURS

_ROW_HEIGHT_PX = 20


class Estimate(NamedTuple):
    """comparison.js builds rows with the same fields."""

    value: float | None
    low: float | None
    high: float | None
    tooltip: str
    note: str = ""  # shown instead of a missing value
    is_filled: bool = True


def build_interval_panel(
    labels: Sequence[str],
    estimates: Sequence[Estimate],
    x_label: str,
    y_label: str,
    marks_zero: bool = False,
) -> Panel:
    rows = [estimate._asdict() | {"index": index} for index, estimate in enumerate(estimates)]
    colour = COLOURS["blue"]
    fill = {"signal": f"datum.is_filled ? '{colour}' : 'white'"}
    note_fields = {"y": "index", "text": "note"}
    marks = [
        Mark(
            "rule",
            rows,
            {"x": "low", "x2": "high", "y": "index"},
            {"stroke": colour, "strokeWidth": 2},
        ),
        Mark(
            "symbol",
            rows,
            {"x": "value", "y": "index", "tooltip": "tooltip"},
            {"stroke": colour, "strokeWidth": 1.5, "size": 56, "fill": fill},
        ),
        Mark("text", rows, note_fields, {"x": 6, "baseline": "middle"}),
    ]
    if marks_zero:
        style = {"y": 0, "y2": {"signal": "height"}, "stroke": COLOURS["grey"]}
        marks.append(Mark("rule", [{"x": 0}], {"x": "x"}, style))
    return Panel(Axis(x_label), Axis(y_label, categories=labels), marks, _ROW_HEIGHT_PX * len(rows))
