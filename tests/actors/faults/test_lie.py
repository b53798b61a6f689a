"""The modes of `lie`, the declared message fields, and the counts of altered messages."""

from collections import defaultdict

import pytest

import motehelm
from actors.learners.registry import LEARNER_CLASSES
from actors.motes import message_codec
from actors.motes.message_format import find_format, get_field_values
from actors.motes.settings import MoteSettings
from actors.simulation.environment import MoteEnvironment
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

LIAR = 1  # the index of mote 2
WINDOW = range(20, 50)
SENDING_LEARNERS = [
    name
    for name, cls in LEARNER_CLASSES.items()
    if cls.get_exchange_count(MoteSettings()) and not cls.forwards_packets
]


class CountingLearner(motehelm.Learner):
    """Declares no format. Its value rises from 0 to 9, and then stays at 5."""

    def act(self, mote):
        return 0

    def talk(self, mote):
        mote.send({"round": mote.round, "value": float(mote.round if mote.round < 10 else 5)})


def build_overrides(learner, *faults, **lie_fields):
    lie = {"kind": "lie", "name": "lie", "motes": [2], "at": WINDOW.start, "until": WINDOW.stop}
    settings = {"motes.learner": learner, "motes.rounds": 60, "motes.greedy_rounds": 2}
    return settings | {"faults": [lie | lie_fields, *faults]}


def build_job(overrides):
    raw_scenario = RawScenario.load("room").apply_overrides(overrides)
    return ResolvedScenario.resolve_unchecked(raw_scenario).build_mote_job([0])


def record_messages(job):
    """For each sender, a pair of the honest and the transmitted message for each exchange."""
    simulation, pairs = job.build_simulation(), defaultdict(list)
    environment = simulation.environment

    def exchange_and_record(messages):
        inbox = MoteEnvironment.exchange_messages(environment, messages)
        honest, transmitted = (
            message_codec.decode_messages(len(batch.size), batch.data)
            for batch in (messages, environment.transmitted_messages)
        )
        for sender, *pair in zip(messages.sender.tolist(), honest, transmitted, strict=True):
            pairs[sender].append(pair)
        return inbox

    environment.exchange_messages = exchange_and_record
    for _ in range(job.motes.rounds):
        simulation.run_round(is_learning=True)
    return pairs


def record_lies(learner, mode):
    """The liar's honest and transmitted messages in the window. No other message is altered."""
    pairs = record_messages(build_job(build_overrides(learner, mode=mode)))
    lies = pairs[LIAR][WINDOW.start : WINDOW.stop]
    del pairs[LIAR][WINDOW.start : WINDOW.stop]
    assert all(honest == sent for sender in pairs.values() for honest, sent in sender)
    return map(list, zip(*lies, strict=True))


def get_counts(overrides):
    fields = motehelm.run("room", set=overrides, placement="inline")["faults"]["lie"]
    return fields["messages_altered"], fields["messages_accepted"]


def test_random_covers_the_declared_range():
    _, transmitted = record_lies("coverage", "random")
    assert set(transmitted) == {0, 1, 2}


def test_invert_reflects_the_declared_range():
    honest, transmitted = record_lies("coverage", "invert")
    assert transmitted == [2 - action for action in honest]


def test_stale_repeats_the_first_message_of_the_window():
    honest, transmitted = record_lies("distributed-reward", "stale")
    assert len(set(honest)) > 1
    assert set(transmitted) == {honest[0]}


def test_undeclared_field_uses_the_range_that_the_mote_has_sent():
    honest, transmitted = record_lies(CountingLearner, "invert")
    assert transmitted == [message | {"value": 4.0} for message in honest]


@pytest.mark.parametrize("learner", SENDING_LEARNERS)
def test_honest_and_forged_messages_are_within_the_declared_ranges(learner):
    job = build_job({"motes.learner": learner, "motes.rounds": 200})
    lying_job = build_job(build_overrides(learner, mode="random"))
    messages = [sent for _, sent in record_messages(job)[LIAR] + record_messages(lying_job)[LIAR]]
    for message in messages:
        fields = find_format(job.traits.message_formats, message, 0).fields
        for field, value in zip(fields, get_field_values(message), strict=True):
            assert field.minimum - 1e-6 <= value <= field.maximum + 1e-6


@pytest.mark.parametrize(
    ("learner", "lie_fields", "other_fault", "expected_counts"),
    [
        ("coverage", {"value": 100}, None, (30, 0)),
        ("dvf", {"value": 100}, None, (30, 30)),
        ("dvf", {"mode": "random"}, {"kind": "loss", "at": 40}, (30, 20)),
        ("dvf", {"mode": "random"}, {"kind": "duplicate"}, (30, 30)),
        ("dvf", {"mode": "random"}, {"kind": "delay", "rounds": 15}, (30, 25)),
        ("max-plus", {"mode": "random", "at": 55, "until": None}, None, (10, 10)),
    ],
)
def test_summary_counts_altered_and_accepted_messages(
    learner, lie_fields, other_fault, expected_counts
):
    overrides = build_overrides(learner, *filter(None, [other_fault]), **lie_fields)
    assert get_counts(overrides) == expected_counts


def test_default_lie_is_one_that_receivers_accept():
    altered_count, accepted_count = get_counts(build_overrides("coverage"))
    assert 10 < altered_count == accepted_count < 30  # a random action can equal the true one


def test_value_is_rejected_in_another_mode():
    with pytest.raises(
        motehelm.InputError, match='value has no effect: it needs mode = "constant"'
    ):
        get_counts(build_overrides("dvf", mode="stale", value=1.0))
