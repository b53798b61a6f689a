"""The status of each mote and link in the floor's frames, and the style that shows each status."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actors.faults.settings import LinkFaultSettings
from motehelm.reporting.animations.fault_activity import FaultActivity
from motehelm.reporting.palette import COLOURS

_FAULT_COLOUR = "#e0245e"
_DEGRADED_COLOUR = "#a259d9"
_LINK_COLOUR = "#3f8fd0"

HEALTHY, FAULTY, DOWN = range(3)
# By health. Without `fill`, a mote has the colour of its action. Widths are fractions of its radius.
MOTE_STYLES: list[dict[str, Any]] = [
    {"label": "", "outline": COLOURS["black"], "outlineWidth": 1 / 6},
    {"label": "fault active", "outline": _DEGRADED_COLOUR, "outlineWidth": 0.4},
    {
        "label": "down",
        "fill": _FAULT_COLOUR,
        "outline": COLOURS["black"],
        "outlineWidth": 1 / 6,
        "isCrossed": True,
    },
]

# The status of one direction of a link. `DELIVERY_LEVELS` more follow, by ascending delivery ratio.
ABSENT, CUT, DEGRADED, UNUSED, FIRST_DELIVERY_LEVEL = range(5)
DELIVERY_LEVELS = 16
# By status. Dash lengths are fractions of a mote's radius.
LINK_STYLES: list[dict[str, Any]] = [
    {"label": "", "outline": _LINK_COLOUR, "opacity": 0, "dash": []},
    {"label": "link cut", "outline": _FAULT_COLOUR, "opacity": 1, "dash": [0.5, 0.5]},
    {"label": "link with a fault", "outline": _DEGRADED_COLOUR, "opacity": 1, "dash": [1.2, 0.4]},
    {"label": "link not used", "outline": COLOURS["grey"], "opacity": 0.6, "dash": []},
    *(
        {"label": "link", "outline": _LINK_COLOUR, "opacity": opacity, "dash": []}
        for opacity in np.linspace(0.1, 0.9, DELIVERY_LEVELS).tolist()
    ),
]


class MoteStatus(NamedTuple):
    """Both arrays have the shape (frames, motes)."""

    health: np.ndarray  # HEALTHY, FAULTY or DOWN
    is_unpowered: np.ndarray  # its action is forced to 0


def _find_empty_batteries(
    motes: pa.Table, outages: pa.Table | None, frame_rounds: np.ndarray
) -> np.ndarray:
    """A mask by frame and mote. Without `outages`, no battery was charged again."""
    if outages is None:
        is_after_death = motes["rounds_charged"].to_numpy() <= frame_rounds[:, None]
        return ~motes["charged"].to_numpy() & is_after_death
    mote_indices = pc.index_in(outages["mote"], motes["mote"]).fill_null(-1).to_numpy()
    frames = frame_rounds.searchsorted(outages["round"].to_numpy())
    is_shown = (mote_indices >= 0) & (frames < len(frame_rounds))
    toggles = np.zeros((len(frame_rounds), len(motes)), bool)
    np.logical_xor.at(toggles, (frames[is_shown], mote_indices[is_shown]), True)
    return np.logical_xor.accumulate(toggles)


def compute_mote_status(
    faults: Sequence[FaultActivity],
    motes: pa.Table,
    outages: pa.Table | None,
    frame_rounds: np.ndarray,
) -> MoteStatus:
    is_unpowered = _find_empty_batteries(motes, outages, frame_rounds)
    health = (is_unpowered * DOWN).astype(np.uint8)
    for fault in faults:
        is_active, settings = fault.compute_masks(frame_rounds), fault.settings
        fault_health = is_active * np.uint8(DOWN if settings.stops_mote else FAULTY)
        health[:, fault.motes] = np.maximum(health[:, fault.motes], fault_health)
        if settings.stops_lamp:
            is_unpowered[:, fault.motes] |= is_active
    return MoteStatus(health, is_unpowered)


def select_link_faults(faults: Sequence[FaultActivity]) -> list[FaultActivity]:
    return [fault for fault in faults if fault.settings.alters_links()]


def list_link_change_rounds(faults: Sequence[FaultActivity]) -> np.ndarray:
    """The distinct rounds in which a link fault starts or ends."""
    return np.unique(
        [item for fault in select_link_faults(faults) for item in np.unique(fault.event_rounds)]
    )


def compute_link_status(
    faults: Sequence[FaultActivity],
    links: np.ndarray,
    base_status: np.ndarray,
    frame_rounds: np.ndarray,
    mote_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct states, of shape (states, links, 2), and each frame's index into them.

    `links` has two mote indices for each link. `base_status[link, end]` is the status, without
    faults, of the direction whose receiver is `links[link, end]`.
    """
    change_counts = np.searchsorted(list_link_change_rounds(faults), frame_rounds, "right")
    _, first_frames, state_indices = np.unique(
        change_counts, return_index=True, return_inverse=True
    )
    link_faults = select_link_faults(faults)
    masks = [fault.compute_masks(frame_rounds[first_frames]) for fault in link_faults]
    states = np.repeat(base_status[None], len(first_frames), axis=0)
    for index, state in enumerate(states):
        active_motes = [
            (fault, fault.motes[mask[index]])
            for fault, mask in zip(link_faults, masks, strict=True)
            if mask[index].any()
        ]
        if active_motes:
            _apply_link_faults(state, links, active_motes, mote_count)
    return states, state_indices


def _apply_link_faults(
    state: np.ndarray,
    links: np.ndarray,
    active_motes: Sequence[tuple[FaultActivity, np.ndarray]],
    mote_count: int,
) -> None:
    """Lower `state` to CUT or DEGRADED, in place. ABSENT is lower than both, so it remains."""
    receivers, senders = links, links[:, ::-1]
    incoming_status, outgoing_status = np.full((2, mote_count), len(LINK_STYLES), np.uint8)
    for fault, motes in active_motes:
        settings = fault.settings
        direction = settings.direction if isinstance(settings, LinkFaultSettings) else "in"
        status = CUT if settings.drops_all_frames else DEGRADED
        spares_links = isinstance(settings, LinkFaultSettings) and fault.is_excluded.any()
        if settings.cuts_boundary or spares_links:
            is_selected = np.zeros(mote_count, bool)
            is_selected[motes] = True
            is_in, is_out = is_selected[receivers], is_selected[senders]
            is_affected = {"in": is_in, "out": is_out, "both": is_in | is_out}[direction]
            is_affected = is_affected & ~(fault.is_excluded[receivers] | fault.is_excluded[senders])
            if settings.cuts_boundary:
                is_affected &= is_in != is_out
            np.minimum(state, status, out=state, where=is_affected)
            continue
        if direction != "out":
            incoming_status[motes] = np.minimum(incoming_status[motes], status)
        if direction != "in":
            outgoing_status[motes] = np.minimum(outgoing_status[motes], status)
    np.minimum(state, np.minimum(incoming_status[receivers], outgoing_status[senders]), out=state)
