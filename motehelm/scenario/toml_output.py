"""Scenarios as TOML: the resolved one for a run directory, and the built-in ones with comments."""

import textwrap
from typing import Any

import tomli_w

from actors.worlds.registry import WORLDS
from motehelm.scenario.loader import (
    BUILT_IN_DIRECTORY,
    RawScenario,
    flatten_settings,
    list_built_in_scenarios,
)
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.schema import (
    BUILT_IN_SYSTEMS,
    CODE_KEYS,
    OPTIONAL_KEYS,
    SECTIONS,
    SECTIONS_BY_JOB,
    Scenario,
    get_changed_keys,
)
from motehelm_core.errors import InputError, suggest_choice


def dump_settings(scenario: Scenario) -> dict[str, Any]:
    """Every setting of the tables that the scenario's jobs read."""
    unread_sections = SECTIONS.keys() - _get_read_sections(scenario)
    settings = scenario.model_dump(mode="json", exclude=unread_sections, exclude_none=True)
    settings[OPTIONAL_KEYS] = _get_optional_keys(scenario, settings)
    return {name: value for name, value in settings.items() if value != []}


def _get_read_sections(scenario: Scenario) -> set[str]:
    sections = set(scenario.world_sections)
    if scenario.motes:
        world_specific = {name for cls in WORLDS.values() for name in cls.extra_sections}
        sections |= set(SECTIONS_BY_JOB["motes"]) - world_specific
    if scenario.control:
        sections |= {"control"} | {scenario.control.system} & set(BUILT_IN_SYSTEMS)
    return sections


def _get_optional_keys(scenario: Scenario, settings: dict[str, Any]) -> list[str]:
    """The keys of `settings` that would be rejected if `--set` chose a component ignoring them."""
    candidates = flatten_settings(settings).keys() - set(CODE_KEYS)
    return [key for key in get_changed_keys(scenario) if key in candidates]


def format_toml(scenario: Scenario) -> str:
    return tomli_w.dumps(dump_settings(scenario))


def scenarios(name: str | None = None) -> dict[str, str] | str:
    """The description of each built-in scenario, or the scenario `name` as commented TOML."""
    names = list_built_in_scenarios()
    if name is None:
        return {built_in_name: _read_description(built_in_name) for built_in_name in names}
    if name.lower() not in names:
        raise InputError(f"no built-in scenario is called {name}; {suggest_choice(name, names)}")
    return _format_commented_toml(name.lower())


def _format_commented_toml(name: str) -> str:
    raw_scenario = RawScenario.load(name)
    scenario = ResolvedScenario.from_raw(raw_scenario).scenario
    explicit_settings, settings = raw_scenario.merge_settings(), dump_settings(scenario)
    lines = [f"# {_read_description(name)}", "# A line that is commented out shows a default.", ""]
    lines.append(f"seed = {settings['seed']}")
    if optional_keys := _get_optional_keys(scenario, explicit_settings):
        lines.append("## Keys that are accepted even if the chosen learner or method ignores them.")
        lines.append(f"{OPTIONAL_KEYS} = {format_inline_value(optional_keys)}")
    for section, model in SECTIONS.items():
        if section not in settings:
            continue
        lines += ["", f"[{section}]"]
        for key, field in model.model_fields.items():
            lines += textwrap.wrap(
                str(field.description), 100, initial_indent="## ", subsequent_indent="## "
            )
            value = format_inline_value(settings[section][key]) if key in settings[section] else ""
            comment_mark = "" if key in explicit_settings.get(section, {}) else "# "
            lines.append(f"{comment_mark}{key} = {value}".rstrip())
    for fault in explicit_settings.get("faults", []):
        lines += ["", "[[faults]]"]
        lines += [f"{key} = {format_inline_value(value)}" for key, value in fault.items()]
    return "\n".join(lines) + "\n"


def _read_description(name: str) -> str:
    """The comment on the first line of a built-in scenario."""
    source = (BUILT_IN_DIRECTORY / f"{name}.toml").read_text(encoding="utf-8")
    return source.splitlines()[0].lstrip("# ")


def format_inline_value(value: Any) -> str:
    if isinstance(value, dict):
        items = (f"{key} = {format_inline_value(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_inline_value, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
