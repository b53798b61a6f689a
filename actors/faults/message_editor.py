"""Passes the encoded messages of faulty motes through their faults' `alter_message` methods."""

import math
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from actors.faults.context import FIRST_EXCHANGE_STREAM, FaultContext, FaultyMote
from actors.faults.fault import Fault
from actors.motes import message_codec
from actors.motes.message_format import MessageFormat, get_field_values
from motehelm_core.errors import InputError
from netmodel.messages import MessageBatch, decode_payload


class MessageEditor:
    """The messages of one exchange. Only those of faulty motes are decoded."""

    def __init__(self, messages: MessageBatch, exchange_index: int) -> None:
        self.messages, self.exchange_index = messages, exchange_index
        self.payloads: dict[int, bytes] = {}  # by message index, of the altered messages
        self._data = messages.data.tobytes()
        self._offsets = np.append(0, messages.size.cumsum())
        self._encode_message = message_codec.create_encoder()

    def _iter_payloads(
        self, context: FaultContext, motes: np.ndarray
    ) -> Iterator[tuple[FaultyMote, int, bytes]]:
        """Yield the sender, the index and the current payload of each message of `motes`."""
        sender, offsets = self.messages.sender, self._offsets
        motes = motes.astype(sender.dtype)
        starts, stops = sender.searchsorted(motes), sender.searchsorted(motes, "right")
        is_sender = starts < stops
        views = context.build_mote_views(
            motes[is_sender], FIRST_EXCHANGE_STREAM + self.exchange_index
        )
        ranges = map(range, starts[is_sender].tolist(), stops[is_sender].tolist(), strict=True)
        for mote, indices in zip(views, ranges, strict=True):
            for index in indices:
                payload = (
                    self.payloads.get(index) or self._data[offsets[index] : offsets[index + 1]]
                )
                yield mote, index, payload

    def observe_messages(self, fault: Fault, context: FaultContext, motes: np.ndarray) -> None:
        for mote, _, payload in self._iter_payloads(context, motes):
            fault.observe_message(mote, decode_payload(payload))

    def alter_messages(self, fault: Fault, context: FaultContext) -> list[int]:
        """Apply `fault` where it is active, and return the indices of the messages that changed."""
        changed_indices = []
        for mote, index, payload in self._iter_payloads(context, context.motes):
            message = decode_payload(payload)
            message_format = mote.find_format(message)
            altered = fault.alter_message(mote, message)
            try:
                altered_payload = self._encode_message(altered)
            except OverflowError:
                _reject_message(context, mote, altered, message_codec.NUMBER_LIMITS)
            except (TypeError, ValueError) as error:
                _reject_message(context, mote, altered, str(error))
            if altered_payload == payload:
                continue
            if reason := _explain_mismatch(
                message_format, message, decode_payload(altered_payload)
            ):
                _reject_message(context, mote, altered, reason)
            if len(altered_payload) > (limit := context.traits.max_message_bytes):
                _reject_message(context, mote, altered, f"the hardware's limit is {limit} bytes")
            self.payloads[index] = altered_payload
            changed_indices.append(index)
        return changed_indices

    def build_batch(self) -> MessageBatch:
        if not self.payloads:
            return self.messages
        sizes, chunks, start = self.messages.size.copy(), list[bytes](), 0
        for index, payload in sorted(self.payloads.items()):
            chunks += self._data[start : self._offsets[index]], payload
            sizes[index], start = len(payload), self._offsets[index + 1]
        data = bytearray().join([*chunks, self._data[start:]])
        return self.messages._replace(size=sizes, data=np.frombuffer(data, np.uint8))


def _explain_mismatch(
    message_format: MessageFormat | None, message: Any, altered: Any
) -> str | None:
    """Why a receiver could not process `altered` in place of `message`; None if it could."""
    if altered is None:
        return "it must return the message to transmit"
    if message_format is None:
        return None
    values, altered_values = get_field_values(message), get_field_values(altered)
    if isinstance(message, tuple) != isinstance(altered, tuple) or len(values) != len(
        altered_values
    ):
        return f"it must have the structure of the original, {message!r}"
    for field, value, altered_value in zip(
        message_format.fields, values, altered_values, strict=True
    ):
        if altered_value == value:
            continue
        if field.role == "label":
            return f"the field {field.name} is a label, which must stay {value!r}"
        types = (int,) if type(value) is int else (int, float)
        if type(altered_value) not in types or not math.isfinite(altered_value):
            expected = "an integer" if type(value) is int else "a finite number"
            return f"the field {field.name} must be {expected}"
    return None


def _reject_message(context: FaultContext, mote: FaultyMote, altered: Any, reason: str) -> NoReturn:
    raise InputError(
        f"faults.{context.name}, mote {mote.id}, round {mote.round}: "
        f"alter_message returned {altered!r:.80}, but {reason}"
    ) from None
