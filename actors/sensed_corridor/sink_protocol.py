"""Wraps any learner with a sensor network's protocol: report readings and receive commands.

In the first exchange of a round, each mote sends `[forward count, backward count, forward speed,
backward speed]` to the sink, and the sink broadcasts the index of the supervisor's action. The
network floods both. The wrapped learner's exchanges follow.
"""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.decision import Decision
from actors.learners.q_learning import IndependentLearner
from actors.motes import message_codec
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.neighbour_table import NEVER, clear_entries, should_replace
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from actors.worlds.corridor import sensor_encoding
from actors.worlds.corridor.sensor_encoding import FIELD_COUNT, FIELD_LIMITS, MAX_SPEED_LEVEL
from actors.worlds.corridor.settings import SensingSettings
from motehelm_core.arrays import Columns, State
from motehelm_core.jit import jit
from motehelm_core.key_usage import KeyUse
from netmodel.messages import BROADCAST

NO_COMMAND = -1
REPORT_HISTORY_LENGTH = 2
_FIELD_NAMES = ("forward_count", "backward_count", "forward_speed", "backward_speed")
_FIELD_TYPES = (int, int, float, float)
_FIELD_SCALES = np.array([1, 1, MAX_SPEED_LEVEL, MAX_SPEED_LEVEL])  # speeds are sent as fractions
_EMPTY_OUTBOX = Outbox(np.zeros(0, np.int32), [])


class Commands(NamedTuple):
    """The latest command that each mote has received. The supervisor sets the sink's."""

    action: np.ndarray
    sent_round: np.ndarray


class Reports(NamedTuple):
    """A sink's table: one row per mote of its network, with the latest report first."""

    readings: np.ndarray  # (motes, REPORT_HISTORY_LENGTH, FIELD_COUNT)
    sent_round: np.ndarray  # (motes, REPORT_HISTORY_LENGTH)


class SinkProtocol(ArrayLearner):
    """`inner` is the class of the wrapped learner."""

    listens_when_greedy = True
    inner: ClassVar[type[ArrayLearner]] = IndependentLearner
    sensing: ClassVar[SensingSettings] = SensingSettings()
    command_count: ClassVar[int] = 1  # the number of the supervisor's actions

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self.inner_learner = self.inner(settings, group_spec)
        self.counters = self.inner_learner.counters
        self.controls = self.inner_learner.controls
        network_size, neighbours = len(group_spec.mote_ids), group_spec.neighbours
        mote_indices = group_spec.mote_indices
        sink_offset = self.sensing.get_sink_index(group_spec.mote_ids.tolist())
        sink_indices = mote_indices - mote_indices % network_size + sink_offset
        self._is_sink = mote_indices == sink_indices
        self._destinations = np.where(self._is_sink, BROADCAST, sink_indices).astype(np.int32)
        self._report_counts = self._is_sink * network_size
        # For each link, its receiver and its row in `_reports`, or -1 unless it ends at a sink.
        self._link_receivers = np.arange(self.mote_count).repeat(np.diff(neighbours.offsets))
        start_rows = self._report_counts.cumsum() - network_size
        report_rows = start_rows[self._link_receivers] + neighbours.sender % network_size
        self._link_report_rows = np.where(self._is_sink[self._link_receivers], report_rows, -1)
        shape = self._report_counts.sum(), REPORT_HISTORY_LENGTH
        self._reports = Reports(np.zeros((*shape, FIELD_COUNT), np.uint8), np.full(shape, NEVER))
        self._commands = Commands(
            np.full(self.mote_count, NO_COMMAND), np.full(self.mote_count, NEVER)
        )

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        return cls.inner.declare_keys(settings)

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        return cls.inner.get_sensed_fields(settings) | {"state"}

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        return 1 + cls.inner.get_exchange_count(settings)

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        command = MessageField("command", 0, cls.command_count - 1, is_checked=True)
        maxima = (FIELD_LIMITS // _FIELD_SCALES).tolist()
        report_fields = map(MessageField, _FIELD_NAMES, [0] * FIELD_COUNT, maxima, strict=True)
        inner_formats = (
            inner
            if inner.exchange_index is None
            else replace(inner, exchange_index=inner.exchange_index + 1)
            for inner in cls.inner.get_message_formats(settings, limits)
        )
        return (
            MessageFormat("command", (command,), exchange_index=0),
            MessageFormat("report", tuple(report_fields), exchange_index=0),
            *inner_formats,
        )

    @classmethod
    def get_greedy_exchange_count(cls, settings: MoteSettings) -> int:
        """The number of exchanges that can have messages in a greedy round."""
        return cls.get_exchange_count(settings) if cls.inner.listens_when_greedy else 1

    def set_sink_command(self, action: int) -> None:
        """Make the sink broadcast `action` from the next round, if the sink is in this group."""
        self._commands.action[self._is_sink] = action

    def get_commands(self) -> Commands:
        """Each mote's command after the latest round; `NO_COMMAND` if the mote was inactive."""
        actions = np.where(self._is_active, self._commands.action, NO_COMMAND)
        return Commands(actions, self._commands.sent_round)

    def get_reports(self) -> Reports:
        """The sink's table, which has no rows unless the sink is in this group."""
        return self._reports

    def select_actions(self, context: RoundContext) -> np.ndarray:
        self._is_active = context.is_active
        return self.inner_learner.select_actions(context)

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        self._readings = sensor_encoding.unpack_readings(observations.state)
        states = sensor_encoding.compute_lamp_states(self._readings)
        self.inner_learner.set_observations(
            context, Observations(states, observations.reward, observations.share)
        )

    def _is_inner_exchanging(self, context: RoundContext) -> bool:
        return context.is_learning or self.inner.listens_when_greedy

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        if exchange_index > 0:
            if self._is_inner_exchanging(context):
                return self.inner_learner.build_outbox(context, exchange_index - 1)
            return _EMPTY_OUTBOX
        actions = self._commands.action
        (senders,) = (context.is_active & (~self._is_sink | (actions != NO_COMMAND))).nonzero()
        reports = message_codec.convert_rows_to_messages(
            self._readings[senders] / _FIELD_SCALES, _FIELD_TYPES
        )
        rows = zip(self._is_sink[senders].tolist(), actions[senders].tolist(), reports, strict=True)
        messages = [action if is_sink else report for is_sink, action, report in rows]
        return Outbox(senders, messages, self._destinations[senders])

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        if exchange_index > 0:
            if self._is_inner_exchanging(context):
                self.inner_learner.receive_messages(context, exchange_index - 1, inbox)
            return
        rows = inbox.messages.to_rows(FIELD_COUNT)  # a command is padded to the length of a report
        _store_deliveries(
            self._commands,
            self._reports,
            self._link_receivers,
            self._link_report_rows,
            inbox.link_index,
            inbox.message_index,
            rows * _FIELD_SCALES,
            context.round_index - inbox.age_rounds,
        )

    def update_policy(self, context: RoundContext) -> None:
        self.inner_learner.update_policy(context)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self.inner_learner.reset_motes(mote_mask)
        self._commands.action[mote_mask] = NO_COMMAND
        clear_entries(self._commands.sent_round, 1, mote_mask)
        clear_entries(self._reports.sent_round, self._report_counts, mote_mask)

    def _get_mutable_arrays(self) -> State:
        return {
            "commands/action": self._commands.action,
            "commands/sent_round": self._commands.sent_round,
            "reports/readings": self._reports.readings,
            "reports/sent_round": self._reports.sent_round,
        }

    def get_state(self) -> State:
        row_counts = {"reports/counts": self._report_counts}
        return self.inner_learner.get_state() | self._get_mutable_arrays() | row_counts

    def set_state(self, state: State) -> None:
        self.inner_learner.set_state(state)
        for name, array in self._get_mutable_arrays().items():
            array[:] = state[name]

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        return self.inner_learner.get_decision(context, mote_index)

    def describe_mote(self, mote_index: int) -> dict[str, Any]:
        return self.inner_learner.describe_mote(mote_index)

    def drain_logs(self) -> Columns:
        return self.inner_learner.drain_logs()


@jit
def _store_deliveries(
    commands: Commands,
    reports: Reports,
    link_receivers: np.ndarray,
    link_report_rows: np.ndarray,
    link_index: np.ndarray,
    message_index: np.ndarray,
    message_rows: np.ndarray,
    sent_rounds: np.ndarray,
) -> None:
    """A delivery to a sink is a report, and any other is a command."""
    for delivery, link in enumerate(link_index):
        receiver, row = link_receivers[link], link_report_rows[link]
        message = message_index[delivery]
        fields, sent_round = message_rows[message], sent_rounds[message]
        if row < 0:
            if should_replace(sent_round, commands.sent_round[receiver], False):
                commands.action[receiver], commands.sent_round[receiver] = fields[0], sent_round
        elif should_replace(sent_round, reports.sent_round[row, 0], False):
            for age in range(REPORT_HISTORY_LENGTH - 1, 0, -1):
                reports.sent_round[row, age] = reports.sent_round[row, age - 1]
                for field in range(FIELD_COUNT):
                    reports.readings[row, age, field] = reports.readings[row, age - 1, field]
            reports.sent_round[row, 0] = sent_round
            for field in range(FIELD_COUNT):  # `lie` and `corrupt` can give any finite number
                value = min(max(fields[field], 0), FIELD_LIMITS[field])
                reports.readings[row, 0, field] = int(value + 0.5)
