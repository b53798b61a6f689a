import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from actors.learners.q_table import QTables

KEYS = st.tuples(*[st.sampled_from([0, 1, 2, 3, 77, 2**25 - 1, 2**31 - 1])] * 2)
WRITES = st.lists(st.tuples(KEYS, st.integers(0, 1), st.integers(-9, 9)), max_size=80)
FIRST_MOTE_MASK = np.array([True, False])


def build_table(writes):
    table = QTables(2, ["a", "b"], key_length=2)
    for (key, column, value), (hint_key, _, _) in zip(writes, writes[::-1], strict=True):
        table.read_rows(np.array([hint_key, hint_key], np.uint32))  # a correct or incorrect hint
        table.visit_rows(np.array([key, key], np.uint32), FIRST_MOTE_MASK)
        table.write_values(np.full(2, column, np.uint8), np.full(2, float(value)), FIRST_MOTE_MASK)
    return table


@given(WRITES)
def test_table_matches_a_separate_dictionary_for_each_mote(writes):
    expected = {}
    for key, column, value in writes:
        expected.setdefault(key, [0, 0])[column] = value
    restored = QTables(2, ["a", "b"], key_length=2)
    restored.set_state(build_table(writes).get_state())
    assert restored.get_state()["counts"].tolist() == [len(expected), 0]
    for key, values in expected.items():
        assert restored.read_rows(np.array([key, key], np.uint32)).tolist() == [values, [0, 0]]


@given(st.lists(KEYS, unique=True, max_size=40))
def test_exported_order_is_independent_of_insertion_order(keys):
    writes = [(key, 0, 1) for key in keys]
    forward_state, reverse_state = (
        build_table(order).get_state() for order in (writes, writes[::-1])
    )
    assert np.array_equal(forward_state["state"], reverse_state["state"])
