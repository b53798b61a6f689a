"""The wall-clock time and total memory of complete commands, each with its own Ray."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.measurement import Measurement, measure_duration_s

EXECUTABLE = str(Path(sys.executable).with_name("motehelm"))


class CommandProfile(NamedTuple):
    summary: dict[str, Any]
    duration_s: float
    peak_memory_gb: float


def profile_command(arguments: str, executable: Sequence[str] = (EXECUTABLE,)) -> CommandProfile:
    """Memory is the proportional set size of the process tree, which counts shared pages once."""
    with tempfile.TemporaryDirectory() as output_directory:
        start_time, peak_bytes = time.perf_counter(), 0
        command = psutil.Popen(
            [*executable, *arguments.split(), "--out", output_directory], stdout=subprocess.DEVNULL
        )
        while command.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes = [command, *command.children(recursive=True)]
                total_bytes = sum(process.memory_full_info().pss for process in processes)
                peak_bytes = max(peak_bytes, total_bytes)
            with contextlib.suppress(psutil.TimeoutExpired):  # reading page tables takes CPU time
                command.wait(max(0.5, len(processes) / 25, peak_bytes / 3e9))
        duration_s = time.perf_counter() - start_time
        summary = json.loads(Path(output_directory, "summary.json").read_text())
        return CommandProfile(summary, duration_s, peak_bytes / 1e9)


def measure_median_duration_s(arguments: str, repeat_count: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        command = [EXECUTABLE, *arguments.split()]
        run_command = partial(
            subprocess.run, command, cwd=directory, capture_output=True, check=True
        )
        return statistics.median(measure_duration_s(run_command) for _ in range(repeat_count))


def benchmark_commands() -> Iterator[Measurement]:
    for arguments, repeat_count, target_s in [
        ("--help", 5, 0.3),
        ("run room --placement inline", 5, 3),
        ("run demo", 3, 45),
        ("sweep room --vary motes.learner=independent,dvf,optdrl --seeds 100", 3, 45),
    ]:
        duration_s = measure_median_duration_s(arguments, repeat_count)
        yield Measurement(f"motehelm {arguments}", "s", duration_s, target=f"at most {target_s}")


def profile_field(
    mote_count: int, round_count: int, options: str = "", executable: Sequence[str] = (EXECUTABLE,)
) -> CommandProfile:
    overrides = f"--set motes.count={mote_count} --set motes.rounds={round_count}"
    return profile_command(f"run field {overrides} {options}", executable)


def benchmark_size() -> Iterator[Measurement]:
    small_run, large_run = (
        profile_field(10_000, 5000),
        profile_field(1_000_000, 50, "--set motes.greedy_rounds=2"),
    )
    small_rate, large_rate = (
        profile.summary["motes"]["mote_rounds_per_s"] for profile in (small_run, large_run)
    )
    yield Measurement(
        "1,000,000 motes", "mote-rounds/s", large_rate, "10,000 motes", small_rate, "0.5×"
    )
    overhead_s = profile_field(1_000_000, 1, "--set motes.greedy_rounds=2").duration_s
    yield Measurement(
        "1,000,000 motes: set-up, one round, saving", "s", overhead_s, target="at most 30"
    )
    yield Measurement(
        "10,000 motes, 20,000 rounds: memory",
        "GB",
        profile_field(10_000, 20_000).peak_memory_gb,
        "5,000 rounds",
        small_run.peak_memory_gb,
    )
    process_run = profile_field(100, 200, "--placement process")
    yield Measurement("100 processes, 200 rounds: total time", "s", process_run.duration_s)
    yield Measurement("100 processes: memory", "GB", process_run.peak_memory_gb)
