"""An agent's action space, and the conversion of actions to the motes' decisions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.agents.base import Decisions

_MAX_VALUE = float(np.finfo(np.float32).max)


class DiscreteActions:
    """The format without messages."""

    def __init__(self, action_count: int) -> None:
        self.action_count = action_count
        self.description = f"an integer from 0 to {action_count - 1}"
        self.default_action: Any = 0  # replaces that of a mote that is down

    def build_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.action_count)

    def stack_actions(self, actions: Sequence[Any]) -> Any:
        """Combine single actions into a batch."""
        return actions

    def decode_actions(self, actions: Any, shape: tuple[int, ...]) -> Decisions:
        """Flatten a batch of `shape` actions. Raise ValueError if it is not one."""
        return Decisions(_convert_integers(actions, shape, self.action_count, "action"))


class DictActions(DiscreteActions):
    def __init__(self, action_count: int, message_size: int) -> None:
        super().__init__(action_count)
        self._message_size = message_size
        self.description = (
            f"a dictionary with 'action' ({self.description}), 'transmit' (0 or 1) "
            f"and 'message' (finite numbers of shape ({message_size},))"
        )
        self.default_action = {"action": 0, "transmit": 0, "message": np.zeros(message_size)}

    def build_space(self) -> spaces.Space[Any]:
        message = spaces.Box(-np.inf, np.inf, (self._message_size,))
        return spaces.Dict(
            action=super().build_space(), transmit=spaces.Discrete(2), message=message
        )

    def stack_actions(self, actions: Sequence[Any]) -> Any:
        for action in actions:
            self._check_keys(action)
        return {key: [action[key] for action in actions] for key in self.default_action}

    def _check_keys(self, actions: Any) -> None:
        if not isinstance(actions, Mapping) or actions.keys() != self.default_action.keys():
            raise ValueError(f"expected a dictionary with the keys {list(self.default_action)}")

    def decode_actions(self, actions: Any, shape: tuple[int, ...]) -> Decisions:
        self._check_keys(actions)
        return Decisions(
            _convert_integers(actions["action"], shape, self.action_count, "action"),
            _convert_integers(actions["transmit"], shape, 2, "transmit") > 0,
            _convert_rows(actions["message"], shape, self._message_size, "message"),
        )


class FlatActions(DiscreteActions):
    """A score for each action, of which the highest wins; above 0 to transmit; the message."""

    def __init__(self, action_count: int, message_size: int) -> None:
        super().__init__(action_count)
        self._width = action_count + 1 + message_size
        self.description = f"finite numbers of shape ({self._width},)"
        self.default_action = np.zeros(self._width)

    def build_space(self) -> spaces.Space[Any]:
        return spaces.Box(-1, 1, (self._width,))

    def decode_actions(self, actions: Any, shape: tuple[int, ...]) -> Decisions:
        rows, count = _convert_rows(actions, shape, self._width, "action"), self.action_count
        return Decisions(rows[:, :count].argmax(axis=1), rows[:, count] > 0, rows[:, count + 1 :])


def _convert_array(values: Any, shape: tuple[int, ...], kinds: str, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, expected {shape}")
    if array.dtype.kind not in kinds:
        expected = "numbers" if "f" in kinds else "integers"
        raise ValueError(f"{name} has the type {array.dtype}, expected {expected}")
    return array


def _convert_integers(values: Any, shape: tuple[int, ...], count: int, name: str) -> np.ndarray:
    array = _convert_array(values, shape, "biu", name)
    if array.min() < 0 or array.max() >= count:
        index = np.argwhere((array < 0) | (array >= count))[0].tolist()
        raise ValueError(f"{name}{index} is {array[*index]}, expected 0 to {count - 1}")
    return array.astype(np.int64).ravel()


def _convert_rows(values: Any, shape: tuple[int, ...], width: int, name: str) -> np.ndarray:
    array = _convert_array(values, (*shape, width), "biuf", name)
    if not -_MAX_VALUE <= array.min() <= array.max() <= _MAX_VALUE:
        index = np.argwhere(~(abs(array) <= _MAX_VALUE))[0].tolist()
        raise ValueError(f"{name}{index} is {array[*index]}, expected a finite float32")
    return array.astype(np.float32).reshape(-1, width)
