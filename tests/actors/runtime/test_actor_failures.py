"""Killing or stopping actor processes does not change a result."""

import contextlib
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import motehelm

pytestmark = [pytest.mark.usefixtures("ray_running"), pytest.mark.run_last]

TWO_STAGE_SCENARIO = {
    "base": "room",
    "motes": {"rounds": 6000},
    "network": {"loss": 0.2},
    "control": {"episodes": 500, "eval_episodes": 20},
    "faults": [{"kind": "delay", "probability": 0.2, "rounds": 2}],
}


def wait_for_actor(run_future, role, excluded_pids):
    while not run_future.done():
        with contextlib.suppress(FileNotFoundError):
            for actor in json.loads(Path("out/actors.json").read_text()):
                if actor["role"] == role and actor["pid"] not in excluded_pids:
                    return psutil.Process(actor["pid"])
        time.sleep(0.01)
    pytest.fail(f"the run ended with {run_future.result()} before a {role} actor was signalled")


def signal_actors(run_future, roles_and_signals):
    """Send each signal, and wait until its process has ended before sending the next."""
    signalled_pids = set()
    for role, signal_number in roles_and_signals:
        process = wait_for_actor(run_future, role, signalled_pids)
        process.send_signal(signal_number)
        signalled_pids.add(process.pid)
        process.wait(60)


def inject_failures(run_future, stage, coordinator_role, worker_role):
    signal_actors(run_future, [(worker_role, signal.SIGKILL), (coordinator_role, signal.SIGSTOP)])
    while not Path(f"out/checkpoint/{stage}.npz").exists() and not run_future.done():
        time.sleep(0.01)
    signal_actors(run_future, [(coordinator_role, signal.SIGKILL), (worker_role, signal.SIGSTOP)])


def test_run_recovers_from_sigkill_and_sigstop_at_startup_and_after_a_checkpoint():
    expected = motehelm.run(TWO_STAGE_SCENARIO, placement="inline")
    with ThreadPoolExecutor(3) as executor:
        run_future = executor.submit(
            motehelm.run, TWO_STAGE_SCENARIO, placement="packed", workers=2, out="out"
        )
        for injection in [
            executor.submit(inject_failures, run_future, "motes", "network", "network"),
            executor.submit(inject_failures, run_future, "control", "supervisor", "simulator"),
        ]:
            injection.result()
    result = run_future.result()
    assert result.digest == expected.digest
    assert result["recoveries"] >= 4
    assert all(result.table(name).equals(expected.table(name)) for name in expected.tables)
    assert not Path("out/actors.json").exists()


def test_chaos_kills_the_actors_of_a_run_and_of_a_sweep():
    overrides = {"motes.rounds": 300}
    result = motehelm.run("room", set=overrides, placement="packed", chaos=2)
    assert result["recoveries"] == 2
    assert result.digest == motehelm.run("room", set=overrides, placement="inline").digest
    sweep = motehelm.sweep("room", set=overrides, seeds=4, workers=2, chaos=1)
    assert sweep["recoveries"] == 1
    assert sweep.table()["digest"][0].as_py() == result.digest


class FailingLearner(motehelm.Learner):
    def act(self, mote):
        return 1 // (50 - mote.round)


def test_exception_in_a_learner_stops_the_run_with_its_traceback():
    with pytest.raises(
        motehelm.ActorError, match=r"(?s)test_actor_failures.py.*in act.*ZeroDivisionError"
    ):
        motehelm.run("room", learner=FailingLearner, placement="packed")
