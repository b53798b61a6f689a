"""Regions, compared with `inline`, with the machine's limit, and with the last release."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.commands import EXECUTABLE, profile_field
from benchmarks.measurement import Measurement, measure_medians

RELEASE, RELEASE_COMMIT = "0.1.0", "e27c714"
REPOSITORY = Path(__file__).parents[1]
NO_EVALUATION = "--set motes.greedy_rounds=2"
RATE_UNIT = "mote-rounds/s"


@contextlib.contextmanager
def check_out_release() -> Iterator[list[str]]:
    """Yield the command line of the last release, with its kernels compiled."""
    with tempfile.TemporaryDirectory() as directory:
        archive = Path(directory, "release.tar")
        subprocess.run(
            ["git", "archive", "-o", archive, RELEASE_COMMIT], cwd=REPOSITORY, check=True
        )
        shutil.unpack_archive(archive, directory)
        script = "from motehelm.cli import main; main()"
        executable = ["env", f"PYTHONPATH={directory}", sys.executable, "-P", "-c", script]
        measure_rate(1000, 50, "--placement packed --workers 2", executable)
        yield executable


def measure_rate(
    mote_count: int, round_count: int, options: str, executable: Sequence[str] = (EXECUTABLE,)
) -> float:
    profile = profile_field(mote_count, round_count, f"{NO_EVALUATION} {options}", executable)
    return profile.summary["motes"]["mote_rounds_per_s"]


def measure_machine_limit(mote_count: int, round_count: int) -> float:
    """The total rate of two concurrent, independent runs of half the size."""
    measure_half = partial(measure_rate, mote_count // 2, round_count)
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(measure_half, ["--placement inline"] * 2))


def benchmark_region_speed() -> Iterator[Measurement]:
    with check_out_release() as release:
        for mote_count, round_count in ((100_000, 300), (1_000_000, 50)):
            measure_packed = partial(measure_rate, mote_count, round_count, "--placement packed")
            rate, release_rate, limit_rate = measure_medians(
                measure_packed,
                partial(measure_packed, release),
                partial(measure_machine_limit, mote_count, round_count),
            )
            workload = f"field, {mote_count:,} motes"
            yield Measurement(workload, RATE_UNIT, rate, RELEASE, release_rate, "2×")
            yield Measurement(workload, RATE_UNIT, rate, "two half-size runs", limit_rate, "0.9×")


def _compare_with_inline(mote_count: int, round_count: int, options: str = "") -> list[float]:
    return measure_medians(
        *(
            partial(measure_rate, mote_count, round_count, f"--placement {placement} {options}")
            for placement in ("packed", "inline")
        )
    )


def benchmark_python_learner() -> Iterator[Measurement]:
    learner_option = f"--set motes.learner={REPOSITORY}/examples/neighbourly.py:Neighbourly"
    rate, inline_rate = _compare_with_inline(10_000, 100, learner_option)
    yield Measurement(
        "a Python learner, 10,000 motes", RATE_UNIT, rate, "inline", inline_rate, "1.7×"
    )


def benchmark_small_networks() -> Iterator[Measurement]:
    for mote_count, round_count in ((100, 20_000), (1000, 8000), (5000, 2000)):
        rate, inline_rate = _compare_with_inline(mote_count, round_count)
        yield Measurement(
            f"field, {mote_count:,} motes", RATE_UNIT, rate, "inline", inline_rate, "0.9×"
        )


def benchmark_region_scaling() -> Iterator[Measurement]:
    """CPU time does not depend on the number of cores, so it predicts a larger machine."""
    round_count, workload = 50, "1,000,000 motes"
    (single,), pair, regions = (
        profile_field(1_000_000, round_count, f"{NO_EVALUATION} --workers {count}").summary[
            "actors"
        ]
        for count in (1, 2, 16)
    )
    busiest_cpu_s = max(region["step_cpu_s"] for region in regions)
    yield Measurement(
        f"{workload}: one region",
        "CPU s",
        single["step_cpu_s"],
        "the busiest of 16",
        busiest_cpu_s,
        "12×",
    )
    byte_count = max(region["boundary_bytes"] for region in regions) / round_count
    yield Measurement(f"{workload}: most sent by one of 16 regions", "bytes/round", byte_count)
    wait_s = sum(region["boundary_wait_s"] for region in pair) / len(pair) / round_count
    yield Measurement(f"{workload}: mean wait of 2 regions", "ms/round", 1000 * wait_s)


def benchmark_region_size() -> Iterator[Measurement]:
    with check_out_release() as release:
        run, release_run = profile_field(1_000_000, 50), profile_field(1_000_000, 50, "", release)
    workload = "1,000,000 motes, 50 rounds"
    yield Measurement(
        f"{workload}: total time",
        "s",
        run.duration_s,
        RELEASE,
        release_run.duration_s,
        "at most 0.5×",
    )
    yield Measurement(
        f"{workload}: memory",
        "GB",
        run.peak_memory_gb,
        RELEASE,
        release_run.peak_memory_gb,
        "at most 2.5 GB",
    )
    run, workload = profile_field(10_000_000, 20, NO_EVALUATION), "10,000,000 motes, 20 rounds"
    yield Measurement(f"{workload}: total time", "s", run.duration_s)
    yield Measurement(f"{workload}: memory", "GB", run.peak_memory_gb, target="at most 20 GB")
