"""The messaging of a user's learner: `mote.send`, its results, `mote.inbox` and `mote.heard`."""

import math
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np

from actors.learners.base import DecodedInbox, GroupSpec, Outbox
from actors.motes import message_codec
from actors.motes.object_table import ObjectTable
from actors.motes.settings import MoteSettings
from motehelm_core.errors import InputError
from netmodel.messages import ANY_SLOT, BROADCAST, SendOptions

RaggedList = tuple[list[int], list[Any]]  # each mote's offset, and all motes' items


class UnknownMoteError(ValueError):
    def __str__(self) -> str:
        return f"mote.send: there is no mote {self.args[0]}"


class Message(NamedTuple):
    sender: str
    value: Any
    age: int  # rounds since it was sent

    @property
    def rssi_dbm(self) -> float | None:
        raise create_undeclared_error("message.rssi_dbm", "reads_rssi")


class MeasuredMessage(Message):
    """A message with its power at one receiver. It still unpacks into three values."""

    rssi_dbm: float | None = None


class SendResult(NamedTuple):
    to: str | None
    acknowledged: bool  # always false for a broadcast
    attempt_count: int  # transmissions; 0 if it was dropped before the first


def create_undeclared_error(attribute: str, flag: str) -> InputError:
    return InputError(
        f"{attribute} is not available, because no method of the learner names it: "
        f"set {flag} = True in the class"
    )


_create_message = partial(tuple.__new__, Message)  # as Message._make, without a Python frame


def _add_rssi(message: Message, rssi_dbm: float) -> MeasuredMessage:
    measured = tuple.__new__(MeasuredMessage, message)
    if not math.isnan(rssi_dbm):
        measured.rssi_dbm = rssi_dbm
    return measured


class Mailbox:
    """Serves a group of motes. The lists that they read are built lazily, once for the group."""

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        self.neighbour_table = ObjectTable(settings, group_spec)
        self._group_spec = group_spec
        self._link_offsets = group_spec.neighbours.offsets
        mote_ids = group_spec.mote_ids
        senders, sender_by_link = np.unique(group_spec.neighbours.sender, return_inverse=True)
        self._sender_ids = mote_ids[senders % len(mote_ids)].astype(object)[sender_by_link]
        self._encode_message = message_codec.create_encoder()
        self._is_outbox_open = False
        self.begin_round(0)

    def begin_round(self, round_index: int) -> None:
        self._round_index = round_index
        self._pending_inboxes: list[tuple[DecodedInbox, np.ndarray]] = []
        self._deliveries: list[RaggedList] = []
        self._send_results: dict[int, list[SendResult]] = {}  # by mote index
        self._latest_messages: RaggedList | None = None

    def open_outbox(self) -> None:
        self._is_outbox_open = True
        self._senders: list[int] = []
        self._payloads: list[bytes] = []
        self._destinations: dict[int, int] = {}  # by message index, for unicast messages only
        self._options: dict[int, tuple[float, int, int]] = {}  # by message index, if any is chosen

    def send_message(self, mote_index: int, message: Any, destination_id: str | None) -> None:
        if not self._is_outbox_open:
            raise ValueError("mote.send can only be called in talk")
        if destination_id is not None:
            destination = self._resolve_destination(mote_index, str(destination_id))
        try:
            payload = self._encode_message(message)
        except OverflowError:
            reason = f"a number is out of range: {message_codec.NUMBER_LIMITS}"
            self._reject_message(mote_index, reason)
        except (TypeError, ValueError) as error:
            self._reject_message(mote_index, str(error))
        if len(payload) > (limit := self._group_spec.max_message_bytes):
            reason = (
                f"a message of {len(payload)} bytes is too long: the hardware's limit is {limit}"
            )
            self._reject_message(mote_index, reason)
        if destination_id is not None:
            self._destinations[len(self._payloads)] = destination
        self._senders.append(mote_index)
        self._payloads.append(payload)

    def set_options(self, mote_index: int, power_dbm: Any, slot: Any, channel: Any) -> None:
        """Set the options of the latest message. `RadioLimits` checks their ranges."""
        if power_dbm is None:
            power_dbm = math.nan
        elif not isinstance(power_dbm, float | int | Real) or power_dbm != power_dbm:
            self._reject_message(mote_index, f"power_dbm is {power_dbm!r}, expected a number")
        for name, index in (("slot", slot), ("channel", channel)):
            if index is not None and not (
                isinstance(index, int | np.integer) and 0 <= index < 2**31
            ):
                self._reject_message(mote_index, f"{name} is {index!r}, expected an index from 0")
        options = power_dbm, ANY_SLOT if slot is None else slot, channel or 0
        self._options[len(self._payloads) - 1] = options

    def _resolve_destination(self, mote_index: int, destination_id: str) -> int:
        """Return the global index of mote `destination_id` in the sender's replica."""
        if destination_id not in self._index_by_id:
            raise UnknownMoteError(destination_id)
        sender = int(self._group_spec.mote_indices[mote_index])
        return sender - sender % len(self._index_by_id) + self._index_by_id[destination_id]

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {mote_id: index for index, mote_id in enumerate(self._group_spec.mote_ids.tolist())}

    def _reject_message(self, mote_index: int, reason: str) -> NoReturn:
        mote_id = self._group_spec.get_mote_id(mote_index)
        location = f"mote.send, mote {mote_id}, round {self._round_index}"
        raise InputError(f"{location}: {reason}") from None

    def close_outbox(self) -> Outbox:
        self._is_outbox_open = False
        senders = np.fromiter(self._senders, np.intp, len(self._senders))
        outbox = Outbox(senders, self._payloads, is_encoded=True)
        if self._destinations:
            outbox.destination = np.full(len(senders), BROADCAST, np.int32)
            outbox.destination.put(list(self._destinations), list(self._destinations.values()))
        if self._options:
            outbox.options = SendOptions().fill_defaults(len(senders))
            chosen_columns = zip(*self._options.values(), strict=True)
            for column, values in zip(outbox.options, chosen_columns, strict=True):
                column.put(list(self._options), values)
        return outbox

    def get_send_results(self, mote_index: int) -> list[SendResult]:
        return list(self._send_results.get(mote_index, ()))

    def receive_messages(self, inbox: DecodedInbox) -> None:
        if inbox.send_results is not None:
            ids, destinations = self._group_spec.mote_ids, self._destinations
            rows = zip(
                self._senders, *(column.tolist() for column in inbox.send_results), strict=True
            )
            for index, (sender, *result) in enumerate(rows):
                to = ids.item(destinations[index] % len(ids)) if index in destinations else None
                self._send_results.setdefault(sender, []).append(SendResult(to, *result))
        if len(inbox.link_index):
            values = self.neighbour_table.store_messages(self._round_index, inbox)
            self._pending_inboxes.append((inbox, values))
            self._latest_messages = None

    def get_deliveries(self) -> list[RaggedList]:
        """Return the `Message`s of each exchange of this round. Receivers share the objects."""
        while self._pending_inboxes:
            inbox, values = self._pending_inboxes.pop(0)
            message_links = np.zeros(len(values), np.intp)
            message_links[inbox.message_index] = inbox.link_index
            sender_ids = self._sender_ids.take(message_links).tolist()
            rows = zip(sender_ids, values.tolist(), inbox.age_rounds.tolist(), strict=True)
            messages = np.fromiter(map(_create_message, rows), object, len(values))
            offsets = inbox.link_index.searchsorted(self._link_offsets)
            deliveries = messages.take(inbox.message_index).tolist()
            if inbox.rssi_dbm is not None:
                deliveries = list(map(_add_rssi, deliveries, inbox.rssi_dbm.tolist(), strict=True))
            self._deliveries.append((offsets.tolist(), deliveries))
        return self._deliveries

    def list_neighbours(self, mote_index: int) -> tuple[str, ...]:
        """Return the ids of the motes from which one mote has received since its last reset."""
        links = slice(*self._link_offsets[mote_index : mote_index + 2])
        return tuple(self._sender_ids[links][self.neighbour_table.get_received_mask(links)])

    def get_latest_messages(self) -> RaggedList:
        """Return a pair of sender id and value for each valid entry of the neighbour table."""
        if self._latest_messages is None:
            table = self.neighbour_table
            (links,) = table.get_valid_mask(self._round_index).nonzero()
            sender_ids, values = self._sender_ids.take(links), table.values.take(links)
            pairs = list(zip(sender_ids.tolist(), values.tolist(), strict=True))
            self._latest_messages = links.searchsorted(self._link_offsets).tolist(), pairs
        return self._latest_messages
