"""The names and fingerprints of the custom classes that a scenario uses."""

import os
from collections.abc import Iterable, Iterator, Sequence

from motehelm.plugins.fingerprints import Fingerprint, fingerprint_class
from motehelm.plugins.loader import find_class, is_custom_name
from motehelm.scenario.loader import RawScenario, flatten_settings, format_class_name
from motehelm.scenario.schema import CODE_KEYS, SECTIONS_BY_JOB
from motehelm_core.errors import InputError


def list_custom_names(raw_scenario: RawScenario) -> Iterator[str]:
    """The names of the user's classes in a scenario."""
    settings = raw_scenario.merge_settings()
    sections = {
        name
        for job_name, names in SECTIONS_BY_JOB.items()
        if settings.get(job_name) is not None
        for name in names
    }
    for section, leaf in (key.split(".") for key in CODE_KEYS):
        if section in sections and is_custom_name(
            name := str((settings.get(section) or {}).get(leaf))
        ):
            yield name
    fault_kinds = (
        str(value)
        for key, value in flatten_settings(settings).items()
        if key.startswith("faults.") and key.endswith(".kind")
    )
    yield from filter(is_custom_name, fault_kinds)


def fingerprint_scenarios(raw_scenarios: Iterable[RawScenario]) -> list[Fingerprint]:
    classes = dict.fromkeys(
        (name, find_class(name, name, {}, raw_scenario.classes))
        for raw_scenario in raw_scenarios
        for name in list_custom_names(raw_scenario)
    )
    return [fingerprint_class(name, cls) for name, cls in classes]


def _load_class(code: type | str) -> tuple[str, type]:
    """The `file.py:Class` name and the class for one item of `code`."""
    if isinstance(code, type):
        return format_class_name(code), code
    file_name, separator, class_name = code.rpartition(":")
    if not separator:
        raise InputError(f"--code {code}: the class name is missing; expected file.py:Class")
    name = f"{os.path.abspath(file_name)}:{class_name}"
    return name, find_class("--code", name, {}, {})


def match_classes(
    stored_names: set[str], code: Sequence[type | str], command: str
) -> dict[str, type]:
    """Map each stored name to a class of `code`. The file may differ if the class name is unique."""
    candidates, classes = [_load_class(item) for item in code], {}
    for stored_name in sorted(stored_names):
        suffix = f":{stored_name.rpartition(':')[2]}"
        matches = {cls for name, cls in candidates if name == stored_name}
        if not matches and sum(name.endswith(suffix) for name in stored_names) == 1:
            matches = {cls for name, cls in candidates if name.endswith(suffix)}
        if len(matches) != 1:
            raise InputError(
                f"{stored_name} is a custom class, which {command} runs only if exactly one --code "
                f"option names it: add --code FILE.py{suffix}"
            )
        classes[stored_name] = matches.pop()
    return classes
