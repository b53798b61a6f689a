"""Kill and stop the actors of real runs at random times: python -m benchmarks.soak [SIGNAL_COUNT]

A random delay follows each signal, so that some signals arrive during start-up and recovery.
"""

import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.commands import EXECUTABLE

SCENARIO = """
base = "demo"
motes.rounds = 12000
network.loss = 0.2
control.episodes = 1200
faults = [
  {kind = "crash", share = 0.4, fail_rate = 0.01, repair_rate = 0.1},
  {kind = "delay", probability = 0.2, rounds = 2},
  {kind = "shove", probability = 0.1},
]
"""
MAX_SIGNALS_PER_RUN = 20
SIGSTOP_PROBABILITY = 0.3
MAX_DELAY_S = 5.0


def start_run(scenario_path: Path, output_directory: Path, placement: str) -> subprocess.Popen[str]:
    options = ["--json", "--out", output_directory, "--placement", placement]
    command = [EXECUTABLE, "run", scenario_path, *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def signal_random_actor(
    run_pid: int, actor_list_path: Path, rng: random.Random
) -> tuple[str, str] | None:
    """Signal a listed actor if it is a running descendant of `run_pid`. Return (role, signal)."""
    with contextlib.suppress(FileNotFoundError, psutil.Error):
        actors = json.loads(actor_list_path.read_text())
        role = rng.choice(sorted({actor["role"] for actor in actors}))
        pids = [actor["pid"] for actor in actors if actor["role"] == role]
        process = psutil.Process(rng.choice(pids))
        is_running = process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
        if is_running and psutil.Process(run_pid) in process.parents():
            signal_number = signal.SIGSTOP if rng.random() < SIGSTOP_PROBABILITY else signal.SIGKILL
            process.send_signal(signal_number)
            return role, signal_number.name
    return None


def run_soak_test(signal_count: int, directory: Path) -> None:
    scenario_path = directory / "soak.toml"
    scenario_path.write_text(SCENARIO)
    baseline_output, _ = start_run(scenario_path, directory / "baseline", "inline").communicate()
    expected_digest = json.loads(baseline_output)["digest"]
    rng, sent_signals, run_count = random.Random(0), Counter[tuple[str, str]](), 0
    while sent_signals.total() < signal_count:
        run_count += 1
        output_directory = directory / f"run-{run_count}"
        process = start_run(scenario_path, output_directory, ("packed", "process")[run_count % 2])
        signal_limit = min(signal_count, sent_signals.total() + MAX_SIGNALS_PER_RUN)
        while process.poll() is None and sent_signals.total() < signal_limit:
            sent_signal = signal_random_actor(process.pid, output_directory / "actors.json", rng)
            if sent_signal:
                sent_signals[sent_signal] += 1
            time.sleep(rng.uniform(0, MAX_DELAY_S) if sent_signal else 0.1)
        output, _ = process.communicate()
        if process.returncode or (summary := json.loads(output))["digest"] != expected_digest:
            sys.exit(f"run {run_count} did not end with the digest {expected_digest}: {output}")
        print(
            f"run {run_count}: {summary['recoveries']} recoveries, same digest; "
            f"{sent_signals.total()} signals sent in total",
            flush=True,
        )
    for (role, signal_name), count in sorted(sent_signals.items()):
        print(f"{role} {signal_name}: {count}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_soak_test(int(sys.argv[1]) if sys.argv[1:] else 100, Path(temporary_directory))
