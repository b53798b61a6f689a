"""A user's learner: the `mote` interface, settings, logs, faults and checkpoints."""

import json
from collections import defaultdict
from dataclasses import dataclass

import pytest

import motehelm
from motehelm.storage.parquet import read_columns
from motehelm_core.digest import compute_digest

SHORT_RUN = {"motes.rounds": 40, "motes.greedy_rounds": 4}
ALL_FAULTS = [
    {"kind": "crash", "motes": [1], "at": 20, "until": 25, "keep_tables": False},
    {"kind": "pause", "motes": [2], "at": 15, "until": 30},
    {"kind": "noisy-sensor", "motes": [3]},
    {"kind": "lie", "motes": [4]},
    *({"kind": kind, "probability": 0.3} for kind in ("loss", "duplicate", "corrupt")),
    {"kind": "delay", "probability": 0.5, "rounds": 3},
]


class RecordingLearner(motehelm.Learner):
    """Records every attribute of `mote`, so that an incomplete checkpoint changes its state."""

    bias = 0.5
    gains = (1, 2)

    def start(self, mote):
        self.q = defaultdict(lambda: [0.0] * mote.actions)
        self.start_record, self.history = (mote.round, mote.random(), mote.heard), []
        mote.log("start", mote.round)

    def act(self, mote):
        self.history.append((mote.heard, mote.reward, mote.share, mote.action, mote.previous_state))
        return mote.choose(self.q[mote.state]) if mote.random() > self.bias else 2

    def talk(self, mote):
        mote.send({"reward": mote.reward, "round": [mote.round]})

    def learn(self, mote):
        self.q[mote.previous_state][mote.action] += mote.reward * self.gains[1]
        self.history.append(mote.inbox)
        mote.log("bias", self.bias)


def run_learner(learner, **options):
    settings = SHORT_RUN | options.pop("set", {})
    return motehelm.run("room", learner=learner, set=settings, placement="inline", **options)


def read_memories(result):
    columns = read_columns(result.folder / "q_tables.parquet")
    return dict(zip(columns["mote"], map(json.loads, columns["memory"]), strict=True))


def get_log_rows(result, name):
    rows = result.table("logs").to_pylist()
    return [(row["round"], row["mote"], row["value"]) for row in rows if row["name"] == name]


def test_inbox_has_sender_and_age():
    class AgeLogger(motehelm.Learner):
        def act(self, mote):
            return 0

        def talk(self, mote):
            mote.send((mote.id, mote.round))

        def learn(self, mote):
            for sender, (sender_id, sent_round), age in mote.inbox:
                assert (sender, age) == (sender_id, mote.round - sent_round)
                assert mote.heard[sender][1] >= sent_round
                mote.log("age", age)

    result = run_learner(
        AgeLogger, set={"faults": [{"kind": "delay", "probability": 0.5, "rounds": 2}]}
    )
    ages = [age for _, _, age in get_log_rows(result, "age")]
    assert set(ages) == {0, 2}
    assert len(ages) == result["network"]["delivered"]


def test_unicast_can_be_answered_in_next_exchange():
    class PingLearner(motehelm.Learner):
        exchanges = 2

        def act(self, mote):
            return 0

        def talk(self, mote):
            if mote.exchange == 0 and mote.id == "1":
                mote.send("ping", to=3)
            for message in mote.inbox:
                mote.send("pong", to=message.sender)

        def learn(self, mote):
            self.received = mote.heard

    received = {
        mote: memory["received"]
        for mote, memory in read_memories(run_learner(PingLearner)).items()
        if memory["received"]
    }
    assert received == {"1": {"3": "pong"}, "3": {"1": "ping"}}


def test_sizes_and_destinations_can_vary_with_constant_senders():
    class VaryingSender(motehelm.Learner):
        def act(self, mote):
            return 0

        def talk(self, mote):
            if mote.id == "1":
                mote.send("x" * (mote.round // 2), to=2 + mote.round // 3 % 2)

        def learn(self, mote):
            for message in mote.inbox:
                mote.log("length", len(message.value))

    result = run_learner(VaryingSender)
    expected = [(index, str(2 + index // 3 % 2), index // 2) for index in range(40)]
    assert get_log_rows(result, "length") == expected


def test_broadcast_and_unicast_can_be_mixed_in_one_exchange():
    class MixedSender(RecordingLearner):
        def talk(self, mote):
            if mote.id == "2":
                mote.send(1)
                mote.send(10, to=4)
                mote.send(100)

        def learn(self, mote):
            mote.log("total", sum(message.value for message in mote.inbox))

    totals = {mote: total for _, mote, total in get_log_rows(run_learner(MixedSender), "total")}
    assert totals == {"1": 101, "2": 0, "3": 101, "4": 111, "5": 101}


def test_inbox_is_empty_without_links():
    class InboxCounter(RecordingLearner):
        def learn(self, mote):
            mote.log("inbox_size", len(mote.inbox))

    result = run_learner(InboxCounter, set={"network.range_m": 0.01})
    assert {count for _, _, count in get_log_rows(result, "inbox_size")} == {0}


def test_neighbour_entry_expires_after_memory_rounds():
    class EntryLogger(RecordingLearner):
        def learn(self, mote):
            mote.log("has_entry", "3" in mote.heard)

    faults = [{"kind": "crash", "motes": [3], "at": 10}]
    result = run_learner(EntryLogger, set={"faults": faults, "motes.memory_rounds": 4})
    assert (
        max(
            round_index
            for round_index, _, has_entry in get_log_rows(result, "has_entry")
            if has_entry
        )
        == 12
    )


def test_crashed_mote_is_not_called_and_restarts_without_tables():
    result = run_learner(RecordingLearner, set={"faults": ALL_FAULTS[:1]})
    active_rounds = {
        round_index for round_index, mote, _ in get_log_rows(result, "bias") if mote == "1"
    }
    assert active_rounds == set(range(40)) - set(range(20, 25))
    assert [row for row in get_log_rows(result, "start") if row[1] == "1"] == [
        (0, "1", 0),
        (20, "1", 20),
    ]


@pytest.mark.parametrize("checkpoint_round", [1, 20, 22])
def test_checkpoint_resumes_exactly_under_all_faults(build_job, checkpoint_round):
    overrides = {"motes.learner": RecordingLearner, "faults": ALL_FAULTS}
    overrides["record.fault_baseline"] = False  # its elapsed time would be part of the state
    job = build_job("room", overrides, [3, 4])
    uninterrupted, resumed = job.build_coordinator(None), job.build_coordinator(None)
    for round_index in range(40):
        if round_index == checkpoint_round:
            resumed.set_state(uninterrupted.get_state())
        uninterrupted.step()
        if round_index >= checkpoint_round:
            resumed.step()
    assert compute_digest(resumed.get_state()) == compute_digest(uninterrupted.get_state())


def test_options_are_applied_and_recorded():
    result = run_learner(
        RecordingLearner, set={"motes.options.bias": 1, "motes.options.gains": [3, 4]}
    )
    assert {value for _, _, value in get_log_rows(result, "bias")} == {1}
    assert result.scenario["motes"]["options"] == {"bias": 1, "gains": [3, 4]}
    assert RecordingLearner.bias == 0.5


def test_options_apply_to_dataclass_fields():
    @dataclass
    class ConstantLearner(motehelm.Learner):
        action: int = 0

        def act(self, mote):
            return self.action

    assert (
        run_learner(ConstantLearner, set={"motes.options.action": 2})["motes"]["greedy_actions"]
        == [2] * 5
    )


@pytest.mark.parametrize(
    ("key", "value", "pattern"),
    [("bia", 1, "did you mean bias"), ("bias", "high", "it takes a number")],
)
def test_invalid_option_is_rejected(key, value, pattern):
    with pytest.raises(motehelm.InputError, match=pattern):
        run_learner(RecordingLearner, set={f"motes.options.{key}": value})


def test_sweep_varies_options_and_matches_single_runs():
    vary = {"motes.options.bias": [0.0, 0.5]}
    settings = SHORT_RUN | {"motes.learner": RecordingLearner}
    study = motehelm.sweep("room", set=settings, vary=vary, seeds=2, placement="inline")
    digests = study.table()["digest"].to_pylist()
    assert len(set(digests)) == 4
    assert digests[3] == run_learner(RecordingLearner, seed=1).digest


def test_warm_start_restores_stored_motes_and_initialises_new_ones():
    class RoundCounter(motehelm.Learner):
        def start(self, mote):
            self.rounds = 0

        def act(self, mote):
            return 0

        def learn(self, mote):
            self.rounds += 1

    source_run = run_learner(RoundCounter, set={"motes.layout": "lattice", "motes.count": 2})
    overrides = {"motes.layout": "lattice", "motes.count": 3, "motes.tables": source_run.folder}
    assert [
        memory["rounds"]
        for memory in read_memories(run_learner(RoundCounter, set=overrides)).values()
    ] == [80, 80, 40]
