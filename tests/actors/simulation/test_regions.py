"""Any number of regions gives the digest, summary and tables of `inline`."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import motehelm
from actors.runtime import driver
from motehelm.results.summary import flatten_summary
from motehelm.storage.checkpoint_store import CheckpointStore
from motehelm_core import mote_state

ROUND_COUNT = 24


class UnicastLearner(motehelm.Learner):
    """Sends long and short messages to neighbours, to distant motes and to all."""

    def start(self, mote):
        self.total = 0.0

    def act(self, mote):
        return int(self.total + 3 * mote.random()) % mote.actions

    def talk(self, mote):
        mote.send(mote.reward)
        mote.send([mote.reward] * 12, to=1 + int(mote.random() * 12))
        for sender in list(mote.heard)[:2]:
            mote.send(mote.share, to=sender)

    def learn(self, mote):
        for message in mote.inbox:
            value = message.value if isinstance(message.value, float) else len(message.value)
            self.total = (0.9 * self.total + value + int(message.sender) + message.age) % 100
        mote.log("total", self.total)
        if int(mote.id) % 5 == 0:
            mote.set_duty_cycle(min(mote.battery_j, self.total / 100))


class ChoosingLearner(UnicastLearner):
    """Chooses whatever the radio allows, and depends on everything that it senses."""

    has_powers = False
    has_slots = False

    def talk(self, mote):
        options = (
            {"power_dbm": -10 - 5 * mote.random()}
            if self.has_powers and mote.random() < 0.3
            else {}
        )
        if self.has_slots and mote.random() < 0.3:
            mote.set_listen_slots([0, 1, 3], [int(mote.random() < 0.2), 0, 1])
            options |= {"slot": int(4 * mote.random()), "channel": int(2 * mote.random())}
        mote.send(mote.reward)
        for neighbour in mote.neighbours[-1:]:
            mote.send([mote.reward] * (1 + 11 * (mote.round % 2)), to=neighbour, **options)

    def learn(self, mote):
        self.total += sum(
            result.acknowledged + 2 * result.attempt_count for result in mote.send_results
        )
        self.total = (self.total - sum(message.rssi_dbm or 0 for message in mote.inbox)) % 100
        super().learn(mote)


FAULTS = [
    {"kind": "crash", "motes": [1], "at": 3, "until": 9, "keep_tables": False},
    {"kind": "crash", "share": 0.4, "fail_rate": 0.1, "repair_rate": 0.3},
    {"kind": "crash", "share": 0.6, "at": 15},
    {"kind": "pause", "motes": [2, 11], "at": 6, "until": 14},
    {"kind": "stuck-sensor", "share": 0.3, "at": 4, "until": 20},
    {"kind": "noisy-sensor", "share": 0.5, "at": 1, "reward_sigma": 0.1},
    {"kind": "stuck-lamp", "motes": [5], "at": 7, "until": 11},
    {"kind": "lie", "share": 0.3, "at": 10, "until": 18},
    {"kind": "partition", "share": 0.5, "at": 3, "until": 16},
    {"kind": "partition", "motes": [1, 2], "at": 5, "direction": "out"},
    {"kind": "loss", "share": 0.3, "probability": 0.5, "fail_rate": 0.3, "repair_rate": 0.3},
    {"kind": "delay", "probability": 0.3, "rounds": 3},
    {"kind": "duplicate", "share": 0.5, "probability": 0.3, "direction": "out"},
    {"kind": "corrupt", "probability": 0.1},
    {"kind": "jam", "motes": [7], "at": 13, "until": 17},
]
LINK_MODELS = [
    {},
    {"network.loss": 0.2, "network.burst_enter": 0.1},
    {"network.rx_success": 0.4, "network.tx_success": 0.9},
    {"network.model": "shadowing", "network.tx_power_dbm": {"3": -10.0}},
    {"network.links": "links.csv"},
]
OPTIONS = [
    {"network.hops": 2},
    {"network.hops": 3, "network.wake_s": 0.3},
    {"network.battery_j": 2.5},
    {"network.battery_j": 0.5, "network.mains_powered": [2], "harvest.trace": "sun.csv"},
    {"record.trace": True},
    {"world.cell_m": 2.0},
    {"record.every": 5},
]
# Regions need a pass for each frame in a chain of dependent frames, which a short window bounds.
MEDIUM_ACCESS = [
    {"network.contention": "csma", "network.wake_s": 0.1},
    {"network.contention": "csma", "network.wake_s": 0.01, "network.hardware": "telosb"},
    {"network.contention": "aloha", "network.wake_s": 0.2},
    {"network.contention": "slotted", "network.slots": 4, "network.hardware": "telosb"},
]
LEARNERS = [
    {"motes.learner": "dvf", "motes.watch_state": 0},
    {"motes.learner": "coverage"},
    {"motes.learner": "max-plus"},
    {"motes.learner": UnicastLearner},
    {"motes.learner": UnicastLearner, "network.retries": 2},
    {"motes.learner": ChoosingLearner, "network.retries": 0},
    {"motes.learner": ChoosingLearner, "network.retries": 1},
]


def write_input_files(mote_count, seed):
    """Positions in a random order, and one-way links that ignore them."""
    rng = np.random.default_rng(seed)
    positions_m = rng.uniform(0, [4 * mote_count**0.5 * 2, 2 * mote_count**0.5], (mote_count, 2))
    rows = [f"{mote + 1},{x_m},{y_m}" for mote, (x_m, y_m) in enumerate(positions_m)]
    Path("sun.csv").write_text("time,power\n0,0\n20,0.06\n")
    Path("positions.csv").write_text("\n".join(["id,x,y", *rows]))
    ring = rng.permutation(mote_count) + 1
    rows = [
        f"{sender},{receiver},{rng.uniform(0.3, 1):.2f}"
        for shift in (1, -1, 3)
        for sender, receiver in zip(ring, np.roll(ring, shift), strict=True)
    ]
    Path("links.csv").write_text("\n".join(["sender,receiver,prr", *rows]))


@st.composite
def generate_overrides(draw):
    mote_count, layout = draw(st.integers(12, 70)), draw(st.sampled_from(["lattice", "random", ""]))
    write_input_files(mote_count, draw(st.integers(0, 100)))
    overrides = {"motes.rounds": ROUND_COUNT, "motes.greedy_rounds": 4}
    overrides |= draw(st.sampled_from(LEARNERS)) | draw(st.sampled_from(LINK_MODELS))
    overrides |= draw(st.sampled_from([{}] * 6 + MEDIUM_ACCESS))
    if "network.links" not in overrides:
        overrides["network.range_m"] = 6.0
    if {"network.contention", "network.rx_success"} <= overrides.keys():
        overrides["network.interference_range_m"] = 9.0
    if layout:
        overrides |= {"motes.layout": layout, "motes.count": mote_count}
    elif "network.links" not in overrides or draw(st.booleans()):
        overrides["motes.positions"] = "positions.csv"
    for option in draw(st.lists(st.sampled_from(OPTIONS), max_size=4)):
        overrides |= option
    if "network.retries" in overrides:
        overrides.pop("network.hops", None)
    if overrides["motes.learner"] is ChoosingLearner:
        has_slots = "network.slots" in overrides
        overrides["motes.options"] = {
            "has_powers": "network.model" in overrides,
            "has_slots": has_slots,
        }
        overrides |= {"network.channels": 2} if has_slots else {}
    return overrides | {"faults": draw(st.lists(st.sampled_from(FAULTS), max_size=5))}


def run_inline(overrides, output_directory):
    overrides = dict(overrides)
    learner = overrides.pop("motes.learner")
    return motehelm.run(
        "room", set=overrides, learner=learner, placement="inline", out=output_directory
    )


def assert_same_result(actual, expected):
    actual_fields, expected_fields = (
        dict(flatten_summary(run.summary)) | {"motes.mote_rounds_per_s": None}
        for run in (actual, expected)
    )
    assert actual_fields == expected_fields
    assert actual.tables == expected.tables
    for name in expected.tables:
        assert actual.table(name).equals(expected.table(name)), name


@pytest.fixture(scope="module", autouse=True)
def _use_small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mote_state, "BLOCK_MOTE_COUNT", 16)
        patch.setattr("actors.worlds.lighting.optimum.MAX_MOTES", 14)  # the solver is slow
        yield


@settings(max_examples=40)
@given(overrides=generate_overrides(), region_count=st.integers(2, 7))
def test_regions_match_inline(use_regions, overrides, region_count):
    expected = run_inline(overrides, tempfile.mkdtemp(dir="."))
    with use_regions(region_count):
        assert_same_result(run_inline(overrides, tempfile.mkdtemp(dir=".")), expected)


@settings(max_examples=12)
@given(overrides=generate_overrides(), region_counts=st.permutations([1, 2, 5]))
def test_run_resumes_with_another_region_count(use_regions, overrides, region_counts):
    overrides = overrides | {"faults": [*overrides["faults"], FAULTS[1], FAULTS[11]]}
    expected, directory = (
        run_inline(overrides, tempfile.mkdtemp(dir=".")),
        tempfile.mkdtemp(dir="."),
    )
    save_checkpoint, saved_counts = CheckpointStore.save_checkpoint, []

    def save_and_interrupt(store, parts):
        saved_counts.append(len(parts := list(parts)))
        save_checkpoint(store, parts)
        if len(saved_counts) % 8 == 0:
            raise KeyboardInterrupt

    def resume():
        code = [] if isinstance(learner := overrides["motes.learner"], str) else [learner]
        return motehelm.resume(directory, code=code, placement="inline")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CheckpointStore, "save_checkpoint", save_and_interrupt)
        patch.setattr(driver, "TIME_SLICE_S", 1e-9)
        patch.setattr(driver, "CHECKPOINT_INTERVAL_S", 0.0)
        patch.setattr(driver, "MAX_CHECKPOINT_TIME_FRACTION", 1e9)
        with use_regions(region_counts[0]), pytest.raises(KeyboardInterrupt):
            run_inline(overrides, directory)
        with use_regions(region_counts[1]), pytest.raises(KeyboardInterrupt):
            resume()
    assert saved_counts[0] >= region_counts[0]
    with use_regions(region_counts[2]):
        assert_same_result(resume(), expected)


@pytest.mark.parametrize("medium_access", [{}, *MEDIUM_ACCESS])
def test_choices_of_each_frame_match_inline(use_regions, medium_access):
    has_slots = "network.slots" in medium_access
    overrides = medium_access | LINK_MODELS[3] | ({"network.channels": 2} if has_slots else {})
    overrides |= {
        "motes.learner": ChoosingLearner,
        "motes.options": {"has_powers": True, "has_slots": has_slots},
        "motes.layout": "random",
        "motes.count": 40,
        "motes.rounds": 8,
        "motes.greedy_rounds": 2,
        "network.range_m": 5.0,
        "network.retries": 1,
        "faults": FAULTS[10:14],
    }
    expected = run_inline(overrides, tempfile.mkdtemp(dir="."))
    with use_regions(3):
        assert_same_result(run_inline(overrides, tempfile.mkdtemp(dir=".")), expected)
