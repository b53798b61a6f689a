"""Convert raw settings to a `Scenario`, or to one error message that names the invalid key."""

from typing import Any, Literal, get_origin

from pydantic import BaseModel, ValidationError

from actors.faults.registry import CUSTOM_KIND, FAULT_KINDS, FAULT_MODELS
from motehelm.scenario.schema import CODE_KEYS, OPTIONAL_KEYS, SECTIONS, SECTIONS_BY_JOB, Scenario
from motehelm_core.errors import InputError, suggest_choice

_COMPONENT_NAME_KEYS = {key.split(".")[1] for key in CODE_KEYS} | {"hardware"}


def normalise_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """Ignore case, and hyphens versus underscores, in keys and in the names of built-in choices."""
    normalised = _normalise_table(settings, Scenario, "")
    for name, model in SECTIONS.items():
        if isinstance(normalised.get(name), dict):
            normalised[name] = _normalise_table(normalised[name], model, f"{name}.")
    if isinstance(normalised.get("faults"), dict):  # [faults] for [[faults]]
        normalised["faults"] = [normalised["faults"]]
    if isinstance(normalised.get("faults"), list | tuple):
        normalised["faults"] = [_normalise_fault(fault) for fault in normalised["faults"]]
    return normalised


def _normalise_fault(fault: Any) -> Any:
    if not isinstance(fault, dict):
        return fault
    kind = next((str(value) for key, value in fault.items() if key.lower() == "kind"), "")
    model = FAULT_MODELS.get(_normalise_choice(kind), FAULT_MODELS[CUSTOM_KIND])
    return _normalise_table(fault, model, "faults.")


def _normalise_table(table: dict[str, Any], model: type[BaseModel], prefix: str) -> dict[str, Any]:
    normalised = {}
    for raw_key, value in table.items():
        key = raw_key.strip().lower().replace("-", "_")
        if key in normalised:
            raise InputError(f"{prefix}{key} is given twice, once as {raw_key}")
        field = model.model_fields.get(key)
        is_choice = key in _COMPONENT_NAME_KEYS or (
            field and get_origin(field.annotation) is Literal
        )
        is_custom = not isinstance(value, str) or ":" in value or ".py" in value
        normalised[key] = _normalise_choice(value) if is_choice and not is_custom else value
    return normalised


def _normalise_choice(choice: str) -> str:
    return choice.strip().lower().replace("_", "-")


def validate_scenario(settings: dict[str, Any]) -> Scenario:
    """A key whose value is None takes its default."""
    settings = {
        name: {key: item for key, item in value.items() if item is not None or key not in fields}
        if isinstance(value, dict) and (fields := _get_fields(name))
        else value
        for name, value in settings.items()
        if name != OPTIONAL_KEYS
    }
    has_mote_section = any(name in settings for name in SECTIONS_BY_JOB["motes"])
    if settings.get("control") is None and has_mote_section:
        settings.setdefault("motes", {})
    try:
        scenario = Scenario(**settings)
    except ValidationError as error:
        raise InputError(_format_validation_error(error)) from None
    _reject_booleans_as_numbers(settings)
    if scenario.motes is None and scenario.control is None:
        raise InputError('the scenario runs nothing: add [motes], [control] or base = "room"')
    return scenario


def _get_fields(section: str) -> dict[str, Any]:
    return SECTIONS[section].model_fields if section in SECTIONS else {}


def _reject_booleans_as_numbers(settings: dict[str, Any]) -> None:
    for name in SECTIONS:
        for key, value in (settings.get(name) or {}).items():
            if isinstance(value, bool) and _get_fields(name)[key].annotation is not bool:
                raise InputError(f"{name}.{key}: it takes a number, not {str(value).lower()}")


def _format_validation_error(validation_error: ValidationError) -> str:
    """An unknown key is reported first, because a misspelling can cause the other errors."""
    errors = validation_error.errors()
    error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    path, value = [str(segment) for segment in error["loc"]], error["input"]
    valid_keys = [f"{section}.{key}" for section in SECTIONS for key in _get_fields(section)]
    if path[0] == "faults" and len(path) > 2:
        valid_keys = [f"faults.{path[1]}.{key}" for key in FAULT_MODELS[path.pop(2)].model_fields]
    if error["type"] not in ("extra_forbidden", "missing"):
        path = path[: 3 if path[0] == "faults" else 2]  # further segments name a union's members
    key = ".".join(path)

    match error["type"]:
        case "extra_forbidden":
            return f"{key} is not a setting; {_suggest_key(key, valid_keys)}"
        case "union_tag_invalid":
            advice = suggest_choice(str(value["kind"]), FAULT_KINDS)
            if ".py" in str(value["kind"]):
                advice = f"name the class too, as {CUSTOM_KIND}"
            return f"{key}: no fault is of kind {value['kind']}; {advice}"
        case "union_tag_not_found":
            return f"{key} needs a kind; the choices are {', '.join(FAULT_MODELS)}"
        case "missing":
            return f"{key} is missing"
        case "value_error":
            reason = str(error["ctx"]["error"])
            return reason if reason.startswith(f"{path[0]}.") else f"{key}: {reason}"
        case "model_type":
            return f"{key} should be a table, as in [{key}], but it is {value!r}"
    return f"{key}: {error['msg'].replace('Input', 'it', 1)}, but it is {value!r}"


def _suggest_key(key: str, valid_keys: list[str]) -> str:
    section, _, leaf = key.rpartition(".")
    if same_leaf_keys := [name for name in valid_keys if name.endswith(f".{leaf}")]:
        return f"did you mean {same_leaf_keys[0]}?"
    if not section:
        return suggest_choice(leaf, ["base", OPTIONAL_KEYS, *Scenario.model_fields])
    leaves = [name.rpartition(".")[2] for name in valid_keys if name.startswith(f"{section}.")]
    completions = [name for name in leaves if name.startswith(f"{leaf}_")]
    advice = f"did you mean {completions[0]}?" if completions else suggest_choice(leaf, leaves)
    return advice.replace("did you mean ", f"did you mean {section}.")
