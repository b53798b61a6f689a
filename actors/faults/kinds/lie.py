"""The fault `lie`: a mote follows its protocol, but transmits false values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from pydantic import Field

from actors.faults.context import FaultyMote, MoteTraits
from actors.faults.settings import MoteFaultSettings
from actors.motes import message_codec
from actors.motes.message_format import MessageField, MessageFormat
from motehelm_core.key_usage import Condition

LieMode = Literal["constant", "random", "invert", "stale"]
# Given a key that identifies a field among the mote's messages, the field and its honest value.
type ValueForger = Callable[[tuple[Any, ...], MessageField, Any], Any]

_DEFAULT_VALUE = 100.0
_UNDECLARED_FIELD = MessageField("undeclared")


class Lie(MoteFaultSettings):
    """The mote transmits false values; [faults.md](faults.md#lies) describes the modes."""

    kind: Literal["lie"]
    mode: Literal["auto", LieMode] = Field(
        "auto",
        description="`auto` is `constant`, or `random` if `value` is not set and receivers would"
        " discard its default.",
    )
    value: float | None = Field(
        None, ge=-1e30, le=1e30, description=f"The constant; by default {_DEFAULT_VALUE:g}."
    )

    def get_key_conditions(self, reads_state: bool) -> dict[str, Condition]:
        return {"value": Condition(self.mode in ("auto", "constant"), 'mode = "constant"')}

    @classmethod
    def sample_fields(cls, generator: np.random.Generator, has_end: bool) -> dict[str, Any]:
        return {"mode": str(generator.choice(get_args(LieMode)))}

    def observes_messages(self, traits: MoteTraits) -> bool:
        """It needs the honest values for a missing bound, and must notice that it was repaired."""
        if self.mode == "stale":
            return bool(self.repair_rate)
        formats = traits.message_formats
        has_bounds = bool(formats) and all(message_format.is_bounded for message_format in formats)
        may_be_random = self.mode == "auto" and self.value is None and bool(formats)
        return (may_be_random or self.mode in ("random", "invert")) and not has_bounds

    def observe_message(self, mote: FaultyMote, message: Any) -> None:
        if self.mode == "stale":
            mote.memory.clear()
        else:
            _map_values(message, mote.find_format(message), partial(_observe_value, mote))

    def alter_message(self, mote: FaultyMote, message: Any) -> Any:
        message_format, mode = mote.find_format(message), self.mode
        if mode in ("auto", "constant"):
            forged = self._replace_with_constant(message, message_format)
            is_discarded = message_format and not message_format.accepts_message(forged)
            if mode == "constant" or self.value is not None or not is_discarded:
                return forged
            mode = "random"
        return _map_values(message, message_format, partial(_FORGERS[mode], mote))

    def _replace_with_constant(self, message: Any, message_format: MessageFormat | None) -> Any:
        value = _DEFAULT_VALUE if self.value is None else self.value
        if message_format is None or not isinstance(message, tuple):
            return message_codec.replace_values(message, value)
        indices = message_format.value_indices
        values = message_codec.replace_values(tuple(message[index] for index in indices), value)
        replacements = dict(zip(indices, values, strict=True))
        return tuple(replacements.get(index, item) for index, item in enumerate(message))


def _map_values(message: Any, message_format: MessageFormat | None, forge: ValueForger) -> Any:
    """`message` with `forge` applied to each value that is not a label."""
    if message_format is None:
        has_floats = message_codec.contains_float(message)
        return _map_undeclared_values(message, (), has_floats, forge)
    return message_format.map_values(
        message, lambda index, field, value: forge((message_format.name, index), field, value)
    )


def _map_undeclared_values(
    value: Any, path: tuple[Any, ...], has_floats: bool, forge: ValueForger
) -> Any:
    """In a message with floats, every other scalar is a label."""
    if isinstance(value, tuple):
        return tuple(
            _map_undeclared_values(item, (*path, index), has_floats, forge)
            for index, item in enumerate(value)
        )
    if isinstance(value, dict):
        return {
            key: _map_undeclared_values(item, (*path, key), has_floats, forge)
            for key, item in value.items()
        }
    is_label = type(value) is not float if has_floats else not isinstance(value, int | str | bytes)
    return value if is_label else forge((type(value).__name__, *path), _UNDECLARED_FIELD, value)


def _get_range(
    mote: FaultyMote, key: tuple[Any, ...], field: MessageField, value: float
) -> tuple[float, float]:
    """The field's range. An infinite bound is replaced by the mote's most extreme honest value."""
    if isinstance(value, bool):
        return 0, 1
    if field.is_bounded:
        return field.minimum, field.maximum
    lowest, highest = mote.memory.get(key, (value, value))
    lowest, highest = mote.memory[key] = min(lowest, value), max(highest, value)
    return (
        field.minimum if math.isfinite(field.minimum) else lowest,
        field.maximum if math.isfinite(field.maximum) else highest,
    )


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _observe_value(mote: FaultyMote, key: tuple[Any, ...], field: MessageField, value: Any) -> Any:
    if _is_finite_number(value):
        _get_range(mote, key, field, value)
    return value


def _sample_value(mote: FaultyMote, key: tuple[Any, ...], field: MessageField, value: Any) -> Any:
    if not _is_finite_number(value):
        return value
    minimum, maximum = _get_range(mote, key, field, value)
    if type(value) is float:
        return minimum + mote.random() * (maximum - minimum)
    minimum, maximum = math.ceil(minimum), math.floor(maximum)
    return type(value)(min(maximum, minimum + int(mote.random() * (maximum - minimum + 1))))


def _invert_value(mote: FaultyMote, key: tuple[Any, ...], field: MessageField, value: Any) -> Any:
    if not _is_finite_number(value):
        return value
    minimum, maximum = _get_range(mote, key, field, value)
    return type(value)(min(max(minimum + maximum - value, minimum), maximum))


def _repeat_value(mote: FaultyMote, key: tuple[Any, ...], field: MessageField, value: Any) -> Any:
    return mote.memory.setdefault(key, value)


_FORGERS = {"random": _sample_value, "invert": _invert_value, "stale": _repeat_value}
