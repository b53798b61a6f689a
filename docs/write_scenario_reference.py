"""Write docs/scenario.md's tables from the settings: python docs/write_scenario_reference.py"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from actors.faults.registry import FAULT_MODELS
from actors.faults.settings import FaultSettings, MoteFaultSettings
from actors.sensed_corridor.system import SensedCorridor
from actors.simulation.settings import RecordSettings
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from controller.facility.settings import FacilitySettings
from controller.settings import ControlSettings
from controller.supervisor import Supervisor
from motehelm.scenario.key_usage import get_built_in_declarations
from motehelm.scenario.schema import SECTIONS
from motehelm.scenario.toml_output import format_inline_value
from motehelm_core.key_usage import KeyUse
from netmodel.energy.harvest import HarvestSettings
from netmodel.key_usage import declare_network_keys
from netmodel.settings import NetworkSettings

PAGE_PATH = Path(__file__).with_name("scenario.md")
MARKER = "<!-- The rest is written by write_scenario_reference.py. -->\n"
_TABLE_HEADER = "| key | default | meaning |\n|---|---|---|"


def format_field_rows(
    model: type[BaseModel], skipped_base: type[BaseModel] = BaseModel
) -> Iterator[str]:
    defaults = model.model_construct().model_dump(mode="json", warnings=False)
    for key, field in model.model_fields.items():
        if key == "kind" and issubclass(model, FaultSettings):
            continue
        if skipped_base is BaseModel or key not in skipped_base.model_fields:
            default = "" if defaults.get(key) is None else f"`{format_inline_value(defaults[key])}`"
            description = str(field.description)
            if get_origin(field.annotation) is Literal:
                description += (
                    f" ({', '.join(f'`{choice}`' for choice in get_args(field.annotation))})"
                )
            yield f"| `{key}` | {'required' if field.is_required() else default} | {description} |"


def format_section_tables() -> Iterator[str]:
    for name, model in SECTIONS.items():
        yield from (f"\n## `[{name}]`\n", _TABLE_HEADER, *format_field_rows(model))
    yield "\n## `[[faults]]`\n\nEach has a `kind` and these keys. Faults of a crowd select no motes.\n"
    yield from (_TABLE_HEADER, *format_field_rows(MoteFaultSettings))
    for kind, fault in FAULT_MODELS.items():
        yield f"\n### `{kind}`\n\n{fault.__doc__}"
        if rows := list(
            format_field_rows(
                fault, MoteFaultSettings if issubclass(fault, MoteFaultSettings) else FaultSettings
            )
        ):
            yield from (f"\n{_TABLE_HEADER}", *rows)


def format_key_uses(uses: list[KeyUse]) -> str:
    """Keys, grouped by the conditions under which they are read."""
    groups = defaultdict(list)
    for key, conditions in uses:
        description = " and ".join(condition.description for condition in conditions)
        groups[description].append(f"`{key.rpartition('.')[2]}`")
    return "<br>".join(
        ", ".join(keys) + (f" (with {description})" if description else "")
        for description, keys in sorted(groups.items())
    )


def format_declarations() -> Iterator[str]:
    yield "\n## Which component reads which keys"
    for selector, components in get_built_in_declarations().items():
        names_by_keys = defaultdict(list)
        for name, uses in components.items():
            names_by_keys[format_key_uses(uses) or "none"].append(f"`{name}`")
        yield f"\n| `{selector}` | keys |\n|---|---|"
        yield from (f"| {', '.join(names)} | {keys} |" for keys, names in names_by_keys.items())
    other_components = {
        "network": declare_network_keys(NetworkSettings(), None),
        "harvest": HarvestSettings().declare_keys(True),
        "recorder": RecordSettings.declare_keys(True, True),
        "supervisor": Supervisor.declare_keys(ControlSettings()),
        "corridor": Corridor.declare_keys(CorridorSettings(), True),
        "jupedsim": FacilitySettings().declare_keys(True),
        "sensed corridor, in addition": SensedCorridor.declare_keys(),
    }
    yield "\n| component | keys |\n|---|---|"
    yield from (f"| {name} | {format_key_uses(uses)} |" for name, uses in other_components.items())
    yield "\n| fault | key | needs |\n|---|---|---|"
    kinds_by_condition = defaultdict(list)
    for kind, model in FAULT_MODELS.items():
        for key, condition in model.model_construct().get_key_conditions(True).items():
            kinds_by_condition[f"`{key}` | {condition.description}"].append(f"`{kind}`")
    yield from (f"| {', '.join(kinds)} | {cells} |" for cells, kinds in kinds_by_condition.items())


def format_page() -> str:
    generated = "\n".join([*format_section_tables(), *format_declarations()])
    return PAGE_PATH.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + generated + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(format_page(), encoding="utf-8")
