"""A laboratory for learning multi-agent systems. This module exports the whole public API."""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motehelm_core import packages

if TYPE_CHECKING:
    from actors.faults.fault import Fault
    from actors.learners.base import ArrayLearner
    from actors.learners.per_mote import Learner, Message, Mote
    from actors.routers.custom import Packet, Route, Router
    from actors.runtime.errors import ActorError
    from actors.worlds.custom import Scene, World
    from controller.custom_system import System
    from controller.methods.base import Method
    from motehelm.commands.compare_results import compare
    from motehelm.commands.explain_mote import explain
    from motehelm.commands.export_run import export
    from motehelm.commands.inspect_file import inspect
    from motehelm.commands.replay_episode import replay
    from motehelm.commands.resume_run import resume
    from motehelm.commands.run_scenario import run
    from motehelm.commands.run_sweep import sweep
    from motehelm.commands.show_status import status
    from motehelm.commands.shrink_faults import shrink
    from motehelm.reporting import report, save_figure
    from motehelm.reproduction import reproduce
    from motehelm.results.result_types import Run, Study, load
    from motehelm.scenario.toml_output import scenarios
    from motehelm_core.errors import InputError

# Each name is imported lazily, so that `motehelm --help` imports neither numba nor Ray.
_EXPORT_MODULES = {
    "ActorError": "actors.runtime.errors",
    "ArrayLearner": "actors.learners.base",
    "Fault": "actors.faults.fault",
    "InputError": "motehelm_core.errors",
    "Learner": "actors.learners.per_mote",
    "Message": "actors.learners.per_mote",
    "Method": "controller.methods.base",
    "Mote": "actors.learners.per_mote",
    "Packet": "actors.routers.custom",
    "Route": "actors.routers.custom",
    "Router": "actors.routers.custom",
    "Run": "motehelm.results.result_types",
    "Scene": "actors.worlds.custom",
    "Study": "motehelm.results.result_types",
    "System": "controller.custom_system",
    "World": "actors.worlds.custom",
    "compare": "motehelm.commands.compare_results",
    "explain": "motehelm.commands.explain_mote",
    "export": "motehelm.commands.export_run",
    "inspect": "motehelm.commands.inspect_file",
    "load": "motehelm.results.result_types",
    "replay": "motehelm.commands.replay_episode",
    "report": "motehelm.reporting",
    "reproduce": "motehelm.reproduction",
    "resume": "motehelm.commands.resume_run",
    "run": "motehelm.commands.run_scenario",
    "save_figure": "motehelm.reporting",
    "scenarios": "motehelm.scenario.toml_output",
    "shrink": "motehelm.commands.shrink_faults",
    "status": "motehelm.commands.show_status",
    "sweep": "motehelm.commands.run_sweep",
}
__all__ = [
    "ActorError", "ArrayLearner", "Fault", "InputError", "Learner", "Message", "Method", "Mote",
    "Packet", "Route", "Router", "Run", "Scene", "Study", "System", "World", "compare", "explain",
    "export", "inspect", "load", "replay", "report", "reproduce", "resume", "run", "save_figure",
    "scenarios", "shrink", "status", "sweep",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'motehelm' has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORT_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__


def _reject_shadowed_packages() -> None:
    """Raise ImportError if a user's module precedes one of this project's packages on sys.path."""
    for package_name in packages.PACKAGE_NAMES:
        spec = importlib.util.find_spec(package_name)
        expected_path = packages.PACKAGE_ROOT / package_name / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != expected_path.resolve():
            raise ImportError(
                f"{spec.origin} shadows motehelm's package `{package_name}`; rename it, "
                "or run your script from another directory"
            )


_reject_shadowed_packages()
