import json
import random
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar, NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motehelm_core import serialization


class Visit(NamedTuple):
    state: int
    value: float


@dataclass
class Average:
    total: float = 0.0
    count: int = 0


class Table:
    def __init__(self):
        self.rows = defaultdict(lambda: np.zeros(2))


class Agent:
    def __init__(self):
        self.nested = defaultdict(lambda: defaultdict(lambda: 7))
        self.table = Table()
        self.policy = self.select_greedy

    def select_greedy(self):
        return "greedy"

    def select_random(self):
        return "random"


def round_trip(instance):
    restored = type(instance)()
    serialization.restore_attributes([restored], serialization.serialize_attributes([instance]))
    return restored


keys = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.just("$tuple"),
    lambda inner: st.tuples(inner, inner),
    max_leaves=3,
)
values = st.recursive(
    keys | st.floats() | st.binary(max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(keys, inner),
    max_leaves=12,
)


@given(values)
def test_round_trip_preserves_types_and_order(value):
    assert repr(round_trip(SimpleNamespace(value=value)).value) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        np.float32(0.1),
        [np.float64(0.1), 0.1],
        np.array(3),
        np.zeros((0, 3), np.uint8),
        np.array([[np.nan, np.inf], [-0.0, 1e-300]]),
        np.arange(5000.0).reshape(50, 100).T / 7,
        np.array(["a", "bc"]),
        np.array([1 + 2j]),
        deque([(1, 2)], maxlen=3),
        frozenset({1}),
        {(1, 2)},
        Counter(a=2),
        OrderedDict(b=1, a=2),
        defaultdict(list, {1: [2]}),
        [Visit(1, 0.5), Average(2.0, 3)],
    ],
    ids=lambda value: type(value).__name__,
)
def test_round_trip_preserves_values_added_after_initialisation(value):
    instance = Agent()
    instance.value = value
    restored = round_trip(instance).value
    assert (type(restored), repr(restored)) == (type(value), repr(value))
    if isinstance(value, np.ndarray):
        assert restored.tobytes() == value.tobytes()
        assert restored.flags.writeable


def test_defaultdicts_keep_their_factories_at_every_depth():
    instance = Agent()
    instance.nested[1]["a"] += 1
    instance.table.rows[4][1] = 0.5
    restored = round_trip(instance)
    assert (restored.nested[1]["a"], restored.nested[1]["b"], restored.nested[2]["c"]) == (8, 7, 7)
    assert (restored.table.rows[4].tolist(), restored.table.rows[5].tolist()) == ([0, 0.5], [0, 0])


def test_random_generators_keep_their_state():
    instance = SimpleNamespace(numpy=np.random.default_rng(1), python=random.Random(1))
    instance.numpy.normal(), instance.python.gauss()
    restored = round_trip(instance)
    assert (restored.numpy.random(), restored.python.gauss()) == (
        instance.numpy.random(),
        instance.python.gauss(),
    )


def test_method_is_bound_to_the_restored_instance():
    restored = round_trip(Agent())
    assert restored.policy.__self__ is restored


def test_function_replaced_after_initialisation_is_rejected():
    instance = Agent()
    instance.policy = instance.select_random
    with pytest.raises(ValueError, match=r"Agent\.policy cannot be restored.*select_random"):
        round_trip(instance)


def test_equal_attributes_give_equal_readable_json():
    original = SimpleNamespace(q={3: [0.5, 1.0]}, seen={0, 8}, names={"a": 1})
    reordered = SimpleNamespace(names={"a": 1}, seen={8, 0}, q={3: [0.5, 1.0]})
    first, second = serialization.serialize_attributes([original, reordered])
    assert first == second
    assert json.loads(first) == {
        "names": {"a": 1},
        "q": {"$dict": [[3, [0.5, 1.0]]]},
        "seen": {"$set": [0, 8]},
    }


def test_error_names_the_unserializable_attribute():
    with pytest.raises(ValueError, match=r"SimpleNamespace\.steps cannot be saved.*generator"):
        serialization.serialize_attributes([SimpleNamespace(steps=[(x for x in "ab")])])
    cyclic_list = []
    cyclic_list.append(cyclic_list)
    with pytest.raises(ValueError, match="circular reference"):
        serialization.serialize_attributes([SimpleNamespace(cyclic_list=cyclic_list)])


def test_document_cannot_instantiate_an_arbitrary_class():
    document = np.array([b'{"x":{"$object":["SimpleNamespace",{}]}}'])
    with pytest.raises(ValueError, match="cannot be restored"):
        serialization.restore_attributes([Agent()], document)


def test_stored_names_replace_identifiers():
    class Context:
        __stored_name__ = "Old"

    class Renamed:
        __stored_attributes__: ClassVar = {"visit_count": "a"}

        def __init__(self):
            self.context, self.visit_count = Context(), 0

    instance, restored = Renamed(), Renamed()
    instance.visit_count, context = 3, restored.context
    serialized = serialization.serialize_attributes([instance], (Context,))
    assert serialized.tolist() == [b'{"a":3,"context":{"$fixed":"Old"}}']
    serialization.restore_attributes([restored], serialized)
    assert vars(restored) == {"context": context, "visit_count": 3}


def test_field_added_to_a_named_tuple_takes_its_default():
    class Record(NamedTuple):
        state: int

    stored = serialization.serialize_attributes([SimpleNamespace(last=Record(3))], ())

    class Record(NamedTuple):
        state: int
        weight: float = 0.5

    restored = SimpleNamespace(last=Record(0))
    serialization.restore_attributes([restored], stored)
    assert restored.last == (3, 0.5)
