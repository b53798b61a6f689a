"""A user's `Fault`: its methods, its errors, and its results in every kind of execution."""

from pathlib import Path

import pytest

import motehelm
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.digest import compute_digest
from motehelm_core.mote_state import MOTE_INDICES, merge_parts, select_motes

SHORT_RUN = {"motes.rounds": 30, "motes.greedy_rounds": 2}
RECORDED = SHORT_RUN | {"record.trace": True, "record.actions_every": 1}
FAULT_SOURCE = """
import motehelm

class Stuck(motehelm.Fault):
    action = 1

    def alter_action(self, mote, action):
        return self.action
"""


class Everything(motehelm.Fault):
    def alter_reading(self, mote, reading):
        mote.memory["drift"] = mote.memory.get("drift", 0) + 0.1 * mote.random()
        reading.reward += mote.memory["drift"]

    def alter_action(self, mote, action):
        return action if mote.random() < 0.8 else int(mote.id) % mote.actions

    def alter_message(self, mote, message):
        return message + mote.random()

    def alter_link(self, link):
        link.loss, link.duplication, link.corruption = link.distance_m / 30, 0.1, 0.1
        link.delay_rounds = int(3 * link.random())


MIXED_FAULTS = {
    "motes.layout": "lattice",
    "motes.count": 36,
    "faults": [
        {"kind": Everything, "share": 0.4, "at": 3, "exclude": [8]},
        {"kind": "lie", "mode": "random", "share": 0.5, "at": 5},
        {"kind": "lie", "mode": "stale", "share": 0.5, "fail_rate": 0.3, "repair_rate": 0.2},
    ],
}


def run_room(fault_class, **fields):
    fault = {"kind": fault_class, "name": "own", "motes": [2], "at": 10, "until": 20} | fields
    return motehelm.run("room", set=RECORDED | {"faults": [fault]}, placement="inline")


def create_fault(**methods):
    return type("Own", (motehelm.Fault,), methods)


def get_results(run):
    return run["digest"], run["faults"], run["network"]


@pytest.mark.parametrize(
    ("built_in", "methods"),
    [
        ({"kind": "stuck-lamp", "action": 1}, {"alter_action": lambda self, mote, action: 1}),
        ({"kind": "lie", "value": 7.0}, {"alter_message": lambda self, mote, message: 7.0}),
        ({"kind": "loss"}, {"alter_link": lambda self, link: setattr(link, "loss", 1)}),
        ({"kind": "delay"}, {"alter_link": lambda self, link: setattr(link, "delay_rounds", 1)}),
        ({"kind": "duplicate"}, {"alter_link": lambda self, link: setattr(link, "duplication", 1)}),
    ],
)
def test_custom_fault_reproduces_a_built_in_one(built_in, methods):
    run, expected = run_room(create_fault(**methods)), run_room(None, **built_in)
    assert run.digest == expected.digest != run_room(None, kind="pause").digest


def test_altered_reading_reaches_the_learner():
    class Windfall(motehelm.Fault):
        def alter_reading(self, mote, reading):
            reading.reward += 1000 * (mote.elapsed_rounds == 9)

    table = run_room(Windfall).table("q_tables").to_pandas().set_index("mote")
    assert table.loc["2", ["q_0", "q_1", "q_2"]].max(axis=None) > 50


def test_link_fault_is_called_only_for_the_selected_links():
    class Cut(motehelm.Fault):
        def alter_link(self, link):
            link.loss = link.receiver != "3"

    trace = run_room(Cut, direction="out", exclude=[5]).table("trace").to_pandas()
    lost = trace.query("fate == 'fault_loss'")
    assert set(zip(lost.sender, lost.receiver, strict=True)) == {("2", "1"), ("2", "4")}
    assert set(lost["round"]) == set(range(10, 20))


@pytest.mark.parametrize(
    ("methods", "expected_message"),
    [
        ({}, "must be a subclass of motehelm.Fault that overrides"),
        ({"alter_action": lambda self, mote, action: 3}, "an action is an integer from 0 to 2"),
        ({"alter_action": lambda self, *_: setattr(self, "n", 1)}, "keep state in mote.memory"),
        ({"alter_reading": lambda self, mote, reading: 1.0}, "must assign to the fields"),
        ({"alter_message": lambda self, mote, message: None}, "must return the message"),
        ({"alter_message": lambda self, mote, message: "x"}, "state_value must be a finite number"),
        ({"alter_message": lambda self, mote, message: [1, 2]}, "structure of the original"),
        ({"alter_link": lambda self, link: setattr(link, "loss", 2)}, "a probability from 0 to 1"),
    ],
)
def test_invalid_fault_is_rejected_before_the_run(methods, expected_message):
    with pytest.raises(motehelm.InputError, match=expected_message):
        run_room(create_fault(**methods))


def test_unseeded_fault_is_rejected():
    import random

    fault_class = create_fault(alter_action=lambda self, mote, action: random.randrange(3))
    with pytest.raises(motehelm.InputError, match=r"unseeded|two results"):
        run_room(fault_class)


def test_fault_in_a_file_works_in_sweep_and_shrink():
    Path("study").mkdir()
    Path("study/own.py").write_text(FAULT_SOURCE)
    Path("study/own.toml").write_text('base = "room"\n[[faults]]\nkind = "own.py:Stuck"\n')
    options = {"set": SHORT_RUN, "placement": "inline"}
    vary = {"faults.Stuck.options.action": [1, 2]}
    study = motehelm.sweep("study/own.toml", seeds=1, vary=vary, **options)
    assert study.table()["motes.lights_high"].to_pylist() == [0, 5 * 30]
    options["set"] = SHORT_RUN | {"faults.Stuck.options.action": 2}
    result = motehelm.shrink("study/own.toml", fails="motes.lights_high > 125", **options)
    assert result["minimal"]
    assert motehelm.run(result["scenario"], placement="inline")["motes"]["lights_high"] > 125


def test_report_does_not_run_a_stored_fault():
    Path("own.py").write_text(FAULT_SOURCE)
    run = run_room("own.py:Stuck")
    Path("own.py").write_text("raise SystemExit")
    assert motehelm.report(run.folder).exists()


def test_regions_and_replicas_give_the_inline_result(use_regions):
    overrides = SHORT_RUN | MIXED_FAULTS
    expected = motehelm.run("room", set=overrides, seed=1, placement="inline")
    assert all(fault["messages_accepted"] > 0 for fault in expected["faults"].values())
    with use_regions(3):
        run = motehelm.run("room", set=overrides, seed=1, placement="inline")
    assert get_results(run) == get_results(expected)
    row = motehelm.sweep("room", set=overrides, seeds=2, placement="inline").table().to_pylist()[1]
    assert row["digest"] == expected.digest
    for name, fault in expected["faults"].items():
        assert row[f"faults.{name}.messages_accepted"] == fault["messages_accepted"]


def test_checkpoint_that_is_split_by_mote_restores_the_faults():
    raw_scenario = RawScenario.load("room").apply_overrides(SHORT_RUN | MIXED_FAULTS)
    job = ResolvedScenario.from_raw(raw_scenario).build_mote_job([0])
    original, restored = job.build_coordinator(None), job.build_coordinator(None)
    for _ in range(12):
        original.step()
    state = original.get_state()
    parts = [select_motes(state, state[MOTE_INDICES][offset::2]) for offset in (1, 0)]
    restored.set_state(merge_parts(parts))
    for _ in range(12):
        original.step()
        restored.step()
    states = [
        {name: array for name, array in coordinator.get_state().items() if "seconds" not in name}
        for coordinator in (original, restored)
    ]
    assert compute_digest(states[0]) == compute_digest(states[1])


@pytest.mark.usefixtures("ray_running")
def test_actors_give_the_inline_result():
    overrides = SHORT_RUN | MIXED_FAULTS
    expected = motehelm.run("room", set=overrides, placement="inline")
    run = motehelm.run("room", set=overrides, placement="packed", workers=2)
    assert get_results(run) == get_results(expected)
