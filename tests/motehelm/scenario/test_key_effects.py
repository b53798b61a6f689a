"""For the whole schema: a key is accepted in a scenario if and only if it changes the result."""

import gzip

import pytest

import motehelm
from actors.faults.registry import FAULT_KINDS
from actors.learners.registry import LEARNER_CLASSES, ROUTER_CLASSES
from actors.worlds.registry import WORLDS
from controller.methods.registry import METHOD_CLASSES
from motehelm.execution.batch_executor import RunBatch, run_batch
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import RawScenario, flatten_settings
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.schema import SECTIONS

# Timings, and fields that only repeat a setting.
IGNORED_FIELDS = ("_per_s", ".learner", ".method", ".target", ".objective", "control.reward")


class UnicastLearner(motehelm.Learner):
    period = 2

    def act(self, mote):
        return (len(mote.inbox) + mote.round % self.period) % mote.actions

    def talk(self, mote):
        mote.send(mote.reward, to=str(int(mote.id) % 5 + 1))


class ChannelLearner(UnicastLearner):
    def talk(self, mote):
        mote.send(mote.reward, channel=int(mote.random() * mote.channel_count))


class ConstantWorld(motehelm.World):
    payoff = 1.0

    def step(self, scene, actions):
        return actions, [self.payoff * action for action in actions]


class ConstantMethod(motehelm.Method):
    action = 0

    def act(self, turn):
        return self.action


class DiceSystem(motehelm.System):
    features = ("lines", "blocks")
    actions = tuple({"step": step} for step in range(4))
    modulus = 5

    def start(self, seed):
        self.total = seed

    def step(self, action):
        self.total = (self.total * 7 + action["step"]) % 101
        return self.total % self.modulus, self.total % 2


def prefix_keys(section, **values):
    return {f"{section}.{name}": value for name, value in values.items()}


# A non-default value for each key.
LEARNER_VALUES = prefix_keys(
    "motes", step_size=0.5, discount=0.5, use_state=False, schedule="linear", explore_from=0.2,
    explore_to=0.15, explore_rounds=9, memory_rounds=1, send="change", send_threshold=1.5,
    reward_per_j=1e5, silenced=True, count_self=False, weights="link-quality", step_size_down=0.3,
    reconsider=0.9, iterations=3, beacon_rounds=2, energy_exponent=1.0,
    options={"period": 3},
)  # fmt: skip
LAYOUT_VALUES = prefix_keys("motes", layout="random", count=7, spacing_m=3.0)
WORLD_VALUES = prefix_keys(
    "world", cell_m=2.0, credit="nearest", gain=0.2, low_cost=0.1, high_cost=2.0, penalty=-5.0,
    destination="random", sinks=[1], sink_count=2, arrivals="poisson", packet_rate=0.1,
    queue_capacity=1, service_rate=3, hop_limit=1, queues_new_packets=False, max_packets=2,
    options={"payoff": 2.0},
)  # fmt: skip
NETWORK_VALUES = prefix_keys(
    "network", model="shadowing", range_m=4.5, loss=0.6, tx_success=0.5, rx_success=0.2,
    interference_range_m=20.0, path_loss_db=75.0, path_loss_exponent=8.0, shadowing_db=20.0,
    noise_floor_dbm=-90.0, tx_power_dbm=-20.0, burst_enter=0.3, burst_leave=0.9,
    contention="csma", backoff_s=0.001, slots=3, retries=2, hops=2, hardware="telosb", round_s=2.0,
    wake_s=0.5, listen_s=0.1, cpu_sleep=True, cpu_update_s=0.1, cpu_message_s=0.1, battery_j=0.5,
)  # fmt: skip
METHOD_VALUES = prefix_keys(
    "control", episodes=30, budget_walker_steps=3, policy="boltzmann", epsilon=0.7, temperature=5.0,
    step_size=0.01, discount=0.3, trace_decay=0.8, trials_per_action=3, learn_on="truth",
    options={"action": 1},
)  # fmt: skip
SUPERVISOR_VALUES = prefix_keys(
    "control", target={"lines": 1}, eval_episodes=3, batch=1, max_actions=2, forever_episodes=3,
    forever_actions=5, forever_hold=False, system_options={"modulus": 4},
)  # fmt: skip
CORRIDOR_VALUES = prefix_keys(
    "corridor", walkers=18, length_m=7.0, width_m=2.5, radius_m=0.2, field_m=1.2, field_deg=90.0,
    wall_m=0.4, cm=[0.04], cs=[0.03], ca=[0.01], ms=[0.05], initial_cm=0.1, initial_cs=0.05,
    initial_ca=0.5, initial_ms=0.03, obstacles=[{"x_m": 3.0, "y_m": 1.5}], detector="clustering",
    compare_detectors=True, window_steps=50, seen_share=0.1, min_group=6, settle_windows=1,
    max_steps=200,
)  # fmt: skip
SENSING_VALUES = prefix_keys(
    "sensing", range_m=1.0, round_steps=50, sink=2, lamp_cost=0.5, calibration_actions=40
)
FAULT_VALUES = {
    "at": 2, "until": 3, "fail_rate": 0.02, "repair_rate": 0.5, "motes": [2], "share": 0.7,
    "area_m": [0, 0, 3, 10], "keep_tables": False, "probability": 0.3, "reward_sigma": 2.0,
    "action": 1, "value": -5.0, "direction": "in", "rounds": 4, "strength": 3.0,
    "exclude": [1, 2], "mode": "random", "cost": 9.0, "exit": "west", "entrance": "door",
    "factor": 6.0,
}  # fmt: skip
RECORDING_VALUES = {
    **prefix_keys("record", every=7, actions_every=7, trace=True, fault_baseline=False),
    "motes.watch_state": 0,
}

MOTES = prefix_keys("motes", rounds=60, greedy_rounds=2)
LOSSY = MOTES | {"network.loss": 0.3}
LATTICE = MOTES | prefix_keys("motes", layout="lattice", count=9)
PAIR = LATTICE | {"motes.count": 2}
TRAFFIC = LATTICE | prefix_keys("world", kind="traffic", packet_rate=0.4)
TRAFFIC |= {"motes.learner": "etx", "network.range_m": 4.5}
DICE = prefix_keys("control", system=DiceSystem, eval_episodes=12, max_actions=6)
CROWD = {
    **prefix_keys("control", method="random", eval_episodes=4, max_actions=4),
    **prefix_keys("corridor", walkers=20, length_m=8.0, width_m=3.0, cm=[0.02, 0.05], cs=[0.005]),
}
SHORT_LEARNING = prefix_keys("control", episodes=40, trials_per_action=2, batch=4)
CROWD_MOTES = {"world.kind": "corridor", "motes.learner": "independent", "motes.rounds": 6}
CROWD_MOTES |= {"motes.greedy_rounds": 2, "network.loss": 0.3}
SENSED = CROWD | CROWD_MOTES | {"sensing.calibration_actions": 16, "control.eval_episodes": 2}


def format_box(x0, y0, x1, y1):
    return f"POLYGON (({x0} {y0}, {x1} {y0}, {x1} {y1}, {x0} {y1}, {x0} {y0}))"


FACILITY = prefix_keys(
    "control", system="jupedsim", objective="reward", method="random", eval_episodes=3, max_actions=5
) | prefix_keys(
    "jupedsim", floor_plan=format_box(0, 0, 6, 2), action_s=2.0, areas={"hall": format_box(0, 0, 6, 2)},
    entrances={
        name: {"polygon": format_box(x, 0, x + 1, 2), "arrivals_per_s": 0.5}
        for name, x in (("door", 1), ("lift", 4))
    },
    exits={"west": format_box(0, 0, 0.5, 2), "east": format_box(5.5, 0, 6, 2)},
)  # fmt: skip
FACILITY_VALUES = prefix_keys(
    "jupedsim", floor_plan=format_box(0, 0, 6, 1.5), floor_plan_file="plan.wkt", guidance=["east"],
    entrances={"door": {"polygon": format_box(2, 0, 3, 2), "arrivals_per_s": 1}},
    exits={"west": format_box(0, 0, 0.5, 2)}, areas={"end": format_box(0, 0, 2, 2)},
    density_bands_per_m2=[0.05], advised_speeds_m_per_s=[0.5], action_s=1.0, time_step_s=0.04,
    radius_m=0.3, speed_m_per_s=0.8, speed_spread=0.6, blocked_timeout_s=1.0,
)  # fmt: skip


def select_keys(values, *names):
    return {key: value for key, value in values.items() if key.rpartition(".")[2] in names}


def omit_keys(values, *names):
    return {key: value for key, value in values.items() if key not in select_keys(values, *names)}


def build_component_cases():
    """Each case is a scenario, and the changes that are applied to it one at a time."""
    for name, learner in LEARNER_CLASSES.items():
        is_boltzmann = learner.default_settings.get("exploration") == "boltzmann"
        changes = LEARNER_VALUES | select_keys(WORLD_VALUES, "credit")
        changes |= select_keys(NETWORK_VALUES, "retries", "loss")
        changes["motes.exploration"] = "epsilon-greedy" if is_boltzmann else "boltzmann"
        if learner.default_settings.get("schedule") == "linear":
            changes["motes.schedule"] = "exponential"
        scenario = LOSSY | prefix_keys("motes", learner=name, rounds=300, explore_rounds=200)
        scenario |= {"motes.explore_to": 0.04, "network.loss": 0.4}
        if name.endswith("coverage"):  # in the room, its result is insensitive to memory_rounds
            scenario |= prefix_keys("motes", layout="random", count=12, spacing_m=3.0)
        if name == "robust-coverage":  # step_size averages rewards that differ only by noise
            scenario |= {"faults": [{"kind": "noisy-sensor"}], "motes.explore_from": 0.25}
        yield f"learner-{name}", scenario, changes
    for name in ROUTER_CLASSES:
        scenario = TRAFFIC | prefix_keys("network", battery_j=10.0, listen_s=0.001, cpu_sleep=True)
        scenario |= {"motes.learner": name, "network.contention": "slotted", "network.slots": 3}
        changes = LEARNER_VALUES | select_keys(NETWORK_VALUES, "retries")
        yield f"router-{name}", scenario, changes | {"motes.step_size": 0.3}
    changes = select_keys(WORLD_VALUES, "sinks", "sink_count")
    yield "named-sinks", TRAFFIC | {"world.sinks": [2]}, changes
    yield "pairs", TRAFFIC | {"world.destination": "random"}, changes
    for name in WORLDS:
        scenarios = {"corridor": CROWD_MOTES, "traffic": TRAFFIC}
        scenario = scenarios.get(name, PAIR | {"world.kind": name})
        yield f"world-{name}", scenario, WORLD_VALUES | select_keys(SENSING_VALUES, "lamp_cost")
    for name in METHOD_CLASSES:
        scenario = DICE | SHORT_LEARNING | {"control.method": name}
        yield f"method-{name}", scenario, METHOD_VALUES


def build_fault_cases():
    for kind, model in FAULT_KINDS.items():
        changes = {name: FAULT_VALUES[name] for name in model.model_fields.keys() & FAULT_VALUES}
        scenario = MOTES if "motes" in changes else CROWD
        if kind in ("black-hole", "false-route-cost"):
            scenario = TRAFFIC | {"world.sinks": [9]}
        if kind in ("blocked-exit", "surge"):
            scenario = FACILITY
        fault = {"kind": kind, "name": kind, "at": 1}
        selection = {"share": 0.4} if kind in ("partition", "disobey") else {}
        if kind == "partition":  # it needs a selection, and takes only one
            for name, value in (("motes", [1, 3]), ("area_m", [0, 0, 10, 3])):
                faults = {"faults": [fault | {name: value}]}
                change = {f"faults.{kind}.{name}": changes.pop(name)}
                yield f"fault-{kind}-{name}", scenario | faults, change
        changes = prefix_keys(f"faults.{kind}", **dict(sorted(changes.items())))
        yield (
            f"fault-{kind}",
            scenario | {"faults": [fault | selection]},
            omit_keys(changes, "repair_rate", "keep_tables"),
        )
        selection = {"share": 0.4} if "share" in model.model_fields else {}
        yield (
            f"fault-{kind}-intermittent",
            scenario | {"faults": [fault | selection | {"fail_rate": 0.6}]},
            select_keys(changes, "repair_rate", "direction"),
        )


def build_conditional_cases():
    """Scenarios that meet, or fail, the conditions of the declarations."""
    sending = select_keys(LEARNER_VALUES, "send_threshold", "reward_per_j")
    for rule in ("change", "gain"):
        yield f"send-{rule}", LOSSY | {"motes.send": rule}, sending
    constant = prefix_keys("motes", explore_from=0.2, explore_to=0.2, discount=0.0)
    changes = select_keys(LEARNER_VALUES, "schedule", "explore_rounds", "count_self", "weights")
    yield "constant-exploration", LOSSY | constant, changes
    changes = prefix_keys("motes", rounds=30, learner="optdrl", positions="positions.csv")
    changes |= {"motes.tables": "motes", "motes.spacing_m": 3.0, "seed": 1}
    yield "room", MOTES, changes | {"network.links": "gains.txt"}
    yield "greedy-ties", MOTES | {"motes.rounds": 1}, {"motes.greedy_rounds": 40}
    yield "lattice", LATTICE, LAYOUT_VALUES
    yield "positions", MOTES | {"motes.positions": "positions.csv"}, LAYOUT_VALUES
    yield "pair", PAIR, {"world.kind": "climbing"}
    yield "custom-world", MOTES | {"world.kind": ConstantWorld}, WORLD_VALUES
    changes = select_keys(LEARNER_VALUES | NETWORK_VALUES, "options", "send", "retries")
    unicast = LOSSY | {"motes.learner": UnicastLearner}
    yield "custom-learner", unicast, changes
    yield "flood", unicast | {"network.hops": 2}, select_keys(NETWORK_VALUES, "retries")

    shadowing = LATTICE | {"network.model": "shadowing"}
    yield "disc", LATTICE, NETWORK_VALUES
    yield "shadowing", shadowing, omit_keys(NETWORK_VALUES, "model")
    changes = select_keys(NETWORK_VALUES, "range_m", "noise_floor_dbm")
    yield "path-loss", shadowing | {"network.path_loss_db": 75.0}, changes
    yield "radio-off", LATTICE | {"motes.learner": "independent"}, NETWORK_VALUES
    changes = select_keys(
        NETWORK_VALUES, "interference_range_m", "backoff_s", "burst_leave", "slots"
    )
    yield "aloha", LATTICE | prefix_keys("network", contention="aloha", burst_enter=0.1), changes
    changes = select_keys(NETWORK_VALUES, "interference_range_m", "backoff_s", "slots")
    slotted = LATTICE | {"network.contention": "slotted"}
    yield "slotted", slotted, changes | {"network.channels": 2}
    yield "channels", slotted | {"motes.learner": ChannelLearner}, {"network.channels": 2}
    names = "model", "range_m", "rx_success", "tx_power_dbm", "noise_floor_dbm"
    for file in ("gains.txt", "delivery.csv"):
        yield file, MOTES | {"network.links": file}, select_keys(NETWORK_VALUES, *names)
    yield "k7", MOTES | {"network.links": "trace.k7.gz"}, {"network.channel": 11}
    yield "replay", MOTES | {"network.links": "history.csv"}, {"network.replay_links": True}
    supply = {"network.mains_powered": [1], "harvest.trace": "sun.csv"}
    harvest = prefix_keys("harvest", column="night", step_s=7.0, scale_w=0.5)
    yield "no-battery", MOTES, supply | harvest
    yield "battery", MOTES | {"network.battery_j": 0.5}, supply | harvest
    sunny = {"network.battery_j": 0.5, "harvest.trace": "two.csv", "harvest.column": "day"}
    yield "harvest", MOTES | sunny, harvest

    sarsa = DICE | SHORT_LEARNING
    yield "supervisor", sarsa, SUPERVISOR_VALUES | {"control.method": "planner"}
    changes = {"control.objective": "hold", "control.reward": "-walked"}
    yield "objective", sarsa, changes
    changes = {"control.reward": "flow_per_s", "control.target": {"hall": 1}}
    yield "facility", FACILITY, FACILITY_VALUES | changes
    blocked = FACILITY | {"faults": [{"kind": "blocked-exit"}]}
    yield "blocked-facility", blocked, select_keys(FACILITY_VALUES, "blocked_timeout_s")
    yield "custom-system", sarsa, CORRIDOR_VALUES | {"control.tables": "policy"}
    changes = select_keys(SUPERVISOR_VALUES, "forever_actions", "forever_hold")
    yield "forever", sarsa | {"control.forever_episodes": 2}, changes
    changes = select_keys(METHOD_VALUES, "epsilon", "temperature")
    yield "boltzmann", sarsa | {"control.policy": "boltzmann"}, changes
    yield "saved-policy", sarsa | {"control.tables": "policy"}, METHOD_VALUES
    changes = select_keys(METHOD_VALUES, "options")
    yield "custom-method", sarsa | {"control.method": ConstantMethod}, changes
    changes = select_keys(SUPERVISOR_VALUES, "system_options") | {"control.system": DiceSystem}
    yield "corridor", CROWD, CORRIDOR_VALUES | changes
    changes = select_keys(CORRIDOR_VALUES, "seen_share")
    yield "clustering", CROWD | {"corridor.detector": "clustering"}, changes
    initial = select_keys(CORRIDOR_VALUES, "initial_cm", "initial_cs", "initial_ca")
    yield "disobey", CROWD | {"faults": [{"kind": "disobey", "share": 0.5}]}, initial
    misread = {"faults": [{"kind": "misread"}], "control.method": "sarsa", "control.episodes": 4}
    yield "misread", CROWD | misread, select_keys(METHOD_VALUES, "learn_on")
    reporting = select_keys(LEARNER_VALUES, "silenced", "memory_rounds")
    yield "crowd-without-control", CROWD_MOTES, SENSING_VALUES | CORRIDOR_VALUES | reporting
    changes = select_keys(SENSING_VALUES | CORRIDOR_VALUES, "calibration_actions", "initial_cm")
    yield "sensed", SENSED, changes | reporting

    crash = {"faults": [{"kind": "crash", "name": "crash", "at": 20, "until": 30}]}
    yield "restart", MOTES | crash, {"faults.crash.keep_tables": False}
    noise = {"faults": [{"kind": "noisy-sensor", "name": "noisy-sensor"}]}
    changes = {"faults.noisy-sensor.probability": 0.3}
    yield "stateless-world", PAIR | noise | {"world.kind": "climbing"}, changes
    for name in LEARNER_CLASSES:
        yield f"bit-flips-{name}", MOTES | noise | {"motes.learner": name}, changes


CASES = {
    name: (scenario, changes)
    for build in (build_component_cases, build_fault_cases, build_conditional_cases)
    for name, scenario, changes in build()
}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    k7_trace = '{"channels": [11, 12]}\ndatetime,src,dst,channel,mean_rssi,pdr,tx_count\n'
    k7_trace += "2020-01-01T00:00:00,1,2,11,-80,0.2,100\n2020-01-01T00:00:01,1,2,12,-80,1.0,100\n"
    (directory / "trace.k7.gz").write_bytes(gzip.compress(k7_trace.encode()))
    (directory / "plan.wkt").write_text(format_box(0, 0, 6, 1.2))
    (directory / "positions.csv").write_text("id,x,y\n1,0,0\n2,3,0\n3,0,3\n")
    (directory / "history.csv").write_text("time,src,dst,pdr\n0,1,2,1\n20,1,2,0\n")
    (directory / "sun.csv").write_text("time,day\n0,0.1\n100,0\n")
    (directory / "two.csv").write_text("time,day,night\n0,0.1,0\n100,0,0.01\n")
    (directory / "gains.txt").write_text("gain 1 2 -90\ngain 2 1 -92\n")
    (directory / "delivery.csv").write_text("sender,receiver,prr\n1,2,0.9\n2,1,0.8\n")
    for name, settings in (("motes", MOTES), ("policy", DICE | {"control.episodes": 90})):
        motehelm.run({}, set=settings, out=directory / name, placement="inline")
    return directory


def build_raw_scenario(settings):
    """A scenario in which `settings` are exempt from the check, like a built-in scenario's."""
    raw_scenario = RawScenario.load({}).apply_overrides(settings)
    raw_scenario.optional_values.update(flatten_settings(raw_scenario.user_settings))
    return raw_scenario


def compute_result(raw_scenario):
    resolved = ResolvedScenario.resolve_unchecked(raw_scenario)
    (record,) = run_batch(RunBatch(0, resolved, [resolved.scenario.seed], ()))
    assert not record.error
    return {
        key: value
        for key, value in flatten_summary(record.summary)
        if not key.endswith(IGNORED_FIELDS)
    }


def is_accepted(raw_scenario):
    try:
        ResolvedScenario.from_raw(raw_scenario)
    except motehelm.InputError as error:
        if "has no effect" not in str(error):
            raise
        return False
    return True


@pytest.mark.parametrize("case", CASES)
def test_key_is_accepted_exactly_when_it_changes_the_result(case, input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    settings, changes = CASES[case]
    raw_scenario = build_raw_scenario(settings)
    baseline = compute_result(raw_scenario)
    variants = {key: raw_scenario.apply_overrides({key: value}) for key, value in changes.items()}
    accepted_keys = {key for key, variant in variants.items() if is_accepted(variant)}
    effective_keys = {
        key for key, variant in variants.items() if compute_result(variant) != baseline
    }
    assert accepted_keys == effective_keys


@pytest.mark.parametrize("key", RECORDING_VALUES)
def test_recording_option_changes_the_output_but_not_the_digest(key):
    settings = MOTES | {"faults": [{"kind": "pause", "at": 20, "until": 30, "motes": [1]}]}
    runs = [
        motehelm.run({}, set=settings | change, placement="inline")
        for change in ({}, {key: RECORDING_VALUES[key]})
    ]
    outputs = [
        (run["faults"], {name: run.table(name).num_rows for name in run.tables}) for run in runs
    ]
    assert runs[0].digest == runs[1].digest
    assert outputs[0] != outputs[1]


def test_every_key_of_the_schema_has_a_case_that_accepts_it(input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    models = SECTIONS | {f"faults.{kind}": model for kind, model in FAULT_KINDS.items()}
    schema_keys = {f"{name}.{key}" for name, model in models.items() for key in model.model_fields}
    identifiers = {f"faults.{kind}.{key}" for kind in FAULT_KINDS for key in ("kind", "name")}
    uncovered_keys = schema_keys - identifiers - RECORDING_VALUES.keys()
    for settings, changes in CASES.values():
        for key in uncovered_keys & changes.keys():
            if is_accepted(build_raw_scenario(settings).apply_overrides({key: changes[key]})):
                uncovered_keys.remove(key)
    assert not uncovered_keys
