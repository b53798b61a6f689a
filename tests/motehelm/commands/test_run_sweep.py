"""`sweep`: its rows, failure isolation and resumption."""

import os
import signal
from pathlib import Path

import pytest

import motehelm
from motehelm.results.summary import flatten_summary

SHORT_RUN = {"motes.rounds": 120, "motes.greedy_rounds": 4, "network.loss": 0.2}
CRASH_SCENARIO = {
    "base": "room",
    "faults": [{"kind": "crash", "name": "c", "share": 0.4, "at": 60, "until": 70}],
}


@pytest.mark.usefixtures("ray_running")
def test_sweep_row_equals_the_summary_of_a_single_run():
    vary = {"motes.learner": ["dvf", "optdrl"], "faults.c.at": [10, 50]}
    study = motehelm.sweep(CRASH_SCENARIO, set=SHORT_RUN, vary=vary, seeds=3, seed=5)
    rows = study.table().to_pylist()
    assert [row["seed"] for row in rows] == [5, 6, 7] * 4
    for row in rows[1::3]:
        overrides = SHORT_RUN | {key: row[key] for key in vary}
        run = motehelm.run(CRASH_SCENARIO, set=overrides, seed=6, placement="inline")
        expected = dict(flatten_summary(run.summary))
        for field in (
            "format",
            "recoveries",
            "motes.placement",
            "motes.regions",
            "motes.mote_rounds_per_s",
        ):
            del expected[field]
        assert {name: row[name] for name in expected} == expected


class RandomlyFailingLearner(motehelm.Learner):
    def act(self, mote):
        if mote.round == 100 and mote.id == "1" and mote.random() < 0.5:
            raise RuntimeError("injected error")
        return 2


def test_exception_in_one_seed_does_not_fail_other_seeds():
    study = motehelm.sweep(
        "room",
        set=SHORT_RUN,
        vary={"motes.learner": ["dvf", RandomlyFailingLearner]},
        seeds=8,
        placement="inline",
    )
    assert 0 < len(study["failed"]) < 8
    assert all("injected error" in run["error"] for run in study["failed"])
    assert study.table()["digest"].null_count == len(study["failed"])


class ProcessKillingLearner(motehelm.Learner):
    def act(self, mote):
        if mote.round == 20 and mote.id == "1" and mote.random() < 0.3:
            os.kill(os.getpid(), signal.SIGKILL)
        return 0


@pytest.mark.usefixtures("ray_running")
def test_seed_that_kills_its_worker_does_not_fail_other_seeds(monkeypatch):
    monkeypatch.setattr("actors.runtime.task_pool.MAX_TASK_ATTEMPTS", 1)
    study = motehelm.sweep(
        "room",
        set={"motes.rounds": 30, "motes.greedy_rounds": 2},
        vary={"motes.learner": [ProcessKillingLearner]},
        seeds=3,
        placement="auto",
        workers=1,
    )
    assert 0 < len(study["failed"]) < 3


def test_sweep_reports_keys_without_effect():
    vary = {"record.every": [1, 3], "network.loss": [0.1, 0.5], "motes.discount": 0.5}
    study = motehelm.sweep("room", set=SHORT_RUN, seeds=2, placement="inline", vary=vary)
    assert study["no_effect"] == ["record.every"]


def test_resumed_sweep_does_not_repeat_finished_runs():
    original = motehelm.sweep("room", set=SHORT_RUN, seeds=4, placement="inline", out="out")
    original_rates = original.table()["motes.mote_rounds_per_s"].to_pylist()
    run_log = Path("out/checkpoint/runs.jsonl")
    lines = run_log.read_text().splitlines(keepends=True)
    run_log.write_text("".join(lines[:2]) + lines[2][:50])
    Path("out/summary.json").unlink()
    resumed = motehelm.resume("out", placement="inline")
    assert resumed["digest"] == original["digest"]
    resumed_rates = resumed.table()["motes.mote_rounds_per_s"].to_pylist()
    pairs = zip(original_rates, resumed_rates, strict=True)
    assert [before == after for before, after in pairs] == [True, True, False, False]
