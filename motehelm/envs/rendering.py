"""The environments' frames, drawn as the report's figures are. Their size is constant."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import gymnasium
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from actors.agents.episode import AgentEpisode
from actors.routers.forwarding import ForwardingLearner
from controller.corridor.recording import Replay
from controller.corridor.settings import CorridorSettings
from motehelm.reporting.animations import floor_status, static_figures
from motehelm.reporting.animations.corridor import describe_corridor, encode_frames
from motehelm.reporting.animations.floor import FLOOR_STYLE
from motehelm.reporting.palette import COLOURS
from motehelm.reporting.style import create_figure, escape_mathtext
from motehelm_core.errors import InputError

RENDER_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}

_WIDTH_IN, _HEIGHT_IN, _DPI = 6.4, 4.8, 100
_MAX_LEGEND_ACTIONS = 9
_QUEUE_LIMITS = (1, 3, 10)  # the lowest length of each class after the first
_QUEUE_COLOURS = {
    "queue empty": "white",
    "1 to 2 packets": COLOURS["sky"],
    "3 to 9": COLOURS["yellow"],
    "10 or more": COLOURS["red"],
}


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, *RENDER_METADATA["render_modes"]):
        raise InputError(f'render_mode is {render_mode!r}, expected None or "rgb_array"')
    return render_mode


def warn_missing_render_mode() -> None:
    gymnasium.logger.warn('render needs an environment created with render_mode="rgb_array"')


def render_motes(episode: AgentEpisode, replica: int) -> np.ndarray:
    """Each mote has the colour of its last action or, if it is a router, of its queue's length."""
    job, environment, agents = episode.job, episode.environment, episode.agents
    layout, mote_count = job.sites[replica].layout, job.mote_count
    motes = slice(replica * mote_count, (replica + 1) * mote_count)
    if isinstance(agents, ForwardingLearner):
        colours, values = _QUEUE_COLOURS, np.digitize(agents.queues.length[motes], _QUEUE_LIMITS)
    else:
        labels = (f"action {action}" for action in range(agents.action_count))
        colours = dict(job.world_class.action_colours or zip(labels, cycle(COLOURS.values())))
        values = environment.applied_actions[motes]
    plan = job.world_class.build_floor_plan(job.world, layout, job.motes.positions is None)
    positions = plan.positions if plan else layout.positions_m[:, :2]
    margin = max(1.0, 0.08 * np.ptp(positions))
    bounds = [*(positions.min(axis=0) - margin), *(positions.max(axis=0) + margin)]
    sources, targets = _list_links(episode, motes).T
    link_status = floor_status.FIRST_DELIVERY_LEVEL + floor_status.DELIVERY_LEVELS // 2
    data = FLOOR_STYLE | {
        "bounds": [0, 0, *plan.shape] if plan else bounds,
        "x": positions[:, 0],
        "y": positions[:, 1],
        "moteIds": np.frombuffer("\0".join(layout.ids.tolist()).encode(), np.uint8),
        "actions": [values],
        "health": [np.where(episode.is_active[motes], floor_status.HEALTHY, floor_status.DOWN)],
        "linkSourceDeltas": np.diff(sources, prepend=0),
        "linkTargetOffsets": targets - sources,
        "linkStates": [np.full((len(sources), 2), link_status)],
        "linkStateIndices": [0],
        "footprintSides": plan and plan.footprint_sides,
        "actionColours": list(colours.values()),
    }
    legend = [
        {"label": label, "shape": "circle", "fill": colour, "outline": COLOURS["grey"]}
        for label, colour in list(colours.items())[:_MAX_LEGEND_ACTIONS]
    ]
    legend.append({"shape": "circle"} | floor_status.MOTE_STYLES[floor_status.DOWN])
    figure = create_figure(_WIDTH_IN, _HEIGHT_IN)
    static_figures.draw_floor(figure.add_subplot(), data, _HEIGHT_IN)
    reward = episode.team_rewards[replica]
    return _draw_frame(
        figure, f"Step {environment.round_index:,} · team reward {reward:.4g}", legend
    )


def _list_links(episode: AgentEpisode, motes: slice) -> np.ndarray:
    """The pairs of `motes` that can exchange messages directly, by index in their network."""
    if not episode.simulation.exchange_count or episode.job.network.hops > 1:
        return np.zeros((0, 2), np.int64)
    offsets, senders = episode.simulation.network.neighbours
    offsets = offsets[motes.start : motes.stop + 1]
    receivers = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    pairs = np.column_stack([receivers, senders[offsets[0] : offsets[-1]] - motes.start])
    return np.unique(np.sort(pairs, axis=1), axis=0)


def render_corridor(
    replay: Replay, settings: CorridorSettings, mote_positions_m: np.ndarray, title: str
) -> np.ndarray:
    """The last frame of `replay`."""
    data = describe_corridor(settings, mote_positions_m)
    data["episodes"], row_count = [encode_frames(replay, settings)], data["rowCount"]
    rows_height_in = _WIDTH_IN * min(1, data["widthM"] * row_count**2 / data["lengthM"])
    figure = create_figure(_WIDTH_IN, 0.8 * math.ceil(rows_height_in / 0.8 + 1))
    for row in range(row_count):
        static_figures.draw_corridor_row(figure.add_subplot(row_count, 1, row + 1), data, row)
    return _draw_frame(figure, title, data["legend"])


def render_behaviour(features: Sequence[str], behaviour: np.ndarray, title: str) -> np.ndarray:
    """A custom system has no picture, so this shows a bar for each feature."""
    figure = create_figure(_WIDTH_IN, _HEIGHT_IN)
    axes = figure.add_subplot()
    axes.bar(list(map(escape_mathtext, features)), behaviour.clip(min=0))
    axes.set_ylim(0, max(1, behaviour.max()))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return _draw_frame(figure, title, [])


def _draw_frame(figure: Figure, title: str, legend: list[dict[str, Any]]) -> np.ndarray:
    """Return uint8 of shape (height, width, 3)."""
    figure.suptitle(escape_mathtext(title), fontsize=10)
    if legend:
        options = static_figures.build_legend_options({"legend": legend}, column_count=5)
        figure.legend(**options, loc="outside lower center")
    figure.set_dpi(_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
