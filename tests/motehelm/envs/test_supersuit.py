"""SuperSuit's wrappers, through which Stable-Baselines3 and CleanRL use PettingZoo."""

import numpy as np
import pytest

supersuit = pytest.importorskip("supersuit")

from motehelm.envs import parallel_env  # noqa: E402

WRAPPERS = {
    "frame_stack": lambda env: supersuit.frame_stack_v2(env, 3),
    "flatten": supersuit.flatten_v0,
    "dtype": lambda env: supersuit.dtype_v0(env, np.float64),
    "agent_indicator": supersuit.agent_indicator_v0,
    "black_death": supersuit.black_death_v3,
    "pad_observations": supersuit.pad_observations_v0,
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("scenario", "message_size"), [("room", 0), ("room", 2), ("routing-grid", 0)]
)
def test_wrapped_episode_stays_in_its_spaces_and_ends(wrapper, scenario, message_size):
    env = parallel_env(scenario, set={"motes.rounds": 4}, message_size=message_size)
    env = WRAPPERS[wrapper](env)
    env.reset(seed=0)
    step_count = 0
    while env.agents:
        observations, *_ = env.step(
            {agent: env.action_space(agent).sample() for agent in env.agents}
        )
        assert all(row in env.observation_space(agent) for agent, row in observations.items())
        step_count += 1
    assert step_count == 4 + (wrapper == "black_death")


def test_concatenated_copies_differ_unless_seeded_and_continue_after_an_episode():
    env = parallel_env("room", set={"faults": [{"kind": "noisy-sensor"}], "motes.rounds": 2})
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 3)

    def record_rewards(seed):
        envs.reset(seed=seed)
        return np.hstack([envs.step(np.ones(15, int))[1].reshape(3, 5) for _ in range(5)])

    assert len(np.unique(record_rewards(None), axis=0)) == 3
    assert np.array_equal(record_rewards(0), record_rewards(0))
