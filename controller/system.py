"""The protocol between the supervisor and a controlled system. Users implement it too."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from motehelm_core.arrays import concatenate_rows
from motehelm_core.errors import InputError

Batch = dict[str, np.ndarray]
"""The complete state of n open episodes, including each one's `key`. Every array has n rows."""

Behaviour = tuple[int, ...]
"""One value for each of a system's features."""

UNSETTLED = -1
"""The value of every feature in s0, the state in which no behaviour can be observed."""


class Outcome(NamedTuple):
    """The result of one action in each of n episodes."""

    true: np.ndarray
    """int64 (n, features): the true behaviour, which determines success."""
    seen: np.ndarray
    """int64 (n, features): the behaviour that the controller observes."""
    steps: np.ndarray
    """int64 (n,): the walker-steps simulated."""
    measures: dict[str, np.ndarray]
    """float64 (n,) each. One named `reward` is the default of `control.reward`."""


class System(Protocol):
    """An episode's trajectory depends only on its key and its actions."""

    features: tuple[str, ...]
    actions: list[dict[str, Any]]

    def reset(self, keys: np.ndarray) -> Batch:
        """Start one episode, in s0, for each uint64 key."""

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        """Apply one action to each episode, and simulate until its behaviour settles.

        `batch` is not modified, but a distributed system can step each batch only once.
        """


def validate_outcome(outcome: Outcome, episode_count: int, feature_count: int) -> None:
    """Raise ValueError if an array of `outcome` has the wrong type or shape, or is not finite."""
    behaviour_shape = episode_count, feature_count
    for name, values, shape in (
        ("true", outcome.true, behaviour_shape),
        ("seen", outcome.seen, behaviour_shape),
        ("steps", outcome.steps, (episode_count,)),
    ):
        if not isinstance(values, np.ndarray) or values.shape != shape or values.dtype.kind != "i":
            raise ValueError(f"a system's Outcome.{name} must be an int64 array of shape {shape}")
    for name, values in outcome.measures.items():
        if np.shape(values) != (episode_count,) or not np.isfinite(values).all():
            raise ValueError(f"a system's measure {name!r} must have one finite number per episode")


def get_measure[T](measures: Mapping[str, T], name: str, key: str) -> T:
    """Return `measures[name]`. `key` is the scenario key that names it, for the error message."""
    if name not in measures:
        raise InputError(
            f"{key} names the measure {name!r}, but the system's measures are "
            f"{', '.join(measures) or 'none'}"
        )
    return measures[name]


def concatenate_outcomes(outcomes: Sequence[Outcome]) -> Outcome:
    """Concatenate the outcomes of several batches, in order."""
    *arrays, measures = zip(*outcomes, strict=True)
    true, seen, steps = map(np.concatenate, arrays)
    return Outcome(true, seen, steps, concatenate_rows(measures))


def format_action(action: dict[str, Any]) -> str:
    """Return the action's label, such as `cm=0.02 cs=0.1`."""
    return " ".join(f"{name}={value}" for name, value in action.items())
