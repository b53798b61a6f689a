"""Each router's choices, on networks small enough to work out by hand."""

import pytest

import motehelm

ROUTERS = ["min-hop", "etx", "q-routing", "energy-aware"]
# Motes 5 to 8 reach the sink through mote 2 or, over slightly worse links, through 3 or 4.
FUNNEL = "1-2 1-3:0.9 1-4:0.9 " + " ".join(
    f"{leaf}-2 {leaf}-3:0.7 {leaf}-4:0.7" for leaf in range(5, 9)
)


@pytest.mark.parametrize("router", ROUTERS)
def test_router_delivers_along_a_chain(run_on_links, get_column, router):
    run = run_on_links("1-2 2-3 3-4", router, {"motes.rounds": 600})
    assert run["traffic"]["generated"] == 3 * 120
    assert run["traffic"]["delivered"] + run["traffic"]["queued"] == 3 * 120
    assert run["traffic"]["queued"] <= 3
    hops = get_column(run, "mean_hops")
    assert hops.pop("1") is None
    assert hops == pytest.approx({"2": 1, "3": 2, "4": 3}, abs=0.3 * (router == "q-routing"))


def test_etx_takes_two_good_links_where_min_hop_takes_one_poor_link(run_on_links, get_column):
    links, settings = "1-2 2-3 1-3:0.6", {"motes.rounds": 1000}
    assert get_column(run_on_links(links, "etx", settings), "mean_hops")["3"] > 1.8
    assert get_column(run_on_links(links, "min-hop", settings), "mean_hops")["3"] < 1.5


@pytest.mark.parametrize("router", ROUTERS)
def test_router_abandons_a_one_way_link(run_on_links, router):
    run = run_on_links("1-2 2-3", router, one_way="1-3")
    assert sum(run["traffic"]["dropped"].values()) == 0
    assert run["traffic"]["queued"] <= 2


@pytest.mark.parametrize("router", ROUTERS)
def test_router_finds_a_detour_after_a_crash(run_on_links, get_column, router):
    crash = {"kind": "crash", "motes": [2], "at": 100}
    run = run_on_links("1-2 2-3 3-4 1-5 5-6 6-7 7-4", router, {"faults": [crash]})
    generated, delivered = (
        get_column(run, f"packets_{name}") for name in ("generated", "delivered")
    )
    assert all(delivered[mote] >= generated[mote] - 3 for mote in "34567")


def test_disconnected_motes_stop_circulating_packets(run_on_links):
    crash = {"kind": "crash", "motes": [2], "at": 50}
    settings = {"faults": [crash], "motes.rounds": 1000, "world.queue_capacity": 8}
    run = run_on_links("1-2 2-3 3-4 4-5 5-3", "etx", settings)
    assert run["traffic"]["dropped"]["no_route"] > 400
    assert run["network"]["frames_sent"] < 10_000


def test_energy_aware_outlives_the_etx_tree_and_its_silenced_control(run_on_links):
    settings = {"network.battery_j": 0.4, "motes.rounds": 3200}
    tree, learned, silenced = (
        run_on_links(FUNNEL, router, settings | extra)["traffic"]
        for router, extra in (
            ("etx", {}),
            ("energy-aware", {}),
            ("energy-aware", {"motes.silenced": True}),
        )
    )
    assert learned["first_empty_rounds"] > 1.3 * tree["first_empty_rounds"]
    assert learned["first_empty_rounds"] > 1.3 * silenced["first_empty_rounds"]
    assert 0.75 < learned["lifetime_bound_share"] < 1
    assert learned["routable_delivery_ratio"] > 0.99


def run_grid(settings):
    settings = {"motes.rounds": 4000, "motes.greedy_rounds": 2} | settings
    rounds = motehelm.run("routing-grid", set=settings, placement="inline").table("rounds")
    late = rounds.slice(len(rounds) * 3 // 4)
    return sum(late["latency_rounds_total"].to_pylist()) / sum(late["reward"].to_pylist())


def test_q_routing_avoids_the_congestion_of_shortest_paths():
    assert run_grid({"world.max_packets": 200}) < 15
    assert run_grid({"motes.learner": "min-hop", "motes.rounds": 1500}) > 30


def test_aloha_q_fills_the_slots_and_is_slotted_aloha_if_silenced():
    settings = {"motes.count": 11, "network.slots": 10, "motes.rounds": 300}
    learned, silenced = (
        motehelm.run("slots", set=settings | {"motes.silenced": value}, placement="inline")
        for value in (False, True)
    )
    assert learned["motes"]["greedy_reward"] == 10
    assert silenced["motes"]["greedy_reward"] == pytest.approx(10 * 0.9**9, abs=0.5)


def test_table_marks_each_greedy_next_hop(run_on_links):
    run = run_on_links("1-2 2-3", "etx")
    ids = run.table("motes")["mote"].to_pylist()
    next_hops = {
        row["mote"]: (ids[row["neighbour_index"]], row["q"][0])
        for row in run.table("q_tables").to_pylist()
        if row["is_next_hop"][0]
    }
    assert next_hops == {
        "2": ("1", pytest.approx(1, abs=0.1)),
        "3": ("2", pytest.approx(2, abs=0.2)),
    }
