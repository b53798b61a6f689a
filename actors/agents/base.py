"""A learner that takes its decisions from its caller, and builds the caller's observations."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple

import numpy as np

from actors.agents.inbox import PaddedInbox
from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.motes.settings import MoteSettings


@dataclass(frozen=True)
class AgentSpec:
    """The sizes that fix the spaces of an environment, for every seed."""

    message_size: int = 0  # 0: the agents send no messages
    neighbour_count: int = 0  # the length to which per-neighbour fields are padded
    state_bits: int = 0


class ObservationField(NamedTuple):
    name: str
    width: int = 1
    high: float = 1
    low: float = 0


class Decisions(NamedTuple):
    """Each array has a row for each mote. The last two are None without messages."""

    action: np.ndarray
    transmit: np.ndarray | None = None
    message: np.ndarray | None = None


class Readings(NamedTuple):
    """What the motes know when they decide, besides the learner's own state."""

    round_index: int  # of the round for which they decide
    state: np.ndarray
    is_active: np.ndarray
    battery_j: np.ndarray | None


def get_field_slices(fields: list[ObservationField]) -> dict[str, slice]:
    """Return the columns of each of `fields`, by name."""
    stops = accumulate(field.width for field in fields)
    return {
        field.name: slice(stop - field.width, stop)
        for field, stop in zip(fields, stops, strict=True)
    }


class AgentLearner(ArrayLearner):
    """The agents' messages are broadcast in an exchange of their own, after any of a protocol."""

    spec: ClassVar[AgentSpec] = AgentSpec()
    decides_after_sensing: ClassVar[bool] = False  # the action is not an input of the world's step
    observation_dtype: type[np.generic] = np.float32

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self.decisions = Decisions(np.zeros(self.mote_count, np.int64))
        self.fields = self.list_fields()
        self._inbox: PaddedInbox | None = None
        self._message_exchange = None
        if message_size := self.spec.message_size:
            self._inbox = PaddedInbox(settings, group_spec, message_size)
            self._message_exchange = self.get_exchange_count(settings) - 1
            entry_count = self.spec.neighbour_count
            self.fields += [
                ObservationField("inbox", entry_count * message_size, math.inf, -math.inf),
                ObservationField("inbox_mask", entry_count),
                ObservationField("inbox_age_rounds", entry_count, settings.memory_rounds),
            ]
        self.field_slices = get_field_slices(self.fields)

    @property
    @abstractmethod
    def action_count(self) -> int: ...

    @abstractmethod
    def list_fields(self) -> list[ObservationField]:
        """The fields before the inbox. They include `down`, and may include `battery`."""

    @abstractmethod
    def write_fields(self, rows: np.ndarray, readings: Readings) -> None:
        """Write the other fields of `list_fields` into `rows`, which is zero."""

    def build_observations(self, readings: Readings) -> np.ndarray:
        """Return a new array with a row for each mote."""
        columns = self.field_slices
        rows = np.zeros(
            (self.mote_count, columns[self.fields[-1].name].stop), self.observation_dtype
        )
        self.write_fields(rows, readings)
        if not readings.is_active.all():
            rows[:, columns["down"].start] = ~readings.is_active
        if "battery" in columns:
            battery_j, capacity_j = readings.battery_j, self.group_spec.battery_capacity_j
            shares = 1 if battery_j is None else (battery_j / capacity_j).clip(0, 1)
            rows[:, columns["battery"].start] = shares
        if self._inbox is not None:
            entries = columns["inbox"].start, self.spec.neighbour_count
            self._inbox.write_entries(rows, *entries, readings.round_index - 1)
        return rows

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        return super().get_exchange_count(settings) + (cls.spec.message_size > 0)

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        if exchange_index != self._message_exchange:
            return super().build_outbox(context, exchange_index)
        _, transmit, message = self.decisions
        if transmit is None or message is None:
            return Outbox(np.zeros(0, np.int64), [])
        (senders,) = (transmit & context.is_active).nonzero()
        return Outbox(senders, message.take(senders, axis=0))

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        if self._inbox is not None and exchange_index == self._message_exchange:
            self._inbox.store_deliveries(inbox, context.round_index)
        else:
            super().receive_messages(context, exchange_index, inbox)

    def reset_inbox(self, mote_mask: np.ndarray) -> None:
        if self._inbox is not None:
            self._inbox.reset_motes(mote_mask)
