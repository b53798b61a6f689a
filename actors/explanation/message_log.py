"""The messages that one mote sent and was offered, with their payloads and delivery statuses."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from actors.motes.message_format import MessageFormat, find_format, get_field_values
from netmodel.delay_queue import MessageDeliveries
from netmodel.deliveries import STATUS_NAMES, LogicalTime
from netmodel.messages import BROADCAST, MessageBatch, decode_payload

type Record = dict[str, Any]


@dataclass
class _Transmission:
    destination: int
    original: bytes  # as the learner sent it
    payload: bytes  # after the sender's faults
    sender_faults: list[str]
    deliveries: list[Record] = field(default_factory=list)  # delayed ones are appended on arrival


class MessageLog:
    """Observes a network of one replica and one region. `sent` and `received` are by round."""

    def __init__(
        self,
        mote: int,
        neighbours: np.ndarray,
        mote_ids: np.ndarray,
        formats: Sequence[MessageFormat],
        list_active_faults: Callable[[int], list[str]],
    ) -> None:
        self.sent: dict[int, list[Record]] = defaultdict(list)
        self.received: dict[int, list[Record]] = defaultdict(list)
        self._mote, self._mote_ids, self._formats = mote, mote_ids, formats
        self._senders, self._list_active_faults = np.append(neighbours, mote), list_active_faults
        # By round, exchange and sender.
        self._transmissions: dict[tuple[int, int, int], list[_Transmission]] = defaultdict(list)

    def add_exchange(
        self,
        time: LogicalTime,
        originals: MessageBatch,
        transmitted: MessageBatch,
    ) -> None:
        """Call it before `add_deliveries` for the same exchange."""
        is_relevant = np.isin(originals.sender, self._senders) | (
            originals.destination == self._mote
        )
        (indices,) = is_relevant.nonzero()
        payloads = _get_payloads(originals, indices), _get_payloads(transmitted, indices)
        for index, original, payload in zip(indices.tolist(), *payloads, strict=True):
            sender, destination = int(originals.sender[index]), int(originals.destination[index])
            faults = self._list_active_faults(sender)
            transmission = _Transmission(destination, original, payload, faults)
            self._transmissions[time.round_index, time.exchange_index, sender].append(transmission)
            if sender == self._mote:
                self.sent[time.round_index].append(
                    {
                        "exchange": time.exchange_index,
                        "to": None if destination == BROADCAST else self._get_id(destination),
                        **self._describe_content(transmission, payload, time),
                        "deliveries": transmission.deliveries,
                    }
                )

    def add_deliveries(self, batch: MessageDeliveries, time: LogicalTime) -> None:
        _, receivers, indices, statuses = batch.deliveries
        is_relevant = (receivers == self._mote) | (batch.sender[indices] == self._mote)
        indices = indices[is_relevant]
        columns = (
            batch.sender[indices].tolist(),
            receivers[is_relevant].tolist(),
            batch.age_rounds[indices].tolist(),
            statuses[is_relevant].tolist(),
            _get_payloads(batch, indices),
        )
        for sender, receiver, age_rounds, status, payload in zip(*columns, strict=True):
            key = time.round_index - age_rounds, time.exchange_index, sender
            if (transmission := self._find_transmission(key, receiver, payload)) is None:
                continue  # it was sent before the log began, and is not shown
            status_name = STATUS_NAMES[status]
            transmission.deliveries.append(
                {"receiver": self._get_id(receiver), "fate": status_name}
            )
            if receiver == self._mote:
                self.received[time.round_index].append(
                    {
                        "exchange": time.exchange_index,
                        "sender": self._get_id(sender),
                        "fate": status_name,
                        "age_rounds": age_rounds,
                        **self._describe_content(transmission, payload, time),
                        "corrupted": payload != transmission.payload,
                        "sender_faults": transmission.sender_faults,
                    }
                )

    def _find_transmission(
        self, key: tuple[int, int, int], receiver: int, payload: bytes
    ) -> _Transmission | None:
        """The closest match, because corruption changes a byte of the payload but not its length."""

        def compute_distance(candidate: _Transmission) -> tuple[int, int]:
            receivers = [delivery["receiver"] for delivery in candidate.deliveries]
            differences = sum(map(int.__ne__, candidate.payload, payload, strict=True))
            return differences, receivers.count(self._get_id(receiver))

        candidates = (
            candidate
            for candidate in self._transmissions.get(key, ())
            if candidate.destination in (BROADCAST, receiver)
            and len(candidate.payload) == len(payload)
        )
        return min(candidates, key=compute_distance, default=None)

    def _describe_content(self, source: _Transmission, payload: bytes, time: LogicalTime) -> Record:
        message, fields = decode_payload(payload), None
        if message_format := find_format(self._formats, message, time.exchange_index):
            fields = _name_values(message_format, message)
        return {
            "payload": convert_to_json(message),
            "fields": convert_to_json(fields),
            "altered": source.payload != source.original,
            "original": convert_to_json(decode_payload(source.original)),
        }

    def _get_id(self, mote: int) -> str:
        return str(self._mote_ids[mote])


def _name_values(message_format: MessageFormat, message: Any) -> Record:
    """A name that several fields have, such as a cost for each destination, gets a list."""
    values_by_name = defaultdict(list)
    for declared, value in zip(message_format.fields, get_field_values(message), strict=True):
        values_by_name[declared.name].append(value)
    return {
        name: values if len(values) > 1 else values[0] for name, values in values_by_name.items()
    }


def _get_payloads(batch: MessageBatch | MessageDeliveries, indices: np.ndarray) -> list[bytes]:
    stops = batch.size.cumsum()[indices]
    ranges = zip(stops - batch.size[indices], stops, strict=True)
    return [batch.data[start:stop].tobytes() for start, stop in ranges]


def convert_to_json(value: Any) -> Any:
    """Tuples become lists. What JSON lacks, such as bytes or infinity, becomes its `repr`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(convert_to_json, value))
    is_finite_float = isinstance(value, float) and math.isfinite(value)
    return value if is_finite_float or isinstance(value, int | str | None) else repr(value)
