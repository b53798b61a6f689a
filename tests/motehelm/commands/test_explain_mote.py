"""`explain`: its agreement with a run's tables, and the directories and code that it accepts."""

import json
from collections import Counter
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import motehelm
from motehelm.cli.app import app

SHORT_RUN = {"motes.rounds": 40, "motes.greedy_rounds": 4}
RECORDED = SHORT_RUN | {"record.trace": True, "record.actions_every": 1, "record.every": 1}
FAULTS = [
    {"kind": "lie", "name": "liar", "mode": "invert", "motes": [2], "at": 10},
    {"kind": "stuck-lamp", "name": "stuck", "motes": [1], "action": 1, "at": 20, "until": 25},
    {"kind": "noisy-sensor", "name": "noise", "motes": [1], "at": 25, "until": 30},
    {"kind": "pause", "name": "pause", "motes": [1], "at": 30, "until": 33},
    {"kind": "delay", "name": "delay", "motes": [3], "probability": 0.5, "rounds": 2, "until": 30},
    {"kind": "corrupt", "name": "corrupt", "motes": [4], "probability": 0.5, "direction": "out"},
]
LEARNER_SOURCE = """
import motehelm

class Fixed(motehelm.Learner):
    def act(self, mote):
        mote.log("state", mote.state)
        return mote.choose([0.0, 2.0, 1.0])

    def talk(self, mote):
        mote.send({"id": mote.id, 1: b"\\x1b"}, to=1 + int(mote.id) % 5)
"""
ROOT = Path(__file__).parents[3]


def run_room(overrides):
    return motehelm.run("room", set=RECORDED | overrides, placement="inline")


def test_rounds_agree_with_the_tables_of_the_run():
    run = run_room({"faults": FAULTS, "network.loss": 0.2, "network.battery_j": 50})
    explanation = motehelm.explain(run.folder, mote=1, round=39, last=35)
    records = explanation["rounds"]
    assert [record["round"] for record in records] == list(range(5, 40))
    assert explanation["verified_rounds"] == 40
    actions = run.table("actions").to_pandas().query("mote == '1' and round >= 5").action
    assert [record["applied_action"] for record in records] == actions.tolist()
    trace = run.table("trace").to_pandas().query("receiver == '1' and 5 <= round < 40")
    assert Counter(
        (record["round"], message["sender"], message["fate"])
        for record in records
        for message in record["received"]
    ) == Counter(zip(trace["round"], trace.sender, trace.fate, strict=True))

    def select_rounds(condition):
        return [record["round"] for record in records if condition(record)]

    assert select_rounds(lambda record: record["faults"] == ["stuck"]) == list(range(20, 25))
    assert select_rounds(lambda record: not record["active"]) == [30, 31, 32]
    assert select_rounds(lambda record: record["sensed"] != record["actual"]) == list(range(25, 33))
    batteries_j = [record["battery_j"] for record in records]
    assert 50 > batteries_j[0] > batteries_j[10] > batteries_j[-1]
    received = [message for record in records for message in record["received"]]
    assert {message["sender"] for message in received if message["altered"]} == {"2"}
    assert {message["sender"] for message in received if message["corrupted"]} == {"4"}
    assert {message["sender"] for message in received if message["age_rounds"]} == {"3"}
    text = str(explanation)
    for phrase in ("altered from", "cause: loss", "delayed by 2", "a fault applied", "not running"):
        assert phrase in text


@pytest.mark.parametrize("learner", ["dvf", "optdrl", "max-plus", "coverage", "robust-coverage"])
def test_mote_explores_only_while_it_learns(learner):
    overrides = {"motes.learner": learner, "motes.rounds": 200, "motes.greedy_rounds": 30}
    run = run_room(overrides)
    records = motehelm.explain(run.folder, mote=3, round=229, last=230)["rounds"]
    assert any(record["explored"] for record in records[:200])
    assert not any(record["explored"] or record["learning"] for record in records[200:])
    assert records[-1]["applied_action"] == run["motes"]["greedy_actions"][2]
    assert all(record["action"] == record["applied_action"] for record in records)


def test_custom_code_runs_only_if_it_is_named_and_unchanged(capsys):
    Path("own.py").write_text(LEARNER_SOURCE)
    directory = str(run_room({"motes.learner": "own.py:Fixed"}).folder)
    arguments = ["--mote", "2", "--round", "30", "--last", "31", "--code", "own.py:Fixed", "--json"]
    app(["explain", directory, *arguments], standalone_mode=False)
    for record in json.loads(capsys.readouterr().out)["rounds"]:
        assert record["action_values"] == [0, 2, 1]
        assert record["explored"] == (record["action"] != 1)
        assert [message["to"] for message in record["sent"]] == ["3"]
        assert [message["payload"]["id"] for message in record["received"]] == ["1"]
        assert [log["name"] for log in record["logs"]] == ["state"]
    Path("own.py").write_text(LEARNER_SOURCE + "\nopen('imported', 'w').close()\n")
    with pytest.raises(motehelm.InputError, match=r"explain runs only if .* --code FILE\.py:Fixed"):
        motehelm.explain(directory, mote=2, round=3)
    assert not Path("imported").exists()
    with pytest.raises(motehelm.InputError, match="changed after the run"):
        motehelm.explain(directory, mote=2, round=3, code=["own.py:Fixed"])


def test_sweep_and_shrink_directories_give_the_rounds_of_their_run():
    overrides = SHORT_RUN | {"faults": [{"kind": "crash", "name": "c", "motes": [2], "at": 9}]}
    options = {"set": overrides, "placement": "inline"}
    study = motehelm.sweep("room", vary={"network.loss": [0, 0.5]}, seeds=2, **options)
    options["set"] = overrides | {"network.loss": 0.5}
    shrunk = motehelm.shrink("room", fails="faults.c.fired > 0", narrow=0, seed=1, **options)
    run, position = motehelm.run("room", seed=1, **options), {"mote": 1, "round": 12}
    expected = motehelm.explain(run.folder, **position)["rounds"]
    assert motehelm.explain(study.folder, variant=1, seed=1, **position)["rounds"] == expected
    assert motehelm.explain(shrunk.folder, **position)["rounds"] == expected
    with pytest.raises(
        motehelm.InputError, match=r"--variant must be .* 0 to 1, but it is missing"
    ):
        motehelm.explain(study.folder, **position)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"mote": 6}, "--mote: there is no mote 6"),
        ({"round": 44}, "--round must be an integer from 0 to 43"),
        ({"last": 0}, "--last must be an integer of at least 1"),
        ({"seed": 1}, "select a run of a sweep"),
    ],
)
def test_invalid_argument_is_rejected(arguments, expected_message):
    with pytest.raises(motehelm.InputError, match=expected_message):
        motehelm.explain(run_room({}).folder, **{"mote": 1, "round": 3} | arguments)


def test_replay_that_differs_from_the_record_is_rejected():
    run = run_room({})
    rounds = run.table("rounds")
    column = rounds.column_names.index("reward")
    rounds = rounds.set_column(column, "reward", pc.add(rounds["reward"], 1))
    pq.write_table(rounds, run.folder / "rounds.parquet")
    with pytest.raises(motehelm.InputError, match="the reward of round 0"):
        motehelm.explain(run.folder, mote=1, round=3)


def test_run_stored_by_the_first_release_is_explained():
    directory = ROOT / "tests/golden/stored/format-1/finished/sensed-corridor"
    explanation = motehelm.explain(directory, mote=2, round=5)
    assert explanation["verified_rounds"] > 0
    assert "forward_count" in explanation["rounds"][-1]["sent"][0]["fields"]
    assert "0.1.0" in explanation["notes"][0]
