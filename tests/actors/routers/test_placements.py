"""Routers give the same result with any region count, across a resume, and in mote workers."""

import pytest

import motehelm
from actors.runtime import driver
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.checkpoint_store import CheckpointStore

FAULTS = [
    {"kind": "crash", "share": 0.2, "at": 20, "until": 30, "keep_tables": False},
    {"kind": "delay", "probability": 0.1, "rounds": 3},
    {"kind": "corrupt", "probability": 0.05},
]
COMMON = {"motes.rounds": 50, "motes.greedy_rounds": 4, "network.retries": 2, "faults": FAULTS}
COMMON |= {"record.fault_baseline": False}
COLLECTION = COMMON | {"motes.count": 40, "world.sink_count": 2, "network.battery_j": 0.02}


class RandomRouter(motehelm.Router):
    def select_next_hop(self, mote, packet):
        return packet.routes[int(mote.random() * len(packet.routes))].neighbour


CASES = {
    "energy-aware": ("collection", COLLECTION),
    "custom": ("collection", COLLECTION | {"motes.learner": RandomRouter}),
    "q-routing": ("routing-grid", COMMON | {"world.max_packets": 40}),
    "aloha-q": ("slots", COMMON | {"motes.count": 20, "network.range_m": 2.0, "network.slots": 8}),
}


@pytest.mark.parametrize("case", CASES)
def test_result_survives_a_resume_with_another_region_count(use_regions, case):
    scenario, settings = CASES[case]
    expected = motehelm.run(scenario, set=settings, placement="inline")
    save_checkpoint, saved_stores = CheckpointStore.save_checkpoint, []

    def save_and_interrupt(store, *arguments):
        save_checkpoint(store, *arguments)
        saved_stores.append(store)
        if len(saved_stores) == 26:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CheckpointStore, "save_checkpoint", save_and_interrupt)
        patch.setattr(driver, "TIME_SLICE_S", 1e-9)
        patch.setattr(driver, "CHECKPOINT_INTERVAL_S", 0.0)
        patch.setattr(driver, "MAX_CHECKPOINT_TIME_FRACTION", 1e9)
        with use_regions(3), pytest.raises(KeyboardInterrupt):
            motehelm.run(scenario, set=settings, placement="inline", out="run")
    with use_regions(2):
        code = [RandomRouter] if case == "custom" else []
        actual = motehelm.resume("run", code=code, placement="inline")
    actual_fields, expected_fields = (
        dict(flatten_summary(run.summary)) | {"motes.mote_rounds_per_s": None}
        for run in (actual, expected)
    )
    assert expected["traffic"]["delivered"] > 0
    assert actual_fields == expected_fields
    assert actual.tables == expected.tables
    for name in expected.tables:
        assert actual.table(name).equals(expected.table(name)), name


@pytest.mark.parametrize("case", CASES)
def test_replica_in_mote_workers_matches_a_single_run(build_local_client, case):
    scenario, settings = CASES[case]
    resolved = ResolvedScenario.from_raw(RawScenario.load(scenario).apply_overrides(settings))
    single_job, job = resolved.build_mote_job([1]), resolved.build_mote_job([0, 1])
    client = build_local_client([job.build_worker() for _ in range(3)])
    results = []
    for coordinator in (single_job.build_coordinator(None), job.build_coordinator(client)):
        while not coordinator.is_done:
            coordinator.step()
        result = coordinator.finalise_results(1.0)[-1]
        results.append((result.digest, result.summary["traffic"]))
    assert results[0] == results[1]
