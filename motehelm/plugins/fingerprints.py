"""Fingerprints of the user's classes, by which `resume` detects changed code.

A class at the top level of a module is identified by the checksums of its source file and of the
user's modules that it imports. A class in a script, a notebook or a function is identified by its
bytecode and the values that it refers to, since no file determines it alone.
"""

import ast
import dis
import functools
import hashlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypedDict

import numpy as np

from motehelm.plugins.loader import get_loaded_sources
from motehelm.storage.checksums import hash_file
from motehelm_core.custom_classes import get_user_module_paths, is_user_class, is_user_file


class Fingerprint(TypedDict):
    name: str  # as the scenario names the class
    definition: str | None  # the hash of its bytecode and values, if no file determines it
    files: dict[str, str]  # the checksum of each source file


def fingerprint_class(name: str, cls: type) -> Fingerprint:
    return _compute_fingerprint(name, cls, not _is_module_level(cls))


def fingerprint_function(name: str, function: Callable[..., Any]) -> Fingerprint:
    """By its definition, so that the rest of its file can change."""
    return _compute_fingerprint(name, function, by_definition=True)


def find_changed_code(stored: Fingerprint, cls: Callable[..., Any]) -> list[str]:
    """The source files, or else the class or function, that differ from `stored`. A file may have moved."""
    current = _compute_fingerprint(stored["name"], cls, stored["definition"] is not None)
    for files, other_files in (
        (current["files"], stored["files"]),
        (stored["files"], current["files"]),
    ):
        if changed := [
            path for path, checksum in files.items() if checksum not in other_files.values()
        ]:
            return changed
    description = f"class {cls.__name__}" if isinstance(cls, type) else f"metric {stored['name']}"
    return [] if current["definition"] == stored["definition"] else [description]


def _is_module_level(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    is_defined_there = getattr(module, cls.__qualname__, None) is cls
    return cls.__module__ != "__main__" and is_defined_there and bool(_get_module_files(module))


def _compute_fingerprint(name: str, cls: Callable[..., Any], by_definition: bool) -> Fingerprint:
    if by_definition:
        hasher = _DefinitionHasher()
        definition, roots = hasher.hash_definition(cls), hasher.module_files
    else:
        definition, roots = None, _get_module_files(sys.modules.get(cls.__module__))
        roots += [path for root in roots for path in get_loaded_sources(root)]
    files = {str(path): hash_file(path) for path in sorted(_follow_imports(roots))}
    return Fingerprint(name=name, definition=definition, files=files)


def _get_module_files(module: ModuleType | None) -> list[Path]:
    file = getattr(module, "__dict__", {}).get("__file__")
    return [Path(file)] if file and Path(file).is_file() else []


def _follow_imports(roots: Sequence[Path]) -> set[Path]:
    """`roots` and the user's files that they import, at any depth and in any function."""
    visited: set[Path] = set()
    pending = list(roots)
    directories = list(dict.fromkeys(root.parent for root in roots))
    while pending:
        if (path := pending.pop()) in visited:
            continue
        visited.add(path)
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError, ValueError:  # an extension module, or a file that is never imported
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                pending += [
                    file
                    for alias in node.names
                    for file in _resolve_import(alias.name, directories)
                ]
            elif isinstance(node, ast.ImportFrom):
                for name in (
                    f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names
                ):
                    if node.level:
                        pending += _find_in_directory(name, path.parents[: node.level][-1])
                    else:
                        pending += _resolve_import(name, directories)
    return visited


def _resolve_import(name: str, directories: Sequence[Path]) -> list[Path]:
    """The user's files that `import name` executes. `directories` extends `sys.path`."""
    search_path = [*map(Path, sys.path), *directories]
    if module := sys.modules.get(name.partition(".")[0]):
        paths = map(Path, get_user_module_paths(module))
        search_path = [
            path.parents[1] if path.name == "__init__.py" else path.parent for path in paths
        ]
    for directory in search_path:
        if files := _find_in_directory(name, directory.absolute()):
            return [path for path in files if is_user_file(str(path))]
    return []


def _find_in_directory(name: str, directory: Path) -> list[Path]:
    parts = name.split(".")
    stems = [directory.joinpath(*parts[: index + 1]) for index in range(len(parts))]
    candidates = (path for stem in stems for path in (stem / "__init__.py", Path(f"{stem}.py")))
    return [path for path in candidates if path.is_file()]


class _DefinitionHasher:
    """Hashes a class or a function independently of its file name, line numbers and process."""

    def __init__(self) -> None:
        self.module_files: list[Path] = []
        self._visited: dict[int, Any] = {}  # holds each object, so that its id is not reused

    def hash_definition(self, cls: Callable[..., Any]) -> str:
        return hashlib.sha256(repr(self._describe_value(cls)).encode()).hexdigest()

    def _describe_value(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | complex | str | bytes | range | Path):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if id(value) in self._visited:
            return "cycle"
        self._visited[id(value)] = value
        description = self._describe_object(value)
        if not isinstance(value, type | FunctionType):
            del self._visited[id(value)]  # equal containers may or may not be one object
        return description

    def _describe_object(self, value: Any) -> Any:
        describe = self._describe_value
        match value:
            case list() | tuple():
                return [describe(item) for item in value]
            case set() | frozenset():
                return [describe(item) for item in sorted(value, key=repr)]
            case dict():
                return describe(list(value.items()))
            case ModuleType():
                return self._add_module(value)
            case CodeType():
                return describe([value.co_code, value.co_names, value.co_consts])
            case FunctionType() if is_user_file(value.__code__.co_filename):
                return self._describe_function(value)
            case type() if is_user_class(value):
                members = {
                    name: member
                    for name, member in vars(value).items()
                    if _is_hashed_member(name, member)
                }
                return describe([value.__bases__, members])
            case property():
                return describe([value.fget, value.fset])
            case functools.partial():
                return describe([value.func, value.args, value.keywords])
            case _ if is_user_class(type(value)):
                return describe([type(value), getattr(value, "__dict__", None)])
        wrapped = getattr(value, "__wrapped__", None)  # staticmethod, functools.cache, numba.njit
        return getattr(value, "__qualname__", type(value).__qualname__), describe(wrapped)

    def _describe_function(self, function: FunctionType) -> Any:
        referenced: dict[str, Any] = {}
        pending = [function.__code__]
        while pending:
            code = pending.pop()
            pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
            for instruction in dis.get_instructions(code):
                if instruction.opname == "LOAD_GLOBAL":
                    referenced[instruction.argval] = function.__globals__.get(instruction.argval)
                elif instruction.opname == "IMPORT_NAME":
                    self.module_files += _resolve_import(instruction.argval, [])
        closure = [_get_cell_value(cell) for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return self._describe_value([function.__code__, defaults, closure, referenced])

    def _add_module(self, module: ModuleType) -> str:
        if module.__name__ != "__main__" and get_user_module_paths(module):
            self.module_files += _get_module_files(module)
            for name, member in vars(module).items():
                if (
                    isinstance(member, ModuleType)
                    and member.__name__ == f"{module.__name__}.{name}"
                ):
                    self._add_module(member)
        return module.__name__


def _get_cell_value(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable is not bound yet
        return None


def _is_hashed_member(name: str, value: Any) -> bool:
    """Of the special members only methods count; the others hold locations and annotations."""
    if not (name.startswith("__") and name.endswith("__")):
        return True
    return isinstance(value, FunctionType) and not name.startswith("__annotate")
