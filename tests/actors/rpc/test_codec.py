import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from actors.rpc.codec import HEADER, MessageCodec

ARRAYS = arrays(
    st.sampled_from(["?", "u1", "i2", "i4", "u8", "f4", "f8", "S3", "U2"]),
    array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4),
)


@given(st.lists(ARRAYS, max_size=5))
def test_decoded_arrays_are_equal_aligned_and_writable(original):
    original += [array.T[::2] for array in original if array.ndim]
    encoded = MessageCodec().encode_message(
        {"arrays": original, "other": (b"raw", np.float32(0.5), None)}
    )
    message = MessageCodec().decode_message(encoded)
    assert message["other"] == (b"raw", 0.5, None)
    for expected, actual in zip(original, message["arrays"], strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tobytes() == expected.tobytes()
        assert actual.flags.aligned
        assert actual.flags.writeable


@given(st.binary(max_size=20))
def test_bytes_message_round_trips(original):
    assert (
        MessageCodec().decode_message(bytearray(MessageCodec().encode_message(original)))
        == original
    )


def test_object_dtype_is_rejected():
    body = msgpack.packb(msgpack.ExtType(0, msgpack.packb(((1,), "|O", 8))))
    encoded = HEADER.pack(HEADER.size + 8 + len(body), HEADER.size + 8) + bytes(8) + body
    with pytest.raises(TypeError, match="Python objects"):
        MessageCodec().decode_message(bytearray(encoded))
