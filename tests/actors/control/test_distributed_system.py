import numpy as np
import pytest

from actors.control import distributed_system
from actors.control.distributed_system import DistributedSystem, Simulator
from controller.system import Outcome
from motehelm_core.arrays import concatenate_rows, select_rows


class SummingSystem:
    """Each episode sums its actions. Only `step` advances the fake clock."""

    features, actions = ("sum",), ({},)

    def __init__(self, durations_s, step_cost_s):
        self.durations_s, self.step_cost_s, self.stepped_keys = durations_s, step_cost_s, set()

    def reset(self, keys):
        return {"key": keys, "sum": np.zeros(len(keys), np.int64)}

    def step(self, batch, actions):
        self.stepped_keys = set(batch["key"].tolist())
        self.durations_s.append(self.step_cost_s * len(actions))
        sums = batch["sum"] + actions
        outcome = Outcome(sums[:, None], sums[:, None], np.ones_like(sums), {"key": batch["key"]})
        return batch | {"sum": sums}, outcome


class Harness:
    """Steps a DistributedSystem, and checks each outcome against locally computed sums."""

    def __init__(self, worker_systems, client):
        self.worker_systems = worker_systems
        self.system = DistributedSystem(worker_systems[0], client)
        self.batch, self.expected_sums = {}, {}

    def step_episodes(self, keys):
        """Step only the episodes with `keys`. Return the keys that each worker stepped."""
        new_keys = np.array([key for key in keys if key not in self.expected_sums], np.uint64)
        retained = self.batch and select_rows(self.batch, np.isin(self.batch["key"], keys))
        for system in self.worker_systems:
            system.stepped_keys = set()
        batch = concatenate_rows([retained, self.system.reset(new_keys)])
        self.batch, outcome = self.system.step(batch, 2 * np.array(keys))
        self.expected_sums = {key: self.expected_sums.get(key, 0) + 2 * key for key in keys}
        assert outcome.measures["key"].tolist() == list(keys)
        assert outcome.true[:, 0].tolist() == list(self.expected_sums.values())
        return [system.stepped_keys for system in self.worker_systems]


@pytest.fixture
def build_harness(monkeypatch, build_local_client):
    durations_s = []
    monkeypatch.setattr(distributed_system, "perf_counter", lambda: sum(durations_s))

    def build_with_costs(step_costs_s):
        systems = [SummingSystem(durations_s, cost_s) for cost_s in step_costs_s]
        return Harness(systems, build_local_client(map(Simulator, systems)))

    return build_with_costs


def test_episodes_are_balanced_and_migrate_only_when_no_new_episode_starts(build_harness):
    step_episodes = build_harness([1, 1, 1]).step_episodes
    assert step_episodes(range(9)) == [{0, 3, 6}, {1, 4, 7}, {2, 5, 8}]
    assert step_episodes([1, 2, 4, 5, 6, 8, 9, 10, 11]) == [{6, 9, 10}, {1, 4, 11}, {2, 5, 8}]
    assert step_episodes([1, 2, 4, 5, 8, 11]) == [{8, 11}, {1, 4}, {2, 5}]
    assert step_episodes([2, 5]) == [{5}, set(), {2}]
    assert step_episodes([2]) == [set(), set(), {2}]


def test_worker_load_converges_to_its_relative_speed(build_harness):
    harness = build_harness([2, 1])
    assignments = [harness.step_episodes(range(start, start + 30)) for start in range(0, 90, 3)]
    assert [list(map(len, assignments[step])) for step in (0, -1)] == [[15, 15], [10, 20]]


def test_gathered_episodes_resume_with_another_worker_count(build_harness):
    original, resumed = build_harness([1, 1, 1]), build_harness([1, 1])
    original.step_episodes(range(7))
    original.step_episodes(range(2, 9))
    episodes = original.system.gather_episodes(original.batch)
    assert episodes["sum"].tolist() == list(original.expected_sums.values())
    resumed.batch = resumed.system.scatter_episodes(episodes)
    resumed.expected_sums = original.expected_sums
    assert list(map(len, resumed.step_episodes(range(3, 11)))) == [4, 4]
