"""What all custom classes have in common: options, and errors that cite the user's source line."""

import dataclasses
import functools
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from motehelm_core.errors import InputError
from motehelm_core.packages import PACKAGE_NAMES, PACKAGE_ROOT

_EXTENSION_SUFFIXES = (".pyx", ".pxi", ".pxd", ".so")  # Cython frames have relative paths
_LIBRARY_PREFIXES = (
    *(f"{PACKAGE_ROOT / package}/" for package in PACKAGE_NAMES),
    f"{sysconfig.get_path('stdlib')}/",
    "<frozen",
)


def get_declared_options(cls: type, base: type) -> dict[str, Any]:
    """The public attributes of `cls` that `base` lacks and that are numbers, strings or lists."""
    names = (name for name in dir(cls) if not name.startswith("_") and not hasattr(base, name))
    values = {name: getattr(cls, name) for name in names}
    return {name: value for name, value in values.items() if _is_option_value(value)}


def _is_option_value(value: Any) -> bool:
    if isinstance(value, list | tuple):
        has_only_numbers = all(isinstance(item, int | float) for item in value)
        return has_only_numbers or all(isinstance(item, str) for item in value)
    return isinstance(value, bool | int | float | str)


def configure_class(cls: type, options: Mapping[str, Any]) -> type:
    """A subclass of `cls` that has `options` as class attributes."""
    attributes = {
        name: _convert_sequence(value, getattr(cls, name, None)) for name, value in options.items()
    }
    if dataclasses.is_dataclass(cls):  # its __init__ would restore the defaults
        field_values = {
            field.name: attributes[field.name]
            for field in dataclasses.fields(cls)
            if field.init and field.name in attributes
        }

        def initialise_fields(self: Any, *args: Any, **kwargs: Any) -> None:
            cls.__init__(self, *args, **field_values | kwargs)

        attributes["__init__"] = initialise_fields  # a partialmethod cannot be pickled
    return type(cls)(cls.__name__, (cls,), attributes)


def _convert_sequence(value: Any, default: Any) -> Any:
    """If `default` is a sequence, a copy of `value` with its container type and integer items."""
    if not isinstance(default, list | tuple):
        return value
    has_integers = len(default) > 0 and all(isinstance(item, int) for item in default)
    items = [
        int(item) if has_integers and isinstance(item, float) and item.is_integer() else item
        for item in value
    ]
    if hasattr(default, "_make") and len(items) == len(default):  # a named tuple
        return default._make(items)
    return items if isinstance(default, list) else tuple(items)


def check_class_attributes(instance: object, names: Iterable[str]) -> None:
    """Reject an instance attribute that overrides one of `names`, which are read from the class."""
    for name in names:
        class_value, value = getattr(type(instance), name), getattr(instance, name)
        if isinstance(value, int | np.integer) and value != class_value:
            raise InputError(
                f"{type(instance).__name__} sets self.{name} = {value}, which has no effect: "
                f"{name} is read from the class, where it is {class_value}"
            )


@functools.cache
def is_user_file(file: str) -> bool:
    """Whether a source file is neither ours nor installed, so that other nodes may lack it."""
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (
        is_installed or file.startswith(_LIBRARY_PREFIXES) or file.endswith(_EXTENSION_SUFFIXES)
    )


def is_user_class(cls: type) -> bool:
    """Whether `cls` is defined in a user's file, script or notebook."""
    module = sys.modules.get(cls.__module__)
    return cls.__module__ == "__main__" or module is None or bool(get_user_module_paths(module))


def get_user_module_paths(module: ModuleType | None) -> list[str]:
    """A module's file, or a namespace package's directories, if they are the user's."""
    namespace = getattr(module, "__dict__", {})  # getattr would make a lazy module import
    file = namespace.get("__file__")
    paths = [file] if file else namespace.get("__path__") or []
    return [path for path in paths if isinstance(path, str) and is_user_file(path)]


def find_used_names(cls: type) -> set[str]:
    """The attribute and global names in the user's code of `cls`, and in that which it refers to."""
    names: set[str] = set()
    pending: list[Any] = [cls]
    visited = {}  # by id; it keeps the objects alive, so that no id is reused
    while pending:
        if id(item := pending.pop()) in visited:
            continue
        visited[id(item)] = item
        if isinstance(item, type):
            pending += [*item.__bases__, *vars(item).values()]
        elif isinstance(item, ModuleType) and get_user_module_paths(item):
            pending += vars(item).values()
        elif isinstance(item, property | staticmethod | classmethod):
            pending.append(item.fget if isinstance(item, property) else item.__func__)
        elif isinstance(item, FunctionType) and is_user_file(item.__code__.co_filename):
            names |= (code_names := _list_code_names(item.__code__))
            pending += [item.__globals__.get(name) for name in code_names]
    return names


def _list_code_names(code: CodeType) -> set[str]:
    nested = (_list_code_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*nested)


def format_user_error(error: BaseException) -> str:
    """The message of `error`, with the innermost frame of its traceback that is in user code."""
    frames = traceback.extract_tb(error.__traceback__)
    user_frames = [frame for frame in frames if is_user_file(frame.filename)]
    location = ""
    if user_frames:
        location = f" ({user_frames[-1].filename}, line {user_frames[-1].lineno})"
    # A ValueError with no user frame comes from our adapters, and its message is complete.
    omits_type = isinstance(error, InputError) or (type(error) is ValueError and not user_frames)
    prefix = "" if omits_type else f"{type(error).__name__}: "
    return f"{prefix}{error}{location}"
