"""Properties common to the learners that have a table row for each neighbour."""

from dataclasses import replace

import numpy as np
import pytest

from actors.learners.registry import LEARNER_CLASSES
from actors.motes.settings import MoteSettings
from actors.runtime.job_runner import run_to_completion
from motehelm_core.arrays import select_prefix
from motehelm_core.digest import compute_digest

pytestmark = pytest.mark.parametrize("learner_name", ["coverage", "robust-coverage", "max-plus"])

FAULT_OVERRIDES = {
    "motes.rounds": 60,
    "motes.greedy_rounds": 4,
    "motes.send": "gain",
    "network.loss": 0.2,
    "record.fault_baseline": False,  # its elapsed time would be part of the state
    "faults": [
        {"kind": "crash", "share": 0.3, "at": 20, "until": 40, "keep_tables": False},
        {"kind": "pause", "share": 0.3, "at": 10, "until": 35},
        {"kind": "delay", "probability": 0.2, "rounds": 2},
        {"kind": "duplicate", "probability": 0.2},
        {"kind": "corrupt", "probability": 0.1},
        {"kind": "lie", "share": 0.2, "value": 1e30, "at": 50},
    ],
}


@pytest.fixture
def build_nine_mote_job(build_job, learner_name):
    common = {"motes.learner": learner_name, "motes.count": 9}
    return lambda overrides, seeds=(0,): build_job("building", common | overrides, seeds)


def run_rounds(coordinator, round_count):
    for _ in range(round_count):
        coordinator.step()
    return coordinator


def get_tables(coordinator):
    return select_prefix(coordinator.get_state(), "motes/table")


@pytest.mark.parametrize("worker_count", [2, 9])
def test_checkpoint_resumes_exactly_with_any_worker_count(
    build_nine_mote_job, worker_count, build_local_client
):
    job = build_nine_mote_job(FAULT_OVERRIDES)
    uninterrupted = run_rounds(job.build_coordinator(None), 60)
    resumed = job.build_coordinator(
        build_local_client(job.build_worker() for _ in range(worker_count))
    )
    resumed.set_state(run_rounds(job.build_coordinator(None), 30).get_state())
    run_rounds(resumed, 30)
    assert compute_digest(resumed.get_state()) == compute_digest(uninterrupted.get_state())


def test_replica_is_independent_of_other_replicas(build_nine_mote_job):
    batched = run_to_completion(build_nine_mote_job(FAULT_OVERRIDES, [0, 1]))
    (single,) = run_to_completion(build_nine_mote_job(FAULT_OVERRIDES, [1]))
    assert batched[1].digest == single.digest != batched[0].digest
    assert all(np.isfinite(column).all() for column in single.tables["q_tables"].values())


def test_greedy_and_paused_rounds_do_not_change_tables(build_nine_mote_job):
    job = build_nine_mote_job({"faults": [{"kind": "pause", "at": 30, "until": 40}]})
    coordinator = run_rounds(job.build_coordinator(None), 30)
    expected_digest = compute_digest(get_tables(coordinator))
    run_rounds(coordinator, 10).finalise_results(1.0)
    assert compute_digest(get_tables(coordinator)) == expected_digest


def test_reset_restores_initial_tables(build_nine_mote_job):
    coordinator = build_nine_mote_job({}).build_coordinator(None)
    initial_digest = compute_digest(get_tables(coordinator))
    assert compute_digest(get_tables(run_rounds(coordinator, 30))) != initial_digest
    coordinator.simulation.motes.reset_motes(np.ones(9, bool))
    assert compute_digest(get_tables(coordinator)) == initial_digest


def test_tables_from_another_topology_are_matched_by_source(build_nine_mote_job, learner_name):
    def index_rows(table):
        mote_index = np.arange(9).repeat(table["counts"])
        values = table["q_pair" if learner_name == "max-plus" else "lights"].tolist()
        return dict(zip(zip(mote_index, table["source"], strict=True), values, strict=True))

    dense_tables = get_tables(run_rounds(build_nine_mote_job({}).build_coordinator(None), 50))
    sparse_job = replace(build_nine_mote_job({"network.range_m": 8}), initial_tables=dense_tables)
    loaded_rows = index_rows(get_tables(sparse_job.build_coordinator(None)))
    assert 9 < len(loaded_rows) < len(index_rows(dense_tables))
    assert loaded_rows.items() <= index_rows(dense_tables).items()


@pytest.mark.parametrize("action_count", [1, 5])
def test_best_action_is_learned_despite_out_of_range_messages(
    create_single_mote, learner_name, action_count
):
    defaults = LEARNER_CLASSES[learner_name].default_settings
    settings = MoteSettings(rounds=200).apply_defaults(defaults)
    mote = create_single_mote(learner_name, settings, action_count)
    messages = [-3, 2**63]
    if learner_name == "max-plus":
        messages = [(action, *[3e38] * (action_count + 1)) for action in messages]
    elif learner_name == "robust-coverage":
        messages = list(zip(messages, [-1.0, 3e38], strict=True))
    for round_index in range(230):
        action = mote.select_action(round_index, is_learning=round_index < 200)
        mote.finish_round(float(action), float(action), dict(enumerate(messages)))
    assert action == action_count - 1
