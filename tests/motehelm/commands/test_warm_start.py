"""A run that starts from the tables of another."""

import pytest

import motehelm


def run_room(settings):
    return motehelm.run("room", set=settings, placement="inline")


@pytest.mark.parametrize("learner", ["dvf", "optdrl", "coverage"])
def test_warm_start_explores_at_the_final_level_unless_explore_from_is_set(learner):
    trained = run_room({"motes.learner": learner, "motes.rounds": 50})
    settings = {"motes.learner": learner, "motes.rounds": 5, "motes.tables": trained.folder}
    final_level = trained.scenario["motes"]["explore_to"]
    assert run_room(settings).scenario["motes"]["explore_from"] == final_level
    assert run_room(settings | {"motes.explore_from": 0.9}).scenario["motes"]["explore_from"] == 0.9


def test_zero_rounds_evaluate_the_tables_without_changing_them():
    trained = run_room({"motes.learner": "independent", "motes.rounds": 3000})
    settings = {"motes.learner": "independent", "motes.rounds": 0, "motes.tables": trained.folder}
    evaluated = run_room(settings)
    assert evaluated["motes"]["greedy_reward"] == trained["motes"]["greedy_reward"]
    assert evaluated.table("q_tables").equals(trained.table("q_tables"))
    assert evaluated["network"]["energy_j"]["cpu"] == 0
    motehelm.report(evaluated.folder)
    assert (evaluated.folder / "report.html").is_file()
    sweep = motehelm.sweep("room", set=settings, seeds=2, placement="inline")
    assert sweep["failed"] == []


def test_warm_start_from_a_stored_scenario_can_restore_the_default_exploration():
    trained = motehelm.run("room", set={"motes.rounds": 5}, placement="inline")
    settings = {"motes.tables": trained.folder, "motes.explore_from": None}
    run = motehelm.run(trained.folder / "scenario.toml", set=settings, placement="inline")
    assert run.scenario["motes"]["explore_from"] == trained.scenario["motes"]["explore_to"]
