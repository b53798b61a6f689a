"""Resolve the learner, world, method and system that a scenario names, and complete their options."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from actors.faults.fault import Fault
from actors.faults.kinds.custom import CustomFault
from actors.faults.registry import DiscriminatedFault
from actors.learners import per_mote_adapter
from actors.learners.base import ArrayLearner
from actors.learners.checked_learner import create_checked_class
from actors.learners.per_mote import Learner
from actors.learners.registry import BUILT_IN_LEARNERS
from actors.motes.settings import LEARNING_KEYS, MoteSettings
from actors.routers import custom as custom_router
from actors.worlds import custom
from actors.worlds.base import ArrayWorld
from actors.worlds.registry import WORLDS
from controller.custom_system import (
    BatchSystemAdapter,
    EpisodeSystemAdapter,
    System,
    is_batch_system,
)
from controller.methods.base import Method
from controller.methods.registry import METHOD_CLASSES
from motehelm.plugins.loader import find_class, is_custom_name
from motehelm.scenario.schema import BUILT_IN_SYSTEMS, ControlSection, WorldSection
from motehelm_core.custom_classes import configure_class, get_declared_options
from motehelm_core.errors import InputError, locate_errors, suggest_choice

# The base class of a user's learner, the methods that it must override, and its adapter.
_LEARNER_KINDS: list[tuple[type, list[str], Callable[[Any], type[ArrayLearner]]]] = [
    (ArrayLearner, ["select_actions", "update_policy"], create_checked_class),
    (custom_router.Router, ["select_next_hop"], custom_router.create_adapter_class),
    (Learner, ["act"], per_mote_adapter.create_adapter_class),
]


class ComponentResolver:
    """`python_classes` were passed from Python. `custom_classes` collects those resolved so far."""

    def __init__(self, python_classes: Mapping[str, type]) -> None:
        self._python_classes = python_classes
        self.custom_classes: list[type] = []

    def _find_class(self, key: str, name: str, built_in_classes: Mapping[str, type]) -> type:
        cls = find_class(key, name, built_in_classes, self._python_classes)
        if is_custom_name(name):
            self.custom_classes.append(cls)
        return cls

    def resolve_learner(self, settings: MoteSettings) -> tuple[type[ArrayLearner], MoteSettings]:
        cls = self._find_class("motes.learner", settings.learner, BUILT_IN_LEARNERS)
        if not is_custom_name(settings.learner):
            assert issubclass(cls, ArrayLearner)
            return cls, settings.apply_defaults(cls.default_settings)
        base, method_names, create_learner_class = next(
            (kind for kind in _LEARNER_KINDS if issubclass(cls, kind[0])), _LEARNER_KINDS[-1]
        )
        for method_name in method_names:
            _require_override("motes.learner", cls, base, method_name)
        options = _resolve_options("motes.options", cls, base, settings.options)
        # A class attribute named like a key of `[motes]` is the learner's default for that key.
        defaults = {name: options.pop(name) for name in LEARNING_KEYS if name in options}
        for name in defaults.keys() & settings.options.keys():
            raise InputError(f"motes.options.{name}: set it as motes.{name}")
        class_defaults = cls.default_settings if issubclass(cls, ArrayLearner) else {}
        with locate_errors(cls.__name__):
            settings = settings.model_copy(update={"options": options})
            settings = settings.apply_defaults(class_defaults | defaults)
        cls = configure_class(cls, options | settings.model_dump(include=set(defaults)))
        return create_learner_class(cls), settings

    def resolve_world(self, settings: WorldSection) -> tuple[type[ArrayWorld], WorldSection]:
        cls = self._find_class("world.kind", settings.kind, WORLDS)
        if issubclass(cls, ArrayWorld):
            return cls, settings
        _require_override("world.kind", cls, custom.World, "step")
        options = _resolve_options("world.options", cls, custom.World, settings.options)
        with locate_errors("world.kind"):
            adapter_class = custom.create_adapter_class(configure_class(cls, options))
        return adapter_class, settings.model_copy(update={"options": options})

    def resolve_fault(self, settings: DiscriminatedFault) -> DiscriminatedFault:
        if not isinstance(settings, CustomFault):
            return settings
        key = f"faults.{settings.name}"
        cls = self._find_class(f"{key}.kind", settings.kind, {})
        if not issubclass(cls, Fault) or not cls.has_effect():
            raise InputError(
                f"{key}.kind: {cls.__name__} must be a subclass of motehelm.Fault that overrides "
                "alter_reading, alter_action, alter_message or alter_link"
            )
        options = _resolve_options(f"{key}.options", cls, Fault, settings.options)
        return settings.bind_class(configure_class(cls, options), options)

    def resolve_method(self, settings: ControlSection) -> tuple[type | None, ControlSection]:
        """The class is None for a built-in method."""
        cls = self._find_class("control.method", settings.method, METHOD_CLASSES)
        if not is_custom_name(settings.method):
            return None, settings
        options = _resolve_options("control.options", cls, Method, settings.options)
        return configure_class(cls, options), settings.model_copy(update={"options": options})

    def resolve_system(
        self, settings: ControlSection
    ) -> tuple[Callable[[], Any] | None, ControlSection]:
        """The factory is None for a built-in system."""
        cls = self._find_class(
            "control.system", settings.system, dict.fromkeys(BUILT_IN_SYSTEMS, System)
        )
        if settings.system in BUILT_IN_SYSTEMS:
            return None, settings
        if not is_batch_system(cls):
            _require_override("control.system", cls, System, "step")
        options = _resolve_options("control.system_options", cls, System, settings.system_options)
        system_class = configure_class(cls, options)
        factory: Callable[[], Any] = partial(EpisodeSystemAdapter, system_class, settings)
        if is_batch_system(cls):
            factory = partial(BatchSystemAdapter, system_class)
        return factory, settings.model_copy(update={"system_options": options})


def _require_override(key: str, cls: type, base: type, method_name: str) -> None:
    if not issubclass(cls, base) or getattr(cls, method_name) is getattr(base, method_name):
        raise InputError(
            f"{key}: {cls.__name__} must be a subclass of motehelm.{base.__name__} "
            f"that overrides {method_name}"
        )


def _resolve_options(key: str, cls: type, base: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """All options of `cls`. Each of the scenario's `options` must have the type of its default."""
    defaults = get_declared_options(cls, base)
    for name, value in options.items():
        if name not in defaults:
            raise InputError(
                f"{key}.{name}: {cls.__name__} has no such setting; {suggest_choice(name, defaults)}"
            )
        if _describe_type(value) != (expected_type := _describe_type(defaults[name])):
            raise InputError(f"{key}.{name}: it takes {expected_type}, not {value!r}")
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in (defaults | dict(options)).items()
    }


def _describe_type(value: Any) -> str:
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a number"
    return "a string" if isinstance(value, str) else "a list"
