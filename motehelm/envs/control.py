"""A scenario's corridor, sensed corridor or custom system as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from controller.corridor.recording import FrameRecorder
from controller.metrics import LEARNING, PHASES
from controller.objective import Objective
from controller.system import UNSETTLED
from motehelm.envs import pickling, rendering
from motehelm.envs.control_task import load_task, resolve_task
from motehelm.envs.mote_base import ResetNeededError
from motehelm.envs.seeding import EpisodeSeeds, get_user_seed
from motehelm.reporting.sections.policy import format_behaviour
from motehelm.results.result_types import Run
from motehelm.scenario.loader import RawScenario, ScenarioSource
from motehelm.storage.run_directory import DirectoryPath
from motehelm_core.errors import InputError
from motehelm_core.rng import derive_episode_keys

_NO_PERIODIC_FRAMES = 2**62  # an interval that no episode reaches


class ControlEnv(gymnasium.Env[np.ndarray, int]):
    """A step applies one of `actions` and lets the system settle, as the supervisor does.

    An observation is the observed behaviour: a count for each of `features`, or -1 in each
    while unsettled. The reward and termination follow `control.objective`.

    `run`, a finished run or its directory, replaces `scenario`, which is `corridor-1` by default.
    """

    metadata = rendering.RENDER_METADATA

    def __init__(
        self,
        scenario: ScenarioSource | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        run: Run | DirectoryPath | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.render_mode = rendering.check_render_mode(render_mode)
        if run is None:
            source = "corridor-1" if scenario is None else scenario
            raw_scenario = RawScenario.load(source).apply_overrides(set)
            self._task = resolve_task(raw_scenario)
            self._seeds = EpisodeSeeds(get_user_seed(raw_scenario, self._task.scenario))
        elif scenario is not None or set:
            raise InputError("run has its own scenario, so pass neither scenario nor set with it")
        else:
            self._task, self._seeds = load_task(run), EpisodeSeeds(None)
        self._system, self._corridor = self._task.build_system()
        settings = self._task.scenario.control
        assert settings is not None
        self.features, self.actions = tuple(self._system.features), self._system.actions
        self._objective = Objective(settings, self.features)
        self._max_actions = settings.max_actions
        self._action_count, self._is_running = 0, False
        self._behaviour: np.ndarray | None = None  # the true one
        self._recorder: FrameRecorder | None = None
        # A `misread` fault can add 1 to a count.
        max_count = self._corridor.settings.walkers + 1 if self._corridor else 2**31 - 1
        self.observation_space = spaces.Box(UNSETTLED, max_count, (len(self.features),), np.int64)
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(self.actions))

    def __getstate__(self) -> bytes:
        """The batch has an episode's whole state, so the system is built anew."""
        attributes = vars(self) | {"_system": None, "_corridor": None}
        return pickling.dump_attributes(attributes, self._task.custom_classes)

    def __setstate__(self, data: bytes) -> None:
        vars(self).update(pickling.load_attributes(data))
        self._system, self._corridor = self._task.build_system()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With a seed, start the learning episodes of a run on that seed, in order."""
        super().reset(seed=seed)
        if seed is not None:
            self._seeds = EpisodeSeeds(seed)
        run_seed, index = self._seeds.start_episode()
        keys = derive_episode_keys(run_seed, PHASES.index(LEARNING), np.array([index]))
        self._batch, self._action_count, self._is_running = self._system.reset(keys), 0, True
        self._behaviour = np.full(len(self.features), UNSETTLED, np.int64)
        if recorder := self._start_recording():
            recorder.record_frame(self._batch)
        return self._behaviour.copy(), {}

    def _start_recording(self) -> FrameRecorder | None:
        if self.render_mode and self._corridor:
            self._recorder = self._corridor.recorder = FrameRecorder(_NO_PERIODIC_FRAMES)
        return self._recorder

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._is_running:
            raise ResetNeededError
        if action not in self.action_space:
            raise ValueError(
                f"action is {action!r}, expected an integer from 0 to {len(self.actions) - 1}"
            )
        recorder = self._start_recording()
        self._batch, outcome = self._system.step(self._batch, np.array([action], np.int64))
        if recorder:
            recorder.record_action_end(self._batch)
        self._action_count, self._behaviour = self._action_count + 1, outcome.true[0].copy()
        is_on_target, rewards = self._objective.score_outcome(outcome)
        terminated = bool(is_on_target[0]) and self._objective.ends_on_target
        truncated = not terminated and self._action_count >= self._max_actions
        self._is_running = not (terminated or truncated)
        measures = {name: float(values[0]) for name, values in outcome.measures.items()}
        measures.pop("reward", None)
        reward = float(rewards[0])
        info = {"true": outcome.true[0], "walker_steps": int(outcome.steps[0]), **measures}
        return outcome.seen[0].astype(np.int64), reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            rendering.warn_missing_render_mode()
            return None
        if self._behaviour is None:
            raise ResetNeededError
        behaviour = format_behaviour(self.features, self._behaviour.tolist())
        title = f"Action {self._action_count:,} · {behaviour}"
        if self._corridor is None or self._recorder is None:
            return rendering.render_behaviour(self.features, self._behaviour, title)
        replay, settings = (
            self._recorder.build_replay(self._corridor.direction),
            self._corridor.settings,
        )
        return rendering.render_corridor(replay, settings, self._task.mote_positions_m, title)
