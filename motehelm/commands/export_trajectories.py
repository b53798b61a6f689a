"""`export --format pedpy`: write the trajectories of an evaluation episode for PedPy."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from motehelm.results.result_types import Run
from motehelm.storage.atomic_files import write_atomically
from motehelm.trajectories.evaluation_episodes import (
    MAX_REPLAY_POSITIONS,
    STEP_DURATION_S,
    EvaluationEpisodes,
)
from motehelm.trajectories.facility_episodes import FacilityEpisodes, is_facility_run
from motehelm.trajectories.pedpy_export import write_pedpy, write_pedpy_rows
from motehelm_core.errors import InputError


def export_trajectories(run: Run, episode: int) -> Path:
    """Write the walkers' trajectories in an evaluation episode, for `pedpy.load_trajectory`.

    Each step is a frame, unless the episode is so long that it must be downsampled.
    """
    write = (_replay_facility if is_facility_run(run) else _replay_corridor)(run, episode)
    path = run.folder / f"trajectories-{episode}.txt"
    try:
        with write_atomically(path) as temporary_path:
            write(temporary_path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _replay_corridor(run: Run, episode: int) -> Callable[[Path], None]:
    episodes = EvaluationEpisodes(run)
    settings = episodes.corridor.settings
    position_count = pc.sum(episodes.get_steps(episode)["walker_steps"]).as_py()
    # Beyond this interval, a walker's displacement is indistinguishable from a wrap-around.
    max_interval = int(settings.length_m / 2 / settings.max_speed) - 1
    frame_interval = max(1, min(math.ceil(position_count / MAX_REPLAY_POSITIONS), max_interval))
    positions_m = episodes.replay_episode(episode, frame_interval).position_m
    frame_rate = 1 / STEP_DURATION_S / frame_interval
    return lambda path: write_pedpy(path, positions_m, settings.length_m, frame_rate)


def _replay_facility(run: Run, episode: int) -> Callable[[Path], None]:
    episodes = FacilityEpisodes(run)
    position_count = pc.sum(episodes.get_steps(episode)["walker_steps"]).as_py()
    if not position_count:
        raise InputError(f"--episode: no walker entered the facility in episode {episode}")
    frame_interval = math.ceil(position_count / MAX_REPLAY_POSITIONS)
    frames, _ = episodes.replay_episode(episode, frame_interval)
    ids = np.concatenate([frame.walker_ids for frame in frames])
    frame_numbers = np.repeat(
        [frame.step // frame_interval for frame in frames],
        [len(frame.walker_ids) for frame in frames],
    )
    positions_m = np.concatenate([frame.positions_m for frame in frames])
    frame_rate = 1 / episodes.facility.settings.time_step_s / frame_interval
    return lambda path: write_pedpy_rows(path, ids, frame_numbers, positions_m, frame_rate)
