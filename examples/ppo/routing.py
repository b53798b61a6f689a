"""Stable-Baselines3's PPO selects next hops on `routing-grid`, at a load that congests min-hop."""

import sys

import numpy as np
from gymnasium.spaces import Box
from pettingzoo.utils.wrappers import BaseParallelWrapper
from scipy.sparse.csgraph import shortest_path
from training import evaluate_policy, train_policy

import motehelm
from motehelm.envs import parallel_env

AVERAGING_RATE = 0.002  # of the queue lengths, per step
MAX_PENALTY = 3.0
EVALUATION_ROUNDS = 3000


class DelayReward(BaseParallelWrapper):
    """For training only: a hop's reward is minus the delay that it adds to the quickest route.

    Deliveries come many steps later and at other motes, so PPO cannot assign credit for them.
    Delays are estimated from the average queue lengths of all motes, which no policy observes.
    """

    def __init__(self, env):
        super().__init__(env)
        self.mean_lengths = np.zeros(len(env.possible_agents))

    def reset(self, seed=None, options=None):
        self.observations, infos = self.env.reset(seed=seed, options=options)
        agents = self.possible_agents
        self.neighbours = [list(map(agents.index, self.get_neighbours(agent))) for agent in agents]
        self.is_linked = np.array([np.isin(range(len(agents)), row) for row in self.neighbours])
        return self.observations, infos

    def step(self, actions):
        rows, fields = np.array(list(self.observations.values())), self.observation_fields
        lengths = rows[:, fields["queue_length"]].ravel()
        self.mean_lengths += AVERAGING_RATE * (lengths - self.mean_lengths)
        waits = 1 + self.mean_lengths
        delays = shortest_path(self.is_linked * waits[:, None], method="FW")
        rewards = dict.fromkeys(self.possible_agents, 0.0)
        masks, destinations = rows[:, fields["action_mask"]], rows[:, fields["destination"]]
        for mote in np.flatnonzero(masks[:, :-1].any(axis=1)):
            agent, neighbours = self.possible_agents[mote], self.neighbours[mote]
            action, penalty = actions[agent], MAX_PENALTY
            if action < len(neighbours) and masks[mote, action]:
                remaining = delays[neighbours, destinations[mote].argmax()]
                penalty = min(penalty, (remaining[action] - remaining.min()) / waits.mean())
            rewards[agent] = -penalty
        self.observations, _, terminated, truncated, infos = self.env.step(actions)
        return self.observations, rewards, terminated, truncated, infos


class RoutingFeatures(BaseParallelWrapper):
    """The policy sees the mask, min-hop's action, the destination and the mote's identity."""

    def __init__(self, env):
        super().__init__(env)
        fields = env.observation_fields
        self.columns = np.r_[fields["action_mask"], fields["min_hop"], fields["destination"]]
        self.identities = np.eye(len(env.possible_agents), dtype=np.float32)
        self.space = Box(0, 1, (len(self.columns) + len(self.identities),))

    def observation_space(self, agent):
        return self.space

    def convert_observations(self, observations):
        rows = np.array(list(observations.values()))[:, self.columns]
        return dict(zip(observations, np.hstack([rows, self.identities]), strict=True))

    def reset(self, seed=None, options=None):
        observations, infos = self.env.reset(seed=seed, options=options)
        return self.convert_observations(observations), infos

    def step(self, actions):
        observations, *results = self.env.step(actions)
        return self.convert_observations(observations), *results


seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
training_env = RoutingFeatures(DelayReward(parallel_env("routing-grid", set={"motes.rounds": 500})))
model = train_policy(
    training_env,
    seed,
    step_count=270_000,
    copy_count=1,
    n_steps=125,
    gamma=0,
    learning_rate=lambda remaining_share: 3e-3 * remaining_share,  # so that the routes converge
)
settings = {"motes.rounds": EVALUATION_ROUNDS, "motes.learner": "min-hop"}
evaluation_env = RoutingFeatures(parallel_env("routing-grid", set=settings))
results = {
    # Sampling divides the traffic between routes, and lets a packet leave a loop.
    "PPO": evaluate_policy(model, evaluation_env, seed, is_greedy=False),
    "min-hop": motehelm.run("routing-grid", set=settings, seed=seed, placement="inline"),
}
ratios, latencies = {}, {}
for name, summary in results.items():
    ratios[name] = summary["traffic"]["delivery_ratio"]
    latencies[name] = summary["traffic"]["latency_rounds"]["mean"]
    print(f"{name}: {ratios[name]:.1%} delivered, after {latencies[name]:.1f} rounds on average")
if ratios["PPO"] <= ratios["min-hop"] or latencies["PPO"] >= latencies["min-hop"]:
    sys.exit("PPO did not beat min-hop")
