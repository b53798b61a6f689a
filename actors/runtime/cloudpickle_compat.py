"""Every private name of cloudpickle that the project uses. pyproject.toml bounds its version.

The patches apply to the cloudpickle package and to Ray's vendored copy alike.
"""

import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NewType, TypeAliasType

from motehelm_core.custom_classes import get_user_module_paths


@cache
def add_type_hint_support(cloudpickle: Any) -> None:
    """Let `cloudpickle` serialise type aliases, NewTypes and unresolvable annotations by value.

    The patch is permanent, but affects only objects that could not be pickled without it.
    """
    get_function_state = cloudpickle._function_getstate

    def get_state_with_annotations(function: FunctionType) -> Any:
        try:
            get_annotations(function)
        except Exception:  # an annotation uses a name that is defined only for type checkers
            function.__annotations__ = get_annotations(function, format=Format.STRING)
        return get_function_state(function)

    cloudpickle._function_getstate = get_state_with_annotations
    cloudpickle.Pickler.dispatch_table.update(
        {TypeAliasType: _reduce_alias, NewType: _reduce_new_type}
    )


def _is_from_installed_module(hint: TypeAliasType | NewType) -> bool:
    module = sys.modules.get(hint.__module__ or "")
    if module is None or module.__name__ == "__main__":
        return False
    return not get_user_module_paths(module)


def _reduce_alias(alias: TypeAliasType) -> Any:
    if _is_from_installed_module(alias):
        return alias.__reduce__()
    return _rebuild_alias, (alias.evaluate_value,)


def _rebuild_alias(evaluate_value: Callable[[Format], Any]) -> Any:
    """The value is evaluated lazily, because it may be recursive or use an undefined name."""
    type Alias[*Parameters] = evaluate_value(Format.VALUE)  # type: ignore[valid-type]
    return Alias


def _reduce_new_type(new_type: NewType) -> Any:
    if _is_from_installed_module(new_type):
        return new_type.__reduce__()
    return NewType, (new_type.__name__, new_type.__supertype__)
