"""The pedestrian corridor as a controlled system, with steps that other systems can reuse."""

import itertools
import math
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from controller.corridor.dynamics import Crowd, Geometry, VisibilityCounts, step_walkers
from controller.corridor.group_detection import (
    Groups,
    allocate_visibility_counts,
    classify_groups,
    label_visibility_clusters,
    update_unsettled_rows,
)
from controller.corridor.recording import FrameRecorder, Replay
from controller.corridor.settings import CorridorSettings
from controller.system import UNSETTLED, Batch, Outcome, System
from motehelm_core.arrays import select_rows
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.rng import derive_episode_subkey, sample_episode_uniforms

COEFFICIENTS = ("cm", "cs", "ca", "ms")
_SHOVE_SEGMENT_COUNT = 4
# The batch's array names, which checkpoints store, in the order of `Crowd`'s fields.
_get_crowd_arrays = itemgetter("x", "y", "vx", "vy", "walked_m", *COEFFICIENTS)


class Corridor:
    """Bidirectional flow in a periodic corridor, controlled through the walkers' coefficients.

    For each episode, a batch has `key`, `clock` (elapsed steps) and `obstacle`. For each walker it
    has `x`, `y`, `vx`, `vy`, `walked_m` (net, in its direction), `obeys` and the coefficients.
    `step` copies the batch. `apply_actions`, `advance_walkers`, `run_until_settled` and
    `apply_shove` modify it in place, and ignore any additional arrays.
    """

    features: tuple[str, ...] = ("lines", "blocks")

    def __init__(self, settings: CorridorSettings) -> None:
        self.settings = settings
        self.direction = 1 - 2 * (np.arange(settings.walkers) % 2)
        self.recorder: FrameRecorder | None = None
        axes = {name: getattr(settings, name) for name in COEFFICIENTS}
        if settings.obstacles:
            axes["obstacle"] = range(len(settings.obstacles) + 1)
        grid = list(itertools.product(*axes.values()))
        self.actions: list[dict[str, Any]] = [dict(zip(axes, row, strict=True)) for row in grid]
        self._action_values = dict(zip(axes, np.array(grid).T, strict=True))
        discs = [(obstacle.x_m, obstacle.y_m, obstacle.radius_m) for obstacle in settings.obstacles]
        self._obstacles = np.array([(0.0, 0.0, 0.0), *discs])
        self._geometry = Geometry(
            length_m=settings.length_m,
            width_m=settings.width_m,
            radius_m=settings.radius_m,
            field_m=settings.field_m,
            field_cos=math.cos(math.radians(settings.field_deg / 2)),
            wall_m=settings.wall_m,
            contact_range_m=settings.contact_range_m,
        )

    @staticmethod
    def declare_motion_keys() -> list[KeyUse]:
        """The keys on which the motion of commanded walkers depends."""
        geometry_keys = ["walkers", "length_m", "width_m", "radius_m", "obstacles"]
        steering_keys = ["field_m", "field_deg", "wall_m", "initial_ms", *COEFFICIENTS]
        return declare_keys("corridor", geometry_keys + steering_keys)

    @classmethod
    def declare_keys(cls, settings: CorridorSettings, skips_walkers: bool) -> list[KeyUse]:
        """`skips_walkers` is whether an episode's first command can miss some walkers."""
        uncommanded = Condition(skips_walkers, "a disobey fault, or a sensed corridor")
        uses_sight = Condition(
            settings.detector == "sight" or settings.compare_detectors,
            'corridor.detector = "sight"',
        )
        return [
            *cls.declare_motion_keys(),
            *declare_keys("corridor", ["detector", "compare_detectors", "min_group"]),
            *declare_keys("corridor", ["window_steps", "settle_windows", "max_steps"]),
            *declare_keys("corridor", ["seen_share"], uses_sight),
            *declare_keys("corridor", ["initial_cm", "initial_cs", "initial_ca"], uncommanded),
        ]

    def reset(self, keys: np.ndarray) -> Batch:
        """Position the walkers at random, each moving in its direction with the initial values."""
        keys = np.array(keys, np.uint64)
        shape = len(keys), self.settings.walkers
        x, y = _sample_start_positions(self.settings, keys)
        batch = {
            name: np.full(shape, getattr(self.settings, f"initial_{name}"), np.float32)
            for name in COEFFICIENTS
        }
        return batch | {
            "key": keys,
            "clock": np.zeros(len(keys), np.int64),
            "obstacle": np.zeros(len(keys), np.int64),
            "x": x,
            "y": y,
            "vx": batch["ms"] * self.direction.astype(np.float32),
            "vy": np.zeros(shape, np.float32),
            "walked_m": np.zeros(shape),
            "obeys": np.ones(shape, bool),
        }

    @staticmethod
    def clear_faults(batch: Batch) -> None:
        batch["obeys"][:] = True

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        """Apply `actions` to all walkers, and simulate until each behaviour settles."""
        batch = {name: values.copy() for name, values in batch.items()}
        self.apply_actions(batch, actions)
        return batch, self.run_until_settled(batch)

    def apply_actions(
        self, batch: Batch, actions: np.ndarray, walker_mask: np.ndarray | None = None
    ) -> None:
        """Set the coefficients of the walkers that obey and are in `walker_mask`.

        `actions` has one index per episode, or one per walker. The obstacle follows the action of
        the first walker in `walker_mask`, whether or not that walker obeys.
        """
        obeys = batch["obeys"]
        actions = np.asarray(actions).reshape(len(obeys), -1)
        mask = np.ones(obeys.shape, bool) if walker_mask is None else walker_mask
        if (mask & ((actions < 0) | (actions >= len(self.actions)))).any():
            raise ValueError(f"the corridor's actions are 0 to {len(self.actions) - 1}")
        is_updated = mask & obeys
        for name in COEFFICIENTS:
            values = self._action_values[name].take(actions, mode="clip")
            np.copyto(batch[name], values, where=is_updated)
        if self.settings.obstacles:
            actions, mask, _ = np.broadcast_arrays(actions, mask, obeys)
            rows = np.flatnonzero(mask.any(axis=1))
            first_walkers = mask[rows].argmax(axis=1)
            batch["obstacle"][rows] = self._action_values["obstacle"][actions[rows, first_walkers]]

    def advance_walkers(
        self,
        batch: Batch,
        step_count: int,
        rows: np.ndarray | None = None,
        visibility: VisibilityCounts | None = None,
    ) -> None:
        """Simulate the episodes in `rows` (by default all), and accumulate into `visibility`."""
        rows = np.arange(len(batch["x"])) if rows is None else rows
        if visibility is None:
            visibility = allocate_visibility_counts(batch["x"], rows, self.settings.length_m, 0.0)
        crowds = Crowd(*_get_crowd_arrays(batch))
        while step_count > 0:
            chunk_steps = step_count
            if self.recorder:
                self.recorder.record_frame(batch)
                interval = self.recorder.interval_steps
                chunk_steps = min(step_count, interval - int(batch["clock"][0]) % interval)
            obstacles = self._obstacles[batch["obstacle"]]
            step_walkers(self._geometry, crowds, obstacles, rows, chunk_steps, visibility)
            batch["clock"][rows] += chunk_steps
            step_count -= chunk_steps
        if self.recorder:
            self.recorder.record_frame(batch)

    def run_until_settled(self, batch: Batch, interval_steps: int = 0) -> Outcome:
        """Detect the groups after each window, until the behaviour settles or `max_steps` elapse.

        A new call to `advance_walkers` starts with each window, and every `interval_steps` steps.
        """
        settings, episode_count = self.settings, len(batch["x"])
        start_clock, start_walked_m = batch["clock"].copy(), batch["walked_m"].copy()
        behaviours = np.full((episode_count, 2), UNSETTLED)
        repeat_counts, agreement = np.zeros(episode_count, np.int64), np.zeros(episode_count)
        rows = np.arange(episode_count)  # the unsettled episodes
        for window_index in range(settings.max_steps // settings.window_steps):
            if not len(rows):
                break
            groups, *other_groups = self._run_window(batch, rows, window_index, interval_steps)
            if other_groups:
                agreement[rows] = (groups.behaviour == other_groups[0].behaviour).all(axis=1)
            if self.recorder and rows[0] == 0:
                self.recorder.record_groups(groups)
            rows = update_unsettled_rows(
                rows, groups.behaviour, behaviours, repeat_counts, settings.settle_windows
            )
        behaviours[rows] = UNSETTLED
        if self.recorder:
            self.recorder.record_behaviour(behaviours)
        walker_steps = (batch["clock"] - start_clock) * settings.walkers
        total_walked_m = (batch["walked_m"] - start_walked_m).cumsum(axis=1)[:, -1]
        measures = {"progress_m": total_walked_m / walker_steps}
        if settings.compare_detectors:
            measures["detectors_agree"] = agreement
        return Outcome(behaviours, behaviours.copy(), walker_steps, measures)

    def _run_window(
        self, batch: Batch, rows: np.ndarray, window_index: int, interval_steps: int
    ) -> list[Groups]:
        """Return the groups of `settings.detector`, then the other's if `compare_detectors`."""
        settings, window_steps = self.settings, self.settings.window_steps
        visibility = allocate_visibility_counts(
            batch["x"], rows, settings.length_m, settings.visibility_range_m
        )
        start_walked_m = batch["walked_m"].take(rows, axis=0)
        interval_steps = interval_steps or window_steps
        step, stop_step = window_index * window_steps, (window_index + 1) * window_steps
        while step < stop_step:
            chunk_steps = min(stop_step - step, interval_steps - step % interval_steps)
            self.advance_walkers(batch, chunk_steps, rows, visibility)
            step += chunk_steps
        labels = {}
        if settings.detector == "sight" or settings.compare_detectors:
            min_steps = settings.get_min_visible_steps(window_steps)
            labels["sight"] = label_visibility_clusters(visibility, rows, min_steps)
        if settings.detector == "clustering" or settings.compare_detectors:
            labels["clustering"] = self._cluster_walkers(select_rows(batch, rows), start_walked_m)
        return [
            classify_groups(detector_labels, self.direction, settings.min_group)
            for detector_labels in (labels.pop(settings.detector), *labels.values())
        ]

    def _cluster_walkers(self, batch: Batch, start_walked_m: np.ndarray) -> np.ndarray:
        # Imported here because SciPy's clustering is slow to load, and most runs never use it.
        from controller.corridor.clustering import label_hierarchical_clusters

        speeds = (batch["walked_m"] - start_walked_m) / self.settings.window_steps
        velocities = speeds * self.direction / batch["ms"]
        positions_m = np.stack([batch["x"], batch["y"]], axis=-1)
        length_m, field_m = self.settings.length_m, self.settings.field_m
        crowds = zip(positions_m, velocities, strict=True)
        return np.array(
            [label_hierarchical_clusters(*crowd, length_m, field_m) for crowd in crowds]
        )

    def apply_shove(
        self, batch: Batch, episode_mask: np.ndarray, keys: np.ndarray, distance_m: float
    ) -> None:
        """Displace the walkers of the episodes in `episode_mask`, without advancing the clock.

        Each walker makes a random walk of at most `distance_m` in total, subject to collisions.
        `keys` has one key for every episode of `batch`.
        """
        if distance_m <= 0 or not np.any(episode_mask):
            return
        selected, keys = select_rows(batch, episode_mask), np.asarray(keys, np.uint64)[episode_mask]
        segment_m = distance_m / _SHOVE_SEGMENT_COUNT
        step_count = math.ceil(segment_m / self.settings.max_speed)
        for name in COEFFICIENTS:
            selected[name][:] = segment_m / step_count if name == "ms" else 0
        crowds = Crowd(*_get_crowd_arrays(selected))
        obstacles, rows = self._obstacles[selected["obstacle"]], np.arange(len(keys))
        unused_counts = allocate_visibility_counts(selected["x"], rows, self.settings.length_m, 0.0)
        for segment in range(_SHOVE_SEGMENT_COUNT):
            subkeys = derive_episode_subkey(keys, segment)
            headings = sample_episode_uniforms(subkeys, 2 * self.settings.walkers) - 0.5
            # The kernel caps these velocities at `ms`.
            selected["vx"][:], selected["vy"][:] = np.hsplit(1e3 * headings, 2)
            step_walkers(self._geometry, crowds, obstacles, rows, step_count, unused_counts)
        for name in ("x", "y", "vx", "vy"):
            batch[name][episode_mask] = selected[name]

    def replay_episode(
        self,
        key: int,
        actions: Sequence[int] | np.ndarray,
        interval_steps: int = 5,
        system: System | None = None,
        records_action_ends: bool = False,
    ) -> Replay:
        """Rerun one episode and record its frames. `system`, if given, wraps this corridor.

        `records_action_ends` adds a frame at the last step of each action.
        """
        system = system or self
        self.recorder = recorder = FrameRecorder(interval_steps)
        try:
            batch = system.reset(np.array([key], np.uint64))
            if system is self:
                recorder.record_frame(batch)
            for action in actions:
                batch, _ = system.step(batch, np.array([action]))
                if records_action_ends:
                    recorder.record_action_end(batch)
        finally:
            self.recorder = None
        return recorder.build_replay(self.direction)


def _sample_start_positions(
    settings: CorridorSettings, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y: each walker is at a uniform position within a distinct random grid cell."""
    walker_count, radius_m = settings.walkers, settings.radius_m
    x_cell_count, y_cell_count = settings.start_grid_shape
    x_cell_count = min(x_cell_count, math.ceil(4 * walker_count / y_cell_count))
    uniforms = sample_episode_uniforms(keys, x_cell_count * y_cell_count + 2 * walker_count)
    x_offsets, y_offsets, cell_priorities = np.hsplit(uniforms, [walker_count, 2 * walker_count])
    cells = np.argsort(cell_priorities, axis=1, kind="stable")[:, :walker_count]

    def compute_coordinates(indices: np.ndarray, side_m: float, offsets: np.ndarray) -> np.ndarray:
        return indices * side_m + radius_m + offsets * (side_m - 2 * radius_m)

    return (
        compute_coordinates(cells // y_cell_count, settings.length_m / x_cell_count, x_offsets),
        compute_coordinates(cells % y_cell_count, settings.width_m / y_cell_count, y_offsets),
    )
