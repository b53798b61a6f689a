import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from gymnasium.vector.utils import iterate  # noqa: E402
from gymnasium.wrappers import vector as wrappers  # noqa: E402

from motehelm.envs import parallel_env, vector_env  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error")

FAULTS = [{"kind": "crash", "share": 0.4, "fail_rate": 0.1, "repair_rate": 0.3}]


@pytest.mark.parametrize(
    ("scenario", "settings", "message_size"),
    [
        ("room", {}, 0),
        ("field", {"motes.count": 7, "motes.layout": "random", "faults": FAULTS}, 2),
        ("routing-grid", {}, 1),
        ("slots", {"motes.count": 4, "network.slots": 3}, 0),
    ],
)
def test_each_network_equals_a_parallel_environment_on_its_seed(scenario, settings, message_size):
    options = {"set": settings | {"motes.rounds": 12}, "message_size": message_size}
    envs, env = vector_env(scenario, num_envs=3, **options), parallel_env(scenario, **options)
    envs.action_space.seed(0)
    rows, _ = envs.reset(seed=5)
    for episode in range(2):
        observations, _ = env.reset(seed=None if episode else 7)
        assert np.array_equal(rows[2], list(observations.values()))
        while env.agents:
            actions = envs.action_space.sample()
            rows, team_rewards, terminated, truncated, infos = envs.step(actions)
            *_, network_actions = iterate(envs.action_space, actions)
            agent_actions = iterate(envs.single_action_space, network_actions)
            observations, rewards, _, _, agent_infos = env.step(
                dict(zip(env.agents, agent_actions, strict=True))
            )
            assert rows in envs.observation_space
            assert np.array_equal(rows[2], list(observations.values()))
            assert infos["mote_reward"][2].tolist() == list(rewards.values())
            assert team_rewards[2] == agent_infos["1"]["team_reward"]
            assert truncated.tolist() == [not env.agents] * 3
            assert not terminated.any()
        assert envs.get_summary(2) == env.get_summary()
        rows, team_rewards, _, truncated, _ = envs.step(None)  # it resets, and ignores the actions
        assert not (team_rewards.any())
        assert not (truncated.any())


def test_gymnasium_vector_wrappers_apply():
    envs = vector_env("room", num_envs=2, set={"motes.rounds": 4}, message_size=1)
    envs = wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(envs))
    envs = wrappers.DictInfoToList(envs)
    envs.reset(seed=0)
    steps = [envs.step(envs.action_space.sample()) for _ in range(4)]
    assert steps[-1][4][1]["episode"]["r"] == pytest.approx(sum(step[1][1] for step in steps))


def test_unseeded_networks_differ_and_listed_seeds_apply():
    envs = vector_env("room", num_envs=3, set={"faults": [{"kind": "noisy-sensor"}]})

    def count_episodes(seed):
        envs.reset(seed=seed)
        return len(np.unique(envs.step(np.ones((3, 5), int))[4]["mote_reward"], axis=0))

    assert count_episodes(None) == 3
    assert count_episodes([1, 1, 2]) == 2


def test_invalid_batch_is_rejected():
    envs = vector_env("room", num_envs=2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(np.zeros((2, 5), int))
    envs.reset()
    with pytest.raises(ValueError, match=r"action has shape \(5,\), expected \(2, 5\)"):
        envs.step(np.zeros(5, int))
    with pytest.raises(ValueError, match=r"action\[0, 3\] is 3, expected 0 to 2"):
        envs.step(np.arange(10).reshape(2, 5))
    with pytest.raises(ValueError, match="seed has length 1"):
        envs.reset(seed=[0])
