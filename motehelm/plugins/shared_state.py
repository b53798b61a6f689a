"""Snapshots of the state that all instances of a custom class in one process share."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from motehelm_core import serialization
from motehelm_core.custom_classes import is_user_file

type Snapshot = dict[tuple[str, int], str]
"""A representation of each value, by its name and the id of its class or module."""


def snapshot_class_attributes(classes: list[type]) -> Snapshot:
    return {
        (f"{base.__name__}.{name}", id(base)): _represent_value(value)
        for cls in classes
        for base in cls.__mro__
        for name, value in vars(base).items()
        if not name.startswith("__")
    }


def snapshot_global_variables(classes: list[type]) -> Snapshot:
    return {key: _represent_value(value) for key, value in _iterate_globals(classes)}


def snapshot_global_generators(classes: list[type]) -> Snapshot:
    return {
        ("random", 0): _represent_value(random.getstate()),
        ("numpy.random", 0): _represent_value(np.random.get_state()),
        **{
            (f"the global {name}, which every instance shares", scope_id): _represent_value(value)
            for (name, scope_id), value in _iterate_globals(classes)
            if isinstance(value, random.Random | np.random.Generator)
        },
    }


def find_changed_names(before: Snapshot, after: Snapshot) -> list[str]:
    return [key[0] for key, value in after.items() if before.get(key) != value]


def _iterate_globals(classes: list[type]) -> Iterator[tuple[tuple[str, int], Any]]:
    """The variables of the user's modules that define the methods of `classes`."""
    scopes = {
        id(method.__globals__): method.__globals__
        for cls in classes
        for base in cls.__mro__
        for method in vars(base).values()
        if hasattr(method, "__globals__") and is_user_file(method.__code__.co_filename)
    }
    for scope_id, scope in scopes.items():
        for name, value in list(scope.items()):
            if not name.startswith("__"):
                yield (name, scope_id), value


def _represent_value(value: Any) -> str:
    """A value that cannot be serialised is represented by its type, so it never seems to change."""
    try:
        return repr(serialization.encode_value(value))
    except TypeError, RecursionError:
        return type(value).__name__
