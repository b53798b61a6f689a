"""Line panels: series with bands, reference lines, and strips of intervals below the x axis."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motehelm.reporting.charts import binning
from motehelm.reporting.charts.panel import Axis, DataRow, LegendEntry, Mark, Panel
from motehelm.reporting.palette import COLOURS, TEXT_COLOUR
from motehelm.results.formatting import format_percent, format_value

MAX_BIN_COUNT = 150
DASHED, DOTTED = (6, 3), (1.5, 3)

_MAX_POINTS_WITH_MARKERS = 20
_SERIES_COLOURS = [COLOURS[name] for name in ("blue", "orange", "green", "red", "purple", "sky")]
# Series differ in dash and marker too, so that they can be distinguished in greyscale.
_SERIES_DASHES = ((), (6, 2), (2, 2), (7, 2, 2, 2), (4, 4))
_SERIES_SHAPES = (
    "circle",
    "square",
    "triangle-up",
    "diamond",
    "triangle-down",
    "cross",
    "triangle-left",
)
_STRIP_TOP_PX = 58  # below the plot area
_STRIP_PITCH_PX = 27
_STRIP_HEIGHT_PX = 7


class Series(NamedTuple):
    """A value that is NaN leaves a gap."""

    label: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    band_label: str = "band"  # what `low` and `high` bound
    x_texts: Sequence[str] | None = None  # for tooltips, if `x` is not exact
    tooltips: Sequence[str] | None = None  # by default, the label and the numbers of each point
    colour: str | None = None
    is_step: bool = False  # each value holds until the next


class Reference(NamedTuple):
    """A horizontal line at `y`, a vertical line at `x`, or a point if both are given."""

    label: str
    y: float | None
    colour: str = TEXT_COLOUR
    dash: Sequence[float] = DASHED
    x: float | None = None


class Strip(NamedTuple):
    label: str
    spans: Sequence[tuple[int, int]]  # (start, stop) on the x axis
    tooltips: Sequence[str]  # for each span


def build_binned_series(label: str, x: np.ndarray, values: np.ndarray) -> Series:
    """The means of at most `MAX_BIN_COUNT` bins of the integers `x`, with a band if it is binned."""
    bin_starts = binning.compute_bin_starts(len(x), MAX_BIN_COUNT)
    series = Series(
        label,
        binning.compute_bin_means(x, bin_starts),
        binning.compute_bin_means(values, bin_starts),
        x_texts=binning.format_bin_ranges(x, bin_starts),
    )
    if len(bin_starts) == len(x):
        return series
    bins = np.split(values.astype(float), bin_starts[1:])
    low, high = np.array([np.quantile(bin_values, [0.1, 0.9]) for bin_values in bins]).T
    return series._replace(low=low, high=high, band_label="10th to 90th percentile")


def build_line_panel(
    series: Sequence[Series],
    x_axis: str | Axis,
    y_axis: str | Axis,
    references: Sequence[Reference] = (),
    strips: Sequence[Strip] = (),
    is_share: bool = False,
    legend_title: str = "",
    height_px: int = 200,
) -> Panel:
    """A string is the label of an integer x axis, or of a y axis. `is_share` shows y in percent."""
    if isinstance(x_axis, str):
        x_axis = Axis(x_axis, "integer")
    if isinstance(y_axis, str):
        y_axis = Axis(y_axis, "share", domain=(0, 1)) if is_share else Axis(y_axis)
    marks: list[Mark] = []
    legend = []
    for index, item in enumerate(series):
        rows = list(_build_rows(item, x_axis.label, y_axis.label, _get_formatter(y_axis)))
        series_marks, entry = _build_series_marks(item, rows, index)
        marks += series_marks
        legend.append(entry)
    for index, strip in enumerate(strips):
        marks += _build_strip_marks(strip, index)
    marks.sort(key=lambda mark: mark.type != "area")
    panel = add_references(
        Panel(x_axis, y_axis, marks, height_px, legend, legend_title), references
    )
    return panel if len(panel.legend) > 1 else panel._replace(legend=())


def add_references(panel: Panel, references: Sequence[Reference]) -> Panel:
    marks, legend = list(panel.marks), list(panel.legend)
    for reference in references:
        mark, entry = _build_reference_mark(
            reference, panel.x_axis.label, _get_formatter(panel.y_axis)
        )
        marks.append(mark)
        legend.append(entry)
    return panel._replace(marks=marks, legend=legend)


def _get_formatter(axis: Axis) -> Callable[[float], str]:
    return format_percent if axis.kind == "share" else format_value


def _build_rows(
    series: Series, x_label: str, y_label: str, format_y: Callable[[float], str]
) -> Iterator[DataRow]:
    columns = np.broadcast_arrays(
        *(np.array(column, float) for column in (series.x, series.y, series.low, series.high))
    )
    for index, values in enumerate(np.column_stack(columns).tolist()):
        x, y, low, high = (value if math.isfinite(value) else None for value in values)
        lines = [series.label] if series.label else []
        if series.tooltips:
            lines = [series.tooltips[index]]
        elif x is not None and y is not None:
            x_text = series.x_texts[index] if series.x_texts else f"{x:,.10g}"
            lines += [f"{x_label}: {x_text}", f"{y_label}: {format_y(y)}"]
            if low is not None and high is not None:
                lines.append(f"{series.band_label}: {format_y(low)} to {format_y(high)}")
        yield {"x": x, "y": y, "low": low, "high": high, "tooltip": "\n".join(lines)}


def _build_series_marks(
    series: Series, rows: list[DataRow], index: int
) -> tuple[list[Mark], LegendEntry]:
    colour = series.colour or _SERIES_COLOURS[index % len(_SERIES_COLOURS)]
    dash = _SERIES_DASHES[index % len(_SERIES_DASHES)]
    shape = _SERIES_SHAPES[index % len(_SERIES_SHAPES)]
    # Without a marker, a point between two gaps would be invisible.
    has_markers = not series.is_step and (
        len(rows) <= _MAX_POINTS_WITH_MARKERS or any(row["y"] is None for row in rows)
    )
    point_fields, band_fields = {"x": "x", "y": "y"}, {"x": "x", "y": "low", "y2": "high"}
    line_style = {
        "stroke": colour,
        "strokeWidth": 1.8,
        "strokeDash": dash,
        "interpolate": "step-after" if series.is_step else "linear",
    }
    marker_style = {"fill": colour, "shape": shape, "size": 40, "opacity": int(has_markers)}
    marks = [
        Mark("line", rows, point_fields, line_style),
        Mark("symbol", rows, point_fields | {"tooltip": "tooltip"}, marker_style, not has_markers),
    ]
    if series.low is not None:
        marks.append(Mark("area", rows, band_fields, {"fill": colour, "fillOpacity": 0.18}))
        if len(rows) <= _MAX_POINTS_WITH_MARKERS:
            marks.append(Mark("rule", rows, band_fields, {"stroke": colour, "opacity": 0.6}))
    if has_markers and series.colour is None and series.label:
        return marks, LegendEntry(series.label, colour, shape)
    return marks, LegendEntry(series.label, colour, dash=dash)


def _build_reference_mark(
    reference: Reference, x_label: str, format_y: Callable[[float], str]
) -> tuple[Mark, LegendEntry]:
    label, y, colour, dash, x = reference
    value_text = f"{x_label} {x:,}" if y is None else format_y(y)
    rows = [{"x": x, "y": y, "tooltip": f"{label}: {value_text}"}]
    fields = {name: name for name, value in rows[0].items() if value is not None}
    if x is not None and y is not None:
        point = Mark("symbol", rows, fields, {"fill": colour, "shape": "diamond", "size": 90})
        return point, LegendEntry(label, colour, "diamond")
    extent = (
        {"x": 0, "x2": {"signal": "width"}} if x is None else {"y": 0, "y2": {"signal": "height"}}
    )
    style = {"stroke": colour, "strokeWidth": 1.4, "strokeDash": dash, **extent}
    return Mark("rule", rows, fields, style), LegendEntry(label, colour, dash=dash)


def _build_strip_marks(strip: Strip, index: int) -> list[Mark]:
    top_px = _STRIP_TOP_PX + index * _STRIP_PITCH_PX
    track = {"y": {"signal": f"height + {top_px}"}, "height": _STRIP_HEIGHT_PX}
    rows = [
        {"start": start, "stop": stop, "tooltip": tooltip}
        for (start, stop), tooltip in zip(strip.spans, strip.tooltips, strict=True)
    ]
    track_style = {"x": 0, "x2": {"signal": "width"}, "fill": COLOURS["grey"], "opacity": 0.2}
    # The stroke keeps a span of one round visible.
    span_style = {"fill": COLOURS["red"], "stroke": COLOURS["red"], "strokeWidth": 1}
    return [
        Mark("text", [{}], {}, {"text": strip.label, "x": 0, "y": track["y"], "dy": -4}),
        Mark("rect", [{}], {}, track | track_style),
        Mark("rect", rows, {"x": "start", "x2": "stop", "tooltip": "tooltip"}, track | span_style),
    ]
