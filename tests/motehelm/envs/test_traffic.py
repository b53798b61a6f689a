import pytest

import motehelm

pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from motehelm.envs import parallel_env

pytestmark = pytest.mark.filterwarnings("error")

CRASH = {"kind": "crash", "share": 0.2, "fail_rate": 0.02, "repair_rate": 0.1, "exclude": [1]}
ROUTING_FAULTS = [{"kind": "black-hole", "motes": [7]}, {"kind": "false-route-cost", "motes": [9]}]
SMALL_SLOTS = {"motes.count": 6, "network.slots": 5, "motes.rounds": 100}


def run_episode(env, select_action):
    """Return the summary, and the sum of all agents' rewards."""
    observations, infos = env.reset(seed=4)
    reward_total = 0
    while env.agents:
        actions = {agent: select_action(agent, observations[agent]) for agent in env.agents}
        observations, rewards, _, _, infos = env.step(actions)
        assert sum(rewards.values()) == infos["1"]["team_reward"]
        reward_total += sum(rewards.values())
    return env.get_summary(), reward_total


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("routing-grid", {}),
        ("routing-grid", {"network.loss": 0.3, "faults": [CRASH, *ROUTING_FAULTS]}),
        ("collection", {"motes.count": 20, "network.battery_j": 0.05}),
    ],
)
def test_agents_that_follow_min_hop_get_the_counters_of_its_run(scenario, settings):
    settings = settings | {"motes.rounds": 150, "motes.learner": "min-hop"}
    run = motehelm.run(scenario, set=settings, seed=4, placement="inline")
    env = parallel_env(scenario, set=settings)
    fields = env.observation_fields

    def select_min_hop(agent, observation):
        action = observation[fields["min_hop"]].argmax()
        assert observation[fields["action_mask"]][action]
        return action

    summary, reward_total = run_episode(env, select_min_hop)
    assert (summary["network"], summary["traffic"]) == (run["network"], run["traffic"])
    assert reward_total == run["traffic"]["delivered"] > 0


def test_action_selects_that_neighbour_and_a_masked_one_waits():
    env = parallel_env("routing-grid", set={"motes.rounds": 200})
    fields, wait_action = env.observation_fields, env.action_space("1").n - 1
    observations, infos = env.reset(seed=0)
    for _ in range(100):  # the beacons spread, and the queues fill
        observations, _, _, _, infos = env.step(dict.fromkeys(env.agents, wait_action))
    neighbours = env.get_neighbours("1")
    assert infos["1"]["action_mask"].tolist() == [1, 1, 1, 0, 1]

    for action, acknowledged in [(0, 1), (2, 1), (3, 0)]:
        previous = observations
        observations, *_ = env.step(dict.fromkeys(env.agents, wait_action) | {"1": action})
        assert observations["1"][fields["acknowledged"]] == acknowledged
        if acknowledged:
            receiver, column = neighbours[action], fields["queue_length"]
            assert observations[receiver][column] > previous[receiver][column]


def test_distinct_slots_deliver_everything_and_a_shared_slot_nothing():
    env = parallel_env("slots", set=SMALL_SLOTS)
    env.reset()
    sink = env.get_summary()["traffic"]["sinks"][0]
    senders = [agent for agent in env.possible_agents if agent != sink]
    summary, _ = run_episode(env, lambda agent, _: 5 if agent == sink else senders.index(agent))
    assert summary["traffic"]["delivery_ratio"] > 0.9
    shared_summary, _ = run_episode(env, lambda *_: 0)
    assert shared_summary["traffic"]["delivered"] < 0.1 * summary["traffic"]["delivered"]


def test_routing_agents_can_exchange_messages():
    env = parallel_env("routing-grid", set={"motes.rounds": 5}, message_size=1)
    env.reset(seed=0)
    actions = {agent: {"action": 4, "transmit": 1, "message": [int(agent)]} for agent in env.agents}
    inbox = env.step(actions)[0]["1"][env.observation_fields["inbox"]]
    assert inbox.tolist() == [*map(int, env.get_neighbours("1")), 0]


@pytest.mark.parametrize(("select", "pattern"), [("slot", "needs network"), ("hop", "is 'hop'")])
def test_invalid_selection_is_rejected(select, pattern):
    with pytest.raises(motehelm.InputError, match=pattern):
        parallel_env("routing-grid", select=select)
