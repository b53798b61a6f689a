"""Metrics that the user defines as Python functions of a run."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from motehelm.plugins.loader import find_function
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario
from motehelm_core.custom_classes import format_user_error
from motehelm_core.errors import InputError

type MetricFunction = Callable[[Run], Any]
type MetricFunctions = Mapping[str, MetricFunction]
type MetricArgument = str | MetricFunction | MetricFunctions
type MetricArguments = MetricArgument | Iterable[MetricArgument]

# The top-level names of a run's summary, and the other columns of a sweep's tables.
_RESERVED_NAMES = {
    *("variant", "error", "curves", "digest", "recoveries", "counters", "logs", "calibration"),
    *("traffic", "skipped_rows", "unlinked_motes", *Scenario.model_fields),
}


class MetricError(InputError):
    """A metric function raised an exception, or returned a value that is not a number."""


class Metrics(NamedTuple):
    names: list[str]  # of the summary fields and the functions, in the user's order
    functions: dict[str, MetricFunction]

    @property
    def field_names(self) -> list[str]:
        return [name for name in self.names if name not in self.functions]


def parse_metrics(arguments: MetricArguments) -> Metrics:
    """Each argument is a dotted field, `file.py:function`, a function, or functions by name."""
    if isinstance(arguments, str | Mapping) or not isinstance(arguments, Iterable):
        arguments = [arguments]
    names, functions = [], dict[str, MetricFunction]()
    for argument in arguments:
        if isinstance(argument, str) and ".py:" not in argument:
            names.append(argument)
            continue
        for name, function in _get_named_functions(argument).items():
            _validate_function(name, function)
            if functions.setdefault(name, function) is not function:
                raise InputError(f"--metric: two functions are named {name}")
            names.append(name)
    return Metrics(list(dict.fromkeys(names)), functions)


def _get_named_functions(argument: Any) -> Mapping[Any, Any]:
    if isinstance(argument, Mapping):
        return argument
    if isinstance(argument, str):
        file_name, _, name = argument.rpartition(":")
        return {name: find_function("--metric", Path(os.path.abspath(file_name)), name)}
    if not callable(argument):
        raise InputError(f"--metric: expected a summary field or a function, got {argument!r}")
    if not getattr(argument, "__name__", "").isidentifier():
        raise InputError('metrics: this function has no name; pass it as {"NAME": function}')
    return {argument.__name__: argument}


def _validate_function(name: Any, function: Any) -> None:
    if not callable(function):
        raise InputError(f"metrics[{name!r}]: expected a function of a run, got {function!r}")
    if not isinstance(name, str) or not name or "." in name or name in _RESERVED_NAMES:
        raise InputError(
            f"--metric: a function cannot be named {name!r}; "
            "choose a name that has no dot and is not a section or field of the summary"
        )


def evaluate_metrics(functions: MetricFunctions, run: Run) -> dict[str, Any]:
    """The value of each function for `run`: a boolean, a finite number or None."""
    values = {}
    for name, function in functions.items():
        try:
            values[name] = _convert_value(function(run))
        except (Exception, SystemExit) as error:
            reason = format_user_error(error)
            raise MetricError(f"metric {name} failed on seed {run['seed']}: {reason}") from None
    return values


def _convert_value(value: Any) -> bool | int | float | None:
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    elif isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, Real):
        raise InputError(f"it returned a {type(value).__name__}; expected a number or None")
    if isinstance(value, Integral) and abs(int(value)) <= 2**53:
        return int(value)
    return float(value) if math.isfinite(value) else None
