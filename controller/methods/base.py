"""The base class of control methods, and the arguments that a method receives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from controller.settings import ControlSettings
from controller.system import Behaviour
from controller.target import Target
from motehelm_core import serialization
from motehelm_core.arrays import Columns
from motehelm_core.key_usage import Condition, KeyUse, declare_keys

_ATTRIBUTES_COLUMN = "memory"


@dataclass(frozen=True, eq=False)
class ControlTask:
    """The control problem that a method solves."""

    __stored_name__ = "Task"

    settings: ControlSettings
    features: tuple[str, ...]
    actions: list[dict[str, Any]]
    target: Target

    def format_goal(self) -> str:
        """The objective with its target or reward. A learned policy is valid for one goal."""
        match self.settings.objective:
            case "reach":
                return str(self.target)
            case "hold":
                return f"hold {self.target}"
        return f"maximise {self.settings.reward}"


# A custom method may store a `Turn` or a `Transition` in its attributes. Checkpoints then contain
# the class name, which is resolved in this module, and the fields in this order.
class Turn(NamedTuple):
    """The state of one episode that needs an action."""

    episode: int
    step: int
    """The number of actions applied so far."""
    behaviour: Behaviour
    last_action: int
    """-1 before the first action."""
    learning: bool
    chance: tuple[float, float]
    """Two seeded uniform samples in [0, 1): the only randomness that a method may use."""
    measures: Mapping[str, float] = {}
    """The system's measures of the last action; empty before the first."""

    def pick(self, count: int) -> int:
        """Return a random index below `count`, from the second sample."""
        return int(self.chance[1] * count)

    def best(self, values: np.ndarray) -> int:
        """Return the index of the maximum of `values`. The second sample breaks ties."""
        tied_indices = (values == values[values.argmax()]).nonzero()[0]
        return int(tied_indices[self.pick(len(tied_indices))])


class Transition(NamedTuple):
    """The result of one action in a learning episode."""

    turn: Turn
    action: int
    reward: float
    after: Behaviour
    next_action: int | None
    """The action already selected for `after`, or None if the episode terminated on the target."""
    last: bool
    """Whether the episode ends here, on the target or at its action limit."""
    true_before: Behaviour
    true_after: Behaviour
    measures: Mapping[str, float] = {}
    """The system's measures of this action."""


class MethodContext(NamedTuple):
    """The conditions that determine which scenario keys a method reads."""

    settings: ControlSettings
    is_learning: bool  # false if a saved policy is evaluated
    has_observation_errors: bool  # whether the observed behaviour can differ from the true one

    def declare_learning_keys(self, names: list[str], *conditions: Condition) -> list[KeyUse]:
        """Declare `[control]` keys that are read only while learning."""
        learns = Condition(self.is_learning, "control.tables unset")
        return declare_keys("control", names, learns, *conditions)

    def declare_episode_keys(self) -> list[KeyUse]:
        """The keys of a method that learns a policy from the behaviours of whole episodes."""
        misreads = Condition(self.has_observation_errors, "a misread fault, or a sensed corridor")
        return [
            *declare_keys("control", ["tables"]),
            *self.declare_learning_keys(["episodes", "budget_walker_steps"]),
            *self.declare_learning_keys(["learn_on"], misreads),
        ]


class Method:
    """Override `act`, and `learn` if the method learns. Its attributes are saved with the run."""

    is_target_independent = False
    """Whether its exported table is valid for any target."""

    def __init__(self, task: ControlTask) -> None:
        self.task = task

    @classmethod
    def declare_keys(cls, context: MethodContext) -> list[KeyUse]:
        """The scenario keys that it reads. A custom method can read any in `task.settings`."""
        return [
            *context.declare_episode_keys(),
            *declare_keys("control", ["options", "policy", "epsilon", "temperature"]),
            *declare_keys("control", ["step_size", "discount", "trace_decay", "trials_per_action"]),
        ]

    def act(self, turn: Turn) -> int:
        """Return an index into `task.actions`."""
        raise NotImplementedError(f"{type(self).__name__} needs an act(self, turn) method")

    def learn(self, transition: Transition) -> None:
        """Learn from one transition. A batch's transitions arrive in episode order."""

    def get_learning_schedule(self, settings: ControlSettings) -> tuple[int, int]:
        """Return the number of learning episodes, and the action limit of each."""
        return settings.episodes, settings.max_actions

    def continues_past_target(self, episode: int) -> bool:
        """Whether the learning episode with index `episode` continues after reaching the target."""
        return False

    def finish_learning(self) -> None:
        """Called once before evaluation, after learning or after `import_table`."""

    def export_table(self) -> Columns:
        """Return the learned policy as columns of equal length."""
        return {_ATTRIBUTES_COLUMN: serialize_method(self)}

    def import_table(self, table: Columns) -> None:
        """Load the result of `export_table` instead of learning."""
        serialization.restore_attributes([self], table[_ATTRIBUTES_COLUMN])


def serialize_method(method: Method) -> np.ndarray:
    """Return all attributes of `method` as an array of one JSON string."""
    return serialization.serialize_attributes([method], (ControlTask, ControlSettings, Target))


def build_behaviour_columns(
    features: tuple[str, ...], behaviours: Any, prefix: str = ""
) -> Columns:
    """Return one column of `behaviours` for each feature, named `prefix + feature`."""
    rows = np.array(behaviours, np.int64).reshape(-1, len(features))
    return {prefix + name: rows[:, index] for index, name in enumerate(features)}


def read_behaviours(features: tuple[str, ...], table: Columns, prefix: str = "") -> list[Behaviour]:
    """Invert `build_behaviour_columns`."""
    return list(zip(*(table[prefix + name].tolist() for name in features), strict=True))
