"""The speed-up from one worker to two."""

import tempfile
from collections.abc import Iterator
from functools import partial

import motehelm
from benchmarks.measurement import Measurement, measure_duration_s, measure_medians, run_scenario

LEARNERS = ["independent", "dvf", "optdrl"]
SEED_COUNT = 400


def measure_sweep_rate(worker_count: int) -> float:
    with tempfile.TemporaryDirectory() as output_directory:
        options = {
            "vary": {"motes.learner": LEARNERS},
            "seeds": SEED_COUNT,
            "out": output_directory,
        }
        duration_s = measure_duration_s(
            partial(motehelm.sweep, "room", workers=worker_count, **options)
        )
    return len(LEARNERS) * SEED_COUNT / duration_s


def measure_corridor_rate(overrides: dict[str, int], worker_count: int) -> float:
    summary = run_scenario("corridor-1", overrides, workers=worker_count)
    return summary["control"]["walker_steps_per_s"]


def benchmark_workers() -> Iterator[Measurement]:
    measure_default_batch = partial(measure_corridor_rate, {})
    measure_large_batch = partial(measure_corridor_rate, {"control.batch": 128})
    for workload, unit, measure_rate, target in [
        ("a sweep of the room", "runs/s", measure_sweep_rate, "1.7×"),
        ("corridor-1", "walker-steps/s", measure_default_batch, ""),
        ("corridor-1, batches of 128", "walker-steps/s", measure_large_batch, ""),
    ]:
        rate, baseline_rate = measure_medians(partial(measure_rate, 2), partial(measure_rate, 1))
        yield Measurement(f"{workload}, 2 workers", unit, rate, "1 worker", baseline_rate, target)
