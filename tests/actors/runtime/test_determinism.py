"""A seed determines the result, independently of placement, replicas and checkpoints."""

import pytest

import motehelm
from actors.learners.registry import LEARNER_CLASSES
from actors.runtime.job_runner import run_to_completion
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

ALL_MOTE_FAULTS = [
    {"kind": "crash", "motes": [1], "at": 20, "until": 50, "keep_tables": False},
    {"kind": "crash", "share": 0.4, "fail_rate": 0.02, "repair_rate": 0.2},
    {"kind": "pause", "motes": [2], "at": 60, "until": 90},
    {"kind": "stuck-sensor", "motes": [3], "at": 40, "until": 120},
    {"kind": "noisy-sensor", "motes": [4], "at": 10},
    {"kind": "stuck-lamp", "motes": [5], "at": 70, "until": 110},
    {"kind": "lie", "motes": [3], "at": 100, "until": 130},
    {"kind": "partition", "motes": [1, 2], "at": 30, "until": 45, "direction": "out"},
    {"kind": "loss", "probability": 0.1},
    {"kind": "delay", "probability": 0.2, "rounds": 3},
    {"kind": "duplicate", "probability": 0.2},
    {"kind": "corrupt", "probability": 0.1},
    {"kind": "jam", "area_m": [5, 5, 10, 10], "at": 130, "until": 140},
]
TRANSIENT_FAULTS = [*ALL_MOTE_FAULTS[:8], {"kind": "delay", "rounds": 3, "at": 50, "until": 55}]
ALL_CROWD_FAULTS = [
    {"kind": "disobey", "share": 0.25},
    {"kind": "shove", "probability": 0.3},
    {"kind": "misread", "fail_rate": 0.3, "repair_rate": 0.5},
]
MOTE_SCENARIO = {
    "base": "room",
    "motes": {"rounds": 150, "greedy_rounds": 10},
    "network": {"loss": 0.3},
}
CONTROL_SCENARIO = {"control": {"episodes": 20, "eval_episodes": 10, "max_actions": 6, "batch": 8}}
RADIO_OVERRIDES = {
    "motes.layout": "random",
    "motes.count": 40,
    "network.model": "shadowing",
    "network.burst_enter": 0.05,
    "network.contention": "csma",
    "network.hops": 2,
    "network.battery_j": 18.0,
    "record.trace": True,
}


def assert_same_results(results):
    expected, *other_results = results
    for actual in other_results:
        assert actual.digest == expected.digest
        assert actual.tables == expected.tables
        assert all(actual.table(name).equals(expected.table(name)) for name in expected.tables)


@pytest.mark.usefixtures("ray_running")
def test_all_placements_match_with_loss_and_all_faults():
    scenario = MOTE_SCENARIO | {"faults": ALL_MOTE_FAULTS}
    configurations = [("inline", None), ("packed", 2), ("process", None)]
    results = [
        motehelm.run(scenario, placement=placement, workers=workers)
        for placement, workers in configurations
    ]
    assert_same_results(results)
    assert all(fault["fired"] for fault in results[0]["faults"].values())
    assert len({actor["pid"] for actor in results[2]["actors"] if actor["role"] == "mote"}) == 5


@pytest.mark.usefixtures("ray_running")
@pytest.mark.parametrize(
    ("overrides", "workers"),
    [({"motes.learner": "optdrl"}, 2), (RADIO_OVERRIDES, 2), ({"faults": TRANSIENT_FAULTS}, 1)],
    ids=["optdrl", "radio", "faults"],
)
def test_packed_matches_inline(overrides, workers):
    assert_same_results(
        [
            motehelm.run(MOTE_SCENARIO, set=overrides, placement=placement, workers=workers)
            for placement in ("inline", "packed")
        ]
    )


@pytest.mark.usefixtures("ray_running")
def test_result_is_independent_of_simulator_count_with_all_crowd_faults():
    scenario = CONTROL_SCENARIO | {"faults": ALL_CROWD_FAULTS}
    results = [motehelm.run(scenario, workers=workers) for workers in (1, 2, 3)]
    assert_same_results([motehelm.run(scenario, placement="inline"), *results])


@pytest.mark.parametrize("scenario", [MOTE_SCENARIO, CONTROL_SCENARIO], ids=["motes", "control"])
def test_different_seeds_give_different_digests(scenario):
    assert (
        len({motehelm.run(scenario, seed=seed, placement="inline").digest for seed in range(3)})
        == 3
    )


def test_recording_does_not_change_the_digest():
    overrides = {"record.trace": True, "record.every": 7, "motes.watch_state": 0}
    expected = motehelm.run(MOTE_SCENARIO, placement="inline")
    assert motehelm.run(MOTE_SCENARIO, set=overrides, placement="inline").digest == expected.digest


@pytest.mark.parametrize("learner", LEARNER_CLASSES)
def test_replicas_and_checkpoints_do_not_change_the_digest(learner):
    raw_scenario = RawScenario.load(MOTE_SCENARIO | {"faults": ALL_MOTE_FAULTS}).apply_overrides(
        {"motes.learner": learner}
    )
    scenario = ResolvedScenario.resolve_unchecked(raw_scenario)
    job = scenario.build_mote_job([3, 4])
    coordinator = job.build_coordinator(None)
    while not coordinator.is_done:
        coordinator.step()
        if coordinator.get_progress().completed_count % 35 == 0:
            state, coordinator = coordinator.get_state(), job.build_coordinator(None)
            coordinator.set_state(state)
    expected_digests = [
        run_to_completion(scenario.build_mote_job([seed]))[0].digest for seed in (3, 4)
    ]
    assert [result.digest for result in coordinator.finalise_results(1.0)] == expected_digests
