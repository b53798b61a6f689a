"""The interface of every fault of motes or links, built in or a user's."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, NoReturn

import numpy as np

from actors.faults.context import (
    ACTION_STREAM,
    READING_STREAM,
    FaultContext,
    FaultyLink,
    FaultyMote,
    MoteTraits,
    Reading,
)
from actors.faults.link_alterations import LinkAlterations
from actors.worlds.base import Observations
from netmodel.link_fault_selection import LinkFault

_MAX_STATE = 2**31 - 1


class Fault:
    """Override any of the `alter_` methods, which are called where and while the fault is active.

    Class attributes that are numbers or strings are its settings. One instance serves many motes,
    so it cannot be modified: state belongs in `mote.memory`.

    The `apply_` methods and `build_link_faults` call the `alter_` methods for each mote or link.
    A fault that must be fast on many motes overrides them instead.
    """

    stops_mote: ClassVar[bool] = False  # it neither learns nor uses its radio
    stops_lamp: ClassVar[bool] = False  # the world gets action 0
    discards_packets: ClassVar[bool] = False  # those that its router should forward

    def alter_reading(self, mote: FaultyMote, reading: Reading) -> None:
        """Assign to `reading.state`, `reading.reward` or `reading.share`."""

    def alter_action(self, mote: FaultyMote, action: int) -> int:
        """Return the action that the world gets in place of the selected `action`."""
        return action

    def alter_message(self, mote: FaultyMote, message: Any) -> Any:
        """Return what the mote transmits in place of `message`."""
        return message

    def alter_link(self, link: FaultyLink) -> None:
        """Assign to `link.loss`, `link.duplication`, `link.corruption` or `link.delay_rounds`."""

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(
            f"cannot set {type(self).__name__}.{name}, because all motes share the instance; "
            "keep state in mote.memory, and settings in class attributes"
        )

    @classmethod
    def has_method(cls, name: str) -> bool:
        """Whether the class overrides the method `name`."""
        return getattr(cls, name) is not getattr(Fault, name)

    @classmethod
    def alters_links(cls) -> bool:
        return cls.has_method("alter_link") or cls.has_method("build_link_faults")

    @classmethod
    def alters_motes(cls) -> bool:
        names = ("alter_reading", "alter_action", "apply_to_actions", "apply_to_readings")
        return cls.stops_mote or cls.stops_lamp or any(map(cls.has_method, names))

    @classmethod
    def has_effect(cls) -> bool:
        alters_traffic = cls.discards_packets or cls.has_method("alter_message")
        return alters_traffic or cls.alters_links() or cls.alters_motes()

    def explain_inapplicability(self, traits: MoteTraits) -> str | None:
        """Why it can have no effect with the learner of `traits`, or None if it can have one."""
        if self.alters_motes():
            return None
        if self.discards_packets and not traits.forwards_packets:
            return f"{traits.learner_name} forwards no packet"
        return None if traits.sends_messages else f"{traits.learner_name} sends no message"

    def resets_tables(self) -> bool:
        """Whether a mote loses its learned tables when the fault starts on it."""
        return False

    def observes_messages(self, traits: MoteTraits) -> bool:
        """Whether `observe_message` is called, from round 0."""
        return False

    def observe_message(self, mote: FaultyMote, message: Any) -> None:
        """Called for each message of a selected mote on which the fault is not active."""

    def apply_to_actions(self, context: FaultContext, actions: np.ndarray) -> None:
        """Modify `actions` in place, at `context.rows` only."""
        if not self.has_method("alter_action"):
            return
        motes = context.build_mote_views(context.motes, ACTION_STREAM)
        for row, mote in zip(context.rows.tolist(), motes, strict=True):
            action = self.alter_action(mote, int(actions[row]))
            if not (isinstance(action, Integral | np.bool_) and 0 <= int(action) < mote.actions):
                raise ValueError(
                    f"{type(self).__name__}.alter_action returned {action!r}, "
                    f"but an action is an integer from 0 to {mote.actions - 1}"
                )
            actions[row] = action

    def apply_to_readings(self, context: FaultContext, observations: Observations) -> None:
        """Modify `observations` in place, at `context.rows` only."""
        if not self.has_method("alter_reading"):
            return
        states, rewards, shares = observations
        motes = context.build_mote_views(context.motes, READING_STREAM)
        for row, mote in zip(context.rows.tolist(), motes, strict=True):
            reading = Reading(int(states[row]), float(rewards[row]), float(shares[row]))
            result = self.alter_reading(mote, reading)  # type: ignore[func-returns-value]
            if (result is not None and result is not reading) or not _is_valid_reading(reading):
                raise ValueError(
                    f"{type(self).__name__}.alter_reading must assign to the fields of its reading: "
                    f"an integer state in [0, 2**31), and a finite reward and share; it left "
                    f"{reading} and returned {result!r}"
                )
            states[row], rewards[row], shares[row] = reading.state, reading.reward, reading.share

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        """The rules for the network model. The injector sets their motes and their direction."""
        if not self.has_method("alter_link"):
            return []
        return LinkAlterations(self.alter_link, context).build_link_faults()


def _is_valid_reading(reading: Reading) -> bool:
    has_valid_state = isinstance(reading.state, Integral) and 0 <= reading.state <= _MAX_STATE
    return has_valid_state and all(
        isinstance(value, Real) and math.isfinite(value)
        for value in (reading.reward, reading.share)
    )
