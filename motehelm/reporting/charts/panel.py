"""A panel's axes, marks and legend, and their translation to a Vega specification.

Users' text is only ever a value in the specification, never part of an expression.
"""

import textwrap
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from motehelm.reporting.label_text import replace_unprintable, truncate_middle
from motehelm.reporting.palette import COLOURS, TEXT_COLOUR

type Spec = dict[str, Any]
type DataRow = dict[str, Any]

FONT_SIZE_PX = 12
# These have the same metrics, and vl-convert includes the last, so layouts agree everywhere.
_FONT = "Arial, Helvetica, Liberation Sans, sans-serif"
_CHARACTER_WIDTH_PX = 6.4
_MAX_LABEL_LENGTH = 200
_MAX_X_TITLE_LINE_LENGTH = 44
_LEGEND_INDENT_PX = 70  # the y axis, with its labels and title
_LEGEND_SYMBOL_WIDTH_PX = 42
_RIGHT_PADDING_PX = 18
_TICK_FORMATS = {"share": ".10~p"}
_POSITION_CHANNELS = ("x", "x2", "y", "y2")
LINE_SYMBOL = "M-1.5,0H1.5"


class Axis(NamedTuple):
    label: str = ""
    kind: Literal["linear", "integer", "share", "log"] = "linear"
    categories: Sequence[str] = ()  # if given, a mark's coordinate is an index into them
    includes_zero: bool = False
    domain: tuple[float, float] | None = None  # by default, the extent of the marks
    has_grid: bool = True  # of a y axis
    end_margin_px: int = 0  # space after the x axis, for labels beside the marks


class Mark(NamedTuple):
    """A Vega mark for each of `rows`. A row's `tooltip` is shown when it is nearest the pointer."""

    type: Literal["line", "area", "symbol", "rule", "rect", "text"]
    rows: list[DataRow]
    fields: dict[str, str]  # the field of `rows` for each channel; positions are in axis units
    style: dict[str, Any]  # for other channels, a constant or a Vega value reference
    is_hover_target: bool = False  # it is invisible, and omitted from files


class LegendEntry(NamedTuple):
    label: str
    colour: str
    shape: str = LINE_SYMBOL  # a Vega symbol name, or an SVG path
    dash: Sequence[float] = ()


class Panel(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    marks: Sequence[Mark]
    height_px: int  # of the plot area
    legend: Sequence[LegendEntry] = ()
    legend_title: str = ""
    colour_domain: tuple[float, float] | None = None  # of the continuous scale `colour`


def build_spec(panel: Panel) -> Spec:
    """The renderer sets `width` and the signal `figureWidth` to the total width in pixels."""
    # Marks that share a list of rows share a data set, so that the page can replace it once.
    sources = {id(mark.rows): mark.rows for mark in panel.marks}
    source_names = {key: f"rows{index}" for index, key in enumerate(sources)}
    data: list[Spec] = [{"name": source_names[key], "values": sources[key]} for key in sources]
    marks = []
    for index, mark in enumerate(panel.marks):
        dataset, mark_spec = _build_mark(mark, f"mark{index}", source_names[id(mark.rows)])
        data.append(dataset)
        marks.append(mark_spec)
    legend_entries = [
        entry._asdict() | {"label": _clean_label(entry.label)} for entry in panel.legend
    ]
    signal_values = {
        "figureWidth": 0,
        "isInteractive": False,
        "xCategories": list(map(_clean_label, panel.x_axis.categories)),
        "yCategories": list(map(_clean_label, panel.y_axis.categories)),
        "legendEntries": legend_entries,
    }
    scales = [_build_scale(panel, "x"), _build_scale(panel, "y")]
    legends = []
    if panel.legend:
        scales.append({"name": "legend", "type": "ordinal", "domain": [*range(len(panel.legend))]})
        legends.append(_build_legend(panel))
    if panel.colour_domain:
        colour_scale = {"domain": panel.colour_domain, "range": {"scheme": "yellowgreenblue"}}
        scales.append({"name": "colour", "zero": False, **colour_scale})
        title = _clean_label(panel.legend_title)
        legends.append({"fill": "colour", "direction": "horizontal", "title": title})
    return {
        "height": panel.height_px,
        # Vega reserves no space for the overhang of the last x label.
        "padding": {"left": 4, "top": 4, "right": _RIGHT_PADDING_PX, "bottom": 4},
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": _CONFIG,
        "signals": [{"name": name, "value": value} for name, value in signal_values.items()],
        "data": data,
        "scales": scales,
        "axes": [_build_x_axis(panel.x_axis), _build_y_axis(panel.y_axis, panel.height_px)],
        "marks": marks,
        "legends": legends,
    }


_GUIDE_TEXT = {"font": _FONT, "fontSize": FONT_SIZE_PX, "fontWeight": "normal", "fill": TEXT_COLOUR}
_CONFIG = {
    "text": _GUIDE_TEXT,
    "style": {"guide-label": _GUIDE_TEXT, "guide-title": _GUIDE_TEXT},
    "axis": {
        "domainColor": COLOURS["grey"],
        "tickColor": COLOURS["grey"],
        "gridColor": COLOURS["grey"],
        "gridOpacity": 0.22,
        "labelLimit": 0,
        "labelPadding": 3,
        "labelSeparation": 4,
        "titlePadding": 6,
        "maxExtent": 1000,
    },
    "legend": {
        "orient": "top",
        "offset": 10,
        "labelLimit": 0,
        "titleLimit": 0,
        "gradientThickness": 8,
    },
}


def _clean_label(text: str) -> str:
    return replace_unprintable(truncate_middle(text, _MAX_LABEL_LENGTH))


def _wrap_title(text: str, line_length: int) -> list[str] | None:
    return textwrap.wrap(_clean_label(text), line_length) or None


def _truncate_to_width(text_expression: str, width_expression: str) -> str:
    length = f"floor(({width_expression}) / {_CHARACTER_WIDTH_PX})"
    return f"truncate({text_expression}, {length}, 'center', '…')"


def _build_mark(mark: Mark, name: str, source_name: str) -> tuple[Spec, Spec]:
    """The mark's data set and its specification. A row with a null position is not drawn."""
    encoding = {
        channel: value if isinstance(value, dict) else {"value": value}
        for channel, value in mark.style.items()
    }
    if "text" in mark.style:
        encoding["text"] = {"value": _clean_label(mark.style["text"])}
        encoding["limit"] = {"signal": f"figureWidth - {_LEGEND_INDENT_PX}"}
    conditions = ["isInteractive" if mark.is_hover_target else "true"]
    for channel, field in mark.fields.items():
        encoding[channel] = {"field": field}
        if channel in _POSITION_CHANNELS:
            encoding[channel]["scale"] = channel[0]
            conditions.append(f"isValid(datum.{field})")
    condition = " && ".join(conditions)
    dataset: Spec = {"name": name, "source": source_name}
    if mark.type in ("line", "area"):
        encoding["defined"] = {"signal": condition}
    else:
        dataset["transform"] = [{"type": "filter", "expr": condition}]
    spec = {"type": mark.type, "from": {"data": name}, "encode": {"update": encoding}}
    return dataset, spec | {"aria": False}


def _build_scale(panel: Panel, dimension: str) -> Spec:
    axis = panel.x_axis if dimension == "x" else panel.y_axis
    scale: Spec = {
        "name": dimension,
        "type": "log" if axis.kind == "log" else "linear",
        "zero": axis.includes_zero,
        "range": [0, {"signal": f"width - {axis.end_margin_px}"}] if dimension == "x" else "height",
    }
    if axis.categories:
        return scale | {"domain": [-0.5, len(axis.categories) - 0.5], "reverse": dimension == "y"}
    fields = [
        {"data": f"mark{index}", "field": field}
        for index, mark in enumerate(panel.marks)
        for channel, field in mark.fields.items()
        if channel in (dimension, f"{dimension}2")
    ]
    return scale | {
        "domain": axis.domain or {"fields": fields},
        "padding": 0 if axis.includes_zero else 8,
        "nice": axis.includes_zero and dimension == "y",
    }


def _build_ticks(axis: Axis, dimension: str, spacing_px: int, max_label_width: str) -> Spec:
    ticks: Spec = {"scale": dimension, "labelOverlap": "greedy"}
    if axis.categories:
        ticks |= {"values": [*range(len(axis.categories))], "tickCount": len(axis.categories)}
        text = _truncate_to_width(f"{dimension}Categories[datum.value]", max_label_width)
    else:
        length = f"width - {axis.end_margin_px}" if dimension == "x" else "height"
        ticks["tickCount"] = {"signal": f"max(2, floor(({length}) / {spacing_px}))"}
        ticks["tickMinStep"] = int(axis.kind == "integer")
        text = f"format(datum.value, '{_TICK_FORMATS.get(axis.kind, ',.10~g')}')"
    return ticks | {"encode": {"labels": {"update": {"text": {"signal": text}}}}}


def _build_x_axis(axis: Axis) -> Spec:
    spec = _build_ticks(axis, "x", 80, "190")
    if axis.categories:
        row_width_px = len(axis.categories) * max(map(len, axis.categories)) * FONT_SIZE_PX * 0.7
        is_rotated = f"figureWidth - {_LEGEND_INDENT_PX} < {row_width_px}"
        spec |= {
            "labelAngle": {"signal": f"{is_rotated} ? -90 : 0"},
            "labelAlign": {"signal": f"{is_rotated} ? 'right' : 'center'"},
            "labelBaseline": {"signal": f"{is_rotated} ? 'middle' : 'top'"},
            "labelSeparation": 0,
        }
    title_lines = _wrap_title(axis.label, _MAX_X_TITLE_LINE_LENGTH)
    # Centred on the plot, unless that is so narrow that the title would cross the right edge.
    half_width_px = max(map(len, title_lines or [""])) * _CHARACTER_WIDTH_PX / 2
    title_x = (
        f"min((width - {axis.end_margin_px}) / 2, width + {_RIGHT_PADDING_PX} - {half_width_px})"
    )
    return spec | {"orient": "bottom", "title": title_lines, "titleX": {"signal": title_x}}


def _build_y_axis(axis: Axis, height_px: int) -> Spec:
    spec = _build_ticks(axis, "y", 30, "figureWidth / 2")
    spec |= {"orient": "left", "grid": axis.has_grid}
    if axis.categories:
        # A horizontal title above the labels fits even if there is only one row.
        return spec | {
            "ticks": False,
            "labelOverlap": False,
            "title": truncate_middle(_clean_label(axis.label), _MAX_X_TITLE_LINE_LENGTH) or None,
            "titleAngle": 0,
            "titleAlign": "left",
            "titleBaseline": "bottom",
            "titleX": 0,
            "titleY": -4,
        }
    return spec | {"title": _wrap_title(axis.label, int((height_px + 30) / _CHARACTER_WIDTH_PX))}


def _build_legend(panel: Panel) -> Spec:
    available_px = f"figureWidth - {_LEGEND_INDENT_PX}"
    label_length = max(len(entry.label) for entry in panel.legend)
    entry_width_px = label_length * _CHARACTER_WIDTH_PX + _LEGEND_SYMBOL_WIDTH_PX
    entry = "legendEntries[datum.value]"
    label = _truncate_to_width(f"{entry}.label", f"{available_px} - {_LEGEND_SYMBOL_WIDTH_PX}")
    symbol_fields = {"shape": "shape", "stroke": "colour", "fill": "colour", "strokeDash": "dash"}
    return {
        "stroke": "legend",
        "title": _wrap_title(panel.legend_title, _MAX_X_TITLE_LINE_LENGTH),
        "direction": "horizontal",
        "columns": {"signal": f"max(1, floor(({available_px}) / {entry_width_px}))"},
        "symbolLimit": 0,
        "symbolStrokeWidth": 1.8,
        "labelOffset": 8,
        "columnPadding": 12,
        "encode": {
            "labels": {"update": {"text": {"signal": label}}},
            "symbols": {
                "update": {
                    channel: {"signal": f"{entry}.{field}"}
                    for channel, field in symbol_fields.items()
                }
            },
        },
    }
