import numpy as np
import pytest


@pytest.fixture
def record_steps():
    """Return a function that steps a parallel environment with seeded random actions."""

    def record_rows(env, step_count):
        for index, agent in enumerate(env.possible_agents):
            env.action_space(agent).seed(index)
        rows = []
        for _ in range(step_count):
            actions = {agent: env.action_space(agent).sample() for agent in env.agents}
            observations, rewards, *_ = env.step(actions)
            rows.append([*np.concatenate(list(observations.values())), *rewards.values()])
        return rows

    return record_rows
