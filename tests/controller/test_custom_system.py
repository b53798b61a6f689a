"""A user's system that implements `controller.system.System`."""

import numpy as np
import pytest

import motehelm
from controller.system import Outcome, System


class Counter:
    """The target is a count of 3. Action 1 increments it, and action 0 earns `idle_reward`."""

    features = ("count",)
    actions = ({"increment": 0}, {"increment": 1})
    idle_reward = -1.0

    def reset(self, keys):
        return {"key": keys, "count": (keys % 2).astype(np.int64)}

    def step(self, batch, actions):
        batch["count"] += actions
        counts = batch["count"][:, None]
        reward = np.where(actions == 0, self.idle_reward, 0.0)
        return batch, Outcome(counts, counts, np.ones(len(actions), np.int64), {"reward": reward})


def run_system(system_class, placement="inline", workers=None, **options):
    settings = {
        "control.system": system_class,
        "control.system_options": options,
        "control.target": {"count": 3},
        "control.episodes": 200,
        "control.eval_episodes": 40,
        "control.max_actions": 5,
    }
    return motehelm.run("corridor-1", set=settings, placement=placement, workers=workers)


def test_sarsa_learns_from_the_reward_measure():
    assert run_system(Counter)["control"]["success_rate"] > 0.9
    assert run_system(Counter, idle_reward=1.0)["control"]["success_rate"] < 0.1


def test_system_may_subclass_the_protocol():
    class Declared(Counter, System):
        pass

    assert run_system(Declared).digest == run_system(Counter).digest


def test_result_is_independent_of_placement(ray_running):
    assert run_system(Counter, "packed", workers=2).digest == run_system(Counter).digest


@pytest.mark.parametrize(
    ("create_batch", "expected"),
    [
        (lambda keys: {"count": np.zeros(len(keys), int)}, 'whose "key" is'),
        (lambda keys: {"key": keys, "count": [0] * len(keys)}, r"batch\['count'\] must be a NumPy"),
        (lambda keys: {"key": keys, "count": np.arange(len(keys))}, "depend on --workers"),
    ],
)
def test_invalid_batch_is_rejected(create_batch, expected):
    class Invalid(Counter):
        def reset(self, keys):
            return create_batch(keys)

    with pytest.raises(motehelm.InputError, match=expected):
        run_system(Invalid)
