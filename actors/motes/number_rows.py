"""msgpack messages that are a number or a flat array of numbers, to and from rows of an array.

The msgpack library needs a Python object for each number, which costs a fifth of a round. These
kernels read and write the same bytes as the library does.
"""

import numpy as np
from numba import int64, uint64

from motehelm_core.jit import jit_in_place, jit_inline

_MAX_FIXINT, _MIN_FIXINT = 0x7F, -32
_FIXARRAY, _MAX_FIXARRAY_LENGTH, _ARRAY_16 = 0x90, 15, 0xDC
_FLOAT_32 = 0xCA
_UINT_8, _INT_8 = 0xCC, 0xD0  # each is followed by the tags for 16, 32 and 64 bits
_MAX_NUMBER_BYTES, _MAX_HEADER_BYTES = 9, 3


def encode_integer_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's size in bytes (int32), and the concatenated payloads (uint8).

    With one column, a message is a bare number.
    """
    rows = np.ascontiguousarray(rows[:, None] if rows.ndim == 1 else rows, np.int64)
    sizes = np.empty(len(rows), np.int32)
    data = np.empty(_MAX_HEADER_BYTES * len(rows) + _MAX_NUMBER_BYTES * rows.size, np.uint8)
    return sizes, data[: _write_rows(rows, sizes, data)]


def decode_rows(data: np.ndarray, message_count: int, field_count: int) -> np.ndarray:
    """Return a row of float64 for each message. A message with fewer fields is padded with zeros."""
    rows = np.zeros((message_count, field_count))
    if _read_rows(data, rows) != len(data):
        raise ValueError(
            f"a message is not a number or a flat array of up to {field_count} numbers"
        )
    return rows


@jit_in_place
def _write_rows(rows: np.ndarray, sizes: np.ndarray, data: np.ndarray) -> int:
    offset, field_count = uint64(0), rows.shape[1]
    for row in range(uint64(len(rows))):
        start = offset
        if field_count > _MAX_FIXARRAY_LENGTH:
            offset = _write_tagged(data, offset, _ARRAY_16, field_count, 2)
        elif field_count != 1:
            offset = _write_tagged(data, offset, _FIXARRAY + field_count, 0, 0)
        for field in range(uint64(field_count)):
            offset = _write_integer(data, offset, rows[row, field])
        sizes[row] = offset - start
    return offset


@jit_inline
def _write_tagged(
    data: np.ndarray, offset: np.uint64, tag: int, value: int, byte_count: int
) -> np.uint64:
    """Write `tag` and the low `byte_count` bytes of `value`, big-endian. Return the next offset."""
    data[offset] = tag
    for index in range(byte_count):
        data[offset + uint64(1 + index)] = int64(value) >> (8 * (byte_count - 1 - index)) & 0xFF
    return offset + uint64(1 + byte_count)


@jit_inline
def _write_integer(data: np.ndarray, offset: np.uint64, value: int) -> np.uint64:
    if _MIN_FIXINT <= value <= _MAX_FIXINT:
        return _write_tagged(data, offset, value & 0xFF, 0, 0)
    magnitude = uint64(value) if value >= 0 else uint64(~value) << uint64(1)
    size_log2 = (magnitude > 0xFF) + (magnitude > 0xFFFF) + (magnitude > 0xFFFFFFFF)
    tag = (_UINT_8 if value >= 0 else _INT_8) + size_log2
    return _write_tagged(data, offset, tag, value, 1 << size_log2)


@jit_in_place
def _read_rows(data: np.ndarray, rows: np.ndarray) -> int:
    """Fill `rows`, and return the offset after the last message, or -1 if one is too long."""
    offset = uint64(0)
    for row in range(uint64(len(rows))):
        tag, length = _read_unsigned(data, offset, 1), uint64(1)
        if _FIXARRAY <= tag <= _FIXARRAY + _MAX_FIXARRAY_LENGTH:
            length, offset = tag - uint64(_FIXARRAY), offset + uint64(1)
        elif tag == _ARRAY_16:
            length, offset = _read_unsigned(data, offset + uint64(1), 2), offset + uint64(3)
        if length > rows.shape[1]:
            return -1
        for field in range(length):
            rows[row, field], offset = _read_number(data, offset)
    return int64(offset)


@jit_inline
def _read_unsigned(data: np.ndarray, offset: np.uint64, byte_count: int) -> np.uint64:
    """Read a big-endian integer, or zero past the end of `data`."""
    value = uint64(0)
    if offset + uint64(byte_count) <= uint64(len(data)):
        for index in range(byte_count):
            value = value << uint64(8) | uint64(data[offset + uint64(index)])
    return value


@jit_inline
def _read_number(data: np.ndarray, offset: np.uint64) -> tuple[float, np.uint64]:
    """Return the number at `offset`, and the next offset: past the end if it is not a number."""
    tag, offset = int64(_read_unsigned(data, offset, 1)), offset + uint64(1)
    value, byte_count = float(np.int8(tag)), 0
    if tag == _FLOAT_32:
        value, byte_count = float(np.uint32(_read_unsigned(data, offset, 4)).view(np.float32)), 4
    elif _UINT_8 <= tag < _INT_8 + 4:
        byte_count = 1 << (tag & 3)
        bits, unused_bit_count = _read_unsigned(data, offset, byte_count), 64 - 8 * byte_count
        signed = int64(bits) << unused_bit_count >> unused_bit_count
        value = float(bits) if tag < _INT_8 else float(signed)
    elif value < _MIN_FIXINT:
        byte_count = len(data) + 1
    return value, offset + uint64(byte_count)
