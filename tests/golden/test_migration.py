"""Format 1 directories: which ones continue, which restart, and what can be replayed."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

import motehelm
from motehelm.compatibility import corrections, migration
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.validation import validate_scenario
from motehelm.storage.checkpoint_store import CheckpointStore
from motehelm.storage.checksums import hash_file

DIRECTORY = Path(__file__).parent
STORED = DIRECTORY / "stored/format-1"
CUSTOM = {"motes.learner": "rule.py:Rule"}


def copy_stored(name):
    return shutil.copytree(STORED / name, Path("stored").absolute())


def read_files(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def resume(directory, **options):
    return motehelm.resume(directory, placement="inline", **options)


@pytest.fixture
def loaded_states(monkeypatch):
    states, load_checkpoint = [], CheckpointStore.load_checkpoint

    def record_state(store):
        states.append(load_checkpoint(store))
        return states[-1]

    monkeypatch.setattr(CheckpointStore, "load_checkpoint", record_state)
    return states


@pytest.mark.parametrize("name", ["link-burst", "fault-shove"])
def test_unaffected_run_continues_from_its_checkpoint(name, loaded_states, caplog):
    result = resume(copy_stored(f"interrupted/{name}"))
    assert {state is None for state in loaded_states} == {False}
    assert (result["format"], result.get("restarted_for"), caplog.text) == (2, None, "")


def test_affected_run_restarts_and_keeps_its_earlier_data(loaded_states, caplog):
    directory = copy_stored("interrupted/room")
    checkpoint_files = read_files(directory / "checkpoint")
    result = resume(directory)
    assert {state is None for state in loaded_states} == {True}
    assert "restarts from round 0" in caplog.text
    assert "faults" in result["restarted_for"][0]
    assert read_files(directory / "format-1/checkpoint") == checkpoint_files


def test_sweep_repeats_only_the_affected_variants(monkeypatch):
    directory = copy_stored("finished/sweep")
    stored_speeds = motehelm.load(directory).table()["motes.mote_rounds_per_s"].to_pylist()
    (directory / "summary.json").unlink()
    correction = corrections.Correction("dvf", lambda scenario: scenario.motes.learner == "dvf")
    monkeypatch.setattr(corrections, "CORRECTIONS", [correction])
    result = resume(directory)
    speeds = result.table()["motes.mote_rounds_per_s"].to_pylist()
    assert [speed in stored_speeds for speed in speeds] == [False] * 3 + [True] * 3
    assert result["restarted_for"] == ["dvf"]


@pytest.mark.parametrize("name", ["room", "link-burst", "sweep"])
def test_interrupted_migration_can_be_repeated(name, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    directory = copy_stored(f"interrupted/{name}")
    expected = resume(shutil.copytree(directory, "uninterrupted"))
    with monkeypatch.context() as patch:
        patch.setattr(migration, "write_manifest", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            resume(directory)
    assert resume(directory)["digest"] == expected["digest"]


@pytest.mark.parametrize("pattern", ["motes.npz", "motes-rows/rounds/*1.arrow"])
def test_migration_names_a_truncated_file(pattern):
    (path,) = (copy_stored("interrupted/link-burst") / "checkpoint").glob(pattern)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(motehelm.InputError, match=f"{path.name} is damaged"):
        resume("stored")


def test_summary_lists_code_without_a_stored_checksum():
    learner = runpy.run_path(str(DIRECTORY / "inputs/custom_learner.py"))["InboxLearner"]
    result = resume(copy_stored("interrupted/learner-custom"), code=[learner])
    assert result["unverified_code"] == [result["motes"]["learner"]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"network.battery_j": 5.0}, "battery"),
        ({"motes.positions": "floor.csc"}, "parsing"),
        ({"network.links": "trace.k7"}, "parsing"),
        (CUSTOM | {"motes.silenced": True}, "silenced"),
        (CUSTOM | {"faults": [{"kind": "corrupt"}]}, "corrupted"),
        ({"world.gain": 1e-9}, "optimum"),
        ({"world.kind": "world.py:World"}, "optimum"),
    ],
)
def test_correction_applies_to_its_settings(settings, expected):
    def describe_corrections(overrides):
        scenario = validate_scenario(
            RawScenario.load("room").apply_overrides(overrides).merge_settings()
        )
        matches = corrections.find_corrections(STORED / "interrupted/room", scenario)
        return " ".join(correction.description for correction in matches)

    assert describe_corrections({}) == ""
    assert expected in describe_corrections(settings)


def test_finished_run_is_not_replayed_under_a_corrected_model(monkeypatch):
    directory = copy_stored("finished/sensed-corridor")
    stored_files = read_files(directory)
    assert resume(directory).summary == json.loads((directory / "summary.json").read_text())
    with pytest.raises(
        motehelm.InputError, match=r"cannot be replayed.*corrected \(the CPU energy"
    ):
        motehelm.replay(directory, placement="inline")
    assert read_files(directory) == stored_files
    assert motehelm.export(directory).is_file()
    assert "the model has since been corrected" in motehelm.report(directory).read_text()

    correction = corrections.Correction("radio", lambda scenario: True, changes_trajectories=True)
    monkeypatch.setattr(corrections, "CORRECTIONS", [correction])
    with pytest.raises(motehelm.InputError, match=r"corrected \(radio\)"):
        motehelm.export(directory)
    assert "There is no replay" in motehelm.report(directory).read_text()


def test_setting_that_is_no_longer_valid_is_rejected_before_migration():
    directory = copy_stored("interrupted/link-burst")
    scenario_path = directory / "scenario.toml"
    scenario = scenario_path.read_text()
    scenario_path.write_text(
        scenario.replace('contention = "none"', 'contention = "aloha"\nbackoff_s = 3.0').replace(
            "hops = 1", "hops = 2"
        )
    )
    manifest = json.loads((directory / "manifest.json").read_text())
    manifest["files"]["scenario.toml"] = hash_file(scenario_path)
    (directory / "manifest.json").write_text(json.dumps(manifest))
    stored_files = read_files(directory)
    with pytest.raises(motehelm.InputError, match=r"backoff_s = 3 exceeds.*start a new run"):
        resume(directory)
    assert read_files(directory).items() >= stored_files.items()
