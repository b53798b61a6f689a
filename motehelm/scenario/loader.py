"""A scenario before validation: a file merged over its base, with overrides of single keys."""

import copy
import hashlib
import json
import os
import tomllib
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from motehelm.plugins.loader import PYTHON_CLASS_PREFIX
from motehelm.scenario.schema import (
    CODE_KEYS,
    OPTIONAL_KEYS,
    PATH_KEYS,
    SCENARIO_FORMAT,
    SECTIONS,
    SECTIONS_BY_JOB,
)
from motehelm.scenario.validation import normalise_keys
from motehelm_core.errors import InputError, suggest_choice
from netmodel.energy.hardware import load_built_in_profiles

ScenarioSource = str | os.PathLike[str] | Mapping[str, Any]
RawSettings = dict[str, Any]

BUILT_IN_DIRECTORY = Path(__file__).parents[1] / "scenarios"
MAX_FILE_BYTES = 16 * 2**20
# Only a resolved scenario has all keys of a set, because different components read them.
_FORMAT_1_MARKERS = (
    {"motes.step_size_down", "motes.reconsider", "motes.iterations", "motes.options"},
    {"control.epsilon", "control.temperature", "control.trials_per_action", "control.options"},
)
_HARDWARE_PATH = ["network", "hardware"]


def list_built_in_scenarios() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_DIRECTORY.glob("*.toml"))


@dataclass(frozen=True)
class RawScenario:
    """The two layers are separate because a Cooja file's settings take precedence between them."""

    name: str
    base_settings: RawSettings  # from a built-in scenario
    user_settings: RawSettings
    classes: dict[str, type] = field(default_factory=dict)  # passed from Python, by their names
    optional_values: RawSettings = field(default_factory=dict)  # need not be read; by dotted key

    @classmethod
    def load(cls, source: ScenarioSource) -> RawScenario:
        """From a built-in name, a TOML file, or a dictionary with the structure of one."""
        if isinstance(source, Mapping):
            return cls._load_settings("run", dict(source), Path.cwd(), ())
        return cls._load_file(os.fspath(source), Path.cwd(), ())

    @classmethod
    def _load_file(cls, name: str, directory: Path, derived_files: tuple[Path, ...]) -> RawScenario:
        """`derived_files` are the files being loaded that have this one as a base."""
        path, built_in_names = directory / os.path.expanduser(name), list_built_in_scenarios()
        is_built_in = name.lower() in built_in_names
        if is_built_in:
            path = BUILT_IN_DIRECTORY / f"{name.lower()}.toml"
        elif not path.is_file():
            advice = "" if name.endswith(".toml") else f"; {suggest_choice(name, built_in_names)}"
            raise InputError(f"{name} is neither a scenario file nor a built-in scenario{advice}")
        path = path.resolve()
        if path in derived_files:
            raise InputError(f"{path}: it is its own base")
        loaded = cls._load_settings(path.stem, read_toml(path), path.parent, (*derived_files, path))
        return cls(loaded.name, loaded.merge_settings(), {}) if is_built_in else loaded

    @classmethod
    def _load_settings(
        cls, name: str, settings: RawSettings, directory: Path, derived_files: tuple[Path, ...]
    ) -> RawScenario:
        settings = normalise_keys(settings)
        if isinstance(settings.get("format"), int) and settings["format"] > SCENARIO_FORMAT:
            raise InputError(f"{name}: format {settings['format']} needs a newer motehelm")
        base_name = settings.pop("base", None)
        optional_keys = settings.pop(OPTIONAL_KEYS, _get_format_1_optional_keys(settings))
        if not isinstance(optional_keys, list) or any(
            type(key) is not str for key in optional_keys
        ):
            raise InputError(f"{name}: {OPTIONAL_KEYS} must be a list of dotted keys")
        base = cls(name, {}, {})
        if base_name is not None:
            base = cls._load_file(str(base_name), directory, derived_files)
        user_settings = _merge_layers(base.user_settings, settings)
        loaded = cls(name, base.base_settings, user_settings, optional_values=base.optional_values)
        for key in (*PATH_KEYS, *CODE_KEYS):
            section, leaf = key.split(".")
            if isinstance(table := settings.get(section), dict) and leaf in table:
                user_settings[section][leaf] = loaded._resolve_value(key, table[leaf], directory)
        loaded._complete_faults(directory)
        loaded._mark_optional(set(map(normalise_dotted_key, optional_keys)))
        return loaded

    def _mark_optional(self, keys: Container[str]) -> None:
        for key, value in flatten_settings(self.user_settings).items():
            if key in keys:
                self.optional_values[key] = copy.deepcopy(value)

    def get_checked_keys(self) -> list[str]:
        """The dotted keys that the user set, except optional ones that still have their value."""
        return [
            key
            for key, value in flatten_settings(self.user_settings).items()
            if value is not None
            and (key not in self.optional_values or value != self.optional_values[key])
        ]

    def merge_settings(self, file_settings: RawSettings | None = None) -> RawSettings:
        """`file_settings`, from an input file, override the base's but not the user's."""
        defaults = _merge_layers(self.base_settings, file_settings or {})
        return _merge_layers(defaults, self.user_settings)

    def apply_overrides(
        self, overrides: Mapping[str, Any] | None, seed: int | None = None
    ) -> RawScenario:
        """A copy with the dotted keys of `overrides` set. A value of None restores the default."""
        overrides = {**(overrides or {}), **({} if seed is None else {"seed": seed})}
        result = copy.deepcopy(self)
        user_settings = result.user_settings
        if base_faults := result.base_settings.pop("faults", None):
            user_settings["faults"] = base_faults + user_settings.get("faults", [])
        for key, value in overrides.items():
            key = normalise_dotted_key(key)
            if isinstance(value, np.generic | np.ndarray):
                value = value.tolist()
            result._set_value(key, result._resolve_value(key, copy.deepcopy(value), Path.cwd()))
            user_settings.update(normalise_keys(user_settings))
            result._complete_faults(Path.cwd())
        return result

    def _complete_faults(self, directory: Path) -> None:
        """Resolve each fault's custom class, relative to `directory`, and give the fault a name."""
        for fault in _get_fault_tables(self.user_settings):
            if "kind" in fault:
                fault["kind"] = self._resolve_class(fault["kind"], directory)
        _assign_fault_names(self.user_settings)

    def _set_value(self, key: str, value: Any) -> None:
        *path, leaf = key.split(".")
        table = self._get_or_create_table(path, key)
        if key == "base":
            raise InputError("base: name it in the scenario file, or as the scenario to run")
        if value is None and key in SECTIONS_BY_JOB:  # a removed job's settings need not be read
            sections = {name: self.user_settings.get(name) for name in SECTIONS_BY_JOB[key]}
            self._mark_optional(flatten_settings(sections))
        table[leaf] = value
        if value is None and len(path) != 1 and key not in SECTIONS_BY_JOB:
            del table[leaf]
            self.base_settings.pop(key, None)

    def _get_or_create_table(self, path: list[str], key: str) -> RawSettings:
        """The table of `user_settings` at `path`, which is the prefix of the dotted `key`."""
        node: Any = self.user_settings
        for depth, segment in enumerate(path):
            if isinstance(node, list):
                node = _find_fault(node, segment, key)
                continue
            prefix = path[: depth + 1]
            if segment not in node or (prefix == _HARDWARE_PATH and type(node[segment]) is str):
                node[segment] = [] if segment == "faults" else self._get_inherited_table(prefix)
            node = node[segment]
            if not (isinstance(node, dict) or (isinstance(node, list) and segment == "faults")):
                raise InputError(f"{key}: {'.'.join(prefix)} is not a table")
        if isinstance(node, list):
            raise InputError(
                f"{key}: change a fault as faults.NAME.at=5, "
                "or list them as 'faults=[{kind=\"crash\"}]'"
            )
        return node

    def _get_inherited_table(self, path: list[str]) -> RawSettings:
        """A nested table such as the target is not merged, so an override starts from a copy."""
        if len(path) != 2 or path[0] not in SECTIONS:
            return {}
        section, name = path
        model_field = SECTIONS[section].model_fields.get(name)
        table = self.base_settings.get(section, {}).get(name, model_field and model_field.default)
        if path == _HARDWARE_PATH and isinstance(
            profile_name := self.user_settings[section].get(name, table), str
        ):
            profile = load_built_in_profiles().get(profile_name)
            table = profile and profile.model_dump(mode="json")
        return dict(table) if isinstance(table, dict) else {}

    def _resolve_value(self, key: str, value: Any, directory: Path) -> Any:
        """Make a path absolute, relative to `directory`, or register a class and return its name."""
        if key in PATH_KEYS and isinstance(value, str | os.PathLike):
            return os.path.abspath(directory / os.path.expanduser(value))
        return self._resolve_class(value, directory) if key in CODE_KEYS else value

    def _resolve_class(self, value: Any, directory: Path) -> Any:
        if isinstance(value, type):
            self.classes[format_class_name(value)] = value
            return format_class_name(value)
        if isinstance(value, str) and ".py:" in value:
            file, _, class_name = value.rpartition(":")
            return f"{os.path.abspath(directory / os.path.expanduser(file))}:{class_name}"
        return value


def flatten_settings(settings: RawSettings) -> RawSettings:
    """The values of a scenario's tables and faults, by dotted key."""
    tables = {name: settings.get(name) for name in SECTIONS}
    tables |= {f"faults.{fault.get('name')}": fault for fault in _get_fault_tables(settings)}
    return {
        f"{prefix}.{name}": value
        for prefix, table in tables.items()
        if isinstance(table, dict)
        for name, value in table.items()
    }


def _get_format_1_optional_keys(settings: RawSettings) -> list[str]:
    """Every key of a resolved format 1 scenario, which stored unread values too; else none."""
    keys = flatten_settings(settings).keys()
    is_resolved = settings.get("format") == 1 and any(
        keys >= marker for marker in _FORMAT_1_MARKERS
    )
    return list(keys) if is_resolved else []


def format_class_name(cls: type) -> str:
    """The value that represents, in a scenario, a class passed from Python."""
    return f"{PYTHON_CLASS_PREFIX}:{cls.__name__}"


def normalise_dotted_key(key: str) -> str:
    """`key`, with its section and name spelled as in the schema."""
    section, *segments = key.strip().split(".")
    if segments and section.lower() in SECTIONS:
        segments[0] = segments[0].lower().replace("-", "_")
    return ".".join([section.lower(), *segments])


def parse_value(argument: str) -> Any:
    """Parse a command-line value as TOML. If it is not valid TOML, it is a string."""
    keywords = {"true": True, "false": False, "none": None}
    if (keyword := argument.strip().lower()) in keywords:
        return keywords[keyword]
    try:
        value = tomllib.loads(f"value = {argument}")["value"]
    except tomllib.TOMLDecodeError:
        return argument.strip()
    return value if isinstance(value, int | float | str | list | dict) else argument.strip()


def read_toml(path: Path) -> RawSettings:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a scenario can be at most {MAX_FILE_BYTES // 2**20} MiB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except (OSError, RecursionError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: cannot be read as TOML: {error}") from None


def _merge_layers(base: RawSettings, overrides: RawSettings) -> RawSettings:
    """Tables are merged key by key, and lists of faults are concatenated."""
    merged = copy.deepcopy(base)
    for name, value in copy.deepcopy(overrides).items():
        base_value = merged.get(name)
        if isinstance(value, dict) and isinstance(base_value, dict):
            value = base_value | value
        elif name == "faults" and isinstance(value, list) and isinstance(base_value, list):
            value = base_value + value
        merged[name] = value
    return merged


def _get_fault_tables(settings: RawSettings) -> list[RawSettings]:
    """Malformed entries are skipped; validation reports them."""
    faults = settings.get("faults")
    return (
        [fault for fault in faults if isinstance(fault, dict)] if isinstance(faults, list) else []
    )


def _get_short_kind(fault: RawSettings) -> str:
    """A custom kind without its file, so that moving the file does not change the fault's name."""
    return str(fault.get("kind", "fault")).rpartition(":")[2]


def _assign_fault_names(settings: RawSettings) -> None:
    """Name each fault by a hash of its initial fields, so that overrides keep its random stream."""
    name_counts: Counter[str] = Counter()
    for fault in _get_fault_tables(settings):
        if "name" not in fault:
            kind = _get_short_kind(fault)
            fields = json.dumps(fault | {"kind": kind}, sort_keys=True, default=str).encode()
            name = f"{kind}-{hashlib.sha256(fields).hexdigest()[:6]}"
            name_counts[name] += 1
            fault["name"] = name if name_counts[name] == 1 else f"{name}-{name_counts[name]}"


def _find_fault(faults: list[RawSettings], selector: str, key: str) -> RawSettings:
    """`selector` is a fault's name, its kind if that is unique, or its index from 0."""
    for get_label in (lambda fault: fault.get("name"), _get_short_kind):
        matches = [fault for fault in faults if get_label(fault) == selector]
        if len(matches) == 1:
            return matches[0]
    if selector.isdecimal() and int(selector) < len(faults):
        return faults[int(selector)]
    advice = suggest_choice(selector, [str(fault.get("name")) for fault in faults])
    raise InputError(f"{key}: no single fault is called {selector}; {advice}")
