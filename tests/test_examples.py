"""Each example runs, and outperforms a random baseline."""

import statistics
from pathlib import Path

import pytest

import motehelm

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(name, settings=None):
    return motehelm.run(EXAMPLES / f"{name}.toml", set=settings, placement="inline")


def test_learner_example_nears_the_optimum_and_logs_its_errors():
    result = run_example("neighbourly")
    assert result["motes"]["optimum_share"] > 0.9
    assert set(result.table("logs")["name"].to_pylist()) == {"error"}


def test_array_learner_example_nears_the_optimum_and_uses_its_messages():
    result = run_example("array_dvf")
    assert result["motes"]["optimum_share"] > 0.9
    assert run_example("array_dvf", {"motes.silenced": True}).digest != result.digest


def test_power_example_saves_power_and_keeps_its_acknowledgements():
    logs = run_example("transmit_power").table("logs").to_pylist()
    power_dbm, acknowledged = (
        statistics.mean(row["value"] for row in logs if row["name"] == name and row["round"] >= 300)
        for name in ("power_dbm", "acknowledged")
    )
    assert power_dbm < -12
    assert acknowledged > 0.9


def test_router_example_outlives_the_etx_tree():
    tree, example = (
        run_example("spare_batteries", settings)["traffic"]
        for settings in ({"motes.learner": "etx"}, {})
    )
    assert example["first_empty_rounds"] > tree["first_empty_rounds"]
    assert example["routable_delivery_ratio"] > 0.99


def test_world_example_is_learnable():
    baseline = run_example("heating", {"motes.rounds": 1})["motes"]["greedy_reward"]
    assert run_example("heating")["motes"]["greedy_reward"] > 1.5 * baseline


def test_method_example_learns_a_reusable_policy():
    learned = run_example("bandit")
    baseline = run_example("bandit", {"control.options.curiosity": 1.0, "control.episodes": 0})
    reloaded = run_example("bandit", {"control.tables": learned.folder, "control.episodes": None})
    assert learned["control"]["mean_actions"] < baseline["control"]["mean_actions"]
    assert reloaded["control"]["mean_actions"] == learned["control"]["mean_actions"]
    assert reloaded["control"]["learning_episodes"] == 0


def test_sarsa_outperforms_random_control_of_the_system_example():
    pytest.importorskip("mesa")
    baseline = run_example("opinions", {"control.method": "random", "control.episodes": None})[
        "control"
    ]["success_rate"]
    assert run_example("opinions")["control"]["success_rate"] > baseline + 0.2


def test_solar_example_learns_most_of_the_proportional_rules_utility():
    proportional, learned = (
        run_example("solar", {"motes.learner": f"{EXAMPLES}/solar.py:{name}", "motes.rounds": 3000})
        for name in ("Proportional", "Learned")
    )
    always_on_utility = proportional["network"]["energy_j"]["harvested"] / (3600 * 0.0591)
    assert proportional["network"]["battery_outages"] == 0
    assert proportional["counters"]["utility"] > learned["counters"]["utility"]
    assert learned["counters"]["utility"] > 1.2 * always_on_utility
