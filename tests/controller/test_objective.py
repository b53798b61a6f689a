"""The objectives `hold` and `reward`, and targets that bound a measure."""

import random

import pytest

import motehelm
from controller.custom_system import EpisodeSystemAdapter
from controller.settings import ControlSettings
from controller.supervisor import Supervisor


class Tank(motehelm.System):
    """Only pumping at 1 balances the leak, so the action that reaches a level cannot hold it."""

    features = ("level",)
    actions = tuple({"pump": pump} for pump in range(3))

    def start(self, seed):
        self.level = random.Random(seed).randrange(2)

    def step(self, action):
        self.level = min(5, max(0, self.level + action["pump"] - 1))
        self.pump = action["pump"]
        return [self.level]

    def get_measures(self):
        return {"cost": 3 * abs(self.level - 3) + self.pump, "pump": self.pump}


class MeasureRecorder(motehelm.Method):
    def __init__(self, task):
        super().__init__(task)
        self.rows = []

    def act(self, turn):
        return turn.step % 3

    def learn(self, transition):
        before, after = transition.turn.measures.get("pump"), transition.measures["pump"]
        self.rows.append((transition.turn.step, before, after))


SHORT = {"episodes": 300, "eval_episodes": 8, "max_actions": 20, "batch": 4}
HOLD = {"objective": "hold", "target": {"level": 3}}
MINIMISE_COST = {"objective": "reward", "reward": "-cost"}


def build_supervisor(method_class=None, policy=None, **values):
    settings = ControlSettings(**SHORT | values)
    system = EpisodeSystemAdapter(Tank, settings)
    return Supervisor(settings, system, 0, method=method_class, policy=policy)


def run_to_end(supervisor):
    while not supervisor.is_done:
        supervisor.step_episodes()
    return supervisor


def run_tank(**values):
    return motehelm.run({"control": {"system": Tank} | values}, placement="inline")


@pytest.mark.parametrize("method", ["sarsa", "planner"])
def test_learner_holds_a_target_that_repetition_leaves(method):
    summary = run_to_end(build_supervisor(method=method, **HOLD)).get_summary()
    assert summary["time_on_target"] >= 18 / 20  # The target is at most three actions away.
    assert summary["mean_reward"] == summary["time_on_target"]
    assert summary["success_rate"] is None


@pytest.mark.parametrize("method", ["sarsa", "planner"])
def test_learner_minimises_a_measure(method):
    summary = run_to_end(build_supervisor(method=method, **MINIMISE_COST)).get_summary()
    assert summary["mean_reward"] == -summary["measures"]["cost"]["per_action"]
    assert summary["mean_reward"] >= -(8 + 5 + 2 + 17) / 20  # the optimum from level 0


def test_static_keeps_the_best_action_of_whole_episodes():
    # Pump 2 is best in the first action from level 0, and pump 0 over the episode.
    supervisor = build_supervisor(
        method="static", trials_per_action=8, objective="hold", target={"level": [0, 2]}
    )
    assert set(run_to_end(supervisor).drain_records()["steps"]["action"]) == {0}


def test_random_repeats_its_action_on_target_under_hold():
    supervisor = run_to_end(build_supervisor(method="random", **HOLD))
    steps = supervisor.drain_records()["steps"]
    rows = zip(steps["episode"], steps["step"], steps["action"], strict=True)
    actions = {(episode, step): action for episode, step, action in rows}
    on_target = steps["on_target"] & (steps["step"] < 19)
    pairs = list(zip(steps["episode"][on_target], steps["step"][on_target], strict=True))
    assert pairs
    assert all(actions[episode, step] == actions[episode, step + 1] for episode, step in pairs)


@pytest.mark.parametrize("method", ["sarsa", "planner"])
def test_target_bounds_a_measure(method):
    target = {"level": 3, "pump": {"max": 1}}
    supervisor = run_to_end(build_supervisor(method=method, target=target))
    steps, summary = supervisor.drain_records()["steps"], supervisor.get_summary()
    assert (steps["on_target"] == (steps["true_level"] == 3) & (steps["pump"] <= 1)).all()
    assert (summary["target"], summary["success_rate"]) == ("level=3 pump<=1.0", 1)
    assert summary["mean_actions"] < 6


def test_custom_method_sees_the_measures_across_a_checkpoint():
    values = {"episodes": 6, "max_actions": 3} | MINIMISE_COST
    first, second = (build_supervisor(MeasureRecorder, **values) for _ in range(2))
    first.step_episodes()
    second.set_state(first.get_state())
    assert set(run_to_end(second).method.rows) == {(0, None, 0), (1, 0, 1), (2, 1, 2)}


@pytest.mark.parametrize("method", ["sarsa", "planner"])
def test_checkpoint_and_saved_policy_preserve_the_result(method):
    values = HOLD | {"method": method, "episodes": 40}
    first, second = build_supervisor(**values), build_supervisor(**values)
    for _ in range(110):
        first.step_episodes()
    second.set_state(first.get_state())
    assert run_to_end(first).compute_fingerprint() == run_to_end(second).compute_fingerprint()
    policy = first.export_policy()
    reloaded = run_to_end(build_supervisor(policy=policy, **values))
    assert reloaded.get_summary()["mean_reward"] == first.get_summary()["mean_reward"]
    with pytest.raises(motehelm.InputError, match="hold level=3, but this run has maximise -cost"):
        build_supervisor(policy=policy, method=method, **MINIMISE_COST)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"objective": "reward"}, "measure 'reward', but the system's measures are cost, pump"),
        ({"target": {"price": {"max": 1}}}, "control.target names the measure 'price'"),
        ({"target": {"cost": 1}}, "a measure takes bounds"),
        ({"target": {"level": {"min": 1}}}, "level is a count"),
        ({"target": {"cost": {"min": 2, "max": 1}}}, r"min \(2\) is above max \(1\)"),
        (HOLD | {"reward": "cost"}, "control.reward has no effect"),
        (MINIMISE_COST | {"target": {"level": 1}}, "control.target has no effect"),
    ],
)
def test_invalid_goal_is_rejected_before_the_run(values, message):
    with pytest.raises(motehelm.InputError, match=message):
        run_tank(**values)
