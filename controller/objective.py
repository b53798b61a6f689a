"""What a control run optimises: which outcomes are on target, their rewards, and termination."""

from collections.abc import Sequence

import numpy as np

from controller.settings import ControlSettings
from controller.system import Outcome, get_measure
from controller.target import Target

DEFAULT_REWARD_MEASURE = "reward"


class Objective:
    """`control.objective`, with the target and the reward that it uses."""

    def __init__(self, settings: ControlSettings, features: Sequence[str]) -> None:
        self._settings = settings
        self.target = Target({} if settings.objective == "reward" else settings.target, features)
        self.ends_on_target = settings.objective == "reach"

    @property
    def reads_measures(self) -> bool:
        """Whether it fails on a system that lacks some measure."""
        return self._settings.objective == "reward" or self.target.has_bounds

    def score_outcome(self, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each episode is on target, and its reward."""
        is_on_target = self.target.contains_rows(outcome.true, outcome.measures)
        indicators = is_on_target.astype(np.float64)
        match self._settings.objective:
            case "reach":
                return is_on_target, outcome.measures.get(DEFAULT_REWARD_MEASURE, indicators)
            case "hold":
                return is_on_target, indicators
        name = self._settings.reward
        values = get_measure(outcome.measures, name.removeprefix("-"), "control.reward")
        return is_on_target, -values if name.startswith("-") else values
