"""Draw a facility's animation with matplotlib, at the most crowded frame of its first episode."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Circle, PathPatch
from matplotlib.path import Path


def draw_facility(axes: Axes, data: dict[str, Any]) -> None:
    episode = data["episodes"][0]
    frame = episode["peakFrame"]
    blocked_exits = episode["blockedExits"][episode["actionIndices"][frame]]
    for shape in [*data["shapes"], *(data["blockedShapes"][index] for index in blocked_exits)]:
        path = Path.make_compound_path(*(Path(ring, closed=True) for ring in shape["rings"]))
        line_style = "--" if "isDashed" in shape else "-"
        axes.add_patch(
            PathPatch(path, fc=shape["fill"] or "none", ec=shape["outline"], ls=line_style)
        )
    for index in range(*episode["walkerOffsets"][frame : frame + 2]):
        colour = data["exitColours"][episode["exitIndices"][index]]
        axes.add_patch(
            Circle((episode["x"][index], episode["y"][index]), data["radiusM"], fc=colour)
        )
    left, bottom, right, top = data["bounds"]
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()


def format_facility_caption(data: dict[str, Any]) -> str:
    episode = data["episodes"][0]
    frame = episode["peakFrame"]
    action = episode["actions"][episode["actionIndices"][frame]]
    return f"{episode['title']} · {episode['timesS'][frame]:.1f} s: {action['label']}"
