"""The time of `status` and `report` on a large run, while it is running."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import motehelm
from benchmarks.commands import EXECUTABLE, measure_median_duration_s
from benchmarks.measurement import REPEAT_COUNT, Measurement

_ROUND_COUNT = 20_000  # more than it can finish while it is measured
_ROUNDS_BEFORE_MEASUREMENT = 500


def benchmark_status(mote_count: int = 100_000) -> Iterator[Measurement]:
    """The run has 20 snapshots of its actions by then, which is as many as a whole run stores."""
    with tempfile.TemporaryDirectory() as directory:
        settings = {
            "motes.count": mote_count,
            "motes.rounds": _ROUND_COUNT,
            "record.actions_every": _ROUNDS_BEFORE_MEASUREMENT // 20,
        }
        options = [f"--set={key}={value}" for key, value in settings.items()]
        command = [EXECUTABLE, "run", "field", *options, "--placement=inline", f"--out={directory}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                while _count_saved_rounds(Path(directory)) < _ROUNDS_BEFORE_MEASUREMENT:
                    if process.poll() is not None:
                        raise RuntimeError(f"the run ended with exit status {process.returncode}")
                    time.sleep(1)
                for name in ("status", "report"):
                    duration_s = measure_median_duration_s(f"{name} {directory}", REPEAT_COUNT)
                    workload = f"motehelm {name}, while {mote_count:,} motes run"
                    yield Measurement(workload, "s", duration_s, target="at most 5")
            finally:
                process.terminate()


def _count_saved_rounds(directory: Path) -> int:
    if not (directory / "checkpoint" / "motes.npz").exists():
        return 0
    return motehelm.load(directory, allow_unfinished=True)["motes"]["rounds"]
