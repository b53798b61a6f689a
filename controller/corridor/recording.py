"""Record the frames of one episode, for figures, the report and export."""

from typing import NamedTuple

import numpy as np

from controller.corridor.group_detection import UNGROUPED, Groups
from controller.system import Batch
from motehelm_core.errors import InputError


class Replay(NamedTuple):
    """Frames of one corridor. A frame has the groups of the window that contains it."""

    step: np.ndarray
    """(frames,): steps since the start of the episode."""
    position_m: np.ndarray
    """(frames, walkers, 2), with x in [0, length)."""
    velocity: np.ndarray
    """(frames, walkers, 2), in metres per step: the desired velocity, even if blocked."""
    label: np.ndarray
    """(frames, walkers): each walker's cluster label."""
    kind: np.ndarray
    """(frames, walkers): UNGROUPED, LINE or BLOCK."""
    obstacle: np.ndarray
    """(frames,): the 1-based index of the active obstacle in the settings, or 0 for none."""
    completed_actions: np.ndarray
    """(frames,): the number of actions completed before this frame."""
    direction: np.ndarray
    """(walkers,): +1 or -1."""
    behaviour: np.ndarray
    """(actions, 2): the true line and block counts after each action."""


class FrameRecorder:
    """As a corridor's `recorder`, it records the first episode every `interval_steps` steps."""

    def __init__(self, interval_steps: int) -> None:
        if interval_steps < 1:
            raise InputError(f"frames must be at least 1 step apart, not {interval_steps}")
        self.interval_steps = interval_steps
        self._frames: list[Batch] = []
        self._groups: list[tuple[np.ndarray, np.ndarray]] = []
        self._latest_groups: tuple[np.ndarray, np.ndarray]
        self._completed_actions: list[int] = []
        self._behaviours: list[np.ndarray] = []

    def record_frame(self, batch: Batch) -> None:
        """Record the current step if a frame is due and has not been recorded."""
        if batch["clock"][0] % self.interval_steps == 0:
            self._append_frame(batch, len(self._behaviours))

    def record_action_end(self, batch: Batch) -> None:
        """Record the last step of the action that has just ended, unless it has been recorded."""
        self._append_frame(batch, len(self._behaviours) - 1)
        self._assign_groups()

    def _append_frame(self, batch: Batch, completed_action_count: int) -> None:
        if not self._frames or self._frames[-1]["clock"] != batch["clock"][0]:
            self._frames.append({name: values[0].copy() for name, values in batch.items()})
            self._completed_actions.append(completed_action_count)

    def record_groups(self, groups: Groups) -> None:
        """Assign `groups` to the frames recorded since the previous window."""
        self._latest_groups = groups.label[0], groups.kind[0]
        self._assign_groups()

    def _assign_groups(self) -> None:
        self._groups += [self._latest_groups] * (len(self._frames) - len(self._groups))

    def record_behaviour(self, behaviours: np.ndarray) -> None:
        """Record the behaviour at the end of an action."""
        self._behaviours.append(behaviours[0].copy())

    def build_replay(self, directions: np.ndarray) -> Replay:
        def stack_frames(name: str) -> np.ndarray:
            return np.array([frame[name] for frame in self._frames])

        ungrouped = np.arange(len(directions)), np.full(len(directions), UNGROUPED, np.int8)
        groups = self._groups + [ungrouped] * (len(self._frames) - len(self._groups))
        return Replay(
            step=stack_frames("clock"),
            position_m=np.stack([stack_frames("x"), stack_frames("y")], axis=-1),
            velocity=np.stack([stack_frames("vx"), stack_frames("vy")], axis=-1),
            label=np.array([label for label, _ in groups]),
            kind=np.array([kind for _, kind in groups]),
            obstacle=stack_frames("obstacle"),
            completed_actions=np.array(self._completed_actions),
            direction=directions,
            behaviour=np.array(self._behaviours, np.int64).reshape(-1, 2),
        )
