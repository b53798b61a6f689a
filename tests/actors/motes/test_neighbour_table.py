"""Replacement, expiry and reset, in both kinds of neighbour table."""

import numpy as np
import pytest

from actors.learners.base import DecodedInbox
from actors.motes.message_codec import Payloads, encode_messages
from actors.motes.neighbour_table import should_replace
from actors.motes.object_table import ObjectTable
from actors.motes.row_table import RowTable
from actors.motes.settings import MoteSettings

SETTINGS = MoteSettings(memory_rounds=3)


@pytest.fixture(params=["rows", "objects"])
def table(request, group_spec):
    if request.param == "rows":
        return RowTable(SETTINGS, group_spec, field_count=1)
    return ObjectTable(SETTINGS, group_spec)


def store_deliveries(table, round_index, *deliveries):
    """Each delivery is a link index, an age in rounds and a value."""
    links, ages, values = zip(*deliveries, strict=True)
    columns = np.array([links, range(len(links)), ages], np.int32)
    table.store_messages(
        round_index, DecodedInbox(*columns, Payloads(len(values), encode_messages(values)[1]))
    )


def get_valid_values(table, round_index):
    values = table.rows[:, 0] if isinstance(table, RowTable) else table.values
    return values[table.get_valid_mask(round_index)].tolist()


@pytest.mark.parametrize("replace_on_tie", [True, False])
def test_replace_on_tie_affects_only_equal_rounds(replace_on_tie):
    results = [should_replace(sent_round, 5, replace_on_tie) for sent_round in (4, 5, 6)]
    assert results == [False, replace_on_tie, True]


def test_delayed_delivery_replaces_only_an_older_message(table):
    store_deliveries(table, 5, (0, 0, 1.0), (1, 2, 2.0))
    store_deliveries(table, 6, (0, 2, 3.0), (1, 2, 4.0))
    assert get_valid_values(table, 6) == [1.0, 4.0]


def test_last_delivery_of_a_round_is_stored(table):
    store_deliveries(table, 5, (0, 0, 1.0), (0, 0, 2.0), (1, 0, 3.0))
    store_deliveries(table, 5, (1, 0, 4.0))
    assert get_valid_values(table, 5) == [2.0, 4.0]


def test_expiry_counts_from_the_sent_round(table):
    store_deliveries(table, 5, (0, 0, 1.0), (1, 1, 2.0))
    assert [get_valid_values(table, index) for index in (6, 7, 8)] == [[1.0, 2.0], [1.0], []]


def test_reset_empties_the_table_and_admits_older_messages(table):
    store_deliveries(table, 5, (0, 0, 1.0), (1, 0, 2.0))
    table.reset_motes(np.ones(1, bool))
    store_deliveries(table, 6, (1, 2, 3.0))
    assert get_valid_values(table, 6) == [3.0]


def test_empty_entry_stored_as_int64_minimum_stays_empty(table):
    store_deliveries(table, 1, (0, 0, 1.0), (1, 0, 2.0))
    table.set_state(table.get_state() | {"heard/round": np.array([-(2**63), 1])})
    assert get_valid_values(table, 1) == [2.0]
