"""The options that commands share, and the parsers of their values."""

import re
from typing import Annotated, Any

from typer import Argument, Option

from motehelm_core.errors import InputError

Scenario = Annotated[str, Argument(help="A TOML file, or the name of a built-in scenario.")]
Directory = Annotated[str, Argument(metavar="DIR", help="The directory of a run or a sweep.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a setting, such as network.loss=0.3."),
]
Seed = Annotated[int | None, Option(help="The seed, or the first of several.")]
Out = Annotated[
    str | None, Option(metavar="DIR", help="A new output directory; by default under runs/.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
Placement = Annotated[
    str,
    Option(
        metavar="auto|process|packed|inline",
        help="A process for each mote, many motes in each worker, or no Ray.",
    ),
]
Workers = Annotated[
    int | None, Option(help="Number of regions of packed motes, or of other workers.")
]
Address = Annotated[str | None, Option(help="Join a running Ray cluster: HOST:PORT, or auto.")]
Ports = Annotated[
    str | None, Option(metavar="FIRST-LAST", help="Port range for the actors' direct connections.")
]
Metrics = Annotated[
    list[str] | None,
    Option("--metric", metavar="FIELD", help="A summary field to compare, or FILE.py:FUNCTION."),
]
MetricFunctions = Annotated[
    list[str] | None,
    Option("--metric", metavar="FILE.py:FUNCTION", help="A metric that is a function of a run."),
]
Code = Annotated[
    list[str] | None,
    Option(metavar="FILE.py:CLASS", help="A custom class that the scenario uses."),
]
Episode = Annotated[int, Option(min=0, help="Index of the evaluation episode, from 0.")]
Chaos = Annotated[bool, Option("--chaos", help="Kill three actor processes at seeded times.")]

CHAOS_KILL_COUNT = 3
# A quoted string, or any single character.
_TOKEN_PATTERN = re.compile(r""""[^"]*"|'[^']*'|.""", re.S)


def _parse_assignments(option: str, arguments: list[str] | None) -> list[tuple[str, str]]:
    assignments = []
    for argument in arguments or []:
        key, separator, value = argument.partition("=")
        if not separator or not key.strip():
            raise InputError(f"{option} {argument}: expected KEY=VALUE")
        assignments.append((key.strip(), value))
    return assignments


def parse_overrides(arguments: list[str] | None) -> dict[str, Any]:
    """Parse the arguments of --set."""
    from motehelm.scenario.loader import parse_value

    return {key: parse_value(value) for key, value in _parse_assignments("--set", arguments)}


def parse_labels(arguments: list[str] | None) -> dict[str, str]:
    """Parse the arguments of --label."""
    return dict(_parse_assignments("--label", arguments))


def parse_sweep_axes(arguments: list[str] | None) -> dict[str, list[Any]]:
    """Parse the arguments of --vary. A repeated key extends its axis."""
    from motehelm.scenario.loader import parse_value

    axes: dict[str, list[Any]] = {}
    for key, text in _parse_assignments("--vary", arguments):
        values = [parse_value(item) for item in _split_values(text) if item.strip()]
        axes.setdefault(key, []).extend(values)
    return axes


def _split_values(text: str) -> list[str]:
    """Split `text` at the commas that are outside brackets and quotes."""
    values, depth = [""], 0
    for token in _TOKEN_PATTERN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    return values
