import tracemalloc
from functools import partial
from pathlib import Path

import pytest

import motehelm
from actors.runtime.placement import plan_mote_workers
from actors.runtime.resources import Capacity
from motehelm.execution.memory_estimate import estimate_memory
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

PYTHON_LEARNER = f"{Path(__file__).parents[2]}/golden/inputs/custom_learner.py:InboxLearner"


@pytest.mark.parametrize(
    ("overrides", "core_count", "requested_count", "expected_counts"),
    [
        ({"motes.count": 1000}, 2, None, (0, 1)),
        ({"motes.count": 1000}, 2, 3, (0, 3)),
        ({"motes.count": 50_000}, 2, None, (0, 2)),
        ({"motes.count": 10_000}, 64, None, (0, 4)),
        ({"motes.count": 1000, "motes.learner": PYTHON_LEARNER}, 64, None, (0, 4)),
        ({"motes.count": 1000, "motes.learner": "global-reward"}, 2, None, (2, 1)),
    ],
)
def test_packed_worker_and_region_counts(overrides, core_count, requested_count, expected_counts):
    raw_scenario = RawScenario.load("field").apply_overrides(overrides)
    job = ResolvedScenario.from_raw(raw_scenario).build_mote_job([0])
    plan = plan_mote_workers(job, "auto", requested_count, Capacity(core_count, 2**35, 1))
    assert plan == ("packed", *expected_counts)


@pytest.mark.parametrize(
    ("mote_count", "placement", "advice"),
    [(100, "process", "use --placement packed"), (1_000_000, "inline", "use fewer motes")],
)
def test_run_exceeding_the_slurm_memory_limit_is_rejected(
    monkeypatch, mote_count, placement, advice
):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    monkeypatch.setattr("actors.runtime.cluster.starts_private_cluster", lambda address: True)
    with pytest.raises(
        motehelm.InputError, match=rf"needs about [\d.]+ GB.* limit is 2.1 GB; {advice}"
    ):
        motehelm.run("field", set={"motes.count": mote_count}, placement=placement)


LONG_DELAY = {"motes.count": 40_000, "faults": [{"kind": "delay", "rounds": 900}]}
LARGE_BATCH = {"corridor.walkers": 20_000, "corridor.length_m": 8000, "control.batch": 1000}
LONG_HISTORY = {
    "control.batch": 4096,
    "control.episodes": 5000,
    "control.max_actions": 100_000,
}


@pytest.mark.parametrize("run_function", [motehelm.run, partial(motehelm.sweep, seeds=2)])
@pytest.mark.parametrize(
    ("scenario", "overrides", "advice"),
    [
        ("field", LONG_DELAY, "a delay fault with fewer rounds"),
        ("corridor-1", LARGE_BATCH, "control.batch, fewer corridor.walkers"),
        (Path(__file__).parents[3] / "examples/opinions.toml", LONG_HISTORY, "shorter episodes"),
    ],
)
def test_estimate_rejects_delay_queues_and_open_episodes(
    monkeypatch, run_function, scenario, overrides, advice
):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    with pytest.raises(motehelm.InputError, match=f"needs about .*{advice}"):
        run_function(scenario, set=overrides, placement="inline")


@pytest.mark.parametrize(
    ("scenario", "overrides", "step_count"),
    [
        ("field", {"motes.count": 900, "faults": [{"kind": "delay", "rounds": 120}]}, 130),
        ("corridor-1", {"corridor.walkers": 400, "corridor.length_m": 120, "control.batch": 4}, 1),
    ],
)
def test_estimate_is_close_to_the_traced_peak(scenario, overrides, step_count):
    resolved = ResolvedScenario.from_raw(RawScenario.load(scenario).apply_overrides(overrides))
    mote_job = resolved.build_mote_job([0]) if resolved.motes else None
    job = mote_job or resolved.control
    job.build_coordinator(None).step()  # load the kernels before tracing
    tracemalloc.start()
    try:
        coordinator = job.build_coordinator(None)
        for _ in range(step_count):
            coordinator.step()
        coordinator.get_state()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.75 < estimate_memory(resolved.scenario, mote_job).byte_count / peak_bytes < 2
