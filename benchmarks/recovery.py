"""The time that one actor failure adds to a run of `room`."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import EXECUTABLE
from benchmarks.measurement import Measurement

DELAY_AFTER_CHECKPOINT_S = 1.5


def measure_remaining_time_s(role: str | None = None, signal_number: int = signal.SIGKILL) -> float:
    """Return the time from signalling an actor with `role`, if given, to the end of the run."""
    with tempfile.TemporaryDirectory() as directory:
        command = [EXECUTABLE, "run", "room", "--out", directory]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None and not Path(directory, "checkpoint", "motes.npz").exists():
            time.sleep(0.05)
        time.sleep(DELAY_AFTER_CHECKPOINT_S)
        start_time = time.perf_counter()
        actors = json.loads(Path(directory, "actors.json").read_text())
        if role:
            os.kill(next(actor["pid"] for actor in actors if actor["role"] == role), signal_number)
        process.wait()
        assert json.loads(Path(directory, "summary.json").read_text())["recoveries"] == bool(role)
        return time.perf_counter() - start_time


def benchmark_recovery() -> Iterator[Measurement]:
    baseline_s = measure_remaining_time_s()
    for role in ("mote", "network"):
        for signal_number, target in ((signal.SIGKILL, "under 10"), (signal.SIGSTOP, "under 20")):
            added_s = measure_remaining_time_s(role, signal_number) - baseline_s
            workload = f"{signal_number.name} of a {role} actor: added time"
            yield Measurement(workload, "s", added_s, target=target)
