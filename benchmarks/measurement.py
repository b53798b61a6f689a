"""The record type and the timing functions that the benchmarks share."""

import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import motehelm

REPEAT_COUNT = 3


class Measurement(NamedTuple):
    workload: str
    unit: str
    value: float
    baseline_name: str = ""
    baseline_value: float | None = None
    target: str = ""


def run_scenario(scenario: str, overrides: dict[str, Any], **options: Any) -> dict[str, Any]:
    """Return the summary of a complete run, which writes checkpoints and a run directory."""
    with tempfile.TemporaryDirectory() as output_directory:
        return motehelm.run(scenario, set=overrides, out=output_directory, **options).summary


def measure_duration_s(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_medians(*functions: Callable[[], float]) -> list[float]:
    """Return each function's median. Calls are interleaved, so load changes affect all equally."""
    repeats = [[function() for function in functions] for _ in range(REPEAT_COUNT)]
    return [statistics.median(samples) for samples in zip(*repeats, strict=True)]
