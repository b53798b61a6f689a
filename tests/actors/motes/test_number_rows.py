import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.motes.message_codec import encode_messages
from actors.motes.number_rows import decode_rows, encode_integer_rows

BOUNDARIES = [
    sign * 2**bits + step
    for sign in (1, -1)
    for bits in (0, 5, 7, 8, 15, 16, 31, 32)
    for step in (-1, 0, 1)
]
INTEGERS = st.sampled_from(BOUNDARIES) | st.integers(-(2**63), 2**63 - 1)


@pytest.mark.parametrize("field_count", [1, 2, 15, 16, 300])
def test_integer_rows_have_the_bytes_of_the_msgpack_library(field_count):
    rows = np.resize([*BOUNDARIES, -(2**63), 2**63 - 1], (60, field_count))
    messages = rows.ravel().tolist() if field_count == 1 else rows.tolist()
    sizes, data = encode_integer_rows(rows)
    expected_sizes, expected_data = encode_messages(messages)
    assert (sizes.tolist(), data.tobytes()) == (expected_sizes.tolist(), expected_data.tobytes())
    assert np.array_equal(decode_rows(data, len(rows), field_count), rows.astype(float))


NUMBERS = INTEGERS | st.just(2**64 - 1) | st.floats(width=32, allow_nan=False)


@given(st.lists(NUMBERS | st.lists(NUMBERS, max_size=17)))
def test_decoded_rows_are_the_messages_padded_with_zeros(messages):
    arrays = [message if isinstance(message, list) else [message] for message in messages]
    expected = [[float(value) for value in (array + [0] * 17)[:17]] for array in arrays]
    assert decode_rows(encode_messages(messages)[1], len(messages), 17).tolist() == expected


@pytest.mark.parametrize("message", ["text", None, True, {1: 2}, [1, [2]], [1, 2, 3]])
def test_other_messages_are_rejected(message):
    with pytest.raises(ValueError, match="flat array of up to 2 numbers"):
        decode_rows(encode_messages([1, message, 2])[1], 3, 2)
