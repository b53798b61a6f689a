import numpy as np
import pytest

from actors.learners.base import GroupSpec
from actors.learners.registry import LEARNER_CLASSES
from actors.motes.message_codec import decode_messages, encode_messages
from actors.motes.mote_group import MoteGroup
from actors.runtime.job_runner import run_to_completion
from actors.worlds.base import Observations
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from netmodel.messages import Inbox, NeighbourGraph


class SingleMote:
    """Mote 0 of three, with a test in the role of its world and its two neighbours."""

    def __init__(self, learner_name, settings, action_count=1):
        learner_class = LEARNER_CLASSES[learner_name]
        self._exchange_count = learner_class.get_exchange_count(settings)
        self._state = np.zeros(1, np.uint32)
        neighbours = NeighbourGraph(np.array([0, 2]), np.array([1, 2], np.int32))
        mote_ids, rng_keys = np.array(["1", "2", "3"]), np.ones(1, np.uint64)
        self.group = MoteGroup(learner_class, settings)
        self.group.create_learner(
            GroupSpec(
                np.arange(len(rng_keys), dtype=np.int32),
                mote_ids,
                rng_keys,
                neighbours,
                self._state,
                action_count,
                0.0,
                0.0,
            )
        )

    def select_action(self, round_index, is_learning=True):
        self.group.set_round_context(round_index, is_learning, np.ones(1, bool))
        return int(self.group.select_actions()[0])

    def finish_round(self, reward, share, messages_by_link):
        """Return the last message that the mote sent."""
        self.group.set_observations(
            Observations(self._state, np.array([reward]), np.array([share]))
        )
        link_index = np.array(list(messages_by_link), np.int32)
        message_index = np.arange(len(link_index), dtype=np.int32)
        payloads = encode_messages(list(messages_by_link.values()))
        inbox = Inbox(link_index, message_index, np.zeros_like(link_index), *payloads)
        for exchange_index in range(self._exchange_count):
            batch = self.group.collect_messages(exchange_index)
            self.group.receive_messages(exchange_index, inbox)
        self.group.update_policy()
        return decode_messages(1, batch.data)[0]


@pytest.fixture(scope="session")
def create_single_mote():
    return SingleMote


@pytest.fixture(scope="session")
def build_job():
    def build_mote_job(scenario, overrides, seeds=(0,)):
        raw_scenario = RawScenario.load(scenario).apply_overrides(overrides)
        return ResolvedScenario.from_raw(raw_scenario).build_mote_job(list(seeds))

    return build_mote_job


@pytest.fixture(scope="session")
def run_seeds(build_job):
    """A function that returns a `JobResult` for each seed."""
    return lambda scenario, overrides, seeds: run_to_completion(
        build_job(scenario, overrides, seeds)
    )


@pytest.fixture(scope="session")
def measure_optimum_share(run_seeds):
    """A function that returns the mean `optimum_share` of three seeds in the building."""

    def measure_share(learner_name, overrides):
        overrides = {"motes.learner": learner_name, "motes.count": 30} | overrides
        results = run_seeds("building", overrides, range(3))
        return np.mean([result.summary["motes"]["optimum_share"] for result in results])

    return measure_share
