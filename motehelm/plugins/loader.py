"""Find the class that a scenario names: built in, in a user's file, or passed from Python."""

import contextlib
import hashlib
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from motehelm_core.custom_classes import format_user_error, get_user_module_paths
from motehelm_core.errors import InputError, suggest_choice

PYTHON_CLASS_PREFIX = "<python>"  # replaces the file in the name of a class passed from Python

# By file: its module, and the contents of every source file that loading it executed.
_MODULE_CACHE: dict[Path, tuple[ModuleType, dict[Path, bytes]]] = {}


def is_custom_name(name: str) -> bool:
    return ":" in name


def find_class(
    key: str, name: str, built_in_classes: Mapping[str, type], python_classes: Mapping[str, type]
) -> type:
    """The class that `name`, the value of the scenario's `key`, refers to."""
    if name in python_classes:
        return python_classes[name]
    if not is_custom_name(name):
        if name in built_in_classes:
            return built_in_classes[name]
        advice = (
            "name the class too, as file.py:Class"
            if ".py" in name
            else suggest_choice(name, built_in_classes)
        )
        raise InputError(f"{key}: there is no {name}; {advice}")
    file, _, class_name = name.rpartition(":")
    if file == PYTHON_CLASS_PREFIX:
        raise InputError(f"{key}: {class_name} was passed from Python; pass it, or name its file")
    module = _load_module(key, Path(file))
    cls = getattr(module, class_name, None)
    if not isinstance(cls, type):
        class_names = [member for member, value in vars(module).items() if isinstance(value, type)]
        raise InputError(
            f"{key}: {file} has no class {class_name}; {suggest_choice(class_name, class_names)}"
        )
    return cls


def find_function(key: str, file: Path, name: str) -> Callable[..., Any]:
    """The function `name` of a user's file."""
    members = vars(_load_module(key, file))
    if not callable(function := members.get(name)):
        names = [member for member, value in members.items() if isinstance(value, FunctionType)]
        raise InputError(f"{key}: {file} has no function {name}; {suggest_choice(name, names)}")
    return function


def get_loaded_sources(file: Path) -> list[Path]:
    """The files that were executed when `find_class` loaded `file`, if it did."""
    return list(_MODULE_CACHE[file][1]) if file in _MODULE_CACHE else []


def _load_module(key: str, file: Path) -> ModuleType:
    """The cached module, unless `file` or a sibling module that it imports has changed."""
    if not file.is_file() or file.suffix != ".py":
        raise InputError(f"{key}: there is no Python file {file}")
    module, sources = _MODULE_CACHE.get(file, (None, {}))
    if module is None or any(
        not path.is_file() or path.read_bytes() != source for path, source in sources.items()
    ):
        with _allow_sibling_imports(file.parent) as sibling_files:
            try:
                module = _execute_module(file)
            except (Exception, SystemExit) as error:
                reason = format_user_error(error)
                raise InputError(f"{key}: {file} cannot be imported: {reason}") from error
        _MODULE_CACHE[file] = module, {path: path.read_bytes() for path in (file, *sibling_files)}
    return module


def _execute_module(file: Path) -> ModuleType:
    """Use a unique module name, because the file's name may be that of one of our packages."""
    name = f"motehelm_own_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


@contextlib.contextmanager
def _allow_sibling_imports(directory: Path) -> Iterator[list[Path]]:
    """Put `directory` on `sys.path`. On exit, the yielded list has the files imported from it.

    Their modules are then removed from `sys.modules`, so two directories can use the same name.
    """
    previous_names, imported_files = set(sys.modules), list[Path]()
    sys.path.append(str(directory))
    importlib.invalidate_caches()
    try:
        yield imported_files
    finally:
        paths_by_name = {
            name: paths
            for name in sys.modules.keys() - previous_names
            if (paths := _get_sibling_paths(name, directory))
        }
        sys.path.remove(str(directory))
        for name, paths in paths_by_name.items():
            del sys.modules[name]
            imported_files += [path for path in paths if path.is_file()]


def _get_sibling_paths(module_name: str, directory: Path) -> list[Path]:
    """The paths of a module, if it is the user's and was imported from `directory`."""
    package = directory / module_name.partition(".")[0]
    file = package.with_name(f"{package.name}.py")
    paths = map(Path, get_user_module_paths(sys.modules[module_name]))
    return [path for path in paths if path == file or path.is_relative_to(package)]
