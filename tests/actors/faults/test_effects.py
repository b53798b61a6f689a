"""The effect of each mote and network fault, checked in a run's tables."""

import numpy as np
import pytest

import motehelm


def run_room(*faults, rounds=60, **settings):
    scenario = {
        "base": "room",
        "faults": list(faults),
        "record": {"actions_every": 1, "trace": True},
    }
    overrides = {"motes.rounds": rounds, "motes.greedy_rounds": 2} | {
        key.replace("__", "."): value for key, value in settings.items()
    }
    return motehelm.run(scenario, set=overrides, placement="inline")


def build_fault(kind, **fields):
    return {"kind": kind, "name": kind, "motes": [2], "at": 20, "until": 40} | fields


def read_table(run, table, query=None):
    frame = run.table(table).to_pandas()
    return frame.query(query) if query else frame


def get_lamp_actions(run):
    return read_table(run, "actions", "mote == '2'").action.to_numpy()


def test_crashed_mote_is_off_and_silent_until_it_restarts():
    run = run_room(build_fault("crash"))
    assert not get_lamp_actions(run)[20:40].any()
    assert get_lamp_actions(run)[40:].any()
    assert set(read_table(run, "trace", "sender == '2'")["round"]) == {*range(20), *range(40, 60)}
    assert run["network"]["dropped"]["receiver_down"] == 4 * 20
    assert read_table(run, "faults")[["round", "mote", "on"]].to_numpy().tolist() == [
        [20, "2", True],
        [40, "2", False],
    ]


def test_crash_keeps_or_resets_the_tables():
    def get_q_table(run):
        return read_table(run, "q_tables", "mote == '2'").reset_index(drop=True)

    permanent_crash = build_fault("crash", until=None)
    assert get_q_table(run_room(permanent_crash)).equals(get_q_table(run_room(rounds=20)))
    assert get_q_table(run_room(permanent_crash | {"keep_tables": False, "until": 61})).empty


@pytest.mark.parametrize("kind", ["pause", "stuck-lamp"])
def test_lamp_holds_its_last_action(kind):
    run = run_room(build_fault(kind))
    assert (
        len(set(get_lamp_actions(run)[19:40])) == 1 < len(set(get_lamp_actions(run_room())[19:40]))
    )
    assert (run["network"]["frames_sent"] < 300) == (kind == "pause")


def test_stuck_lamp_uses_the_configured_action():
    assert set(get_lamp_actions(run_room(build_fault("stuck-lamp", action=1)))[20:40]) == {1}


def test_stuck_sensor_gives_one_state_and_noisy_sensor_gives_many():
    def count_states(*faults):
        return len(read_table(run_room(*faults), "q_tables", "mote == '2'"))

    whole_run = {"at": 0, "until": None}
    assert count_states(build_fault("stuck-sensor", **whole_run)) == 1
    assert (
        count_states()
        < 10
        < 50
        < count_states(build_fault("noisy-sensor", probability=0.3, **whole_run))
    )


def test_lie_inflates_the_q_values_of_neighbours():
    assert (
        read_table(run_room(build_fault("lie", value=1000.0)), "q_tables", "mote == '3'").q_2.max()
        > 10
    )
    assert read_table(run_room(), "q_tables", "mote == '3'").q_2.max() < 10


def test_lie_replaces_integers_and_changes_the_message_size():
    run = run_room(build_fault("lie", value=1000.0), motes__learner="coverage")
    assert set(read_table(run, "trace", "sender == '2' and 20 <= round < 40")["bytes"]) == {3}
    assert set(read_table(run, "trace", "sender != '2' or round < 20")["bytes"]) == {1}


@pytest.mark.parametrize(
    ("network_fault", "cause", "drop_count"),
    [
        (build_fault("partition"), "partition", 8 * 20),
        (build_fault("partition", motes=[2, 3], direction="out"), "partition", 6 * 20),
        (build_fault("loss", direction="in"), "fault_loss", 4 * 20),
        ({"kind": "jam", "area_m": [0, 0, 3, 10], "at": 50}, "jam", 8 * 10),
        (build_fault("delay", rounds=3, until=None), "run_ended", 8 * 3),
    ],
)
def test_network_faults_drop_exactly_the_affected_deliveries(network_fault, cause, drop_count):
    network = run_room(network_fault)["network"]
    assert {name: count for name, count in network["dropped"].items() if count} == {
        cause: drop_count
    }
    assert network["offered"] == network["delivered"] + drop_count == 20 * 60


def test_duplicates_are_counted_and_change_no_table():
    run = run_room(build_fault("duplicate"))
    assert run["network"]["delivered"] == 20 * 60 + 8 * 20
    assert run.table("q_tables").equals(run_room().table("q_tables"))


@pytest.mark.parametrize("learner", ["dvf", "optdrl", "global-reward"])
def test_corruption_leaves_q_values_finite(learner):
    run = run_room({"kind": "corrupt"}, rounds=1500, motes__learner=learner)
    assert 0 < run["network"]["dropped"]["corrupt"] < run["network"]["offered"]
    assert np.isfinite(read_table(run, "q_tables")[["q_0", "q_1", "q_2"]]).all(axis=None)


def test_additional_fault_changes_no_other_random_sample():
    intermittent_pause = {"kind": "pause", "share": 0.6, "fail_rate": 0.2, "repair_rate": 0.3}
    single_run = run_room(intermittent_pause, network__loss=0.3)
    combined_run = run_room(
        intermittent_pause | {"share": 0.2, "at": 50}, intermittent_pause, network__loss=0.3
    )
    (name,) = single_run["faults"]
    assert len(read_table(single_run, "faults")) > 20
    assert (
        read_table(combined_run, "faults", f"fault == '{name}'")
        .reset_index(drop=True)
        .equals(read_table(single_run, "faults"))
    )
    assert read_table(combined_run, "trace", "round < 50").equals(
        read_table(single_run, "trace", "round < 50")
    )


def test_failure_and_repair_rates_determine_the_downtime():
    run = run_room({"kind": "crash", "fail_rate": 0.1, "repair_rate": 0.3}, rounds=2000)
    assert run["network"]["frames_sent"] / (5 * 2000) == pytest.approx(0.75, abs=0.03)


def test_mote_stops_when_its_battery_is_empty():
    run = run_room(network__battery_j=2.0)
    death_round = run["network"]["first_death_rounds"]
    assert 0 < death_round < 20
    assert not get_lamp_actions(run)[death_round + 1 :].any()
    assert run["motes"]["greedy_reward"] == 0


@pytest.mark.parametrize("learner", ["optdrl", "coverage", "max-plus"])
def test_greedy_rounds_use_no_energy(learner):
    settings = {"rounds": 300, "motes__learner": learner, "motes__greedy_rounds": 40}
    unlimited = run_room(**settings)
    motes = read_table(unlimited, "motes")
    limited = run_room(network__battery_j=(motes.radio_j + motes.cpu_j).max() + 0.01, **settings)
    assert limited["network"] | {"energy_j": None} == unlimited["network"] | {"energy_j": None}
    for part in ("radio", "cpu", "bytes"):
        assert limited["network"]["energy_j"][part] == unlimited["network"]["energy_j"][part]
    for field in ("greedy_reward", "greedy_actions"):
        assert limited["motes"][field] == unlimited["motes"][field]


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([build_fault("crash", motes=[1, 2, 3], until=None)], (3, 20, 20)),
        (
            [
                build_fault("crash", until=None),
                build_fault("pause", motes=[2, 4, 5], at=30, until=None),
            ],
            (3, 20, 30),
        ),
        ([build_fault("crash", motes=[1, 2], until=None)], (2, 20, None)),
        ([build_fault("crash", motes=[1, 2, 3], until=70)], (0, None, None)),
        ([build_fault("crash", until=None, fail_rate=1.0, repair_rate=0.001)], (0, None, None)),
        ([build_fault("crash", until=None, fail_rate=1.0)], (1, 20, None)),
        ([build_fault("stuck-lamp", until=None)], (0, None, None)),
    ],
)
def test_permanently_stopped_motes_count_as_dead(faults, expected):
    network = run_room(*faults)["network"]
    fields = "dead_motes", "first_death_rounds", "lifetime_rounds"
    assert tuple(network[field] for field in fields) == expected


def test_lifetime_combines_crashes_and_empty_batteries():
    run = run_room(build_fault("crash", motes=[1, 2], at=3, until=None), network__battery_j=2.0)
    network, first_empty_round = run["network"], read_table(run, "motes").rounds_charged.min()
    assert (network["dead_motes"], network["first_death_rounds"]) == (5, 3)
    assert 3 < network["lifetime_rounds"] == first_empty_round


def test_trace_has_a_row_for_each_offered_delivery():
    run = run_room({"kind": "delay", "rounds": 4}, {"kind": "duplicate", "motes": [1]}, rounds=7)
    status_counts = read_table(run, "trace").fate.value_counts().to_dict()
    assert status_counts == {"delivered": 3 * 28, "run_ended": 4 * 28}
    assert run["network"]["offered"] == 7 * 28


@pytest.mark.parametrize(
    ("invalid_fault", "message"),
    [
        (build_fault("crash", motes=[9]), "no mote 9"),
        (build_fault("crash", at=60, until=None), "could never fire: it starts in round 60"),
        (build_fault("crash", until=20), "could never fire: until"),
        ({"kind": "crash", "share": 0.01}, "could never fire: it selects none"),
        ({"kind": "jam", "area_m": [50, 50, 60, 60]}, "could never fire: it selects none"),
        ({"kind": "partition"}, "one side of the partition"),
        ({"kind": "shove"}, "no corridor"),
        ({"kind": "crush"}, "did you mean crash"),
        (build_fault("crash", untl=3), "did you mean faults.0.until"),
        (build_fault("crash", share=0.5), "not by both motes and share"),
        (
            build_fault("crash", name="east wing"),
            "letters, digits, underscores and hyphens.*east wing",
        ),
        (build_fault("crash", name="a.b"), "letters, digits, underscores and hyphens"),
    ],
)
def test_invalid_fault_is_rejected(invalid_fault, message):
    with pytest.raises(motehelm.InputError, match=message):
        run_room(invalid_fault)


@pytest.mark.parametrize(
    ("selection", "expected_count"), [({}, 3), ({"share": 0.7}, 2), ({"motes": [1, 2]}, 1)]
)
def test_exclude_spares_motes(selection, expected_count):
    run = run_room({"kind": "crash", "exclude": [1, "05"]} | selection, rounds=5)
    crashed_motes = set(read_table(run, "faults").mote)
    assert len(crashed_motes) == expected_count
    assert crashed_motes <= {"2", "3", "4"}


def test_exclude_rejects_an_unknown_mote():
    with pytest.raises(motehelm.InputError, match="there is no mote 9"):
        run_room({"kind": "crash", "exclude": [9]})


@pytest.mark.parametrize("kind", ["crash", "partition", "lie"])
def test_share_of_zero_gives_the_run_without_the_fault(kind):
    run = run_room({"kind": kind, "name": "none", "share": 0})
    assert run.digest == run_room().digest
    assert (run["faults"]["none"]["fired"], run["motes"]["reward_lost"]) == (0, 0)
