"""Stable-Baselines3's PPO learns to light the room, with one policy that all motes share."""

import sys

import supersuit
from training import evaluate_policy, train_policy

import motehelm
from motehelm.envs import parallel_env

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0


def create_env():
    return supersuit.agent_indicator_v0(parallel_env("room", set={"motes.rounds": 100}))


model = train_policy(create_env(), seed, step_count=40_000, copy_count=4, n_steps=100, gamma=0.5)
summary = evaluate_policy(model, create_env(), seed, is_greedy=True)["motes"]
reward = summary["reward_total"] / summary["rounds"]
dvf = motehelm.run("room", seed=seed, placement="inline")["motes"]
print(f"team reward per round: PPO {reward:.2f}, dvf {dvf['greedy_reward']:.2f}", end=", ")
print(f"optimum {dvf['optimum_reward']:.2f}")
if reward < 0.95 * dvf["optimum_reward"]:
    sys.exit("PPO did not reach 95% of the optimum")
