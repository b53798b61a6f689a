"""Adapters for a user's controlled system, written for one episode or for a batch."""

import copy
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from controller.settings import ControlSettings
from controller.system import UNSETTLED, Batch, Outcome
from motehelm_core.custom_classes import check_class_attributes, format_user_error
from motehelm_core.errors import InputError


class System:
    """Subclass this. Each episode gets an instance, with any attributes, such as a Mesa model.

    It is never serialized: an episode is restored by replaying its actions from its seed.
    """

    features: Sequence[str] = ()  # the names of the counts that make up a behaviour
    actions: Sequence[dict[str, Any]] = ()
    steps_per_action: int = 1  # the cost of an action against control.budget_walker_steps

    def start(self, seed: int) -> None:
        """Start an episode. All its randomness must come from `seed`, which is below 2**32."""

    def step(self, action: dict[str, Any]) -> Sequence[int] | None:
        """Apply one of `actions`, and return a count for each feature, or None if unsettled."""
        raise NotImplementedError

    def get_measures(self) -> Mapping[str, float]:
        """Return the measures of the last `step`, under the same names each time."""
        return {}


def _read_declarations(system: Any) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """The validated `features` and `actions` of a system's class or instance."""
    name = (system if isinstance(system, type) else type(system)).__name__
    features, actions = getattr(system, "features", ()), getattr(system, "actions", ())
    if not features or not actions:
        raise InputError(f"{name} needs features, actions and a step method")
    if not all(isinstance(action, dict) for action in actions):
        raise InputError(f"{name}.actions must be a list of dictionaries")
    return tuple(features), list(actions)


def is_batch_system(system_class: type) -> bool:
    """Whether a class implements `controller.system.System` rather than `motehelm.System`."""
    has_methods = all(callable(getattr(system_class, name, None)) for name in ("reset", "step"))
    return has_methods and not issubclass(system_class, System)


class BatchSystemAdapter:
    """Validates the batches of a user's implementation of `controller.system.System`."""

    def __init__(self, system_class: type) -> None:
        self.custom_class = system_class
        try:
            self._system = system_class()
        except Exception as error:
            raise InputError(
                f"{system_class.__name__}() failed: {format_user_error(error)}"
            ) from error
        self.features, self.actions = _read_declarations(self._system)

    def reset(self, keys: np.ndarray) -> Batch:
        return self._validate_batch("reset", self._system.reset(keys.copy()), keys)

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        # Arrays from another process are read-only, so copy them in every placement.
        writable_batch = {name: values.copy() for name, values in batch.items()}
        match self._system.step(writable_batch, actions.copy()):
            case next_batch, Outcome() as outcome:
                return self._validate_batch("step", next_batch, batch["key"]), outcome
        raise InputError(f"{self.custom_class.__name__}.step must return a batch and an Outcome")

    def _validate_batch(self, method_name: str, batch: Any, keys: np.ndarray) -> Batch:
        location = f"{self.custom_class.__name__}.{method_name}"
        if not isinstance(batch, dict) or not np.array_equal(batch.get("key", ()), keys):
            raise InputError(f'{location} must return a batch whose "key" is the episodes\' keys')
        for name, values in batch.items():
            is_plain_array = isinstance(values, np.ndarray) and not values.dtype.hasobject
            if not is_plain_array or values.shape[:1] != keys.shape:
                raise InputError(
                    f"{location}: batch[{name!r}] must be a NumPy array with {len(keys)} rows, "
                    "one for each episode, and no Python objects"
                )
        return batch


class EpisodeSystemAdapter:
    """Adapts a `motehelm.System`. The batch stores action histories; instances are only a cache."""

    def __init__(self, system_class: type[System], settings: ControlSettings) -> None:
        self.features, self.actions = _read_declarations(system_class)
        self.custom_class = system_class
        self._max_actions = settings.max_episode_actions
        # By episode key, in least recently used order: an instance and its action history.
        self._cache: dict[int, tuple[System, list[int]]] = {}
        self._max_cache_size = 2 * settings.batch

    def reset(self, keys: np.ndarray) -> Batch:
        return {"key": keys, "history": np.full((len(keys), self._max_actions), -1, np.int32)}

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        history = batch["history"].copy()
        history[np.arange(len(actions)), (history >= 0).sum(axis=1)] = actions
        episodes = zip(batch["key"].tolist(), history, strict=True)
        results = [self._run_actions(key, row[row >= 0].tolist()) for key, row in episodes]
        behaviours = np.array([self._parse_behaviour(result) for result, _ in results])
        measures = self._stack_measures([measures for _, measures in results])
        steps = np.full(len(actions), self.custom_class.steps_per_action)
        return batch | {"history": history}, Outcome(behaviours, behaviours.copy(), steps, measures)

    def _run_actions(self, key: int, actions: list[int]) -> tuple[Any, Any]:
        """Return the last action's result and measures, reusing an instance that has run a prefix."""
        system, applied = self._cache.pop(key, (None, []))
        if system is None or len(applied) >= len(actions) or applied != actions[: len(applied)]:
            system, applied = self.custom_class(), []
            system.start(key % 2**32)
            check_class_attributes(system, ("steps_per_action",))
        for action in actions[len(applied) :]:
            result = system.step(dict(self.actions[action]))
            measures = copy.copy(system.get_measures())  # It may reset the system's counters.
        self._cache[key] = system, actions
        if len(self._cache) > self._max_cache_size:
            del self._cache[next(iter(self._cache))]
        return result, measures

    def _stack_measures(self, rows: list[Any]) -> dict[str, np.ndarray]:
        for row in rows:
            is_valid = isinstance(row, Mapping) and row.keys() == rows[0].keys()
            if not is_valid or not all(
                isinstance(value, Real | np.bool_) for value in row.values()
            ):
                raise ValueError(
                    f"{self.custom_class.__name__}.get_measures returned {row!r}, expected a "
                    "dictionary of numbers with the same names after every action"
                )
        return {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}

    def _parse_behaviour(self, result: Any) -> list[int]:
        if result is None:
            return [UNSETTLED] * len(self.features)
        counts = np.atleast_1d(result)
        is_integer_row = counts.shape == (len(self.features),) and counts.dtype.kind in "biu"
        if not is_integer_row or counts.min() < 0:
            raise ValueError(
                f"{self.custom_class.__name__}.step returned {result!r}, but a behaviour is one "
                f"non-negative integer for each of {', '.join(self.features)}"
            )
        return counts.astype(np.int64).tolist()
