"""The built-in control methods by name, and the construction of a method."""

from controller.methods.base import ControlTask, Method, serialize_method
from controller.methods.baselines import RandomBaseline, StaticBaseline
from controller.methods.planner import Planner
from controller.methods.sarsa import Sarsa
from motehelm_core.errors import InputError

# Scenarios, summaries and saved policies contain these names.
METHOD_CLASSES: dict[str, type[Method]] = {
    "random": RandomBaseline,
    "static": StaticBaseline,
    "sarsa": Sarsa,
    "planner": Planner,
}
_NAMES_BY_CLASS = {method_class: name for name, method_class in METHOD_CLASSES.items()}


def build_method(task: ControlTask, custom_class: type | None) -> Method:
    """Instantiate `custom_class`, which need not subclass `Method`, or else `settings.method`."""
    if custom_class is None:
        if task.settings.method not in METHOD_CLASSES:
            raise InputError(
                f"unknown control method {task.settings.method!r}: use {', '.join(METHOD_CLASSES)}"
            )
        return METHOD_CLASSES[task.settings.method](task)
    if getattr(custom_class, "act", Method.act) is Method.act:
        raise InputError(f"{custom_class.__name__} needs an act(self, turn) method")
    if not issubclass(custom_class, Method):
        custom_class = type(custom_class.__name__, (custom_class, Method), {})
    method: Method = custom_class(task)
    serialize_method(method)  # Reject unserializable attributes before the first checkpoint.
    return method


def get_method_name(method: Method) -> str:
    """Return the registered name of a built-in method, or a custom class's name in lower case."""
    return _NAMES_BY_CLASS.get(type(method)) or type(method).__name__.lower()
