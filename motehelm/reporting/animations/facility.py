"""The animation of a JuPedSim facility: episode selection, frame sampling and encoding."""

from itertools import cycle
from typing import Any

import numpy as np

from motehelm.reporting.animations.episode_captions import describe_episode
from motehelm.reporting.content import Animation
from motehelm.reporting.palette import COLOURS
from motehelm.results.result_types import Run
from motehelm.trajectories.facility_episodes import FacilityEpisodes

# The limits of each replayed episode.
_MAX_WALKER_STEPS = 600_000
_MAX_ACTIONS = 200
_MAX_EMBEDDED_POSITIONS = 100_000
_MAX_FRAMES = 4000
_MIN_FRAME_INTERVAL_S = 0.2

_MARGIN_M = 0.3
_EXIT_COLOURS = [COLOURS[name] for name in ("blue", "green", "orange", "purple", "sky")]
_FLOOR_STYLE = {"fill": "#f4f5f7", "outline": COLOURS["black"]}
_STYLES: dict[str, dict[str, Any]] = {
    "entrance": {"fill": "#d5d9e0", "outline": COLOURS["grey"]},
    "measurement area": {"fill": None, "outline": COLOURS["grey"], "isDashed": True},
    "blocked exit": {"fill": COLOURS["red"], "outline": COLOURS["red"]},
}


def build_facility_animation(run: Run, episodes: FacilityEpisodes) -> Animation:
    """It shows the episodes with the median, the lowest and the highest reward."""
    plan, settings = episodes.facility.plan, episodes.facility.settings
    exit_colours = [colour for _, colour in zip(plan.exits, cycle(_EXIT_COLOURS))]
    exit_styles = [{"fill": f"{colour}55", "outline": colour} for colour in exit_colours]
    legend: list[dict[str, Any]] = [
        {"label": f"to {name}", "shape": "circle", "fill": colour, "outline": colour}
        for name, colour in zip(settings.exits, exit_colours, strict=True)
    ]
    for label, style in _STYLES.items():
        symbol = (
            {"shape": "line", "dash": [0.7, 0.5]} if "isDashed" in style else {"shape": "square"}
        )
        legend.append({"label": label, **style, **symbol})
    order = np.argsort(episodes.outcomes["reward"].to_numpy(), kind="stable")
    selected_episodes = dict.fromkeys(order[[len(order) // 2, 0, -1]].tolist())
    data = {
        "bounds": (plan.floor.bounds + _MARGIN_M * np.array([-1, -1, 1, 1])).tolist(),
        "shapes": [
            _describe_shape(plan.floor, _FLOOR_STYLE),
            *(_describe_shape(polygon, _STYLES["entrance"]) for polygon in plan.entrances),
            *(_describe_shape(polygon, _STYLES["measurement area"]) for polygon in plan.areas),
            *map(_describe_shape, plan.exits, exit_styles, strict=True),
        ],
        "blockedShapes": [
            _describe_shape(polygon, _STYLES["blocked exit"]) for polygon in plan.exits
        ],
        "radiusM": settings.radius_m,
        "exitColours": exit_colours,
        "legend": legend,
        "episodes": [_encode_episode(run, episodes, episode) for episode in selected_episodes],
    }
    caption = (
        "The evaluation episodes with the median, lowest and highest reward, replayed from their "
        "actions and verified against the recorded measures. Each opens at its most crowded frame."
    )
    return Animation("facility", "Facility", caption, data)


def _describe_shape(geometry: Any, style: dict[str, Any]) -> dict[str, Any]:
    """The rings of a Shapely geometry's polygons. Holes have the opposite orientation."""
    geometry = geometry.normalize()
    polygons = [part for part in getattr(geometry, "geoms", [geometry]) if part.area]
    rings = [ring for polygon in polygons for ring in (polygon.exterior, *polygon.interiors)]
    return style | {"rings": [list(map(list, ring.coords)) for ring in rings]}


def _encode_episode(run: Run, episodes: FacilityEpisodes, episode: int) -> dict[str, Any]:
    """The walkers of frame `i` are at `walkerOffsets[i]:walkerOffsets[i + 1]`."""
    settings = episodes.facility.settings
    action_steps = settings.steps_per_action
    costs = episodes.get_steps(episode)["walker_steps"].to_numpy()[:_MAX_ACTIONS].cumsum()
    action_count = max(1, int(np.searchsorted(costs, _MAX_WALKER_STEPS, "right")))
    min_interval = max(
        round(_MIN_FRAME_INTERVAL_S / settings.time_step_s),
        costs[action_count - 1] / _MAX_EMBEDDED_POSITIONS,
        action_count * action_steps / _MAX_FRAMES,
    )
    # A divisor of `action_steps` puts a frame on the end of each action.
    divisors = (count for count in range(1, action_steps) if action_steps % count == 0)
    interval = next((count for count in divisors if count >= min_interval), action_steps)
    frames, blocked_masks = episodes.replay_episode(episode, interval, action_count)
    steps = np.array([frame.step for frame in frames])
    walker_counts = np.array([len(frame.walker_ids) for frame in frames])
    x, y = np.concatenate([frame.positions_m for frame in frames]).T
    return describe_episode(run, episodes, episodes.facility, episode, action_count) | {
        "timesS": steps * settings.time_step_s,
        "actionIndices": ((steps - 1) // action_steps).astype(np.uint32),
        "waitingCounts": np.array([sum(frame.queue_lengths) for frame in frames], np.uint32),
        "blockedExits": [np.flatnonzero(mask).tolist() for mask in blocked_masks],
        "peakFrame": int(walker_counts.argmax()),
        "walkerOffsets": np.append(0, walker_counts.cumsum()).astype(np.uint32),
        "x": x.round(2),
        "y": y.round(2),
        "exitIndices": np.concatenate([frame.exit_indices for frame in frames]).astype(np.uint16),
    }
