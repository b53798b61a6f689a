"""The two baselines of Klein, Bourjot and Chevrier, section 6.3."""

from typing import ClassVar

import numpy as np

from controller.methods.base import ControlTask, Method, MethodContext, Transition, Turn
from controller.settings import ControlSettings
from motehelm_core.arrays import Columns
from motehelm_core.key_usage import KeyUse, declare_keys


class RandomBaseline(Method):
    """Selects actions uniformly at random. Under `hold` it repeats an action that ended on target."""

    is_target_independent = True

    @classmethod
    def declare_keys(cls, context: MethodContext) -> list[KeyUse]:
        return []

    def act(self, turn: Turn) -> int:
        is_holding = self.task.settings.objective == "hold"
        if is_holding and self.task.target.is_met(turn.behaviour, turn.measures):
            return turn.last_action
        return turn.pick(len(self.task.actions))

    def get_learning_schedule(self, settings: ControlSettings) -> tuple[int, int]:
        return 0, 1

    def export_table(self) -> Columns:
        return {"action": np.arange(len(self.task.actions))}

    def import_table(self, table: Columns) -> None:
        """This method has no learned state."""


class StaticBaseline(Method):
    """Parameter setting. Under `reach` it alternates the best action of one-action trials with a
    random action. Otherwise a trial is a whole episode, and it keeps the best action throughout.
    """

    __stored_attributes__: ClassVar = {"trial_counts": "trials", "reward_sums": "reward"}

    def __init__(self, task: ControlTask) -> None:
        super().__init__(task)
        self.trial_counts = np.zeros(len(task.actions), np.int64)
        self.reward_sums = np.zeros(len(task.actions))

    @classmethod
    def declare_keys(cls, context: MethodContext) -> list[KeyUse]:
        learning_keys = context.declare_learning_keys(["trials_per_action", "budget_walker_steps"])
        return declare_keys("control", ["tables"]) + learning_keys

    def act(self, turn: Turn) -> int:
        if turn.learning:
            return turn.episode % len(self.task.actions)
        mean_rewards = self.reward_sums / np.maximum(self.trial_counts, 1)
        if self.task.settings.objective != "reach":
            return int(np.where(self.trial_counts > 0, mean_rewards, -np.inf).argmax())
        return turn.pick(len(self.task.actions)) if turn.step % 2 else turn.best(mean_rewards)

    def learn(self, transition: Transition) -> None:
        self.trial_counts[transition.action] += 1
        self.reward_sums[transition.action] += transition.reward

    def get_learning_schedule(self, settings: ControlSettings) -> tuple[int, int]:
        trial_actions = 1 if settings.objective == "reach" else settings.max_actions
        return settings.trials_per_action * len(self.task.actions), trial_actions

    def export_table(self) -> Columns:
        return {
            "action": np.arange(len(self.task.actions)),
            "trials": self.trial_counts,
            "reward": self.reward_sums,
        }

    def import_table(self, table: Columns) -> None:
        self.trial_counts[table["action"]] = table["trials"]
        self.reward_sums[table["action"]] = table["reward"]
