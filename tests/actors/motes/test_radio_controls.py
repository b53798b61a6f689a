"""What a mote senses and controls of its energy, through a whole run."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import motehelm
from actors.learners.registry import LEARNER_CLASSES
from actors.runtime.job_runner import run_to_completion
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

HARVEST = {
    "motes.rounds": 60,
    "motes.greedy_rounds": 4,
    "network.battery_j": 0.6,
    "network.mains_powered": [1],
    "harvest.trace": "sun.csv",
    "harvest.step_s": 40,
}


class ThriftyLearner(motehelm.Learner):
    """Mote 2 never sets a duty cycle, and the others set theirs in each method."""

    exchanges = 2

    def act(self, mote):
        mote.log("battery_j", mote.battery_j)
        return (len(mote.neighbours) + int(min(mote.battery_j, 1) * 1e6)) % mote.actions

    def talk(self, mote):
        mote.send(1, to=mote.neighbours[-1] if mote.exchange and mote.neighbours else None)
        if mote.id == "3" and mote.round % 7 == mote.exchange:
            mote.set_duty_cycle(mote.random())

    def learn(self, mote):
        if mote.id not in ("1", "2", "3"):
            mote.set_duty_cycle(mote.battery_j / mote.battery_capacity_j)


@pytest.fixture(autouse=True)
def _write_trace(_use_empty_working_directory):
    Path("sun.csv").write_text("power\n0\n0.08\n0.01\n")


def run_room(learner, settings):
    return motehelm.run("room", learner=learner, set=settings, placement="inline")


def build_job(settings):
    raw_scenario = RawScenario.load("room").apply_overrides(settings)
    return ResolvedScenario.resolve_unchecked(raw_scenario).build_mote_job([0])


def test_battery_reading_and_outages_agree_with_the_results():
    run = run_room(ThriftyLearner, HARVEST)
    energy_j, motes = run["network"]["energy_j"], run.table("motes").to_pandas().set_index("mote")
    assert energy_j["harvested"] == pytest.approx(4 * (80 * 0.08 + (60 * 3.90625 - 160) * 0.01))
    supplied_j = energy_j["initial"] + energy_j["harvested"] + energy_j["mains"]
    used_j = energy_j["radio"] + energy_j["cpu"] + energy_j["overflowed"] + energy_j["remaining"]
    assert supplied_j == pytest.approx(used_j)
    assert motes.harvested_j.sum() == pytest.approx(energy_j["harvested"])
    readings = run.table("logs").to_pandas().groupby("mote").value
    assert readings.first().tolist() == [math.inf, 0.6, 0.6, 0.6, 0.6]
    assert readings.count().tolist() == motes.rounds_charged.tolist()
    assert (readings.min() > 0).all()
    outages = run.table("outages").to_pandas()
    assert (~outages.charged).sum() == run["network"]["battery_outages"]
    assert outages.charged.sum() > 4


def test_one_worker_per_mote_with_rollbacks_matches_inline(build_local_client):
    crash = {"kind": "crash", "motes": [4], "at": 22, "until": 24, "keep_tables": False}
    job = build_job(HARVEST | {"motes.learner": ThriftyLearner, "faults": [crash]})
    client = build_local_client(job.build_worker() for _ in range(job.mote_count))
    coordinator = job.build_coordinator(client)
    while not coordinator.is_done:
        state = {name: array.copy() for name, array in coordinator.get_state().items()}
        coordinator.step()
        coordinator.drain_records()
        coordinator.set_state(state)
        coordinator.step()
    (actual,), (expected,) = coordinator.finalise_results(1e3), run_to_completion(job)
    assert expected.summary["network"]["dropped"]["receiver_asleep"] > 0
    assert (actual.digest, actual.summary["network"]) == (
        expected.digest,
        expected.summary["network"],
    )


def test_regions_match_inline(use_regions):
    pairs = [(mote, (mote + shift) % 12 + 1) for mote in range(1, 13) for shift in (0, 10)]
    rows = [f"{30 * k},{a},{b},{(a + b + k) % 4 / 3:.2f}" for a, b in pairs for k in range(6)]
    Path("links.csv").write_text("\n".join(["time,src,dst,pdr", *rows]))
    settings = HARVEST | {"network.links": "links.csv", "network.replay_links": True}
    settings |= {"network.retries": 1, "record.trace": True}
    expected = run_room(ThriftyLearner, settings)
    with use_regions(3):
        actual = run_room(ThriftyLearner, settings)
    assert (actual.digest, actual["network"]) == (expected.digest, expected["network"])
    for name in expected.tables:
        assert actual.table(name).equals(expected.table(name)), name


def test_array_learner_reads_batteries_and_sets_duty_cycles():
    class SleepingLearner(LEARNER_CLASSES["dvf"]):
        def select_actions(self, context):
            self.controls.set_duty_cycle(np.isinf(context.battery_j))
            return super().select_actions(context)

    job = build_job({"motes.rounds": 10, "network.battery_j": 50, "network.mains_powered": [1]})
    (result,) = run_to_completion(replace(job, learner_class=SleepingLearner))
    assert result.tables["motes"]["delivered"].tolist() == [40, 0, 0, 0, 0]


def test_neighbours_lists_every_sender_since_the_last_reset():
    class Listener(motehelm.Learner):
        def act(self, mote):
            if mote.id == "1":
                mote.log("neighbours", int("".join(mote.neighbours) or 0))
            return 0

        def talk(self, mote):
            if (mote.id, mote.round) in {("4", 0), ("2", 1), ("3", 5)}:
                mote.send(0)

    crash = {"kind": "crash", "motes": [1], "at": 4, "until": 5, "keep_tables": False}
    run = run_room(Listener, {"motes.rounds": 7, "motes.memory_rounds": 1, "faults": [crash]})
    assert run.table("logs")["value"].to_pylist() == [0, 4, 24, 24, 0, 3]


@pytest.mark.parametrize("value", [1.5, -1, math.nan, "half", None])
def test_invalid_duty_cycle_is_rejected(value):
    class InvalidLearner(ThriftyLearner):
        def learn(self, mote):
            mote.set_duty_cycle(value if mote.round == 50 else 1)

    with pytest.raises(motehelm.InputError, match=r"a number from 0 to 1 \(.*controls.py, line"):
        run_room(InvalidLearner, {})


def test_duty_cycle_needs_a_radio():
    class SilentLearner(motehelm.Learner):
        def act(self, mote):
            mote.set_duty_cycle(0.5)

    with pytest.raises(motehelm.InputError, match="the radio is off"):
        run_room(SilentLearner, {})
