"""Counts the messages that each fault alters, and those of them that a receiver accepts."""

from collections.abc import Sequence
from itertools import chain, takewhile

import msgpack
import numpy as np

from actors.faults.message_editor import MessageEditor
from actors.motes.message_format import MessageFormat, find_format
from motehelm_core.arrays import State
from netmodel.messages import BROADCAST, Inbox, NeighbourGraph, decode_payload
from netmodel.regions.region import Region

# Identifies a message at its receivers: its round, exchange, sender, destination and payload.
# A delayed message arrives in the same exchange of a later round. Motes have global indices.
type _Key = tuple[int, int, int, int, bytes]


class MessageCounter:
    """A message is accepted if it passes the receivers' checks, and is delivered at least once.

    Its receivers may be in several regions, so every region holds all counts and all pending
    messages, and `count_exchange` is collective.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        region: Region,
        formats: Sequence[MessageFormat],
        max_delay_rounds: int,
    ) -> None:
        """`shape` is the number of faults and the number of replicas."""
        self.altered_counts, self.accepted_counts = np.zeros((2, *shape), np.int64)
        self._motes_per_replica = len(region.owners) // shape[1]
        self._region, self._formats, self._max_delay_rounds = region, formats, max_delay_rounds
        # The valid altered messages not yet delivered, oldest first, with their faults' indices.
        self._pending: dict[_Key, list[int]] = {}
        self._alterations: list[tuple[int, _Key, bool]] = []  # this region's, in this exchange

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    def add_alterations(
        self, editor: MessageEditor, indices_by_fault: dict[int, list[int]], round_index: int
    ) -> None:
        messages, exchange_index = editor.messages, editor.exchange_index
        for fault_index, indices in indices_by_fault.items():
            addresses = messages.sender[indices].tolist(), messages.destination[indices].tolist()
            for index, sender, destination in zip(indices, *addresses, strict=True):
                message = decode_payload(payload := editor.payloads[index])
                message_format = find_format(self._formats, message, exchange_index)
                is_valid = message_format is None or message_format.accepts_message(message)
                key = round_index, exchange_index, sender, destination, payload
                self._alterations.append((fault_index, key, is_valid))

    def count_exchange(
        self, inbox: Inbox, neighbours: NeighbourGraph, round_index: int, exchange_index: int
    ) -> None:
        self._discard_expired(round_index)
        gather_values, pending = self._region.communicator.gather_values, self._pending
        alterations, self._alterations = self._alterations, []
        for fault_index, key, is_valid in chain.from_iterable(gather_values(alterations)):
            self.altered_counts[fault_index, key[2] // self._motes_per_replica] += 1
            if is_valid:
                pending.setdefault(key, []).append(fault_index)
        if not pending:
            return
        delivered_keys = self._find_delivered(inbox, neighbours, round_index, exchange_index)
        for key in chain.from_iterable(gather_values(delivered_keys)):
            for fault_index in pending.pop(key, ()):
                self.accepted_counts[fault_index, key[2] // self._motes_per_replica] += 1

    def _discard_expired(self, round_index: int) -> None:
        """Forget the messages that can no longer arrive in or after `round_index`."""
        oldest_round = round_index - self._max_delay_rounds
        for key in list(takewhile(lambda key: key[0] < oldest_round, self._pending)):
            del self._pending[key]

    def _find_delivered(
        self, inbox: Inbox, neighbours: NeighbourGraph, round_index: int, exchange_index: int
    ) -> list[_Key]:
        """The pending messages that `inbox` has."""
        oldest_round = round_index - inbox.age_rounds.max(initial=0)
        recent_keys = takewhile(lambda key: key[0] >= oldest_round, reversed(self._pending))
        if not (addresses := [key[2:4] for key in recent_keys]):
            return []
        pending_senders, destinations = np.array(addresses).T
        senders = neighbours.sender[inbox.link_index]
        (deliveries,) = np.isin(senders, pending_senders).nonzero()
        if (destinations == BROADCAST).all():  # one delivery of each message is then enough
            deliveries = deliveries[
                np.unique(inbox.message_index[deliveries], return_index=True)[1]
            ]
        indices = inbox.message_index[deliveries]
        receiver_rows = neighbours.offsets.searchsorted(inbox.link_index[deliveries], "right") - 1
        data, stops = inbox.data.tobytes(), inbox.size.cumsum()[indices]
        columns = (
            round_index - inbox.age_rounds[indices],
            senders[deliveries],
            self._region.motes[receiver_rows],
            stops - inbox.size[indices],
            stops,
        )
        return [
            key
            for sent_round, sender, receiver, start, stop in np.transpose(columns).tolist()
            for destination in (BROADCAST, receiver)
            if (key := (sent_round, exchange_index, sender, destination, data[start:stop]))
            in self._pending
        ]

    def get_state(self) -> State:
        """Empty until a message has been altered."""
        if not self.altered_counts.any():
            return {}
        pending = sorted((key, sorted(faults)) for key, faults in self._pending.items())
        return {
            "altered": self.altered_counts.copy(),
            "accepted": self.accepted_counts.copy(),
            "pending": np.frombuffer(msgpack.packb(pending), np.uint8),
        }

    def set_state(self, state: State) -> None:
        self.altered_counts[:] = state.get("altered", 0)
        self.accepted_counts[:] = state.get("accepted", 0)
        pending = decode_payload(state["pending"].tobytes()) if state else ()
        self._pending = {key: list(faults) for key, faults in pending}
