"""Silenced, corrupted and invalid messages, and the cost of listening."""

import numpy as np
import pytest

import motehelm
from actors.faults.injector import FaultInjector
from actors.learners.registry import LEARNER_CLASSES
from actors.motes import message_codec
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.digest import compute_digest


def run_sender(create_message, settings=None):
    """Run a learner that sends `create_message(mote)`. Return the run and the received values."""

    class Sender(motehelm.Learner):
        def act(self, mote):
            return 0

        def talk(self, mote):
            mote.send(create_message(mote))

        def learn(self, mote):
            for value in (*(message.value for message in mote.inbox), *mote.heard.values()):
                mote.log(repr(value), 0)

    settings = {"motes.rounds": 30, "motes.greedy_rounds": 2} | (settings or {})
    run = motehelm.run("room", learner=Sender, set=settings, placement="inline")
    return run, set(run.table("logs")["name"].to_pylist())


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (True, False),
        ("high", ""),
        ((7, -0.25, True, "on", b"\x01", None), (0, 0.0, False, "", b"", None)),
        ({"q": {3: [1.5, (4, True)]}, "id": "5"}, {"q": {3: (0.0, (0, False))}, "id": ""}),
        ([np.eye(2), np.int8(3), np.True_, np.inf], (((0.0, 0.0), (0.0, 0.0)), 0, False, 0.0)),
    ],
)
def test_silencing_zeroes_every_value_and_keeps_the_cost(message, expected):
    silenced_run, received = run_sender(lambda mote: message, {"motes.silenced": True})
    normal_run, _ = run_sender(lambda mote: message)
    assert received == {repr(expected)}
    assert silenced_run["network"] == normal_run["network"]


def alter_numbers(message):
    if isinstance(message, tuple):
        return tuple(map(alter_numbers, message))
    return message ^ 1 if isinstance(message, int) else message + 1


@pytest.mark.parametrize(
    ("scenario", "learner"),
    [
        *(("room", name) for name in LEARNER_CLASSES if name not in ("independent", "hysteretic")),
        ("sensed-corridor", "independent"),
        ("sensed-corridor", "dvf"),
    ],
)
def test_silenced_built_in_learner_is_independent_of_payloads(monkeypatch, scenario, learner):
    def hash_mote_state(silenced):
        raw_scenario = RawScenario.load(scenario).apply_overrides(
            {"motes.learner": learner, "motes.silenced": silenced}
        )
        coordinator = (
            ResolvedScenario.from_raw(raw_scenario).build_mote_job([2]).build_coordinator(None)
        )
        if scenario == "sensed-corridor":
            state = coordinator.get_state()
            state["motes/commands/action"][:] = 3
            coordinator.set_state(state)
        for _ in range(25):
            coordinator.step()
        return compute_digest(coordinator.simulation.motes.get_state())

    def alter_payloads(self, batch, exchange_index):
        decoded = message_codec.decode_messages(len(batch.size), batch.data)
        size, data = message_codec.encode_messages(alter_numbers(decoded))
        return batch._replace(size=size, data=data)

    normal_digest, silenced_digest = hash_mote_state(False), hash_mote_state(True)
    monkeypatch.setattr(FaultInjector, "apply_payload_faults", alter_payloads)
    assert hash_mote_state(False) != normal_digest
    assert hash_mote_state(True) == silenced_digest


def test_corruption_treats_tuple_keys_like_string_keys():
    settings = {"faults": [{"kind": "corrupt", "name": "bit-errors"}]}
    # Both keys take 4 bytes, so the fault flips the same bits of the same values.
    tuple_run, _ = run_sender(lambda mote: {(4, 5, 6): [2.5] * 6}, settings)
    string_run, _ = run_sender(lambda mote: {"abc": [2.5] * 6}, settings)
    assert tuple_run["network"]["delivered"] == string_run["network"]["delivered"] > 300


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (2**70, r"2\*\*64 - 1"),
        ({"n": [-(2**63) - 1]}, r"-2\*\*63"),
        ((1, -4e38), "3.4e38"),
        (np.array([1e300]), "3.4e38"),
        (np.array([1j]), "cannot send a complex"),
        ("\ud800", "surrogates"),
        (bytes(7000), "7003 bytes is too long.* 6630"),
    ],
    ids=["large", "negative", "float", "array", "complex", "surrogate", "length"],
)
def test_invalid_message_names_mote_round_limit_and_line(message, reason):
    expected = rf"^mote.send, mote 4, round 25: .*{reason}.*test_mailbox.py, line \d+\)$"
    with pytest.raises(motehelm.InputError, match=expected):
        run_sender(lambda mote: message if (mote.id, mote.round) == ("4", 25) else 0)


def test_numbers_at_the_limits_are_delivered():
    message = (2**64 - 1, -(2**63), float(np.finfo(np.float32).max), -np.inf)
    assert run_sender(lambda mote: message)[1] == {repr(message)}


def test_reward_that_overflows_a_built_in_message_names_the_limit():
    class Diverging(motehelm.World):
        def step(self, scene, actions):
            return [0] * 5, [1e40 if scene.round == 15 else 1.0] * 5

    settings = {"world.kind": Diverging, "motes.learner": "distributed-reward", "motes.rounds": 20}
    with pytest.raises(motehelm.InputError, match=r"round 15 is out of range.*3\.4e38"):
        motehelm.run("room", set=settings, placement="inline")


def test_radio_listens_only_if_the_learner_defines_talk():
    class RadioOff(motehelm.Learner):
        def act(self, mote):
            return 0

    class Listening(RadioOff):
        def talk(self, mote):
            pass

    radio_off_j, listening_j = (
        motehelm.run("room", learner=learner, set={"motes.rounds": 8}, placement="inline")[
            "network"
        ]["energy_j"]["radio"]
        for learner in (RadioOff, Listening)
    )
    assert radio_off_j == 0
    assert listening_j == pytest.approx(5 * 8 * 3.90625 * 7.03e-3 * 3.0)
