"""Maps of each mote's next hop, load and battery, at several rounds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm.reporting.charts.panel import Axis, DataRow, LegendEntry, Mark, Panel
from motehelm.reporting.content import Chart
from motehelm.reporting.palette import COLOURS
from motehelm.results.formatting import format_value
from motehelm_core.arrays import Columns

MAX_MAPPED_MOTES = 400
_MAP_HEIGHT_PX = 300
_MAX_STROKE_PX = 6
_SINK = LegendEntry("sink", COLOURS["blue"], "square")
_CHARGE_CLASSES = (  # each with its lowest share of the capacity
    (0.5, LegendEntry("over half full", COLOURS["green"], "circle")),
    (0.2, LegendEntry("under half", COLOURS["orange"], "diamond")),
    (0.0, LegendEntry("under 20%", COLOURS["red"], "triangle-down")),
    (-np.inf, LegendEntry("empty", COLOURS["grey"], "cross")),
)
_NO_BATTERY = LegendEntry("mote", COLOURS["green"], "circle")


def build_route_chart(
    motes: pa.Table, routes: pa.Table, snapshots: Columns, last_round: int, capacity_j: float | None
) -> Chart:
    """`snapshots` has the numeric columns of `routes`. The maps are spread up to `last_round`."""
    rounds = snapshots["round"][:, 0]
    last_index = min(int(rounds.searchsorted(last_round - 1)), len(rounds) - 1)
    positions_m = np.column_stack([motes["x_m"].to_numpy(), motes["y_m"].to_numpy()])
    distances_m = np.linalg.norm(
        positions_m - positions_m[motes["is_sink"].to_numpy().argmax()], axis=1
    )
    shown = np.sort(distances_m.argsort(stable=True)[:MAX_MAPPED_MOTES])
    loads = np.diff(snapshots["packets_forwarded"][:, shown], axis=0, prepend=0)
    loads = loads / np.diff(rounds, prepend=-1)[:, None]
    indices = np.unique(np.linspace(0, last_index, 4).round().astype(int))
    panels = []
    for index in indices:
        rows = routes.take(index * len(motes) + shown)
        next_hops = pc.index_in(rows["next_hop"], rows["mote"].combine_chunks()).to_pylist()
        points = _build_points(rows, motes.take(shown), loads[index], capacity_j)
        widths_px = 0.5 + _MAX_STROKE_PX * loads[index] / (loads[indices].max() or 1)
        lines = [
            point | {"x2": points[next_hop]["x"], "y2": points[next_hop]["y"], "width": width_px}
            for point, next_hop, width_px in zip(points, next_hops, widths_px.tolist(), strict=True)
            if next_hop is not None and point["load"]
        ]
        panels.append(_build_map(points, lines, int(rounds[index]) + 1, capacity_j is not None))
    caption = (
        "A line joins each mote to the neighbour that last acknowledged its packet. Its width is the "
        "packets that the mote sent since the previous recorded round, to any neighbour."
    )
    if len(shown) < len(motes):
        caption += f" These are the {len(shown)} motes nearest to the first sink."
    return Chart("routes", "Routes over time", caption, panels)


def _build_points(
    rows: pa.Table, motes: pa.Table, loads: np.ndarray, capacity_j: float | None
) -> list[DataRow]:
    points = []
    for row, mote, load in zip(rows.to_pylist(), motes.to_pylist(), loads.tolist(), strict=True):
        lines = [
            f"mote {row['mote']}, next hop {row['next_hop'] or 'none'}",
            f"{format_value(load)} packets sent per round, {row['queue_length']:,} queued",
        ]
        entry = _SINK if mote["is_sink"] else _NO_BATTERY
        if capacity_j is not None and not mote["is_sink"]:
            share = min(row["battery_j"] / capacity_j, 1)
            entry = next(entry for lowest, entry in _CHARGE_CLASSES if share > lowest)
            lines.append(f"battery {max(share, 0):.0%}")
        style = {
            "colour": entry.colour,
            "shape": entry.shape,
            "size": 140 if entry is _SINK else 45,
        }
        position = {"x": mote["x_m"], "y": mote["y_m"]}
        points.append(position | style | {"load": load, "tooltip": "\n".join(lines)})
    return points


def _build_map(
    points: list[DataRow], lines: list[DataRow], round_count: int, has_batteries: bool
) -> Panel:
    position = {"x": "x", "y": "y"}
    line_fields = position | {"x2": "x2", "y2": "y2", "strokeWidth": "width"}
    point_fields = position | {"fill": "colour", "shape": "shape", "size": "size"}
    marks = [
        Mark("rule", lines, line_fields, {"stroke": COLOURS["grey"], "strokeCap": "round"}),
        Mark("symbol", points, point_fields | {"tooltip": "tooltip"}, {}),
    ]
    legend = [entry for _, entry in _CHARGE_CLASSES] if has_batteries else [_NO_BATTERY]
    if any(point["shape"] == _SINK.shape for point in points):
        legend.insert(0, _SINK)
    y_axis, title = Axis("y (m)", has_grid=False), f"after {round_count:,} rounds"
    return Panel(Axis("x (m)"), y_axis, marks, _MAP_HEIGHT_PX, legend, title)
