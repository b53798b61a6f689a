import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from motehelm_core.bits import count_set_bits


@given(st.integers(0, 2**32 - 1))
@example(0)
@example(2**32 - 1)
def test_count_set_bits_matches_python(value):
    assert count_set_bits(value) == count_set_bits(np.uint32(value)) == value.bit_count()
