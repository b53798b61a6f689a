"""Scenario files and settings: what is accepted, and the error messages."""

from pathlib import Path

import pytest

import motehelm
from motehelm.cli import options
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario


def resolve_scenario(source, **settings):
    return ResolvedScenario.from_raw(RawScenario.load(source).apply_overrides(settings)).scenario


def write_file(content, name="scenario.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode())
    return name


def run_short(source, **options):
    overrides = {"motes.rounds": 30, "motes.greedy_rounds": 2} | options.pop("set", {})
    return motehelm.run(source, set=overrides, placement="inline", **options)


@pytest.mark.parametrize("name", motehelm.scenarios())
def test_printed_scenario_equals_the_built_in_scenario(name):
    assert resolve_scenario(write_file(motehelm.scenarios(name))) == resolve_scenario(name)


def test_case_byte_order_mark_and_line_endings_are_ignored():
    source = '\ufeffBase = "Room"\r\n\r\n[Network]\r\nRange-M = 9\r\n[MOTES]\r\nlearner = "Global_Reward"\r\n'
    assert resolve_scenario(write_file(source)) == resolve_scenario(
        "room", **{"network.range_m": 9, "motes.learner": "global-reward"}
    )


def test_learner_defaults_apply_unless_overridden():
    optdrl = {"motes.learner": "optdrl"}
    assert resolve_scenario("room").motes.discount == 0.9
    assert resolve_scenario("room", **optdrl).motes.discount == 0.3
    assert resolve_scenario("room", **optdrl | {"motes.discount": 0.9}).motes.discount == 0.9
    assert (
        resolve_scenario("room", **optdrl | {"motes.exploration": "boltzmann"}).motes.explore_to > 0
    )


def test_override_sets_or_removes_one_target_feature():
    assert resolve_scenario("corridor-2", **{"control.target.lines": 3}).control.target == {
        "lines": 3,
        "blocks": 0,
    }
    assert resolve_scenario("corridor-1", **{"control.target.lines": None}).control.target == {
        "blocks": 1
    }


def test_fault_is_selected_by_index_name_or_kind_and_keeps_its_name():
    scenario = {"base": "room", "faults": [{"kind": "loss"}, {"kind": "crash", "motes": [1]}]}
    name = resolve_scenario(scenario).faults[1].name
    for selector in ("1", name, "crash"):
        fault = resolve_scenario(scenario, **{f"faults.{selector}.at": 7}).faults[1]
        assert (fault.name, fault.at) == (name, 7)


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("rom", {}, "did you mean room"),
        ("missing.toml", {}, "missing.toml is neither"),
        (
            "room",
            {"network.range": 5},
            "network.range is not a setting; did you mean network.range_m",
        ),
        ("room", {"loss": 0.1}, "did you mean network.loss"),
        ("room", {"netwrk.loss": 0.1}, "did you mean network"),
        (
            "room",
            {"network.loss": 1.5},
            "network.loss: it should be less than or equal to 1, but it is 1.5",
        ),
        ("room", {"network.loss": float("nan")}, "network.loss: it should be a finite number"),
        ("room", {"motes.rounds": True}, "motes.rounds: it takes a number"),
        ("room", {"motes.learner": "dfv"}, "did you mean dvf"),
        ("room", {"motes.positions": "missing.txt"}, "motes.positions: .*missing.txt"),
        ("room", {"motes.count": 9}, "the room has 5 motes"),
        ("room", {"motes.explore_to": 3}, "ε is a probability"),
        ("room", {"world.kind": "climbing"}, "a game for 2 motes"),
        ("room", {"seed": -1}, "seed: it should be greater"),
        ("corridor-1", {"corridor.walkers": 5000}, "the corridor is too full"),
        ("corridor-1", {"network.loss": 0.5}, r"\[network\] has no effect"),
        ("corridor-1", {"control.target": {"lanes": 2}}, "lanes"),
        ({}, {}, "runs nothing"),
        ({"base": "room", "format": 99}, {}, "needs a newer motehelm"),
    ],
)
def test_invalid_input_is_rejected_before_the_run_starts(scenario, settings, message):
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.run(scenario, set=settings)
    assert not Path("runs").exists()


def test_invalid_toml_and_circular_base_are_rejected():
    with pytest.raises(motehelm.InputError, match=r"scenario.toml: .*line 2"):
        resolve_scenario(write_file("[motes]\nlearner = dvf"))
    with pytest.raises(motehelm.InputError, match="its own base"):
        resolve_scenario(write_file('base = "scenario.toml"'))


def test_paths_are_relative_to_the_scenario_and_stored_with_the_run():
    write_file("b7 0 0\nA2 3 0\n", "lab/positions.txt")
    scenario = '[motes]\npositions = "positions.txt"\n[[faults]]\nkind = "pause"\nmotes = ["B7"]'
    run = run_short(write_file(scenario, "lab/scenario.toml"))
    assert run.table("motes")["mote"].to_pylist() == ["A2", "b7"]
    assert run.table("faults")["mote"].to_pylist() == ["b7"]
    Path("lab/positions.txt").unlink()
    assert motehelm.run(run.folder / "scenario.toml", placement="inline").digest == run.digest


def test_existing_output_directory_is_not_overwritten():
    summary_before = (run_short("room", out="out").folder / "summary.json").read_text()
    with pytest.raises(motehelm.InputError, match="already exists"):
        run_short("room", out="out", seed=1)
    assert Path("out/summary.json").read_text() == summary_before


@pytest.mark.parametrize("learner", ["dvf", "optdrl"])
def test_learned_tables_initialise_a_new_run(learner):
    source_run = motehelm.run("room", learner=learner, placement="inline")
    greedy_settings = {
        "motes.tables": source_run.folder,
        "motes.explore_from": 0,
        "motes.explore_to": 0,
    }
    assert (
        run_short("room", learner=learner, set=greedy_settings)["motes"]["reward_total"] > 5.5 * 30
    )
    with pytest.raises(motehelm.InputError, match="another kind of learner"):
        run_short("room", learner={"dvf": "optdrl", "optdrl": "dvf"}[learner], set=greedy_settings)


def test_saved_policy_is_evaluated_without_learning():
    short_settings = {"control.episodes": 30, "control.eval_episodes": 10}
    source_run = motehelm.run("corridor-1", set=short_settings, placement="inline")
    policy_settings = {"control.eval_episodes": 10, "control.tables": source_run.folder}
    reloaded_run = motehelm.run("corridor-1", set=policy_settings, placement="inline")
    assert reloaded_run["control"]["successes"] == source_run["control"]["successes"]
    assert reloaded_run.table("steps").equals(source_run.table("steps"))
    longer_corridor_run = motehelm.run(
        "corridor-1", set=policy_settings | {"corridor.length_m": 20}, placement="inline"
    )
    assert (
        longer_corridor_run["control"]["learning_walker_steps"]
        == 0
        < longer_corridor_run["control"]["walker_steps"]
    )


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[: len(data) // 2], lambda data: data[:900] + b"?" * 400 + data[1300:]],
)
def test_corrupt_checkpoint_is_reported_and_resume_works_after_deleting_it(corrupt):
    run = run_short("room", out="out")
    checkpoint = Path("out/checkpoint/motes.npz")
    checkpoint.write_bytes(corrupt(checkpoint.read_bytes()))
    for name in ("summary.json", "checkpoint/motes.json"):
        Path("out", name).unlink()
    with pytest.raises(motehelm.InputError, match=r"motes.npz is damaged"):
        motehelm.resume("out", placement="inline")
    checkpoint.unlink()
    assert motehelm.resume("out", placement="inline").digest == run.digest


def test_intel_lab_runs_with_a_range_and_with_measured_links(real_data):
    lab = {"motes.positions": real_data / "intel/mote_locs.txt"}
    by_range = run_short("room", set=lab | {"network.range_m": 6})
    assert (by_range["motes"]["count"], by_range["network"]["links"]) == (54, 182)
    measured = run_short("room", set=lab | {"network.links": real_data / "intel/connectivity.txt"})
    assert measured["network"]["links"] == 2405
    assert measured["skipped_rows"]["network.links"]


def test_links_file_needs_no_positions_and_cooja_file_supplies_its_range(real_data):
    assert (
        run_short("room", set={"network.links": real_data / "k7/grenoble.k7.gz"})["motes"]["count"]
        == 50
    )
    cooja = {"motes.positions": real_data / "cooja/rpl-udp-cooja.csc"}
    assert resolve_scenario("field", **cooja).network.range_m == 50
    assert resolve_scenario("field", **cooja | {"network.range_m": 30}).network.range_m == 30


def test_sweep_axis_values_may_contain_commas():
    assert options.parse_sweep_axes(["a=0.1, dvf,[1,2],{x=1,y=2},'p,q',none"]) == {
        "a": [0.1, "dvf", [1, 2], {"x": 1, "y": 2}, "p,q", None]
    }
