import pytest

import motehelm
from actors.learners.registry import LEARNER_CLASSES
from actors.runtime.job_runner import JobRunner, run_to_completion
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

TRANSIENT_FAULTS = [
    {"kind": "crash", "motes": [2], "at": 10, "until": 25, "keep_tables": False},
    {"kind": "pause", "motes": [3], "at": 25, "until": 26},
    {"kind": "delay", "probability": 0.3, "rounds": 2, "at": 30},
]


@pytest.mark.parametrize("learner", LEARNER_CLASSES)
def test_one_worker_per_mote_matches_inline(learner, build_local_client):
    overrides = {"motes.learner": learner, "motes.rounds": 60, "motes.greedy_rounds": 4}
    raw_scenario = RawScenario.load("room").apply_overrides(
        overrides | {"network.loss": 0.2, "faults": TRANSIENT_FAULTS}
    )
    job = ResolvedScenario.resolve_unchecked(raw_scenario).build_mote_job([0])
    client = build_local_client(job.build_worker() for _ in range(job.mote_count))
    runner = JobRunner(job, client, None)
    runner.run_time_slice(float("inf"))
    (actual,), (expected,) = runner.finalise_results(), run_to_completion(job)
    assert actual.digest == expected.digest
    assert actual.summary["motes"]["greedy_reward"] == expected.summary["motes"]["greedy_reward"]


class ChoosingLearner(motehelm.Learner):
    """Only some motes send or choose options, and each logs all that it senses."""

    def act(self, mote):
        mote.set_listen_slots([0, 1, 2 + mote.round % 2], channel=[0, 1, 0])
        return 0

    def talk(self, mote):
        options = {"power_dbm": -20 * mote.random(), "slot": 1, "channel": 1}
        for neighbour in mote.neighbours[: int(3 * mote.random())]:
            mote.send(mote.id, to=neighbour, **options if mote.random() < 0.3 else {})
            options = {}
        if mote.random() < 0.5:
            mote.send(mote.id)

    def learn(self, mote):
        for message in mote.inbox:
            mote.log("rssi_dbm", message.rssi_dbm)
        for result in mote.send_results:
            mote.log("result", result.acknowledged + 2 * result.attempt_count)


@pytest.mark.parametrize("worker_count", [1, 2, 5])
def test_workers_carry_options_rssi_and_send_results(worker_count, build_local_client):
    network = {
        "model": "shadowing",
        "contention": "slotted",
        "slots": 4,
        "channels": 2,
        "retries": 1,
    }
    raw_scenario = RawScenario.load("room").apply_overrides(
        {"motes.learner": ChoosingLearner, "motes.rounds": 40, "faults": TRANSIENT_FAULTS}
        | {f"network.{key}": value for key, value in network.items()}
    )
    job = ResolvedScenario.resolve_unchecked(raw_scenario).build_mote_job([0])
    client = build_local_client(job.build_worker() for _ in range(worker_count))
    outcomes = []
    for coordinator in (job.build_coordinator(client), job.build_coordinator(None)):
        while not coordinator.is_done:
            coordinator.step()
        logs = coordinator.simulation.motes.drain_logs()
        rows = sorted(zip(*(column.tolist() for column in logs.values()), strict=True))
        outcomes.append((coordinator.simulation.network.compute_digest(), rows))
    assert outcomes[0] == outcomes[1]
    assert {name for _, _, name, _ in rows} == {"rssi_dbm", "result"}
