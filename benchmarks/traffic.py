"""Data collection at scale, compared with `field`, and on two regions compared with one."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.measurement import Measurement, measure_medians, run_scenario

MOTES_PER_SINK = 100
RATE_UNIT = "mote-rounds/s"


def _measure_rate(scenario: str, settings: dict[str, Any], region_count: int) -> float:
    settings = settings | {"motes.greedy_rounds": 2}
    summary = run_scenario(scenario, settings, placement="packed", workers=region_count)
    return summary["motes"]["mote_rounds_per_s"]


def benchmark_traffic(mote_count: int = 100_000, round_count: int = 150) -> Iterator[Measurement]:
    size = {"motes.count": mote_count, "motes.rounds": round_count}
    collection = size | {"world.sink_count": mote_count // MOTES_PER_SINK}
    rate, single_rate, field_rate = measure_medians(
        partial(_measure_rate, "collection", collection, 2),
        partial(_measure_rate, "collection", collection, 1),
        partial(_measure_rate, "field", size, 2),
    )
    workload = f"collection, {mote_count:,} motes, {MOTES_PER_SINK} for each sink"
    yield Measurement(workload, RATE_UNIT, rate, "field", field_rate, "0.25×")
    yield Measurement(workload, RATE_UNIT, rate, "one region", single_rate, "1.7×")
