"""The wire format of RPC messages: msgpack, with NumPy arrays as raw buffers.

    header (total size, body offset) | array buffers, 8-byte aligned | msgpack body

In the body, a descriptor (shape, dtype, padded size) replaces each array. A message of type `bytes`
has no body: its content follows the header, and the body offset equals the total size.
"""

import math
from functools import lru_cache
from struct import Struct
from typing import Any

import msgpack
import numpy as np

EncodedMessage = bytes | bytearray

HEADER = Struct("<QQ")


class MessageCodec:
    """Encodes and decodes messages. Lists and named tuples decode as tuples. Not thread-safe."""

    def __init__(self) -> None:
        self._packer = msgpack.Packer(default=self._encode_array)

    def encode_message(self, message: Any) -> bytes:
        if type(message) is bytes:
            size = HEADER.size + len(message)
            return HEADER.pack(size, size) + message
        self._chunks, self._offset = [b""], HEADER.size
        body = self._packer.pack(message)
        chunks, self._chunks = self._chunks, []
        chunks[0] = HEADER.pack(self._offset + len(body), self._offset)
        chunks.append(body)
        return b"".join(chunks)

    def _encode_array(self, array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        descriptor, padding = _encode_descriptor(array.shape, array.dtype)
        self._chunks += array.ravel(), padding
        self._offset += array.nbytes + len(padding)
        return descriptor

    def decode_message(self, encoded: EncodedMessage) -> Any:
        """Arrays are writable. If `encoded` is a bytearray, they are views of it."""
        size, body_offset = HEADER.unpack_from(encoded)
        if body_offset == size:
            return encoded[HEADER.size :]
        self._buffer = encoded if type(encoded) is bytearray else bytearray(encoded)
        self._offset, body = HEADER.size, encoded[body_offset:]
        message = msgpack.unpackb(body, ext_hook=self._decode_array, use_list=False)
        del self._buffer
        return message

    def _decode_array(self, _type_code: int, descriptor: bytes) -> np.ndarray:
        shape, dtype, padded_size = _decode_descriptor(descriptor)
        self._offset += padded_size
        return np.ndarray(shape, dtype, self._buffer, self._offset - padded_size)


@lru_cache(1024)
def _encode_descriptor(shape: tuple[int, ...], dtype: np.dtype) -> tuple[msgpack.ExtType, bytes]:
    """Return an array's descriptor, and the padding that aligns the next array."""
    size = math.prod(shape) * dtype.itemsize
    padding = bytes(-size % 8)
    return msgpack.ExtType(0, msgpack.packb((shape, dtype.str, size + len(padding)))), padding


@lru_cache(1024)
def _decode_descriptor(descriptor: bytes) -> tuple[tuple[int, ...], np.dtype, int]:
    shape, dtype, padded_size = msgpack.unpackb(descriptor, use_list=False)
    if np.dtype(dtype).hasobject:
        raise TypeError(f"cannot decode an array of Python objects (dtype {dtype!r})")
    return shape, np.dtype(dtype), padded_size
