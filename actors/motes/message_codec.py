"""msgpack encoding and decoding of messages. Floats are single precision, as on a real mote."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import msgpack
import numpy as np
from ormsgpack import OPT_SERIALIZE_NUMPY, packb

from actors.motes.number_rows import decode_rows
from netmodel.messages import decode_payload

NUMBER_LIMITS = "integers must be in [-2**63, 2**64 - 1], and finite floats within ±3.4e38"
SCALAR_TYPES = frozenset({type(None), bool, int, float, str, bytes})

_create_packer = partial(msgpack.Packer, use_single_float=True, buf_size=256)
_get_array_header = lru_cache(_create_packer().pack_array_header)


def encode_messages(messages: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return each message's size in bytes (int32), and the concatenated payloads (uint8)."""
    return concatenate_payloads(list(map(_create_packer().pack, messages)))


def concatenate_payloads(payloads: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """As `encode_messages`, for messages that are already encoded."""
    sizes = np.fromiter(map(len, payloads), np.int32, len(payloads))
    return sizes, np.frombuffer(bytearray().join(payloads), np.uint8)


@np.errstate(over="raise")
def encode_float_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `encode_messages`, with one message for each row of floats.

    ormsgpack reads the array directly, whereas msgpack needs a Python object for each number.
    """
    row_count = len(rows)
    single_rows = (rows.ravel() if rows.size == row_count else rows).astype(np.float32, order="C")
    buffer = bytearray(packb(single_rows, option=OPT_SERIALIZE_NUMPY))
    del buffer[: len(_get_array_header(row_count))]
    sizes = get_constant_column(len(buffer) // (row_count or 1), row_count)
    return sizes, np.frombuffer(buffer, np.uint8)


@lru_cache(maxsize=4)
def get_constant_column(value: int, length: int) -> np.ndarray:
    """Return an int32 array of `length` copies of `value`. It is shared, so do not modify it."""
    return np.full(length, value, np.int32)


def create_encoder() -> Callable[[Any], bytes]:
    """Return a function that encodes one message, which may contain NumPy arrays and scalars."""
    return _create_packer(default=_convert_to_builtin).pack


def _convert_to_builtin(value: Any) -> Any:
    """msgpack calls this for an unsupported type, and for an integer that is out of range."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, int):
        raise OverflowError
    raise TypeError(
        f"cannot send a {type(value).__name__}; the supported types are None, booleans, numbers, "
        "strings, bytes, lists, tuples, dictionaries and NumPy arrays"
    )


def decode_messages(message_count: int, data: Any) -> tuple[Any, ...]:
    """Decode concatenated payloads. Arrays become tuples, so that receivers can share them."""
    return decode_payload(b"".join((_get_array_header(message_count), data)))


def convert_rows_to_messages(rows: np.ndarray, field_types: tuple[type, ...]) -> list[Any]:
    """Convert each row to a scalar if there is one field, and otherwise to a tuple."""
    if len(field_types) == 1:
        return rows.astype(field_types[0]).ravel().tolist()
    columns = (rows[:, index].astype(dtype).tolist() for index, dtype in enumerate(field_types))
    return list(zip(*columns, strict=True))


def get_min_message_bytes(field_types: tuple[type, ...]) -> int:
    """Return the encoded size of a row of zeros. Only integer fields can make a row longer."""
    messages = convert_rows_to_messages(np.zeros((1, len(field_types))), field_types)
    return len(encode_messages(messages)[1])


class Payloads(Sequence[Any]):
    """Concatenated payloads, decoded on demand: to Python values, or to an array by `to_rows`."""

    def __init__(self, message_count: int, data: Any) -> None:
        self._message_count, self._data = message_count, data

    @cached_property
    def _messages(self) -> tuple[Any, ...]:
        return decode_messages(self._message_count, self._data)

    def __len__(self) -> int:
        return self._message_count

    def __getitem__(self, index: Any) -> Any:
        return self._messages[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._messages)

    def to_rows(self, field_count: int) -> np.ndarray:
        """Return float64 of shape (messages, `field_count`). A shorter message is padded with 0."""
        data = (
            self._data
            if isinstance(self._data, np.ndarray)
            else np.frombuffer(bytearray(self._data), np.uint8)
        )
        return decode_rows(data, self._message_count, field_count)


def zero_values(message: Any) -> Any:
    """Replace each scalar of a decoded message with its type's zero: 0, 0.0, False, "" or b"".

    Tuple lengths and dictionary keys are preserved, so that a receiver can still unpack it.
    """
    if isinstance(message, tuple):
        if _have_same_types(message):  # as in an inbox; this avoids a Python call for each item
            return (zero_values(message[0]),) * len(message)
        return tuple(map(zero_values, message))
    if isinstance(message, dict):
        return {key: zero_values(value) for key, value in message.items()}
    return type(message)() if type(message) in SCALAR_TYPES else None


def _have_same_types(items: tuple[Any, ...]) -> bool:
    """Whether `items` are scalars of one type, or tuples that match in length and item types."""
    item_types = set(map(type, items))
    if item_types == {tuple} and len(set(map(len, items))) == 1:
        return all(map(_have_same_types, zip(*items, strict=True)))
    return len(item_types) == 1 and item_types <= SCALAR_TYPES


def replace_values(message: Any, value: float) -> Any:
    """Replace the floats of a decoded message with `value` or, if it has none, its integers.

    In a message with floats, an integer is treated as a label, such as a state or an address.
    """
    if contains_float(message):
        return _replace_scalars(message, value)
    return _replace_scalars(message, min(max(round(value), -(2**63)), 2**63 - 1))


def contains_float(message: Any) -> bool:
    if isinstance(message, dict):
        message = tuple(message.values())
    if isinstance(message, tuple):
        return any(map(contains_float, message))
    return type(message) is float


def _replace_scalars(message: Any, value: float) -> Any:
    """Replace each scalar that has the type of `value`."""
    if isinstance(message, tuple):
        return tuple(_replace_scalars(item, value) for item in message)
    if isinstance(message, dict):
        return {key: _replace_scalars(item, value) for key, item in message.items()}
    return value if type(message) is type(value) else message
