import numpy as np
import pytest

import motehelm

pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from motehelm.envs import parallel_env

pytestmark = pytest.mark.filterwarnings("error")

ROUND_COUNT = 30
LATTICE = {"motes.count": 9, "motes.rounds": ROUND_COUNT, "motes.memory_rounds": 3}


def get_scripted_action(mote_id, round_index):
    number = int(mote_id) + round_index
    return {"action": number % 2, "transmit": number % 4 > 0, "message": [number, 0.5]}


class ScriptedLearner(motehelm.Learner):
    def act(self, mote):
        return get_scripted_action(mote.id, mote.round)["action"]

    def talk(self, mote):
        action = get_scripted_action(mote.id, mote.round)
        if action["transmit"]:
            mote.send([float(value) for value in action["message"]])

    def learn(self, mote):
        for sender, message in mote.heard.items():
            mote.log(sender, message[0])


def read_inbox(env, agent, observation):
    """Return each valid entry's values and age, by the sender's id."""
    values, mask, ages = (
        observation[env.observation_fields[name]]
        for name in ("inbox", "inbox_mask", "inbox_age_rounds")
    )
    values, senders = values.reshape(len(mask), -1), env.get_neighbours(agent)
    assert not values[mask == 0].any()
    return {senders[i]: (values[i].tolist(), ages[i]) for i in np.flatnonzero(mask)}


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("field", {"network.burst_enter": 0.1, "network.rx_success": 0.5}),
        ("field", {"network.model": "shadowing", "motes.layout": "random"}),
        ("field", {"network.contention": "csma"}),
        ("field", {"network.contention": "slotted", "network.slots": 4}),
        ("field", {"network.hops": 2, "motes.silenced": True}),
        ("field", {"network.battery_j": 0.3, "network.mains_powered": [1]}),
        (
            "field",
            {
                "faults": [
                    {"kind": "crash", "share": 0.4, "fail_rate": 0.1, "repair_rate": 0.3},
                    {"kind": "jam", "motes": [1], "at": 5, "until": 15},
                    {"kind": "lie", "motes": [2], "mode": "random"},
                    {"kind": "partition", "motes": [8, 9], "at": 20},
                    {"kind": "delay", "probability": 0.3, "rounds": 2},
                    {"kind": "duplicate", "probability": 0.2},
                    {"kind": "corrupt", "probability": 0.2},
                ]
            },
        ),
        ("sensed-corridor", {"motes.count": None, "control": None}),
    ],
)
def test_scripted_agents_get_the_counters_and_messages_of_a_run(scenario, settings):
    settings = LATTICE | settings
    run = motehelm.run(scenario, learner=ScriptedLearner, set=settings, seed=3, placement="inline")
    env, received = parallel_env(scenario, set=settings, message_size=2), set()
    _, infos = env.reset(seed=3)
    for round_index in range(ROUND_COUNT):
        active_agents = [agent for agent in env.agents if not infos[agent]["down"]]
        actions = {agent: get_scripted_action(agent, round_index) for agent in active_agents}
        observations, _, _, _, infos = env.step(actions)
        for agent in active_agents:
            assert observations[agent] in env.observation_space(agent)
            if not infos[agent]["down"]:  # a crash in the next round has cleared its inbox
                for sender, (values, _) in read_inbox(env, agent, observations[agent]).items():
                    received.add((round_index, agent, sender, values[0]))
            else:
                received.add((round_index, agent))
    summary = env.get_summary()
    assert summary["network"] == run["network"]
    assert summary["motes"].items() <= run["motes"].items()
    logs = {tuple(row.values()) for row in run.table("logs").to_pylist()}
    expected = {row for row in logs if row[:2] not in received}
    assert {row for row in received if len(row) == 4} == expected != set()


def test_inbox_entry_ages_and_expires():
    env = parallel_env("field", set=LATTICE | {"network.loss": 0}, message_size=1)
    env.reset(seed=0)
    inboxes = []
    for round_index in range(4):
        actions = {
            agent: {"action": 0, "transmit": agent == "2" and not round_index, "message": [0.25]}
            for agent in env.agents
        }
        inboxes.append(read_inbox(env, "1", env.step(actions)[0]["1"]))
    assert inboxes == [*({"2": ([0.25], age)} for age in range(3)), {}]


def test_longer_messages_drain_the_observed_battery_sooner():
    def measure_battery(message_size):
        env = parallel_env("room", set={"network.battery_j": 1}, message_size=message_size)
        observations, _ = env.reset(seed=0)
        assert observations["1"][env.observation_fields["battery"]] == 1
        action = {"action": 0, "transmit": 1, "message": np.zeros(message_size)}
        observations, *_ = env.step(dict.fromkeys(env.agents, action))
        return observations["1"][env.observation_fields["battery"]].item()

    assert 0 < measure_battery(4) < measure_battery(1) < 1


def test_battery_empties_without_messages():
    env = parallel_env("room", set={"network.battery_j": 1e-6})
    env.reset()
    *_, infos = env.step(dict.fromkeys(env.agents, 1))
    assert all(info["down"] for info in infos.values())


def test_flat_action_equals_its_dictionary():
    def step_once(action, **options):
        env = parallel_env("room", message_size=1, **options)
        env.reset(seed=0)
        return env.step(dict.fromkeys(env.agents, action))[0]["1"].tolist()

    flat_observation = step_once([0.1, -1, 0.3, 0.2, -0.5], flat_actions=True)
    assert flat_observation == step_once({"action": 2, "transmit": 1, "message": [-0.5]})
    assert -0.5 in flat_observation


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"set": {"network.loss": 1}}, "network.loss has no effect without messages"),
        ({"set": {"network.range_m": 3}}, "network.range_m has no effect without messages"),
        ({"set": {"faults": [{"kind": "jam"}]}}, "could never fire.*message_size"),
        ({"set": {"faults": [{"kind": "lie"}]}}, "could never fire.*message_size"),
        ({"set": {"network.retries": 2}, "message_size": 1}, "network.retries has no effect"),
        ({"message_size": -1}, "message_size is -1"),
        ({"message_size": 1.5}, "message_size is 1.5"),
        ({"message_size": 60_000}, "needs 300,003 bytes"),
        ({"message_size": 1, "max_neighbours": 1}, "max_neighbours is 1, but on seed 0"),
        ({"max_neighbours": 4}, "max_neighbours has no effect"),
        ({"flat_actions": True}, "flat_actions has no effect"),
        ({"select": "slot"}, "select has no effect"),
        ({"render_mode": "human"}, "render_mode is 'human'"),
    ],
)
def test_invalid_option_is_rejected(options, pattern):
    with pytest.raises(motehelm.InputError, match=pattern):
        parallel_env("room", **options)


@pytest.mark.parametrize(
    "action",
    [
        1,
        {"action": 0, "transmit": 1},
        {"action": 0, "transmit": 2, "message": [0]},
        {"action": 0.5, "transmit": 1, "message": [0]},
        {"action": 0, "transmit": 1, "message": [0, 0]},
        {"action": 0, "transmit": 1, "message": [np.nan]},
        {"action": 0, "transmit": 1, "message": [1e39]},
    ],
)
def test_invalid_action_names_its_agent_and_runs_no_round(action):
    env = parallel_env("room", message_size=1)
    env.reset()
    actions = {agent: {"action": 0, "transmit": 1, "message": [0]} for agent in env.agents}
    with pytest.raises(ValueError, match=r"actions\['3'\] is .*, expected a dictionary"):
        env.step(actions | {"3": action})
    assert env.get_summary()["motes"]["rounds"] == 0
