"""A sweep's metrics and curves, and its extension by more seeds."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest
from scipy import stats

import motehelm
from motehelm.execution import batch_executor

SHORT_RUN = {"motes.rounds": 250, "motes.greedy_rounds": 2, "motes.watch_state": 0}
SHORT_CONTROL = {"control.episodes": 3, "control.eval_episodes": 1, "control.max_actions": 2}
TIMING = "motes.mote_rounds_per_s"


def run_sweep(seeds=3, **options):
    options = {"set": SHORT_RUN, "vary": {"network.loss": [0, 0.5]}} | options
    return motehelm.sweep("room", seeds=seeds, **{"placement": "inline"} | options)


def energy_of_mote_3(run):
    motes = run.table("motes")
    return motes.filter(pc.field("mote") == "3")["radio_j"][0]


@pytest.mark.parametrize("placement", ["inline", pytest.param("auto", marks=pytest.mark.ray)])
def test_metric_function_sees_what_a_single_run_stores(placement, request):
    if placement == "auto":
        request.getfixturevalue("ray_running")
    named = {"loss and seed": lambda run: run.scenario["network"]["loss"] + run.scenario["seed"]}
    study = run_sweep(metrics=[energy_of_mote_3, named], placement=placement, workers=1)
    row = study.table().to_pylist()[-1]
    run = motehelm.run("room", set=SHORT_RUN | {"network.loss": 0.5}, seed=2, placement="inline")
    assert (row["energy_of_mote_3"], row["loss and seed"]) == (energy_of_mote_3(run).as_py(), 2.5)
    assert list(study.group_comparison_by_metric()) == ["energy_of_mote_3", "loss and seed"]
    assert study["comparison"][-1]["difference"] == 0.5


def test_metric_without_a_finite_value_counts_as_missing():
    values = [None, np.nan, np.float32(2), 4]
    study = run_sweep(4, vary={}, metrics={"x": lambda run: values[run["seed"]]})
    assert [study["comparison"][0][name] for name in ("runs", "missing", "mean")] == [2, 2, 3]


@pytest.mark.parametrize(
    ("metrics", "expected_message"),
    [
        ("motes.greedy_rewrd", "did you mean motes.greedy_reward"),
        ("motes.learner", "no numeric field motes.learner"),
        ("control.success_rate", "no numeric field control.success_rate"),
        ("counters.retries", "no numeric field counters.retries"),
        ([lambda run: 1], "has no name"),
        ({"seed": len}, "cannot be named 'seed'"),
        ("missing.py:f", "no Python file"),
    ],
)
def test_invalid_metric_is_rejected_before_any_run(metrics, expected_message, monkeypatch):
    monkeypatch.setattr(batch_executor, "run_batch", lambda batch: pytest.fail("a run started"))
    with pytest.raises(motehelm.InputError, match=expected_message):
        run_sweep(metrics=metrics, out="out")
    assert not Path("out").exists()


def test_field_of_any_variant_or_stage_is_accepted():
    faults = [{"kind": "pause", "name": "p", "motes": [1], "at": 200}]
    study = run_sweep(1, vary={"faults": [[], faults]}, metrics="faults.p.reward_lost")
    assert [entry["runs"] for entry in study["comparison"]] == [0, 1]
    shove = SHORT_CONTROL | {"faults": [{"kind": "shove", "name": "s"}]}
    with pytest.raises(motehelm.InputError, match=r"did you mean faults\.s\.fired"):
        motehelm.sweep("corridor-1", set=shove, seeds=1, metrics="faults.s.fird")


def test_failing_metric_stops_the_sweep_and_keeps_finished_runs():
    with pytest.raises(motehelm.InputError, match=r"seed 1: ZeroDivisionError.*line \d+.*are kept"):
        run_sweep(vary={}, metrics={"x": lambda run: 1 / (run["seed"] - 1)}, out="out")
    with pytest.raises(motehelm.InputError, match="x is a metric function"):
        motehelm.resume("out")
    corrected = {"x": lambda run: None}
    with pytest.raises(motehelm.InputError, match="metric x changed"):
        motehelm.resume("out", metrics=corrected)
    study = motehelm.resume("out", metrics=corrected, allow_code_change=True, placement="inline")
    assert study.table()["x"].to_pylist() == [-1, None, 1]
    assert study["changed_code"] == ["metric x"]


def test_curves_are_bin_means_with_students_interval_over_seeds():
    study = run_sweep(vary={})
    rewards = np.array(
        [
            motehelm.run("room", set=SHORT_RUN, seed=seed, placement="inline").table("rounds")[
                "reward"
            ]
            for seed in range(3)
        ]
    )
    is_reward = pc.field("curve") == "rounds.reward"
    curve = study.table("curves").filter(is_reward & (pc.field("seed") == 1))
    assert curve["x"].to_pylist() == [*range(3, 250, 3), 250]
    expected = [*rewards[1, :249].reshape(-1, 3).mean(axis=1), rewards[1, 249]]
    assert curve["value"].to_pylist() == pytest.approx(expected)
    point, samples = study.table("mean_curves").filter(is_reward).to_pylist()[5], rewards[:, 15:18]
    interval = stats.ttest_1samp(samples.mean(axis=1), 0).confidence_interval()
    assert (point["x"], point["runs"], point["mean"]) == (18, 3, pytest.approx(samples.mean()))
    assert (point["low"], point["high"]) == pytest.approx(interval)


@pytest.mark.parametrize(
    ("settings", "expected_unit"),
    [({}, "episode"), ({"control.budget_walker_steps": 10**9}, "walker-step")],
)
def test_control_curve_has_the_learning_episodes(settings, expected_unit):
    study = motehelm.sweep("corridor-1", set=SHORT_CONTROL | settings, seeds=1, placement="inline")
    rows = study.table("mean_curves").to_pylist()
    assert {row["curve"] for row in rows} == {"episodes.success", "episodes.actions"}
    assert {(row["x_unit"], row["low"]) for row in rows} == {(expected_unit, None)}


def test_extended_sweep_equals_a_whole_one_and_repeats_no_run():
    whole = run_sweep(5, metrics=energy_of_mote_3, seed=7)
    timings = run_sweep(2, metrics=energy_of_mote_3, seed=7, out="out").table()[TIMING].to_pylist()
    extended = motehelm.resume("out", seeds=5, metrics=energy_of_mote_3, placement="inline")
    assert extended.summary == whole.summary == motehelm.resume("out", seeds=5).summary
    assert extended.table().drop_columns(TIMING) == whole.table().drop_columns(TIMING)
    assert all(extended.table(name) == whole.table(name) for name in ("curves", "mean_curves"))
    assert extended.table()[TIMING].take([0, 1, 5, 6]).to_pylist() == timings


def test_rejected_extension_leaves_the_sweep_finished(run_room):
    study = run_sweep(2, metrics=energy_of_mote_3, out="out")
    for options, expected_message in (
        ({"seeds": 1}, "at least the sweep's 2"),
        ({"seeds": 10**6}, "too many"),
        ({"seeds": 3}, "is a metric function"),
        ({"seeds": 3, "metrics": {"energy_of_mote_3": len}}, "changed after"),
    ):
        with pytest.raises(motehelm.InputError, match=expected_message):
            motehelm.resume("out", **options)
        assert motehelm.resume("out").summary == study.summary
    with pytest.raises(motehelm.InputError, match="is a single run"):
        motehelm.resume(run_room().folder, seeds=3)


def test_unfinished_sweep_is_read_without_changing_it():
    finished = run_sweep(out="out")
    log_path = Path("out/checkpoint/runs.jsonl")
    lines = log_path.read_bytes().splitlines(keepends=True)
    log_path.write_bytes(content := b"".join(lines[:3]) + lines[3][:40])
    Path("out/summary.json").unlink()
    study = motehelm.load("out", allow_unfinished=True)
    assert (study.is_finished, study["digest"], study["runs"]) == (False, None, 3)
    assert "runs 3 of 6" in study.describe_progress()
    assert study["comparison"][0] == finished["comparison"][0]
    assert study.table("mean_curves") == finished.table("mean_curves").filter(
        pc.field("variant") == 0
    )
    assert log_path.read_bytes() == content


def test_shrink_takes_a_function_of_a_run():
    faults = [
        {"kind": "pause", "name": name, "motes": [mote], "at": 5}
        for mote, name in enumerate("ab", 2)
    ]
    options = {"set": {"motes.rounds": 20, "faults": faults}, "placement": "inline", "narrow": 0}

    def rounds_up(run):
        return run.table("motes")["rounds_up"][2].as_py()

    for arguments in (
        {"fails": "rounds_up < 20", "metrics": rounds_up},
        {"fails": lambda run: rounds_up(run) < 20},
    ):
        result = motehelm.shrink("room", **arguments, **options)
        assert [fault["name"] for fault in result["faults"]] == ["b"]
