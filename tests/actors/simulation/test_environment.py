import numpy as np
import pytest

from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.digest import compute_digest
from netmodel.messages import BROADCAST, MessageBatch

ACTIONS = np.full(5, 2, np.uint8)
CRASH = {"kind": "crash", "motes": [2], "at": 1, "until": 3}


def build_environment(overrides):
    raw_scenario = RawScenario.load("room").apply_overrides(overrides)
    job = ResolvedScenario.from_raw(raw_scenario).build_mote_job([0])
    return job.build_environment(job.build_network())


def build_broadcasts(is_active):
    """A one-byte broadcast from each active mote."""
    senders = is_active.nonzero()[0].astype(np.int32)
    destinations, sizes = np.full_like(senders, BROADCAST), np.ones_like(senders)
    return MessageBatch(senders, destinations, sizes, np.zeros(len(senders), np.uint8))


def run_round(environment, exchange_count):
    """Return the number of deliveries in each exchange."""
    messages = build_broadcasts(environment.begin_round().is_active)
    environment.apply_actions(ACTIONS)
    counts = [
        len(environment.exchange_messages(messages).link_index) for _ in range(exchange_count)
    ]
    environment.end_round()
    return counts


def test_caller_chooses_the_exchange_count_and_faults_apply():
    environment = build_environment({"faults": [CRASH]})
    assert run_round(environment, 2) == [20, 20]
    assert run_round(environment, 1) == [12]
    assert environment.applied_actions.tolist() == [2, 0, 2, 2, 2]
    assert run_round(environment, 0) == []
    assert run_round(environment, 1) == [20]
    assert environment.round_index == 4


def test_round_without_the_network_rejects_an_exchange():
    environment = build_environment({})
    conditions = environment.begin_round(uses_network=False)
    environment.apply_actions(ACTIONS)
    with pytest.raises(RuntimeError, match="round 0 does not use the network"):
        environment.exchange_messages(build_broadcasts(conditions.is_active))


def test_restored_environment_continues_identically():
    overrides = {"network.loss": 0.3, "faults": [CRASH, {"kind": "delay", "probability": 0.5}]}
    original, restored = build_environment(overrides), build_environment(overrides)
    for _ in range(2):
        run_round(original, 1)
    restored.set_state(original.get_state())
    for _ in range(3):
        assert run_round(restored, 1) == run_round(original, 1)
    assert compute_digest(restored.get_state()) == compute_digest(original.get_state())
