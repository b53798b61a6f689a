"""A group of motes: observations and encoded messages in, actions and encoded messages out."""

from typing import Any

import numpy as np

from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox
from actors.motes import message_codec
from actors.motes.number_rows import encode_integer_rows
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from motehelm_core.arrays import Columns, State, add_prefixes, select_prefix
from motehelm_core.errors import InputError
from motehelm_core.mote_state import MoteReader
from netmodel.messages import BROADCAST, Inbox, MessageBatch, SendResults


class MoteGroup:
    """Motes behind one learner: one mote in an actor, or a million in arrays."""

    def __init__(self, learner_class: type[ArrayLearner], settings: MoteSettings) -> None:
        self._learner_class = learner_class
        self._settings = settings
        self._is_silenced = settings.silenced and not learner_class.silences_messages

    def create_learner(self, group_spec: GroupSpec) -> None:
        self._learner = self._learner_class(self._settings, group_spec)
        self._group_spec = group_spec
        self.set_reception_reports(None, None)
        self._global_index = group_spec.mote_indices
        self._context = group_spec.build_context(-1)

    def set_round_context(self, round_index: int, is_learning: bool, is_active: np.ndarray) -> None:
        """Set the next round's context. Each `select_actions` call advances the round index."""
        self._context.round_index = round_index - 1
        self._context.is_learning, self._context.is_active = is_learning, is_active

    def set_battery_levels(self, battery_j: np.ndarray) -> None:
        self._context.battery_j = battery_j

    def set_discarding_motes(self, is_discarding: np.ndarray) -> None:
        self._context.is_discarding[:] = is_discarding

    def drain_controls(self) -> State:
        """Return the radio controls that changed. Call it after a round's first `collect_messages`."""
        return self._learner.controls.drain_changes()

    def select_actions(self) -> np.ndarray:
        self._context.round_index += 1
        return self._learner.select_actions(self._context)

    def set_observations(self, observations: Observations) -> None:
        self._learner.set_observations(self._context, observations)

    def collect_messages(self, exchange_index: int) -> MessageBatch:
        """Encode the learner's outbox. The batch has global indices, and must not be modified."""
        outbox = self._learner.build_outbox(self._context, exchange_index)
        try:
            sizes, data = _encode_payloads(outbox)
        except OverflowError, FloatingPointError:
            raise InputError(
                f"a message of {self._settings.learner} in round {self._context.round_index} is "
                f"out of range: {message_codec.NUMBER_LIMITS}; scale the world's rewards down"
            ) from None
        senders = self._global_index[outbox.sender_index]
        if outbox.destination is None:
            destinations = message_codec.get_constant_column(BROADCAST, len(senders))
        else:
            destinations = outbox.destination.astype(np.int32)
        options = outbox.options and self._group_spec.radio.check_options(
            outbox.options, outbox.sender_index, self._locate_send
        )
        return MessageBatch(senders, destinations, sizes, data, options)

    def _locate_send(self, mote_index: int) -> str:
        mote_id = self._group_spec.get_mote_id(mote_index)
        return f"mote.send, mote {mote_id}, round {self._context.round_index}"

    def set_reception_reports(self, rssi_dbm: np.ndarray | None, send_results: Any) -> None:
        """Set those fields of the next inbox. `send_results` is None, or has their columns."""
        self._reception_reports = rssi_dbm, send_results and SendResults(*send_results)

    def receive_messages(self, exchange_index: int, inbox: Inbox) -> None:
        self._reception_reports = inbox.rssi_dbm, inbox.send_results
        self.receive_payloads(
            exchange_index, inbox.link_index, inbox.message_index, inbox.age_rounds, inbox.data
        )

    def receive_payloads(
        self,
        exchange_index: int,
        link_index: np.ndarray,
        message_index: np.ndarray,
        age_rounds: np.ndarray,
        data: Any,
    ) -> None:
        """Decode the fields of an `Inbox` for the learner, and apply `motes.silenced`."""
        messages = message_codec.Payloads(len(age_rounds), data)
        if self._is_silenced:
            _, data = message_codec.encode_messages(message_codec.zero_values(tuple(messages)))
            messages = message_codec.Payloads(len(age_rounds), data)
        inbox = DecodedInbox(
            link_index, message_index, age_rounds, messages, *self._reception_reports
        )
        self._learner.receive_messages(self._context, exchange_index, inbox)

    def update_policy(self) -> None:
        self._learner.update_policy(self._context)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self._learner.controls.reset_motes(mote_mask)
        self._learner.reset_motes(mote_mask)

    def get_state(self) -> State:
        learner = self._learner
        return learner.get_state() | add_prefixes(
            counters=learner.counters.get_state(), controls=learner.controls.get_state()
        )

    def set_state(self, state: State) -> None:
        self._learner.set_state(state)
        self._learner.counters.set_state(select_prefix(state, "counters"))
        self._learner.controls.set_state(select_prefix(state, "controls"))

    def get_counter_totals(self, start: int, stop: int) -> dict[str, np.ndarray]:
        """As `Counters.get_totals`, for the motes whose global indices are in [`start`, `stop`)."""
        return self._learner.counters.get_totals(*self._global_index.searchsorted([start, stop]))

    def build_table_reader(self) -> MoteReader:
        return self._learner.build_table_reader()

    def load_tables(self, tables: State) -> None:
        """Replace the learned tables with another run's, for a warm start."""
        self._learner.set_state(self._learner.get_state() | add_prefixes(table=tables))

    def drain_reports(self) -> np.ndarray:
        return self._learner.drain_reports()

    def drain_logs(self) -> Columns:
        logs = self._learner.drain_logs()
        return logs and logs | {"mote": self._global_index[logs["mote"]].astype(np.int64)}


def _encode_payloads(outbox: Outbox) -> tuple[np.ndarray, np.ndarray]:
    """Return each message's size in bytes, and the concatenated payloads."""
    if isinstance(outbox.messages, np.ndarray):
        if outbox.messages.dtype.kind in "iu":
            return encode_integer_rows(outbox.messages)
        return message_codec.encode_float_rows(outbox.messages)
    if outbox.is_encoded:
        return message_codec.concatenate_payloads(outbox.messages)
    return message_codec.encode_messages(outbox.messages)
