"""The neighbour table of users' learners, whose messages are arbitrary msgpack values."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numba import uint32

from actors.learners.base import DecodedInbox, GroupSpec
from actors.motes import message_codec
from actors.motes.neighbour_table import NeighbourTable, should_replace
from actors.motes.settings import MoteSettings
from motehelm_core.arrays import State
from motehelm_core.jit import jit_in_place

_BYTE_COUNTS_ARRAY, _PAYLOADS_ARRAY = "words/counts", "words/data"  # names in checkpoints


class ObjectTable(NeighbourTable):
    """`values` is an object array with the last message on each link."""

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self.values = np.full(len(self.sent_round), None, object)

    def store_messages(self, round_index: int, inbox: DecodedInbox) -> np.ndarray:
        """Store the deliveries, and return `inbox.messages` as an array of read-only objects."""
        values = _freeze_messages(inbox.messages)
        link_index, message_index = inbox.link_index, inbox.message_index
        is_accepted = np.empty(len(link_index), bool)
        if not _accept_deliveries(
            self.sent_round, link_index, message_index, inbox.age_rounds, round_index, is_accepted
        ):
            link_index, message_index = link_index[is_accepted], message_index[is_accepted]
        self.values.put(link_index, values.take(message_index))
        return values

    def get_state(self) -> State:
        """The messages are stored as msgpack, with a byte count for each mote."""
        sizes, data = message_codec.encode_messages(self.values.tolist())
        byte_offsets = np.concatenate([[0], sizes.cumsum()])
        byte_counts = np.diff(byte_offsets[self.link_offsets])
        return super().get_state() | {_BYTE_COUNTS_ARRAY: byte_counts, _PAYLOADS_ARRAY: data}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        messages = message_codec.decode_messages(len(self.values), state[_PAYLOADS_ARRAY])
        self.values = _freeze_messages(messages)


@jit_in_place
def _accept_deliveries(
    sent_round: np.ndarray,
    link_index: np.ndarray,
    message_index: np.ndarray,
    age_rounds: np.ndarray,
    round_index: int,
    is_accepted: np.ndarray,
) -> bool:
    """Update `sent_round` and fill `is_accepted`. Return whether every delivery was accepted."""
    are_all_accepted = True
    for delivery in range(len(link_index)):
        link = uint32(link_index[delivery])
        message_round = round_index - age_rounds[uint32(message_index[delivery])]
        is_accepted[delivery] = should_replace(message_round, sent_round[link], True)
        if is_accepted[delivery]:
            sent_round[link] = message_round
        else:
            are_all_accepted = False
    return are_all_accepted


class _ReadOnlyDict(dict[Any, Any]):
    """All receivers in a process share one decoded message, so none may modify it."""

    def _reject_mutation(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a received message cannot be changed; copy it first, with dict(...)")

    __setitem__ = __delitem__ = __ior__ = _reject_mutation
    clear = pop = popitem = setdefault = update = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _freeze_messages(messages: Sequence[Any]) -> np.ndarray:
    return np.fromiter(_freeze_value(tuple(messages)), object, len(messages))


def _freeze_value(value: Any) -> Any:
    """Replace each dictionary in a decoded value with a `_ReadOnlyDict`."""
    if type(value) is tuple and not message_codec.SCALAR_TYPES.issuperset(map(type, value)):
        return tuple(map(_freeze_value, value))
    if type(value) is dict:
        return _ReadOnlyDict({key: _freeze_value(item) for key, item in value.items()})
    return value
