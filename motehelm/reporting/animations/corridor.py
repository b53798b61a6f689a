"""The corridor animation: episode selection, frame sampling and encoding."""

import math
from typing import Any

import numpy as np

from controller.corridor.group_detection import BLOCK, LINE
from controller.corridor.recording import Replay
from controller.corridor.settings import CorridorSettings
from motehelm.reporting.animations.episode_captions import describe_episode
from motehelm.reporting.content import Animation
from motehelm.reporting.palette import COLOURS
from motehelm.results.result_types import Run
from motehelm.trajectories.evaluation_episodes import (
    MAX_REPLAY_POSITIONS,
    STEP_DURATION_S,
    EvaluationEpisodes,
)
from motehelm_core.errors import InputError

# The simulation budget of one report.
MAX_WALKER_STEPS = 60_000_000
_MIN_WALKER_STEPS = 2_000_000
_TARGET_SIMULATION_TIME_S = 4
_MAX_STEPS = 200_000
_MAX_EPISODES = 4
_MAX_ACTIONS_PER_EPISODE = 200

# The size of the embedded data.
MAX_VISIBLE_WALKERS = 1500
_MAX_FRAMES_PER_EPISODE = 8000
_MAX_EMBEDDED_POSITIONS = 500_000
_MIN_STEPS_PER_FRAME = 2
_MAX_ASPECT_RATIO = 48  # visible length over width
_POSITION_SCALE = 2**16 - 1  # positions are quantised to uint16

_GROUP_COLOURS = {
    "ungrouped": "#b4bac4",
    "rightward line": COLOURS["blue"],
    "leftward line": COLOURS["green"],
    "block": COLOURS["red"],
}
_PALETTE = {"floor": "#f4f5f7", "wall": COLOURS["black"], "mote": "#8e3fb0"}


def build_corridor_animation(run: Run, episodes: EvaluationEpisodes, is_sensed: bool) -> Animation:
    settings = episodes.corridor.settings
    action_counts = _select_episodes(episodes, run["control"]["walker_steps_per_s"])
    visible_length_m = _compute_visible_length_m(settings)
    mote_positions_m = (
        np.column_stack(run.table("motes").select(["x_m", "y_m"]).columns)
        if is_sensed
        else np.empty((0, 2))
    )
    replays = []
    for episode, action_count in action_counts.items():
        frame_stride = _compute_frame_stride(episodes, episode, action_count, len(action_counts))
        replays.append(
            episodes.replay_episode(episode, frame_stride, action_count, records_action_ends=True)
        )
    data = describe_corridor(settings, mote_positions_m) | {
        "episodes": [
            describe_episode(run, episodes, episodes.corridor, episode, len(replay.behaviour))
            | encode_frames(replay, settings)
            for episode, replay in zip(action_counts, replays, strict=True)
        ],
    }
    caption = (
        "Evaluation episodes, replayed from their actions and verified against the recorded "
        "behaviours. The corridor's ends are joined. Click an action to see its result."
    )
    if visible_length_m < settings.length_m:
        caption += f" This is the first {visible_length_m:,.0f} m of {settings.length_m:,.0f} m."
    return Animation("corridor", "Corridor", caption, data)


def describe_corridor(settings: CorridorSettings, mote_positions_m: np.ndarray) -> dict[str, Any]:
    """The animation's data, except for its episodes."""
    visible_length_m = _compute_visible_length_m(settings)
    legend = [
        {"label": label, "shape": "circle", "fill": colour, "outline": colour}
        for label, colour in _GROUP_COLOURS.items()
    ]
    if len(mote_positions_m):
        colour = _PALETTE["mote"]
        legend.append({"label": "mote", "shape": "square", "fill": colour, "outline": colour})
    return {
        "lengthM": visible_length_m,
        "isFullLength": visible_length_m == settings.length_m,
        "rowCount": max(1, round(math.sqrt(visible_length_m / settings.width_m / 3))),
        "motePositionsM": mote_positions_m[mote_positions_m[:, 0] <= visible_length_m].tolist(),
        "moteSideM": 0.16,
        "widthM": settings.width_m,
        "radiusM": settings.radius_m,
        "haloRadiusM": 2.2 * settings.radius_m,
        "haloOpacity": 0.14,
        "arrowRadiusM": 0.65 * settings.radius_m,
        "arrowAngles": [0, 2.5, -2.5],  # of its vertices, in radians from the heading
        "obstacles": [
            [obstacle.x_m, obstacle.y_m, obstacle.radius_m] for obstacle in settings.obstacles
        ],
        "positionScale": _POSITION_SCALE,
        "stepDurationS": STEP_DURATION_S,
        "groupColours": list(_GROUP_COLOURS.values()),
        "palette": _PALETTE,
        "legend": legend,
    }


def _select_episodes(episodes: EvaluationEpisodes, walker_steps_per_s: float) -> dict[int, int]:
    """Map each selected episode to the number of its actions that fit the simulation budget.

    The candidates are the first success, the first failure and then the earliest episodes. The
    budget scales with the run's measured speed. It has a lower bound, because JIT compilation makes
    that measurement far too low in a short run.
    """
    is_success = episodes.outcomes["success"].to_numpy()
    candidates = [is_success.argmax(), is_success.argmin(), *range(len(is_success))[:_MAX_EPISODES]]
    budget = np.clip(
        _TARGET_SIMULATION_TIME_S * walker_steps_per_s, _MIN_WALKER_STEPS, MAX_WALKER_STEPS
    )
    budget = min(budget, _MAX_STEPS * episodes.corridor.settings.walkers)
    action_counts: dict[int, int] = {}
    for episode in map(int, list(dict.fromkeys(candidates))[:_MAX_EPISODES]):
        walker_steps = episodes.get_steps(episode)["walker_steps"].to_numpy()
        cumulative_cost = walker_steps[:_MAX_ACTIONS_PER_EPISODE].cumsum()
        action_count = int(np.searchsorted(cumulative_cost, budget, "right"))
        # Only the first selected episode may be truncated by the budget.
        if action_count == len(cumulative_cost) or (
            not action_counts and cumulative_cost[0] <= MAX_WALKER_STEPS
        ):
            action_counts[episode] = max(action_count, 1)
            budget -= cumulative_cost[action_counts[episode] - 1]
    if not action_counts:
        raise InputError(
            f"one action exceeds the report's limit of {MAX_WALKER_STEPS:,} walker-steps; "
            "motehelm export has no such limit"
        )
    return action_counts


def _compute_visible_length_m(settings: CorridorSettings) -> float:
    """The length of the drawn segment, which starts at x = 0."""
    walker_limit_m = settings.length_m * MAX_VISIBLE_WALKERS / settings.walkers
    return min(settings.length_m, walker_limit_m, _MAX_ASPECT_RATIO * settings.width_m)


def _compute_frame_stride(
    episodes: EvaluationEpisodes, episode: int, action_count: int, episode_count: int
) -> int:
    """The number of steps between frames that satisfies the page size and memory limits."""
    settings = episodes.corridor.settings
    walker_steps = int(episodes.get_steps(episode)["walker_steps"].to_numpy()[:action_count].sum())
    visible_walker_steps = walker_steps * _compute_visible_length_m(settings) / settings.length_m
    lower_bounds = (
        visible_walker_steps * episode_count / _MAX_EMBEDDED_POSITIONS,
        walker_steps / MAX_REPLAY_POSITIONS,
        walker_steps / settings.walkers / _MAX_FRAMES_PER_EPISODE,
    )
    min_stride = max(_MIN_STEPS_PER_FRAME, math.ceil(max(lower_bounds)))
    # A divisor of `window_steps` puts a frame on each step at which groups are detected.
    strides = range(min_stride, settings.window_steps + 1)
    return next((stride for stride in strides if settings.window_steps % stride == 0), min_stride)


def _compute_group_indices(replay: Replay) -> np.ndarray:
    """Indices into `_GROUP_COLOURS`, of shape (frames, walkers)."""
    line_indices = np.where(replay.direction > 0, 1, 2)
    conditions = [replay.kind == LINE, replay.kind == BLOCK]
    return np.select(conditions, [line_indices, 3]).astype(np.uint8)


def encode_frames(replay: Replay, settings: CorridorSettings) -> dict[str, np.ndarray]:
    """Quantise the visible walkers of all frames into flat arrays.

    The walkers of frame `i` are at `walkerOffsets[i]:walkerOffsets[i + 1]`. A heading is in units
    of 1/256 of a revolution.
    """
    visible_size_m = [_compute_visible_length_m(settings), settings.width_m]
    is_visible = replay.position_m[..., 0] <= visible_size_m[0]
    x, y = ((replay.position_m[is_visible] / visible_size_m).clip(0, 1) * _POSITION_SCALE).T
    velocity_x, velocity_y = replay.velocity[is_visible].T
    headings = np.rint(np.arctan2(velocity_y, velocity_x) / math.tau * 256) % 256
    return {
        "steps": replay.step.astype(np.uint32),
        "actionIndices": replay.completed_actions.astype(np.uint32),
        "obstacleNumbers": replay.obstacle.astype(np.uint16),  # counted from 1; 0 for none
        "walkerOffsets": np.append(0, is_visible.sum(axis=1).cumsum()).astype(np.uint32),
        "x": x.astype(np.uint16),
        "y": y.astype(np.uint16),
        "headings": headings.astype(np.uint8),
        "groupIndices": _compute_group_indices(replay)[is_visible],
    }
