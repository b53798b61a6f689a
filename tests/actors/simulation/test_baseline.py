"""A fault's cost in real runs, against a separate run of the same seed without faults."""

import itertools

import pytest

import motehelm
from actors.runtime.job_runner import JobRunner, run_to_completion
from actors.runtime.placement import estimate_array_bytes
from actors.simulation import baseline
from motehelm.cli.output import print_result
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

OUTAGE = {"kind": "crash", "name": "outage", "motes": [3], "at": 250, "until": 330}
OVERLAPPING = [
    OUTAGE | {"keep_tables": False},
    {
        "kind": "pause",
        "name": "flaky",
        "at": 300,
        "until": 400,
        "fail_rate": 0.1,
        "repair_rate": 0.4,
    },
    {"kind": "delay", "name": "late", "share": 0.4, "rounds": 2, "at": 280},
]
SETTINGS = {"motes.rounds": 700, "motes.greedy_rounds": 2, "network.loss": 0.1}


def run_room(faults, overrides=None):
    scenario = {"base": "room", "faults": faults}
    return motehelm.run(scenario, set=SETTINGS | (overrides or {}), placement="inline")


def build_job(faults, seeds, overrides=None):
    scenario = RawScenario.load({"base": "room", "faults": faults}).apply_overrides(
        SETTINGS | (overrides or {})
    )
    return ResolvedScenario.from_raw(scenario).build_mote_job(seeds)


@pytest.mark.parametrize("learner", ["dvf", "optdrl", "coverage", "max-plus"])
def test_losses_add_up_to_the_difference_from_a_fault_free_run(learner):
    run, fault_free_run = (
        run_room(faults, {"motes.learner": learner}) for faults in (OVERLAPPING, [])
    )
    expected = pytest.approx(fault_free_run["motes"]["reward_total"] - run["motes"]["reward_total"])
    assert run["motes"]["reward_lost"] == expected
    assert sum(fault["reward_lost"] for fault in run["faults"].values()) == expected
    for result, field in ((run, "reward_during"), (fault_free_run, "baseline_during")):
        rewards = result.table("rounds")["reward"].to_numpy()
        assert run["faults"]["outage"][field] == pytest.approx(rewards[250:330].mean())


def test_recording_changes_no_fault_field():
    summaries = [run_room([OUTAGE], {"record.every": every})["faults"] for every in (1, 70, 900)]
    assert summaries[0]["outage"]["reward_lost"] > 0
    assert summaries[0] == summaries[1] == summaries[2]


def test_disabling_the_baseline_changes_only_the_fields_that_need_it():
    enabled, disabled = (
        run_room([OUTAGE], {"record.fault_baseline": value}) for value in (True, False)
    )
    assert (enabled.digest, enabled["network"]) == (disabled.digest, disabled["network"])
    assert all(enabled.table(name).equals(disabled.table(name)) for name in enabled.tables)
    fields = "baseline_during baseline_after reward_lost shared_rounds recovered rounds_to_recover"
    expected = enabled["faults"]["outage"] | dict.fromkeys(fields.split())
    assert disabled["faults"]["outage"] == expected
    assert disabled["motes"]["reward_lost"] is None


def test_permanent_crash_of_half_the_motes_is_not_a_recovery(capsys):
    crash = {"kind": "crash", "name": "half", "share": 0.5, "at": 100}
    run = motehelm.run(
        {"base": "building", "faults": [crash]}, set={"motes.rounds": 1500}, placement="inline"
    )
    fault = run["faults"]["half"]
    assert fault["reward_before"] < fault["reward_during"] < fault["baseline_during"]
    assert (fault["recovered"], fault["rounds_to_recover"]) == (False, None)
    print_result(run)
    assert "not observed" in capsys.readouterr().out


def test_replicas_checkpoints_and_remote_motes_give_the_same_results(build_local_client):
    seeds = [4, 9]
    expected = [run_to_completion(build_job(OVERLAPPING, [seed]))[0] for seed in seeds]
    job = build_job(OVERLAPPING, seeds)
    runner = JobRunner(job, None, None)
    for round_index in range(700):
        if round_index in (100, 250, 251, 310, 330, 400, 650):
            client = (
                None
                if round_index in (251, 400)
                else build_local_client([job.build_worker(), job.build_worker()])
            )
            runner = JobRunner(job, client, runner.get_state())
        runner.run_time_slice(0)
    for actual, single_seed_result in zip(runner.finalise_results(), expected, strict=True):
        assert (actual.digest, actual.summary["faults"]) == (
            single_seed_result.digest,
            single_seed_result.summary["faults"],
        )


def test_speed_excludes_the_time_of_the_baseline(monkeypatch):
    clock = type("Clock", (), {"perf_counter": itertools.count().__next__})
    monkeypatch.setattr(baseline, "time", clock)
    coordinator = build_job([OUTAGE], [0]).build_coordinator(None)
    while not coordinator.is_done:
        coordinator.step()
    baseline_s = 700 - OUTAGE["at"]
    assert (
        coordinator.finalise_results(baseline_s + 10.0)[0].summary["motes"]["mote_rounds_per_s"]
        == 5 * 700 / 10
    )


def test_memory_estimate_includes_the_baseline():
    enabled, disabled = (
        estimate_array_bytes(build_job([OUTAGE], [0], {"record.fault_baseline": value}))
        for value in (True, False)
    )
    assert enabled == disabled + estimate_array_bytes(build_job([], [0]))
