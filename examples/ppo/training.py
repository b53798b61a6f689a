"""Train and evaluate Stable-Baselines3's PPO on a PettingZoo environment, through SuperSuit."""

import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

TRAINING_SEED_OFFSET = 1_000_000  # so that no evaluation episode is seen in training


def train_policy(env, seed, step_count, copy_count, **ppo_options):
    """Each agent of each of `copy_count` copies is one of PPO's environments."""
    torch.set_num_threads(1)  # the network is too small to gain from more
    set_random_seed(seed)
    envs = supersuit.pettingzoo_env_to_vec_env_v1(env)
    envs = supersuit.concat_vec_envs_v1(envs, copy_count, base_class="stable_baselines3")
    # SuperSuit's wrapper cannot take PPO's `seed`. Later episodes derive their seeds from this one.
    envs.venv.reset(seed=TRAINING_SEED_OFFSET + seed * copy_count)
    options = {"batch_size": 500, "learning_rate": 2e-3, "n_epochs": 5} | ppo_options
    return PPO("MlpPolicy", envs, device="cpu", **options).learn(step_count)


def evaluate_policy(model, env, seed, is_greedy):
    """Return the summary of one episode. Unless `is_greedy`, actions are sampled from the policy."""
    observations, _ = env.reset(seed=seed)
    while env.agents:
        rows = np.array([observations[agent] for agent in env.agents])
        actions, _ = model.predict(rows, deterministic=is_greedy)
        observations, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
    return env.unwrapped.get_summary()
