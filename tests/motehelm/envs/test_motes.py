import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import motehelm

pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from pettingzoo.test import parallel_api_test, parallel_seed_test

from motehelm.envs import parallel_env

pytestmark = pytest.mark.filterwarnings("error")

EXAMPLES = Path(__file__).parents[3] / "examples"
TWO_MOTES = {"motes.layout": "lattice", "motes.count": 2}
FAULTS = [
    {"kind": "crash", "motes": [2], "at": 3, "until": 6},
    {"kind": "crash", "share": 0.4, "fail_rate": 0.1, "repair_rate": 0.3},
    {"kind": "noisy-sensor", "motes": [1]},
    {"kind": "stuck-lamp", "motes": [5], "at": 10},
]


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("room", {}),
        ("room", {"faults": FAULTS}),
        ("field", {"motes.layout": "random", "motes.count": 12}),
        ("room", TWO_MOTES | {"world.kind": "climbing"}),
        ("room", TWO_MOTES | {"world.kind": "stochastic-climbing"}),
        ("room", TWO_MOTES | {"world.kind": "penalty"}),
        ("sensed-corridor", {}),
        (EXAMPLES / "heating.toml", {}),
        ("routing-grid", {}),
        ("collection", {"motes.count": 12}),
        ("slots", {"motes.count": 5}),
    ],
)
def test_every_world_passes_the_pettingzoo_api_tests(scenario, settings):
    def create_env():
        return parallel_env(scenario, set=settings | {"motes.rounds": 30})

    parallel_api_test(create_env(), num_cycles=40)
    parallel_seed_test(create_env)
    env = create_env()
    env.reset()
    while env.agents:
        observations, *_ = env.step(dict.fromkeys(env.agents, 1))
        assert all(row in env.observation_space(agent) for agent, row in observations.items())


def test_crashed_mote_remains_an_agent_and_is_marked_as_down():
    env = parallel_env("room", set={"faults": FAULTS[:1], "motes.rounds": 8})
    observations, infos = env.reset()
    down_flags, team_rewards = [], []
    while env.agents:
        assert env.agents == ["1", "2", "3", "4", "5"]
        assert observations["2"][-1] == infos["2"]["down"]
        down_flags.append(infos["2"]["down"])
        actions = {agent: 2 * (agent == "2") for agent in env.agents if not infos[agent]["down"]}
        observations, _, terminated, truncated, infos = env.step(actions)
        team_rewards.append(infos["1"]["team_reward"])
    assert down_flags == [3 <= round_index < 6 for round_index in range(8)]
    assert [reward == 0 for reward in team_rewards] == down_flags
    assert all(truncated.values())
    assert not any(terminated.values())


def test_agents_observe_the_same_as_the_motes_of_a_run():
    class CyclingPolicy(motehelm.Learner):
        def act(self, mote):
            return (mote.round + int(mote.id)) % 3

        def learn(self, mote):
            mote.log(str(mote.state), mote.reward)

    settings = {"faults": FAULTS, "motes.rounds": 30}
    run = motehelm.run("room", learner=CyclingPolicy, set=settings, seed=5, placement="inline")
    env, observed = parallel_env("room", set=settings), []
    _, previous_infos = env.reset(seed=5)
    for round_index in range(30):
        rows, rewards, _, _, infos = env.step(
            {agent: (round_index + int(agent)) % 3 for agent in env.agents}
        )
        for agent in (agent for agent in rows if not previous_infos[agent]["down"]):
            assert rows[agent][:-1] @ 2 ** np.arange(25) == infos[agent]["state"]
            observed.append((round_index, agent, str(infos[agent]["state"]), rewards[agent]))
        previous_infos = infos
    assert observed == [tuple(row.values()) for row in run.table("logs").to_pylist()]


def test_invalid_action_or_scenario_is_rejected():
    env = parallel_env()
    env.reset()
    with pytest.raises(ValueError, match=r"actions\['1'\] is 3, expected"):
        env.step(dict.fromkeys(env.agents, 3))
    with pytest.raises(motehelm.InputError, match=r"no \[motes\] table"):
        parallel_env("corridor-1")


def test_unseeded_mote_environment_clones_differ_and_seeded_ones_repeat():
    def record_rewards(env, seed=None):
        env.reset(seed=seed)
        return tuple(env.step(dict.fromkeys(env.agents, 1))[1].values())

    settings = {"faults": [{"kind": "noisy-sensor"}]}
    env = parallel_env("room", set=settings)
    env.reset()
    assert len({record_rewards(copy.deepcopy(env)) for _ in range(3)}) == 3
    seeded_env = parallel_env("room", set=settings | {"seed": 0})
    assert record_rewards(env, seed=0) == record_rewards(seeded_env)
    assert record_rewards(env) == record_rewards(seeded_env)


@pytest.mark.parametrize("flat_actions", [False, True])
def test_messages_pass_the_pettingzoo_api_tests(flat_actions):
    def create_env():
        settings = {"faults": FAULTS, "motes.rounds": 30}
        return parallel_env("room", set=settings, message_size=2, flat_actions=flat_actions)

    parallel_api_test(create_env(), num_cycles=40)
    parallel_seed_test(create_env)


def test_step_after_the_end_of_an_episode_raises():
    env = parallel_env("room", set={"motes.rounds": 1})
    env.reset()
    actions = dict.fromkeys(env.agents, 1)
    env.step(actions)
    with pytest.raises(RuntimeError, match="call reset first"):
        env.step(actions)


def test_state_is_all_observations_without_sensor_faults():
    def step_once(faults):
        env = parallel_env("room", set={"faults": faults})
        env.reset(seed=0)
        observations, *_ = env.step(dict.fromkeys(env.agents, 1))
        assert env.state() in env.state_space
        return np.concatenate(list(observations.values())).tolist(), env.state().tolist()

    true_observations, _ = step_once([])
    observations, state = step_once([{"kind": "noisy-sensor"}])
    assert state == true_observations != observations


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        (EXAMPLES / "heating.toml", {}),
        ("room", {"faults": [*FAULTS, {"kind": "delay"}], "network.battery_j": 0.2}),
        ("routing-grid", {"network.contention": "csma"}),
    ],
)
def test_pickled_environment_continues_its_episode(scenario, settings, record_steps):
    env = parallel_env(scenario, set=settings, message_size=1)
    env.reset(seed=0)
    record_steps(env, 5)
    clone = pickle.loads(pickle.dumps(env))
    assert record_steps(clone, 20) == record_steps(env, 20)
    assert clone.get_summary() == env.get_summary()


def test_pickle_with_a_custom_world_loads_in_another_process():
    code = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer).reset()[0]))"
    env = parallel_env(EXAMPLES / "heating.toml")
    process = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(env), capture_output=True, check=True
    )
    assert int(process.stdout) == len(env.possible_agents)


@pytest.mark.parametrize(("scenario", "action"), [("room", 2), ("routing-grid", 4)])
def test_frame_shows_the_step_and_keeps_its_size(scenario, action):
    env = parallel_env(scenario, render_mode="rgb_array")
    env.reset(seed=0)
    first_frame = env.render()
    env.step(dict.fromkeys(env.agents, action))
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((480, 640, 3), np.uint8)
    assert (frame[40:] != first_frame[40:]).any()  # below the title


def test_render_without_a_mode_warns():
    with pytest.warns(UserWarning, match="render_mode"):
        assert parallel_env(render_mode=None).render() is None
