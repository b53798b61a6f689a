"""Counters and logged values of learners and worlds, as summary fields and as metrics."""

import math

import pyarrow as pa
import pytest

import motehelm
from actors.counters import Counters, summarise_counters
from actors.runtime import driver
from motehelm.results.log_summary import summarise_logs
from motehelm.results.summary import flatten_summary
from motehelm.storage.checkpoint_store import CheckpointStore

SHORT_RUN = {"motes.rounds": 12, "motes.greedy_rounds": 2}


class CountingLearner(motehelm.Learner):
    def start(self, mote):
        mote.increment_counter("starts")

    def act(self, mote):
        mote.increment_counter("acts")
        mote.increment_counter("noise", mote.random())
        mote.log("round", mote.round + mote.random() / 1000)
        if mote.id == "4" and mote.round == 2 and mote.random() < 0.5:
            mote.increment_counter("rare/counts", True)
        return 1


class CountingWorld(motehelm.World):
    def start(self, scene):
        scene.log("level", 100)

    def step(self, scene, actions):
        scene.increment_counter("acts", 1000)
        scene.log("level", scene.round)
        return [0] * len(actions), [0.0] * len(actions)


COUNTING_RUN = SHORT_RUN | {"motes.learner": CountingLearner, "world.kind": CountingWorld}


def get_custom_fields(fields):
    return {name: value for name, value in fields if name.startswith(("counters.", "logs."))}


def test_summary_has_the_totals_of_learning_rounds():
    run = motehelm.run("room", set=COUNTING_RUN, placement="inline")
    assert (run["counters"]["starts"], run["counters"]["acts"]) == (5, 12 * 5 + 12 * 1000)
    assert run["logs"]["level"] == {"count": 13, "mean": 166 / 13, "last": 11, "min": 0, "max": 100}
    assert run["logs"]["round"]["last"] == pytest.approx(11, abs=0.001)
    assert run.table("logs")["mote"][:8].to_pylist() == [None, None, *"12345", None]


def test_resumed_run_has_the_same_fields_and_logs(create_interrupted_run):
    create_interrupted_run(set=COUNTING_RUN)
    resumed = motehelm.resume("out", code=[CountingLearner, CountingWorld], placement="inline")
    whole = motehelm.run("room", set=COUNTING_RUN, placement="inline")
    assert (resumed["counters"], resumed["logs"]) == (whole["counters"], whole["logs"])
    assert resumed.table("logs") == whole.table("logs")


@pytest.mark.usefixtures("ray_running")
@pytest.mark.parametrize(
    "options", [{"placement": "process"}, {"placement": "packed", "workers": 2}]
)
def test_fields_do_not_depend_on_the_placement(options, create_interrupted_run, monkeypatch):
    settings = SHORT_RUN | {"motes.learner": CountingLearner}
    runs = (motehelm.run("room", set=settings, seed=seed, placement="inline") for seed in range(20))
    whole = next(run for run in runs if "rare/counts" in run["counters"])
    create_interrupted_run(set=settings, seed=whole["seed"])
    save_checkpoint, snapshots = CheckpointStore.save_checkpoint, []

    def save_and_load(store, parts):
        save_checkpoint(store, parts)
        snapshots.append(motehelm.load("out", allow_unfinished=True))

    monkeypatch.setattr(CheckpointStore, "save_checkpoint", save_and_load)
    monkeypatch.setattr(driver, "CHECKPOINT_INTERVAL_S", math.inf)  # only the final checkpoint
    resumed = motehelm.resume("out", code=[CountingLearner], **options)
    assert (resumed["counters"], resumed["logs"]) == (whole["counters"], whole["logs"])
    (snapshot,) = snapshots
    assert (snapshot["counters"], snapshot["network"]) == (whole["counters"], whole["network"])
    assert all(snapshot.table(name) == whole.table(name) for name in snapshot.tables)


def test_sweep_rows_equal_single_runs_and_an_unused_counter_is_zero():
    study = motehelm.sweep("room", set=COUNTING_RUN, seeds=6, placement="inline")
    for row in study.table().to_pylist():
        run = motehelm.run("room", set=COUNTING_RUN, seed=row["seed"], placement="inline")
        expected = {"counters.rare/counts": 0} | get_custom_fields(flatten_summary(run.summary))
        assert get_custom_fields(row.items()) == expected
    (entry,) = study.group_comparison_by_metric()["counters.rare/counts"]
    assert entry["runs"] == 6
    assert 0 < entry["mean"] < 1
    assert "logs.level" in study.table("mean_curves")["curve"].to_pylist()


def test_shrink_uses_a_counter_and_rejects_one_that_no_run_has():
    crash = {"kind": "crash", "motes": [2], "at": 3, "until": 5}
    faults = [
        crash | {"name": "kept"},
        crash | {"name": "reset", "keep_tables": False, "motes": [3]},
    ]
    options = {"set": COUNTING_RUN | {"faults": faults}, "placement": "inline", "narrow": 0}
    result = motehelm.shrink("room", fails="counters.starts > 5", **options)
    assert [fault["name"] for fault in result["faults"]] == ["reset"]
    with pytest.raises(motehelm.InputError, match=r"did you mean counters\.starts"):
        motehelm.shrink("room", fails="counters.strats < 1", **options)
    with pytest.raises(motehelm.InputError, match=r"as in logs\.round\.mean"):
        motehelm.shrink("room", fails="logs.round < 1", **options)


def test_array_counters_are_summed_exactly_and_reject_invalid_input():
    counters = Counters(3)
    counters.add_amounts("x", [1e20, 0.5, -1e20])
    counters.add_amounts("huge", 1e308)
    assert summarise_counters([counters.get_totals(0, 3)]) == {"huge": None, "x": 0.5}
    for name, amount in (("", 1), (3, 1), ("x", float("nan"))):
        with pytest.raises(ValueError, match="must be"):
            counters.add_amount(name, 0, amount)


@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_log_statistics_do_not_depend_on_batches_and_are_valid_json(batch_size):
    values = [0.1, 0.2, float("inf"), 0.3, 0.5]
    table = pa.table({"round": [0, 0, 1, 1, 1], "name": list("aabaa"), "value": values})
    assert summarise_logs(table.to_batches(batch_size)) == {
        "a": {"count": 4, "mean": (0.1 + 0.2 + 0.3 + 0.5) / 4, "last": 0.4, "min": 0.1, "max": 0.5},
        "b": {"count": 1, "mean": None, "last": None, "min": None, "max": None},
    }
