"""The faults of routers, and `explain` for a router."""

import pytest

import motehelm
from actors.learners.registry import ROUTER_CLASSES

# Mote 4 reaches the sink through 2, in two hops, or through 5, 6 and 7, in four.
TWO_ROUTES = "1-2 2-4 4-5 5-6 6-7 7-1"
BLACK_HOLE = {"kind": "black-hole", "name": "hole", "motes": [2]}
SMALL_NETWORK = {"motes.count": 30, "motes.rounds": 80, "motes.greedy_rounds": 2}
MIXED_FAULTS = [
    {"kind": "black-hole", "share": 0.3, "exclude": [1], "fail_rate": 0.2, "repair_rate": 0.2},
    {"kind": "false-route-cost", "name": "cost", "share": 0.2, "exclude": [1], "at": 30},
    {"kind": "lie", "name": "lie", "mode": "random", "share": 0.2, "at": 20},
]


def get_results(run):
    return run.digest, run["faults"], run["traffic"]


@pytest.mark.parametrize("router", ["min-hop", "etx", "energy-aware", "q-routing"])
def test_black_hole_discards_only_relayed_packets_in_its_window(run_on_links, get_column, router):
    run = run_on_links("1-2 2-3", router, {"faults": [BLACK_HOLE | {"at": 100, "until": 200}]})
    dropped = get_column(run, "packets_dropped")
    assert dropped["2"] == 0
    assert dropped["3"] == run["traffic"]["dropped"]["black_hole"] == pytest.approx(20, abs=1)


def test_false_route_cost_attracts_packets_to_a_black_hole(run_on_links):
    def count_discarded(*faults):
        settings = {"faults": [BLACK_HOLE | {"motes": [5], "at": 100}, *faults]}
        return run_on_links("1-2 2-3 3-4 4-5", "min-hop", settings)["traffic"]["dropped"][
            "black_hole"
        ]

    assert count_discarded() == 0
    assert count_discarded({"kind": "false-route-cost", "motes": [5]}) > 30


def test_explain_shows_a_routers_false_cost_and_next_hop(run_on_links):
    fault = {"kind": "false-route-cost", "name": "far", "motes": [2], "cost": 9}
    run = run_on_links(TWO_ROUTES, "min-hop", {"faults": [fault]})
    explanation = motehelm.explain(run.folder, mote=4, round=299, last=300)
    assert explanation["verified_rounds"] == 300
    assert explanation["rounds"][-1]["learner"]["next_hop"] == "5"
    assert explanation["rounds"][-1]["learner"]["route_costs"] == {"2": 10, "5": 4}
    received = [message for record in explanation["rounds"] for message in record["received"]]
    assert {message["fields"]["cost"] for message in received if message["sender"] == "2"} == {90}


@pytest.mark.parametrize("kind", ["black-hole", "false-route-cost"])
def test_routing_fault_is_rejected_without_a_router(kind):
    with pytest.raises(motehelm.InputError, match="could never fire: dvf"):
        motehelm.run("room", set={"faults": [{"kind": kind}]}, placement="inline")


@pytest.mark.parametrize("router", [name for name in ROUTER_CLASSES if name != "aloha-q"])
def test_regions_give_the_inline_result(use_regions, router):
    overrides = SMALL_NETWORK | {"faults": MIXED_FAULTS}
    expected = motehelm.run("collection", set=overrides, learner=router, placement="inline")
    assert expected["traffic"]["dropped"]["black_hole"] > 0
    assert all(expected["faults"][name]["messages_accepted"] > 0 for name in ("cost", "lie"))
    with use_regions(3):
        run = motehelm.run("collection", set=overrides, learner=router, placement="inline")
    assert get_results(run) == get_results(expected)


@pytest.mark.usefixtures("ray_running")
def test_mote_processes_give_the_inline_result():
    overrides = SMALL_NETWORK | {"faults": MIXED_FAULTS, "motes.count": 6, "network.range_m": 5.0}
    runs = [
        motehelm.run("collection", set=overrides, placement=placement)
        for placement in ("inline", "process")
    ]
    assert runs[0]["traffic"]["dropped"]["black_hole"] > 0
    assert get_results(runs[1]) == get_results(runs[0])
