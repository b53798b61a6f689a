"""How a learner declares the fields of its messages, so that a fault can forge valid ones."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple


class WorldLimits(NamedTuple):
    """The properties of a world from which a learner derives the ranges of its message fields."""

    mote_count: int  # of one replica
    action_count: int
    state_bits: int
    reward_range: tuple[float, float]  # of one mote's reward or share in a round; may be infinite


@dataclass(frozen=True)
class MessageField:
    """One number of a message, with the inclusive range in which an honest sender keeps it.

    A forged value has the type, int or float, of the value that it replaces. `lie` alters the
    roles "value" and "route-cost", and never a "label", such as a sequence number or an address.
    """

    name: str
    minimum: float = -math.inf
    maximum: float = math.inf
    role: Literal["value", "route-cost", "label"] = "value"
    is_checked: bool = False  # whether a receiver discards the message if this is out of range
    cost_scale: float | None = (
        None  # of a route cost in hops, transmissions or rounds: its value for 1
    )

    def __post_init__(self) -> None:
        if not self.minimum <= self.maximum:
            raise ValueError(
                f"message field {self.name!r}: minimum ({self.minimum}) must not exceed "
                f"maximum ({self.maximum})"
            )

    @cached_property
    def is_bounded(self) -> bool:
        return math.isfinite(self.minimum) and math.isfinite(self.maximum)


@dataclass(frozen=True)
class MessageFormat:
    """One type of message: a number if it has one field, and otherwise an array of numbers.

    A label whose minimum equals its maximum is a type tag, which distinguishes formats of equal
    length.
    """

    name: str
    fields: tuple[MessageField, ...]
    exchange_index: int | None = None  # the only exchange in which it is sent, if there is one

    @cached_property
    def value_indices(self) -> list[int]:
        """The indices of the fields that are not labels."""
        return [index for index, field in enumerate(self.fields) if field.role != "label"]

    @cached_property
    def is_bounded(self) -> bool:
        return all(self.fields[index].is_bounded for index in self.value_indices)

    @cached_property
    def _tags_by_index(self) -> dict[int, float]:
        return {
            index: field.minimum
            for index, field in enumerate(self.fields)
            if field.role == "label" and field.minimum == field.maximum
        }

    def matches_message(self, message: Any) -> bool:
        """Whether the decoded `message` has this format's length and type tags."""
        values = get_field_values(message)
        if len(values) != len(self.fields) or isinstance(message, dict):
            return False
        tags = self._tags_by_index
        return not tags or all(values[index] == tag for index, tag in tags.items())

    def accepts_message(self, message: Any) -> bool:
        """Whether each field that receivers check is within its range."""
        for field, value in zip(self.fields, get_field_values(message), strict=True):
            if field.is_checked and not field.minimum <= value <= field.maximum:
                return False
        return True

    def map_values(self, message: Any, function: Callable[[int, MessageField, Any], Any]) -> Any:
        """Replace each value that is not a label with `function(index, field, value)`."""
        values = list(get_field_values(message))
        for index in self.value_indices:
            values[index] = function(index, self.fields[index], values[index])
        return tuple(values) if isinstance(message, tuple) else values[0]


def get_field_values(message: Any) -> tuple[Any, ...]:
    return message if isinstance(message, tuple) else (message,)


def find_format(
    formats: Iterable[MessageFormat], message: Any, exchange_index: int
) -> MessageFormat | None:
    """Return the first of `formats` that matches the decoded `message`, if any does."""
    for candidate in formats:
        if candidate.exchange_index in (None, exchange_index) and candidate.matches_message(
            message
        ):
            return candidate
    return None
