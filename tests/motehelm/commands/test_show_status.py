"""`status`, and the result and report of an unfinished run."""

import json
import shutil
from pathlib import Path

import pyarrow.compute as pc
import pytest

import motehelm
from motehelm.cli.app import app
from motehelm.storage.actor_list import ActorListFile
from motehelm.storage.checkpoint_store import CheckpointStore
from motehelm.storage.progress_file import StageProgress, write_progress
from motehelm.storage.run_directory import lock_directory

LEARNER_SOURCE = """import motehelm
class Counting(motehelm.Learner):
    def act(self, mote):
        mote.increment_counter("acts")
        mote.log("round", mote.round)
        return 1
    def talk(self, mote):
        mote.send(1)
"""
FAULT_SETTINGS = {
    "motes.rounds": 12,
    "motes.greedy_rounds": 2,
    "record.actions_every": 1,
    "faults": [{"kind": "pause", "motes": [2], "at": 1}],
}


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def print_status(capsys, *options):
    app(["status", "out", *options], standalone_mode=False)
    return capsys.readouterr().out


def test_unfinished_run_equals_a_run_of_that_length_and_needs_no_code(create_interrupted_run):
    Path("counting.py").write_text(LEARNER_SOURCE)
    settings = FAULT_SETTINGS | {"motes.learner": "counting.py:Counting"}
    create_interrupted_run(set=settings)
    short = motehelm.run("room", set=settings | {"motes.rounds": 3}, placement="inline")
    Path("counting.py").unlink()
    files = read_files("out")
    run, status = motehelm.load("out", allow_unfinished=True), motehelm.status("out")
    assert read_files("out") == files
    assert (run.is_finished, run.digest, run["motes"]["greedy_reward"]) == (False, None, None)
    assert (run["network"], run["counters"]) == (short["network"], short["counters"])
    assert run.tables == ["actions", "faults", "logs", "motes", "rounds"]
    assert all(run.table(name) == short.table(name) for name in run.tables)
    assert (status["state"], status["stages"]["motes"]["completed"]) == ("interrupted", 3)
    assert status["metrics"]["rounds.reward"] == pc.mean(short.table("rounds")["reward"]).as_py()
    assert (status["metrics"]["counters.acts"], status["metrics"]["logs.round.last"]) == (13, 2)
    assert "rounds 3 of 12" in motehelm.report("out").read_text()
    with pytest.raises(motehelm.InputError, match="is not finished"):
        motehelm.load("out")


def test_running_run_is_read_without_changing_its_result(run_with_callback, run_room, capsys):
    outputs = []

    def inspect_run():
        actor = {"role": "mote", "pid": 4321, "node": "n", "address": "127.0.0.1"}
        ActorListFile(Path("out")).update_actors("motes", [actor])
        shutil.copytree("out", "killed")
        outputs.append(json.loads(print_status(capsys, "--json")))
        motehelm.report("out")

    assert run_with_callback(inspect_run).digest == run_room().digest
    assert (outputs[0]["state"], outputs[0]["actors"][0]["pid"]) == ("running", 4321)
    assert "is finished" in print_status(capsys)
    write_progress(Path("killed"), {"motes": StageProgress("rounds", 9, 12, 2.0, 1.5)})
    killed = motehelm.status("killed")
    assert (killed["state"], killed["actors"]) == ("interrupted", [])
    assert [killed["stages"]["motes"][name] for name in ("completed", "rate_per_s")] == [3, None]


def test_live_progress_replaces_that_of_the_checkpoint(create_interrupted_run, capsys):
    create_interrupted_run()
    assert "motehelm resume" in print_status(capsys)
    with lock_directory(Path("out")):
        write_progress(Path("out"), {"motes": StageProgress("rounds", 9, 12, 0.5, 6)})
        assert "rounds 9 of 12 (75%), 30 a minute, 0:00:06 left" in print_status(capsys)


def test_every_checkpoint_of_a_run_with_several_stages_can_be_read(monkeypatch):
    save_checkpoint, phases = CheckpointStore.save_checkpoint, {}

    def save_and_read(store, parts):
        if not phases:
            assert motehelm.load("out", allow_unfinished=True).tables == []
            motehelm.report("out")
        save_checkpoint(store, parts)
        stages = motehelm.status("out")["stages"]
        (name, stage), *_ = (item for item in stages.items() if not item[1]["finished"])
        if (name, stage["phase"]) not in phases:
            phases[name, stage["phase"]] = motehelm.report("out")

    monkeypatch.setattr("actors.runtime.driver.TIME_SLICE_S", 0)
    monkeypatch.setattr("actors.runtime.driver.CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr("actors.runtime.driver.MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    monkeypatch.setattr(CheckpointStore, "save_checkpoint", save_and_read)
    settings = {
        **{"motes.rounds": 2, "sensing.calibration_actions": 32, "control.max_actions": 2},
        **{"control.episodes": 2, "control.eval_episodes": 2, "control.batch": 1},
    }
    motehelm.run("sensed-corridor", set=settings, out="out", placement="inline")
    assert [phase for _, phase in phases] == ["rounds", "actions", "learning", "evaluation"]


@pytest.mark.parametrize("name", ["motes.npz", "motes-rows/rounds/000000003.arrow"])
def test_damaged_checkpoint_is_reported(create_interrupted_run, name):
    create_interrupted_run()
    Path("out/checkpoint", name).write_bytes(b"damaged")
    with pytest.raises(motehelm.InputError, match=f"{name} is damaged"):
        motehelm.status("out")


def test_status_of_a_sweep_compares_its_finished_runs(capsys):
    motehelm.sweep("room", set={"motes.rounds": 5}, seeds=3, out="out", placement="inline")
    log_path = Path("out/checkpoint/runs.jsonl")
    Path("out/summary.json").unlink()
    for run_count in (2, 0):
        log_path.write_text("".join(log_path.read_text().splitlines(keepends=True)[:run_count]))
        text = print_status(capsys)
        assert f"runs {run_count} of 3" in text
        assert ("motes.greedy_reward" in text) == (run_count > 0)
        assert f"runs {run_count} of 3" in motehelm.report("out").read_text()
