"""Draw an animation's last frame with matplotlib, from the data and styles that the page draws."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Rectangle

from motehelm.reporting.animations.facility_figure import draw_facility, format_facility_caption
from motehelm.reporting.charts.vega import FONT_SIZE_PT
from motehelm.reporting.content import Animation
from motehelm.reporting.style import create_figure, escape_mathtext, render_figure

type AnimationData = dict[str, Any]

_CHARACTERS_PER_INCH = 16
_TEXT_LINE_HEIGHT_IN = 0.18
_PIXELS_PER_INCH = 108  # the page's limits are in pixels
_MAX_VECTOR_MOTES = 3000
_UNIT_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def render_animation(animation: Animation, figure_format: str, width_in: float) -> bytes:
    data = animation.data
    if animation.name in ("floor", "facility"):
        left, bottom, right, top = data["bounds"]
        height_in = width_in * min(1, (top - bottom) / (right - left))
        is_floor, row_count = animation.name == "floor", 1
        caption = data["frameCaptions"][-1] if is_floor else format_facility_caption(data)
    else:
        row_count, episode = data["rowCount"], data["episodes"][0]
        row_height_in = width_in * min(1, data["widthM"] * row_count / data["lengthM"])
        height_in = row_count * (row_height_in + (row_count > 1) * _TEXT_LINE_HEIGHT_IN)
        caption = f"{episode['title']} · step {episode['steps'][-1]:,}: {episode['actions'][-1]['outcome']}"
    line_length = int(width_in * _CHARACTERS_PER_INCH)
    caption_lines = textwrap.wrap(caption, line_length)
    column_count = max(1, line_length // (max(len(item["label"]) for item in data["legend"]) + 5))
    text_line_count = len(caption_lines) + math.ceil(len(data["legend"]) / column_count) + 1
    figure = create_figure(width_in, height_in + _TEXT_LINE_HEIGHT_IN * text_line_count)
    figure.suptitle("\n".join(map(escape_mathtext, caption_lines)), fontsize=FONT_SIZE_PT)
    for row in range(row_count):
        axes = figure.add_subplot(row_count, 1, row + 1)
        if animation.name == "floor":
            draw_floor(axes, data, width_in)
        elif animation.name == "facility":
            draw_facility(axes, data)
        else:
            draw_corridor_row(axes, data, row)
    figure.legend(**build_legend_options(data, column_count), loc="outside lower center")
    return render_figure(figure, figure_format)


def build_legend_options(data: AnimationData, column_count: int) -> dict[str, Any]:
    """The arguments of matplotlib's `legend`."""
    handles: list[Any] = []
    for entry in data["legend"]:
        if entry["shape"] == "line":
            dashes = (0, [5 * length for length in entry["dash"]]) if entry["dash"] else "-"
            handles.append(Line2D([], [], color=entry["outline"], ls=dashes, lw=1.2))
            continue
        marker = "o" if entry["shape"] == "circle" else "s"
        handle = Line2D([], [], ls="", marker=marker, ms=7, mfc=entry["fill"], mec=entry["outline"])
        cross = Line2D([], [], ls="", marker="x", ms=3.5, color="white")
        handles.append((handle, cross) if entry.get("isCrossed") else handle)
    return {
        "handles": handles,
        "labels": [escape_mathtext(entry["label"]) for entry in data["legend"]],
        "ncols": column_count,
        "frameon": False,
        "fontsize": FONT_SIZE_PT,
        "handlelength": 1.4,
        "handletextpad": 0.4,
        "columnspacing": 1,
    }


def draw_floor(axes: Axes, data: AnimationData, width_in: float) -> None:
    """`width_in` is the approximate width of `axes`, which sets the size of the motes."""
    left, bottom, right, top = data["bounds"]
    positions, palette, limits = (
        np.column_stack([data["x"], data["y"]]),
        data["palette"],
        data["limits"],
    )
    pixels_per_unit = width_in * _PIXELS_PER_INCH / max(right - left, top - bottom)
    spacing_px = pixels_per_unit * math.sqrt((right - left) * (top - bottom) / len(positions))
    points_per_pixel = 72 / _PIXELS_PER_INCH
    has_cells = data["footprintSides"] is not None
    background = palette["darkCell" if has_cells else "background"]
    axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fc=background, zorder=0))
    if has_cells:
        sides = np.take(data["footprintSides"], data["actions"][-1])
        squares = np.floor(positions)[:, None] + 0.5 + sides[:, None, None] * _UNIT_SQUARE
        axes.add_collection(
            PolyCollection(squares[sides > 0], fc=palette["brightCell"], lw=0, antialiased=False)
        )
        if pixels_per_unit >= limits["gridCellPx"]:
            grid_style = {"color": palette["grid"], "lw": points_per_pixel, "zorder": 1}
            axes.vlines(np.arange(math.ceil(left), right), bottom, top, **grid_style)
            axes.hlines(np.arange(math.ceil(bottom), top), left, right, **grid_style)
    if len(positions) > limits["detailedMotes"]:
        _draw_mote_squares(axes, data, positions, spacing_px / 2 * points_per_pixel)
    else:
        radius_pt = min(9, max(1.6, spacing_px / 8)) * points_per_pixel
        _draw_links(axes, data, positions, radius_pt)
        _draw_mote_circles(axes, data, positions, radius_pt)
    for collection in axes.collections:
        collection.set_rasterized(len(positions) > _MAX_VECTOR_MOTES)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()


def _draw_links(axes: Axes, data: AnimationData, positions: np.ndarray, radius_pt: float) -> None:
    sources = data["linkSourceDeltas"].cumsum()
    links = np.column_stack([sources, sources + data["linkTargetOffsets"]])
    is_drawn = (data["health"][-1][links] != data["downHealth"]).all(axis=1)
    if is_drawn.sum() > data["limits"]["links"]:
        return
    ends = positions[links[is_drawn]]
    halves = np.stack([ends, np.broadcast_to(ends.mean(axis=1, keepdims=True), ends.shape)], axis=2)
    statuses = data["linkStates"][data["linkStateIndices"][-1]][is_drawn]
    for status in np.unique(statuses)[::-1]:
        style, line_width_pt = data["linkStyles"][status], radius_pt / 6
        # matplotlib multiplies dash lengths by the line width.
        dashes = [length * radius_pt / line_width_pt for length in style["dash"]]
        axes.add_collection(
            LineCollection(
                halves[statuses == status],
                color=style["outline"],
                alpha=style["opacity"],
                lw=line_width_pt,
                ls=(0, dashes) if dashes else "-",
                label=style["label"],
            )
        )


def _draw_mote_squares(
    axes: Axes, data: AnimationData, positions: np.ndarray, side_pt: float
) -> None:
    """The low-detail form. A healthy mote with a footprint needs no marker."""
    for health, style in enumerate(data["moteStyles"]):
        mask = data["health"][-1] == health
        colours = style.get("fill", style["outline"])
        if not health:
            mask &= data["footprintSides"] is None
            colours = np.take(data["actionColours"], data["actions"][-1][mask])
        x, y = positions[mask].T
        axes.scatter(x, y, s=side_pt**2, c=colours, marker="s", linewidths=0)


def _draw_mote_circles(
    axes: Axes, data: AnimationData, positions: np.ndarray, radius_pt: float
) -> None:
    layer: dict[str, Any] = {"zorder": 3, "clip_on": False}
    for health, style in enumerate(data["moteStyles"]):
        mask = data["health"][-1] == health
        x, y = positions[mask].T
        axes.scatter(
            x,
            y,
            s=(2 * radius_pt) ** 2,
            c=style.get("fill") or np.take(data["actionColours"], data["actions"][-1][mask]),
            edgecolors=style["outline"],
            linewidths=radius_pt * style["outlineWidth"],
            label=style["label"],
            **layer,
        )
        if style.get("isCrossed"):
            axes.scatter(x, y, s=radius_pt**2, c="white", marker="x", lw=radius_pt / 4, **layer)
    if len(positions) > data["limits"]["labelledMotes"]:
        return
    mote_ids = data["moteIds"].tobytes().decode().split("\0")
    for mote_id, position in zip(mote_ids, positions.tolist(), strict=True):
        label = axes.annotate(
            escape_mathtext(mote_id),
            position,
            (radius_pt + 1.5, radius_pt / 2),
            textcoords="offset points",
            fontsize=FONT_SIZE_PT,
            color=data["palette"]["label"],
            path_effects=[patheffects.withStroke(linewidth=2, foreground="white")],
        )
        label.set_in_layout(False)


def draw_corridor_row(axes: Axes, data: AnimationData, row: int) -> None:
    """Draw one of the rows into which the corridor wraps, at the end of the first episode."""
    episode, palette, length_m, width_m = (
        data["episodes"][0],
        data["palette"],
        data["lengthM"],
        data["widthM"],
    )
    start_m, stop_m = (index * length_m / data["rowCount"] for index in (row, row + 1))
    axes.add_patch(Rectangle((0, 0), length_m, width_m, fc=palette["floor"], zorder=0))
    axes.hlines([0, width_m], start_m, stop_m, color=palette["wall"], linewidth=2, clip_on=False)
    walkers = slice(episode["walkerOffsets"][-2], None)
    positions_m = np.column_stack([episode["x"][walkers], episode["y"][walkers]])
    positions_m = positions_m / data["positionScale"] * [length_m, width_m]
    # A walker on the periodic boundary is drawn at both ends.
    for shift_m in (-length_m, 0, length_m) if data["isFullLength"] else (0,):
        shifted_m = positions_m + np.array([shift_m, 0])
        margin_m = data["haloRadiusM"]
        is_in_row = (shifted_m[:, 0] > start_m - margin_m) & (shifted_m[:, 0] < stop_m + margin_m)
        groups, headings = (
            episode[name][walkers][is_in_row] for name in ("groupIndices", "headings")
        )
        _draw_walkers(axes, data, shifted_m[is_in_row], groups, headings)
    squares = np.reshape(data["motePositionsM"], (-1, 1, 2)) + data["moteSideM"] * _UNIT_SQUARE
    axes.add_collection(PolyCollection(list(squares), fc=palette["mote"], zorder=3))
    if obstacle_number := episode["obstacleNumbers"][-1]:
        x_m, y_m, radius_m = data["obstacles"][obstacle_number - 1]
        axes.add_patch(Circle((x_m, y_m), radius_m, fc=palette["wall"], zorder=3))
    if data["rowCount"] > 1:
        axes.set_title(f"{start_m:.0f} to {stop_m:.0f} m", loc="left", fontsize=FONT_SIZE_PT, pad=3)
    axes.set(xlim=(start_m, stop_m), ylim=(0, width_m), aspect="equal")
    axes.set_axis_off()


def _draw_walkers(
    axes: Axes,
    data: AnimationData,
    positions_m: np.ndarray,
    groups: np.ndarray,
    headings: np.ndarray,
) -> None:
    for mask, radius_m, opacity, zorder in (
        (groups > 0, data["haloRadiusM"], data["haloOpacity"], 1),
        (groups >= 0, data["radiusM"], 1, 2),
    ):
        if mask.any():
            discs = EllipseCollection(
                2 * radius_m,
                2 * radius_m,
                0,
                units="xy",
                offsets=positions_m[mask],
                offset_transform=axes.transData,
                fc=np.take(data["groupColours"], groups[mask]),
                alpha=opacity,
                zorder=zorder,
            )
            axes.add_collection(discs)
    angles = headings[:, None] / 256 * math.tau + data["arrowAngles"]
    vertices_m = positions_m[:, None] + data["arrowRadiusM"] * np.dstack(
        [np.cos(angles), np.sin(angles)]
    )
    axes.add_collection(PolyCollection(list(vertices_m), fc="white", zorder=2))
