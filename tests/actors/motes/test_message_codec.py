import numpy as np
import pytest

from actors.motes import message_codec


@pytest.mark.parametrize("field_count", [1, 2, 17])
def test_float_rows_are_encoded_like_individual_messages(field_count):
    numbers = [0.1, -1e-3, -0.0, 1e-40, 1e-50, 3.4e38, np.inf, np.nan, 7.0]
    for row_count in (0, 1, 16, 70_000):
        rows = np.resize(numbers, (field_count, row_count)).T
        messages = message_codec.convert_rows_to_messages(rows, (float,) * field_count)
        sizes, data = message_codec.encode_float_rows(rows)
        expected_sizes, expected_data = message_codec.encode_messages(messages)
        assert np.array_equal(sizes, expected_sizes)
        assert np.array_equal(data, expected_data)


def test_float_beyond_single_precision_is_rejected():
    with pytest.raises(FloatingPointError, match="overflow"):
        message_codec.encode_float_rows(np.array([1e39]))


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ((), ()),
        (((), ()), ((), ())),
        ((None, None), (None, None)),
        (((3, 1.5), (True, "a")), ((0, 0.0), (False, ""))),
        (((3,), (4, 2.5)), ((0,), (0, 0.0))),
        ((7, (1, 2.5)), (0, (0, 0.0))),
        (({"a": 1}, {"b": 2.5}), ({"a": 0}, {"b": 0.0})),
    ],
)
def test_zero_values_preserves_shape_and_types_of_each_message(messages, expected):
    assert repr(message_codec.zero_values(messages)) == repr(expected)
