"""Run the named benchmarks, or all of them, sequentially, and print a Markdown table."""

import contextlib
import pkgutil
import platform
import sys

from actors.runtime import cluster
from actors.runtime.resources import get_local_capacity
from benchmarks.measurement import Measurement
from motehelm.results.formatting import format_value

# Each benchmark's function, imported on demand, and whether its runs share one Ray.
BENCHMARKS = {
    "field": ("benchmarks.motes:benchmark_field", True),
    "array-learner": ("benchmarks.array_learner:benchmark_array_learner", False),
    "regions": ("benchmarks.regions:benchmark_region_speed", False),
    "region-learner": ("benchmarks.regions:benchmark_python_learner", False),
    "region-overhead": ("benchmarks.regions:benchmark_small_networks", False),
    "region-scaling": ("benchmarks.regions:benchmark_region_scaling", False),
    "region-size": ("benchmarks.regions:benchmark_region_size", False),
    "traffic": ("benchmarks.traffic:benchmark_traffic", True),
    "radios": ("benchmarks.motes:benchmark_radio_models", True),
    "ns3-delivery": ("benchmarks.ns3.comparison:benchmark_delivery", False),
    "ns3-speed": ("benchmarks.ns3.comparison:benchmark_speed", False),
    "transport": ("benchmarks.transport:benchmark_transport", True),
    "crowd": ("benchmarks.crowd:benchmark_crowd", False),
    "workers": ("benchmarks.workers:benchmark_workers", True),
    "commands": ("benchmarks.commands:benchmark_commands", False),
    "size": ("benchmarks.commands:benchmark_size", False),
    "reports": ("benchmarks.reports:benchmark_reports", False),
    "recovery": ("benchmarks.recovery:benchmark_recovery", False),
    "environments": ("benchmarks.environments:benchmark_environments", False),
    "status": ("benchmarks.status:benchmark_status", False),
}


def format_row(measurement: Measurement) -> str:
    workload, unit, value, baseline_name, baseline_value, target = measurement
    baseline = f"{baseline_name}: {format_value(baseline_value)}" if baseline_value else ""
    ratio = f"{value / baseline_value:.2f}×" if baseline_value else ""
    return f"| {workload} | {format_value(value)} {unit} | {baseline} | {ratio} | {target} |"


def main(names: list[str]) -> None:
    if unknown_names := set(names) - set(BENCHMARKS):
        sys.exit(
            f"unknown benchmark {unknown_names.pop()}; the choices are {', '.join(BENCHMARKS)}"
        )
    core_count, memory_bytes, _ = get_local_capacity()
    memory_gib = memory_bytes / 2**30
    print(f"{core_count} cores, {memory_gib:.0f} GiB, Python {platform.python_version()}\n")
    print("| workload | motehelm | baseline | ratio | target |\n|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        function_name, shares_ray = BENCHMARKS[name]
        with cluster.connect_cluster("local") if shares_ray else contextlib.nullcontext():
            for measurement in pkgutil.resolve_name(function_name)():
                print(format_row(measurement), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
