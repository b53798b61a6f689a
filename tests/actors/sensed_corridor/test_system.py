import itertools
from functools import cache

import numpy as np
import pytest

from actors.runtime.job_runner import JobRunner, run_to_completion
from actors.sensed_corridor.calibration import BATCH_SIZE, CalibrationJob
from actors.sensed_corridor.estimator import BehaviourEstimator
from actors.sensed_corridor.replay_job import ReplayJob
from actors.sensed_corridor.system import SensedCorridor
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from controller.system import UNSETTLED
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.arrays import select_rows

KEYS = np.arange(3, dtype=np.uint64)
ACTIONS = np.array([[4, 20, 9], [24, 0, 3], [1, 21, 14]])
COMBINED_FAULTS = {
    "network.loss": 0.3,
    "network.burst_enter": 0.05,
    "network.contention": "csma",
    "network.battery_j": 2.0,
    "faults": [
        {"kind": "delay", "probability": 0.5, "rounds": 3},
        {"kind": "corrupt", "probability": 0.3},
        {"kind": "duplicate", "probability": 0.2},
        {"kind": "crash", "share": 0.5, "fail_rate": 0.2, "repair_rate": 0.5, "keep_tables": False},
        {"kind": "noisy-sensor"},
        {"kind": "lie", "motes": [3], "value": -1e30},
    ],
}


def build_mote_job(overrides):
    return ResolvedScenario.from_raw(
        RawScenario.load("sensed-corridor").apply_overrides(overrides)
    ).build_mote_job([0])


@cache
def get_estimator_table():
    job = CalibrationJob(320, lambda: SensedCorridor(build_mote_job({}), None), 0)
    return run_to_completion(job)[0].tables["estimator"]


def build_system(overrides):
    return SensedCorridor(build_mote_job(overrides), get_estimator_table())


def run_episodes(system, keys=KEYS, actions=ACTIONS):
    batch, outcomes = system.reset(keys), []
    for row in actions:
        batch, outcome = system.step(batch, row)
        outcomes.append(outcome)
    return batch, outcomes


def test_lossless_network_delivers_every_report_and_matches_direct_control():
    batch, outcomes = run_episodes(build_system({}))
    assert batch["is_valid"][:, 1:].all()
    assert (batch["readings"][:, :, 0, :2].sum(axis=(1, 2)) >= 40).all()
    assert all((outcome.measures["energy_j"] > 0).all() for outcome in outcomes)
    for name, values in run_episodes(Corridor(CorridorSettings()))[0].items():
        assert np.array_equal(batch[name], values), name


@pytest.mark.parametrize(
    "overrides",
    [
        {"network.loss": 1.0},
        {"faults": [{"kind": "crash", "motes": [0]}]},
        {"faults": [{"kind": "partition", "motes": [0]}]},
    ],
    ids=["total loss", "dead sink", "partitioned sink"],
)
def test_unreachable_crowd_keeps_its_initial_coefficients(overrides):
    batch, outcomes = run_episodes(build_system(overrides))
    corridor = Corridor(CorridorSettings())
    uncontrolled = corridor.reset(KEYS)
    for outcome in outcomes:
        assert np.array_equal(outcome.true, corridor.run_until_settled(uncontrolled).true)
        assert (outcome.seen == UNSETTLED).all()
        assert not outcome.measures["walkers_told"].any()
    for name, values in uncontrolled.items():
        assert np.array_equal(batch[name], values), name


def test_only_walkers_in_range_of_a_commanded_mote_apply_the_command():
    partition = {"kind": "partition", "area_m": [5, 0, 14, 5]}
    system = build_system({"corridor.settle_windows": 1, "faults": [partition]})
    batch, _ = run_episodes(system, actions=np.array([[4, 4, 4]]))
    is_commanded, x = batch["cs"] == np.float32(0.02), system.reset(KEYS)["x"]
    assert is_commanded[x < 4.5].all()
    assert not is_commanded[(x > 5.3) & (x < 13.4)].any()
    assert batch["is_valid"][0, :, 0].tolist() == [False] + [True] * 4 + [False] * 8


@pytest.mark.parametrize(
    ("window", "commanded_fractions"),
    [
        ({"at": 1000}, [0, 0, 0]),
        ({"until": 1000}, [1, 1, 1]),
        ({"at": 1501, "until": 1502}, [1, 0, 1]),
    ],
)
def test_each_episode_gets_the_faults_that_follow_the_learning_rounds(window, commanded_fractions):
    loss = {"kind": "loss", "name": "static", **window}
    system = build_system({"faults": [loss], "corridor.settle_windows": 1})
    for _ in range(2):
        step_measures = [outcome.measures for outcome in run_episodes(system)[1]]
        assert [measures["walkers_told"].tolist() for measures in step_measures] == [
            [fraction] * 3 for fraction in commanded_fractions
        ]
        assert any(measures.get("fault_static", [0])[0] for measures in step_measures) == (
            0 in commanded_fractions
        )


def test_empty_batteries_stop_the_network_and_are_reset_for_each_episode():
    system = build_system({"network.battery_j": 0.2, "motes.memory_rounds": 1})
    for _ in range(2):
        _, (first, _, last) = run_episodes(system)
        assert first.measures["walkers_told"].all()
        assert not last.measures["walkers_told"].any()
        assert not last.measures["energy_j"].any()
        assert (last.seen == UNSETTLED).all()


def test_share_selects_the_same_motes_in_every_episode():
    overrides = {"faults": [{"kind": "crash", "share": 0.2, "name": "few"}], "network.range_m": 20}
    is_valid = run_episodes(build_system(overrides))[0]["is_valid"][:, 1:, 0]
    assert (is_valid == is_valid[0]).all()
    assert 0 < is_valid[0].sum() < 12


def test_estimate_depends_only_on_the_reports_and_is_often_correct():
    system = build_system({})
    actions = np.random.default_rng(0).integers(0, 25, (5, 20))
    batch, outcomes = run_episodes(system, np.arange(20, dtype=np.uint64), actions)
    reports = batch["readings"], batch["is_valid"]
    assert np.array_equal(
        outcomes[-1].seen, BehaviourEstimator(get_estimator_table()).estimate_behaviours(*reports)
    )
    assert 0.35 < np.mean([(outcome.seen == outcome.true).all(axis=1) for outcome in outcomes]) < 1


@pytest.mark.parametrize("learner", ["independent", "dvf", "optdrl"])
def test_episode_is_independent_of_its_batch_and_simulator(learner):
    overrides = COMBINED_FAULTS | {"motes.learner": learner}
    full_batch, outcomes = run_episodes(build_system(overrides))
    single_batch = build_system(overrides).reset(KEYS[1:2])
    for actions, expected in zip(ACTIONS, outcomes, strict=True):
        original_batch = {name: values.copy() for name, values in single_batch.items()}
        next_batch, outcome = build_system(overrides).step(single_batch, actions[1:2])
        assert all(
            np.array_equal(single_batch[name], original_batch[name]) for name in original_batch
        )
        assert np.array_equal(outcome.seen[0], expected.seen[1])
        assert outcome.measures["energy_j"][0] == expected.measures["energy_j"][1]
        single_batch = next_batch
    for name, values in select_rows(full_batch, slice(1, 2)).items():
        assert np.array_equal(values, single_batch[name]), name


def test_control_episode_charges_no_cpu_time_for_table_updates():
    def measure_energy_j(overrides):
        batch, _ = run_episodes(
            SensedCorridor(build_mote_job(overrides), None), KEYS[:1], ACTIONS[:1, :1]
        )
        return batch["energy_j"].item()

    energy_j = measure_energy_j({"network.cpu_update_s": 0.0})
    assert measure_energy_j({"network.cpu_update_s": 0.1}) == energy_j
    assert measure_energy_j({"network.cpu_message_s": 0.01}) > energy_j


def run_with_checkpoints(job, build_clients):
    """Restart `job` from a checkpoint after every step, with the next of `build_clients`."""
    state = None
    for build_client in itertools.cycle(build_clients):
        runner = JobRunner(job, build_client(), state)
        if runner.run_time_slice(0).progress.is_finished:
            return runner.finalise_results()[0]
        state = runner.get_state()


@pytest.mark.parametrize("job_name", ["replay", "calibration"])
def test_checkpoints_and_workers_change_no_result(job_name, build_local_client):
    overrides = {"motes.learner": "dvf", "sensing.sink": 6, "corridor.settle_windows": 1}
    mote_job = build_mote_job(COMBINED_FAULTS | overrides)
    job = {
        "replay": ReplayJob(mote_job, get_estimator_table(), (), 7, [4, 24, 1, 9]),
        "calibration": CalibrationJob(3 * BATCH_SIZE, lambda: SensedCorridor(mote_job, None), 0),
    }[job_name]
    build_clients = [
        lambda: build_local_client([job.build_worker() for _ in range(3)]),
        lambda: None,
    ]
    assert run_with_checkpoints(job, build_clients).digest == run_to_completion(job)[0].digest
