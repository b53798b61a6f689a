"""The floor animation: the data, styles, legend and captions that the page and the figure share."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np

from motehelm.reporting.animations.fault_activity import FaultActivity
from motehelm.reporting.animations.floor_status import DOWN, LINK_STYLES, MOTE_STYLES
from motehelm.reporting.animations.floor_timeline import FloorTimeline, read_floor_timeline
from motehelm.reporting.content import Animation, Note
from motehelm.reporting.label_text import truncate_middle
from motehelm.reporting.palette import COLOURS
from motehelm.results.formatting import format_count
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario

_TITLE = "Floor over time"
_MAX_ID_LENGTH = 40
_MAX_LISTED_ACTIONS = 9
_MAX_LISTED_FAULTS = 200
_MAX_LISTED_MOTES = 100
_PALETTE = {
    "darkCell": "#232b3a",
    "brightCell": "#ffe9a3",
    "background": "#eef1f5",
    "grid": "#8a919c40",
    "label": COLOURS["black"],
}
# The level of detail, by what is in view.
_LIMITS = {"detailedMotes": 6000, "links": 30_000, "labelledMotes": 60, "gridCellPx": 12}
FLOOR_STYLE: dict[str, Any] = {
    "downHealth": DOWN,
    "moteStyles": MOTE_STYLES,
    "linkStyles": LINK_STYLES,
    "palette": _PALETTE,
    "limits": _LIMITS,
}


def build_floor_animation(run: Run, scenario: Scenario) -> Animation | Note:
    if (timeline := read_floor_timeline(run, scenario)) is None:
        return Note(_TITLE, "No snapshot of the actions has been recorded yet.")
    caption = (
        "Point at a mote for its id. Zoom by pinching, double-clicking or with + and −; "
        "pan by dragging or with the arrow keys."
    )
    if len(timeline.links):
        caption += (
            " Each half of a link shows the frames that travel to the mote at its end. Its opacity "
            "is their delivery ratio over the whole run. It is hidden while either mote is down."
        )
    if timeline.is_cropped:
        caption += (
            f" Only the {len(timeline.positions):,} motes and {len(timeline.links):,} pairs of "
            "neighbours nearest the centre are drawn."
        )
    if len(timeline.faults) > _MAX_LISTED_FAULTS:
        caption += f" The first {_MAX_LISTED_FAULTS} of {len(timeline.faults):,} faults are listed."
    action_colours = dict(scenario.world_class.action_colours) or _assign_action_colours(
        timeline.actions
    )
    mote_ids = [truncate_middle(text, _MAX_ID_LENGTH) for text in timeline.mote_ids.to_pylist()]
    sources, targets = timeline.links.T
    footprint_sides = timeline.footprint_sides
    data = {
        "bounds": timeline.bounds,
        "x": timeline.positions[:, 0].astype(np.float32),
        "y": timeline.positions[:, 1].astype(np.float32),
        "moteIds": np.frombuffer("\0".join(mote_ids).encode(), np.uint8),
        "frameCaptions": list(
            _format_captions(timeline, list(action_colours), run["motes"]["rounds"])
        ),
        "actions": timeline.actions,
        "health": timeline.health,
        # Delta-encoded, which compresses far better than the indices.
        "linkSourceDeltas": np.diff(sources, prepend=0).astype(np.int32),
        "linkTargetOffsets": (targets - sources).astype(np.int32),
        "linkStates": timeline.link_states,
        "linkStateIndices": timeline.link_state_indices.tolist(),
        "footprintSides": None if footprint_sides is None else footprint_sides.tolist(),
        "actionLabels": list(action_colours),
        "actionColours": list(action_colours.values()),
        **FLOOR_STYLE,
        "legend": list(_build_legend(timeline, action_colours)),
        "faults": [
            _describe_fault(fault, timeline) for fault in timeline.faults[:_MAX_LISTED_FAULTS]
        ],
    }
    return Animation("floor", _TITLE, caption, data)


def _assign_action_colours(actions: np.ndarray) -> dict[str, str]:
    """Default labels and colours, for a world that declares none."""
    labels = (f"action {action}" for action in range(int(actions.max()) + 1))
    return dict(zip(labels, cycle(COLOURS.values())))


def _format_captions(
    timeline: FloorTimeline, action_labels: list[str], learning_round_count: int
) -> Iterator[str]:
    for frame, round_index in enumerate(timeline.frame_rounds.tolist()):
        parts = [f"Round {round_index:,}"]
        if round_index >= learning_round_count:
            parts[0] += ", greedy evaluation"
        if (action_round := timeline.action_rounds[frame]) != round_index:
            parts[0] += f", with the actions of round {action_round:,}"
        counts = zip(action_labels, np.bincount(timeline.actions[frame]).tolist(), strict=False)
        parts += [f"{label}: {count:,}" for label, count in counts if count][:_MAX_LISTED_ACTIONS]
        if down_count := np.count_nonzero(timeline.health[frame] == DOWN):
            parts.append(f"down: {down_count:,}")
        yield " · ".join(parts)


def _build_legend(
    timeline: FloorTimeline, action_colours: dict[str, str]
) -> Iterator[dict[str, Any]]:
    """An entry for each action, and for each status that occurs in any frame."""
    if timeline.footprint_sides is not None:
        for label, key in (("bright cell", "brightCell"), ("dark cell", "darkCell")):
            yield {
                "label": label,
                "shape": "square",
                "fill": _PALETTE[key],
                "outline": COLOURS["grey"],
            }
    for label, colour in list(action_colours.items())[:_MAX_LISTED_ACTIONS]:
        yield {"label": label, "shape": "circle", "fill": colour, "outline": COLOURS["grey"]}
    for health, style in enumerate(MOTE_STYLES):
        if style["label"] and (timeline.health == health).any():
            yield {"shape": "circle", "fill": "white"} | style
    statuses = np.flatnonzero(np.bincount(timeline.link_states.ravel()))
    link_styles = {LINK_STYLES[status]["label"]: LINK_STYLES[status] for status in statuses}
    yield from ({"shape": "line"} | style for label, style in link_styles.items() if label)


def _describe_fault(fault: FaultActivity, timeline: FloorTimeline) -> dict[str, Any]:
    """`frame` is the first in which it is active, or None if the frame limit left it none."""
    first_round, last_event_round = fault.event_rounds[[0, -1]].tolist()
    period = f"from round {first_round:,}"
    if 2 * fault.is_activation.sum() == len(fault.is_activation):
        period += f" to {last_event_round - 1:,}"
    if (fault.event_rounds[fault.is_activation] > first_round).any():
        period = f"at times {period}"
    ids = timeline.all_mote_ids.take(fault.motes[:_MAX_LISTED_MOTES]).to_pylist()
    id_list = ", ".join(truncate_middle(text, _MAX_ID_LENGTH) for text in ids)
    if len(ids) < len(fault.motes):
        id_list += f" and {len(fault.motes) - len(ids):,} more in the table faults"
    (frames,) = fault.compute_masks(timeline.frame_rounds).any(axis=1).nonzero()
    return {
        "name": fault.settings.name,
        "description": f"{period}, on {format_count(len(fault.motes), 'mote')}: {id_list}",
        "frame": int(frames[0]) if len(frames) else None,
    }
