"""Bar panels: a breakdown of one total, and stacks."""

from collections.abc import Mapping, Sequence

import numpy as np

from motehelm.reporting.charts.panel import Axis, LegendEntry, Mark, Panel
from motehelm.reporting.palette import COLOURS
from motehelm.results.formatting import format_percent, format_value
from motehelm_core.arrays import Columns

_ROW_HEIGHT_PX = 22
_LABEL_CHARACTER_WIDTH_PX = 6
_RECT_FIELDS = {name: name for name in ("x", "x2", "y", "y2", "fill", "tooltip")}


def build_breakdown_panel(
    amounts: Mapping[str, float], amount_label: str, colours: Sequence[str] | None = None
) -> Panel:
    """A horizontal bar for each amount, labelled with its value and its percentage of the total."""
    total = sum(amounts.values()) or 1
    texts = [
        f"{format_value(amount)} ({format_percent(amount / total)})" for amount in amounts.values()
    ]
    rows = [
        {
            "x": 0,
            "x2": amount,
            "y": index - 0.33,
            "y2": index + 0.33,
            "index": index,
            "fill": colours[index] if colours else COLOURS["blue"],
            "text": texts[index],
            "tooltip": f"{label}\n{amount_label}: {texts[index]}",
        }
        for index, (label, amount) in enumerate(amounts.items())
    ]
    text_fields = {"x": "x2", "y": "index", "text": "text"}
    marks = [
        Mark("rect", rows, _RECT_FIELDS, {}),
        Mark("text", rows, text_fields, {"dx": 4, "baseline": "middle"}),
    ]
    x_axis = Axis(
        amount_label,
        includes_zero=True,
        domain=(0, max(amounts.values(), default=0) or 1),
        end_margin_px=_LABEL_CHARACTER_WIDTH_PX * max(map(len, texts), default=0),
    )
    return Panel(
        x_axis, Axis(categories=list(amounts), has_grid=False), marks, _ROW_HEIGHT_PX * len(rows)
    )


def build_stack_panel(
    layers: Columns,
    colours: Mapping[str, str],
    x_extents: np.ndarray,
    stack_titles: Sequence[str],
    x_axis: Axis,
    y_label: str,
) -> Panel:
    """Stack the `layers`, from the first up. `x_extents` has each stack's left and right edge."""
    heights = np.array(list(layers.values())).T
    rows = []
    for title, (left, right), values in zip(stack_titles, x_extents.tolist(), heights, strict=True):
        parts = dict(zip(layers, values.tolist(), strict=True))
        lines = [title, f"{y_label}: {format_value(sum(parts.values()))}"]
        lines += [f"{name}: {format_value(value)}" for name, value in reversed(parts.items())]
        bottom = 0.0
        for name, value in parts.items():
            extent = {"x": left, "x2": right, "y": bottom, "y2": bottom + value}
            rows.append(extent | {"fill": colours[name], "tooltip": "\n".join(lines)})
            bottom += value
    # The stroke closes the antialiasing seams between adjacent stacks.
    marks = [Mark("rect", rows, _RECT_FIELDS | {"stroke": "fill"}, {"strokeWidth": 0.4})]
    legend = [LegendEntry(name, colours[name], "square") for name in layers]
    return Panel(x_axis, Axis(y_label, includes_zero=True), marks, 150, legend)
