"""Sarsa against hand-computed updates, and on Sutton and Barto's cliff walk."""

import numpy as np
import pytest
from gymnasium.envs.toy_text import CliffWalkingEnv

from controller.methods.base import ControlTask, Transition, Turn
from controller.methods.sarsa import Sarsa, select_boltzmann, select_epsilon_greedy
from controller.settings import ControlSettings
from controller.supervisor import Supervisor
from controller.system import UNSETTLED, Outcome
from controller.target import Target

A, B, GOAL = (0,), (1,), (9,)


def create_task(**settings):
    actions = [{"direction": 0}, {"direction": 1}]
    return ControlTask(
        ControlSettings(**settings), ("state",), actions, Target({"state": 9}, ("state",))
    )


def create_turn(behaviour=A, random_samples=(0.5, 0.5), episode=0):
    return Turn(episode, 0, behaviour, -1, True, random_samples)


def create_transition(before, action, after, next_action, last=False, episode=0):
    is_success = after == GOAL
    start = create_turn(before, episode=episode)
    return Transition(
        start, action, float(is_success), after, next_action, last or is_success, before, after
    )


def test_sarsa_bootstraps_on_the_action_taken_and_not_at_the_target():
    sarsa = Sarsa(create_task(step_size=0.5, discount=0.9))
    sarsa.q_values[B][:] = 0.2, 0.8
    sarsa.q_values[GOAL][:] = 5
    sarsa.learn(create_transition(A, 1, B, 0))
    sarsa.learn(create_transition(B, 0, GOAL, None))
    assert sarsa.q_values[A] == pytest.approx([0, 0.5 * 0.9 * 0.2])
    assert sarsa.q_values[B] == pytest.approx([0.2 + 0.5 * (1 - 0.2), 0.8])


def test_default_step_size_decays_with_the_visit_count():
    sarsa = Sarsa(create_task())
    sarsa.learn(create_transition(A, 0, GOAL, None))
    assert sarsa.q_values[A][0] == 1
    sarsa.learn(create_transition(A, 0, B, 0))
    assert sarsa.q_values[A][0] == pytest.approx(1 - 2**-0.7)


def test_trace_propagates_reward_only_within_its_episode():
    sarsa = Sarsa(create_task(step_size=0.5, discount=0.9, trace_decay=0.8))
    sarsa.learn(create_transition(A, 1, B, 0))
    sarsa.learn(create_transition(A, 0, B, 0, episode=1))
    sarsa.learn(create_transition(B, 0, GOAL, None))
    assert sarsa.q_values[B][0] == 0.5
    assert sarsa.q_values[A] == pytest.approx([0, 0.5 * 0.9 * 0.8])
    assert list(sarsa.episode_traces) == [1]


def compute_action_frequencies(policy, values, parameter):
    grid = (np.arange(60) + 0.5) / 60
    selected = [
        policy(np.array(values), parameter, create_turn(random_samples=(u, v)))
        for u in grid
        for v in grid
    ]
    return np.bincount(selected, minlength=len(values)) / len(selected)


def test_epsilon_greedy_explores_uniformly_and_breaks_ties_at_random():
    assert compute_action_frequencies(select_epsilon_greedy, [0.0, 1, 1], 0.3) == pytest.approx(
        [0.1, 0.45, 0.45]
    )


def test_boltzmann_matches_softmax_without_overflow():
    assert compute_action_frequencies(select_boltzmann, 2 * np.log([1, 2, 3]), 2) == pytest.approx(
        [1 / 6, 2 / 6, 3 / 6]
    )
    assert compute_action_frequencies(select_boltzmann, [0.0, 1e6], 1e-6).tolist() == [0, 1]


class CliffWalk:
    """Gymnasium's transition table as a system. The start cell is s0."""

    features = ("cell",)
    START, GOAL = 36, 47

    def __init__(self):
        self.actions = [{"move": name} for name in ("up", "right", "down", "left")]
        moves = CliffWalkingEnv().P
        self.table = np.array(
            [[moves[cell][action][0][1:3] for action in range(4)] for cell in range(48)]
        )

    def reset(self, keys):
        return {"cell": np.full(len(keys), self.START)}

    def step(self, batch, actions):
        cell, reward = self.table[batch["cell"], actions].T
        behaviour = np.where(cell == self.START, UNSETTLED, cell)[:, None]
        steps = np.ones(len(cell), np.int64)
        return {"cell": cell}, Outcome(behaviour, behaviour, steps, {"reward": reward * 1.0})


def test_sarsa_learns_the_safe_path_on_the_cliff_walk():
    settings = ControlSettings(
        target={"cell": CliffWalk.GOAL},
        step_size=0.5,
        epsilon=0.1,
        discount=1,
        batch=1,
        episodes=500,
        max_actions=10_000,
    )
    returns = []
    for seed in range(3):
        supervisor = Supervisor(settings, CliffWalk(), seed)
        while supervisor.get_progress()[0] == "learning":
            supervisor.step_episodes()
        returns.append(supervisor.drain_records()["episodes"]["reward"][400:].mean())
    # Sarsa averages about -27 here. Q-learning, which walks along the edge, averages about -50.
    assert -35 < np.mean(returns) < -20


def test_truncated_episode_bootstraps():
    settings = ControlSettings(
        target={"cell": CliffWalk.GOAL}, step_size=1, discount=1, episodes=1, max_actions=1
    )
    supervisor = Supervisor(settings, CliffWalk(), 0)
    supervisor.method.q_values[(UNSETTLED,)][0] = 100
    supervisor.method.q_values[(24,)][:] = 7
    supervisor.step_episodes()
    assert supervisor.method.q_values[(UNSETTLED,)][0] == -1 + 7
