"""Pickle users' code by value, because other nodes may not have its files."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from actors.runtime import ray_compat
from actors.runtime.cloudpickle_compat import add_type_hint_support
from motehelm_core.custom_classes import get_user_module_paths, is_user_file


@contextlib.contextmanager
def register_pickle_by_value(classes: Iterable[type], cloudpickle: Any = None) -> Iterator[None]:
    """In the block, pickle by value the user modules that `classes` reference, transitively.

    `cloudpickle` is the library's implementation module; the default is Ray's vendored copy.
    """
    if cloudpickle is None:
        cloudpickle = ray_compat.import_vendored_cloudpickle()
    add_type_hint_support(cloudpickle)
    registered_names = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    new_names = {module.__name__ for module in _find_user_modules(classes)} - registered_names
    new_modules = [sys.modules[name] for name in new_names if name in sys.modules]
    for module in new_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in new_modules:
            cloudpickle.unregister_pickle_by_value(module)


def _find_user_modules(classes: Iterable[type]) -> list[ModuleType]:
    """Traverse references from `classes`, depth first, through the user's code."""
    modules: list[ModuleType] = []
    visited: dict[int, Any] = {}  # holds each object, so that its id is not reused
    stack: list[Any] = list(classes)
    while stack:
        value = stack.pop()
        if id(value) in visited:
            continue
        visited[id(value)] = value
        if isinstance(value, ModuleType):
            if value.__name__ == "__main__" or get_user_module_paths(value):
                modules.append(value)
                stack += vars(value).values()
        elif isinstance(value, type):
            stack += [sys.modules.get(value.__module__), *value.__bases__, *vars(value).values()]
        elif isinstance(value, FunctionType):
            if is_user_file(value.__code__.co_filename):
                stack += [sys.modules.get(value.__module__), *value.__globals__.values()]
        else:
            stack.append(type(value))
    return modules
