"""The learning and control loops, on a chain MDP whose optimal policy is known."""

import json
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest

from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from controller.methods.base import Method
from controller.metrics import compute_interval_radius
from controller.settings import ControlSettings
from controller.supervisor import Supervisor
from controller.system import Outcome
from motehelm_core.arrays import concatenate_rows
from motehelm_core.rng import derive_episode_subkey, sample_episode_uniforms

METHODS = ["random", "static", "sarsa", "planner"]


class Chain:
    """At each level one action advances with probability 0.9. Any other result resets to 0."""

    features = ("level",)

    def __init__(self, action_count=3, observe=lambda level: level):
        self.actions = [{"input": f"option {index}"} for index in range(action_count)]
        self.observe = observe

    def reset(self, keys):
        return {"key": keys, "level": np.zeros(len(keys), np.int64)}

    def step(self, batch, actions):
        advances = (actions == batch["level"] % 3) & (
            sample_episode_uniforms(batch["key"], 1)[:, 0] < 0.9
        )
        level = np.where(advances, np.minimum(batch["level"] + 1, 5), 0)
        steps, measures = np.full(len(level), 10), {"joules": np.full(len(level), 0.5)}
        outcome = Outcome(level[:, None], self.observe(level)[:, None], steps, measures)
        return {"key": derive_episode_subkey(batch["key"], 7), "level": level}, outcome


def create_supervisor(system=None, seed=0, policy_table=None, custom_class=None, **settings):
    defaults = {"target": {"level": 3}, "episodes": 300, "eval_episodes": 100, "max_actions": 12}
    settings = ControlSettings(**defaults | {"trials_per_action": 20} | settings)
    return Supervisor(settings, system or Chain(), seed, policy=policy_table, method=custom_class)


def run_supervisor(*arguments, **settings):
    supervisor = create_supervisor(*arguments, **settings)
    while not supervisor.is_done:
        supervisor.step_episodes()
    return supervisor


def round_trip_arrow(table):
    return {name: pa.array(column).to_numpy(zero_copy_only=False) for name, column in table.items()}


class CountingMethod:
    """A custom method with no base class, whose state is built-in Python types."""

    def __init__(self, task):
        self.action_count = len(task.actions)
        self.level_sums = defaultdict(int)

    def act(self, turn):
        if turn.learning:
            return turn.pick(self.action_count)
        return max(
            range(self.action_count), key=lambda action: self.level_sums[turn.behaviour, action]
        )

    def learn(self, transition):
        self.level_sums[transition.turn.behaviour, transition.action] += transition.after[0]


class ReplayingMethod(Method):
    """A custom method that stores the library's own objects in its attributes."""

    def __init__(self, task):
        super().__init__(task)
        self.settings, self.target, self.last_transition = task.settings, task.target, None

    def act(self, turn):
        if self.last_transition is None:
            return 0
        return (self.last_transition.turn.pick(3) + turn.pick(3)) % 3

    def learn(self, transition):
        self.last_transition = transition


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"trace_decay": 0.8},
        {"policy": "boltzmann"},
        {"method": "planner"},
        {"custom_class": CountingMethod},
    ],
)
def test_learning_methods_outperform_random_control(settings):
    assert run_supervisor(method="random").get_summary()["success_rate"] < 0.35
    assert run_supervisor(**settings).get_summary()["success_rate"] > 0.85


def test_static_alternates_its_best_action_with_a_random_one():
    supervisor = run_supervisor(method="static", target={"level": 1})
    assert supervisor.export_policy()["trials"].tolist() == [20, 20, 20]
    steps = run_supervisor(method="static", target={"level": 1}, eval_episodes=400).drain_records()[
        "steps"
    ]
    assert set(steps["action"][steps["step"] % 2 == 0]) == {0}
    assert set(steps["action"][steps["step"] % 2 == 1]) == {0, 1, 2}


def test_the_summary_agrees_with_the_records():
    supervisor = run_supervisor(method="random", eval_episodes=300)
    summary, records = json.loads(json.dumps(supervisor.get_summary())), supervisor.drain_records()
    episodes = records["episodes"]
    assert sorted(episodes["episode"]) == list(range(300))
    assert summary["success_rate"] == episodes["success"].mean()
    assert summary["mean_actions"] == episodes["actions"][episodes["success"]].mean()
    assert (episodes["actions"][~episodes["success"]] == 12).all()
    assert summary["walker_steps"] == 10 * len(records["steps"]["step"])
    assert summary["measures"]["joules"]["per_action"] == 0.5
    joules = records["steps"]["joules"].sum()
    assert summary["measures"]["joules"]["per_success"] == joules / summary["successes"]
    assert supervisor.drain_records() == {}
    assert supervisor.get_progress() == ("evaluation", 300, 300)


def test_interval_radius_matches_the_paper():
    assert round(100 * compute_interval_radius(0.687, 300), 1) == 4.4


def test_evaluation_keys_are_common_to_methods_and_disjoint_from_learning():
    def get_keys(method, phase):
        episodes = run_supervisor(method=method).drain_records()["episodes"]
        return set(episodes["key"][episodes["phase"] == phase].tolist())

    assert get_keys("random", "evaluation") == get_keys("sarsa", "evaluation")
    assert len(get_keys("sarsa", "evaluation") | get_keys("sarsa", "learning")) == 400


def test_fingerprint_is_determined_by_the_seed():
    assert (
        run_supervisor().compute_fingerprint()
        == run_supervisor().compute_fingerprint()
        != run_supervisor(seed=1).compute_fingerprint()
    )


@pytest.mark.parametrize(
    "settings",
    [
        *({"method": name} for name in METHODS),
        {"trace_decay": 0.8},
        {"custom_class": CountingMethod},
        {"custom_class": ReplayingMethod},
    ],
)
def test_resuming_after_every_step_gives_the_same_result(settings, tmp_path):
    settings = settings | {"episodes": 80, "eval_episodes": 40, "forever_episodes": 2}
    settings |= {"forever_actions": 8}
    expected, supervisor, episodes = run_supervisor(**settings), create_supervisor(**settings), []
    while not supervisor.is_done:
        supervisor.step_episodes()
        episodes.append(supervisor.drain_records().get("episodes", {}))
        np.savez(tmp_path / "state", **supervisor.get_state())
        supervisor = create_supervisor(**settings)
        supervisor.set_state(dict(np.load(tmp_path / "state.npz", allow_pickle=False)))
    assert supervisor.compute_fingerprint() == expected.compute_fingerprint()
    assert supervisor.get_summary() == expected.get_summary()
    assert (
        concatenate_rows(episodes)["key"].tolist()
        == expected.drain_records()["episodes"]["key"].tolist()
    )


@pytest.mark.parametrize("method", ["sarsa", "planner"])
def test_failed_step_can_be_retried(method):
    class Flaky(Chain):
        calls = 0

        def step(self, batch, actions):
            self.calls += 1
            if self.calls % 3 == 0:
                raise ConnectionError
            return super().step(batch, actions)

    supervisor = create_supervisor(Flaky(), method=method)
    while not supervisor.is_done:
        try:
            supervisor.step_episodes()
        except ConnectionError:
            continue
    assert supervisor.compute_fingerprint() == run_supervisor(method=method).compute_fingerprint()


@pytest.mark.parametrize("method", ["sarsa", "planner"])
def test_the_state_does_not_grow_with_the_episodes(method):
    def get_state_size(episodes):
        state = run_supervisor(method=method, episodes=episodes, trace_decay=0.5).get_state()
        return sum(values.nbytes for values in state.values())

    assert get_state_size(3000) < 1.3 * get_state_size(600)


def test_learning_stops_within_one_batch_of_the_budget():
    summary = run_supervisor(budget_walker_steps=5000, batch=8).get_summary()
    assert 5000 <= summary["learning_walker_steps"] < 5000 + 8 * 10
    assert summary["eval_episodes"] == 100


@pytest.mark.parametrize(
    "settings", [*({"method": name} for name in METHODS), {"custom_class": CountingMethod}]
)
def test_a_saved_policy_gives_the_same_evaluation_without_learning(settings):
    trained = run_supervisor(**settings)
    summary = run_supervisor(
        policy_table=round_trip_arrow(trained.export_policy()), batch=7, **settings
    ).get_summary()
    assert summary["learning_walker_steps"] == 0
    for name in ("successes", "mean_actions"):
        assert summary[name] == trained.get_summary()[name]


@pytest.mark.parametrize("target", [{"level": 2}, {"level": [4, 5]}])
def test_planner_policy_transfers_to_a_new_target_without_learning(target):
    policy = run_supervisor(method="planner").export_policy()
    summary = run_supervisor(method="planner", policy_table=policy, target=target).get_summary()
    assert summary["learning_walker_steps"] == 0
    assert summary["success_rate"] > 0.85


def test_policy_for_another_task_is_rejected():
    policy = run_supervisor().export_policy()
    relabelled = Chain()
    relabelled.actions.reverse()
    for message, overrides in {
        "target level=3, but this run has level=2": {"target": {"level": 2}},
        "method sarsa, but this run has planner": {"method": "planner"},
        "actions 3, but this run has 4": {"system": Chain(action_count=4)},
        "action 0 is input=option 0, but this run's is input=option 2": {"system": relabelled},
    }.items():
        with pytest.raises(ValueError, match=message):
            create_supervisor(policy_table=policy, **overrides)
    with pytest.raises(ValueError, match="not a saved policy"):
        create_supervisor(policy_table={"x": np.zeros(3)})


def test_success_uses_true_behaviour_and_actions_use_observed_behaviour():
    constant_observer = Chain(observe=lambda level: np.full_like(level, 3))
    supervisor = run_supervisor(constant_observer, learn_on="seen")
    assert set(supervisor.export_policy()["level"]) == {-1, 3}
    assert supervisor.get_summary()["success_rate"] < 0.5
    assert supervisor.get_summary()["seen_accuracy"] < 0.2
    assert set(run_supervisor(constant_observer, learn_on="truth").export_policy()["level"]) == {
        -1,
        0,
        1,
        2,
    }


def test_forever_phase_continues_past_the_target_and_repeats_its_action():
    supervisor = run_supervisor(
        target={"level": 5}, method="planner", forever_episodes=4, forever_actions=100
    )
    steps = supervisor.drain_records()["steps"]
    forever = steps["phase"] == "forever"
    assert forever.sum() == 400
    assert supervisor.get_summary()["time_on_target"] == steps["on_target"][forever].mean() > 0
    assert set(steps["action"][forever & (steps["from_level"] == 5)]) == {1}


def test_corridor_episode_replays_and_its_policy_transfers_to_another_corridor():
    corridor = Corridor(CorridorSettings())
    settings = {"target": {"blocks": 0}, "episodes": 10, "eval_episodes": 3}
    supervisor = run_supervisor(corridor, **settings)
    records = supervisor.drain_records()
    key, episode = records["episodes"]["key"][-1], records["episodes"]["episode"][-1]
    is_selected = records["steps"]["episode"] == episode
    replay = corridor.replay_episode(key, records["steps"]["action"][is_selected])
    assert replay.behaviour[:, 0].tolist() == records["steps"]["true_lines"][is_selected].tolist()
    longer_corridor = Corridor(CorridorSettings(length_m=20))
    assert (
        run_supervisor(
            longer_corridor, policy_table=supervisor.export_policy(), **settings
        ).get_summary()["learning_episodes"]
        == 0
    )


def test_errors_name_their_cause():
    class OutOfRange(Method):
        def act(self, turn):
            return 3

    class Unserializable(OutOfRange):
        def __init__(self, task):
            self.generator = (action for action in task.actions)

    for message, overrides in {
        "unknown control method 'sarsa2'": {"method": "sarsa2"},
        "the target names 'lines', but the features are level": {"target": {"lines": 2}},
        "OutOfRange.act returned 3": {"custom_class": OutOfRange},
        "Unserializable.generator cannot be saved": {"custom_class": Unserializable},
        "Chain needs an act": {"custom_class": Chain},
        "Outcome.seen must be an int64 array": {"system": Chain(observe=lambda level: level / 2)},
    }.items():
        with pytest.raises(ValueError, match=message):
            run_supervisor(**overrides)


@pytest.mark.parametrize(
    ("method", "expected_names"),
    [
        ("random", "task"),
        ("static", "reward task trials"),
        ("sarsa", "q task traces visits"),
        (
            "planner",
            "by_behaviour by_last numbers plan_after task times transitions uncounted unsure value",
        ),
    ],
)
def test_checkpoint_keeps_the_stored_names_of_released_versions(method, expected_names):
    supervisor = create_supervisor(method=method)
    supervisor.step_episodes()
    state = supervisor.get_state()
    attributes = json.loads(state["method"].item())
    assert set(attributes) >= set(expected_names.split())
    assert attributes["task"] == {"$fixed": "Task"}
    assert list(json.loads(state["ledger"].item())) == ["history", "totals"]
    assert supervisor.get_summary()["method"] == method


def test_custom_policy_stores_references_under_the_names_of_released_versions():
    policy = create_supervisor(custom_class=ReplayingMethod).export_policy()
    attributes = json.loads(policy["memory"].item())
    assert attributes["settings"] == {"$fixed": "ControlSection"}
    assert attributes["target"] == {"$fixed": "Target"}
    assert policy["method"].tolist() == ["replayingmethod"]
