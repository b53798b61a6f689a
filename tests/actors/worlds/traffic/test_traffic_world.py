import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import motehelm
from actors.worlds import layouts
from actors.worlds.settings import WorldSettings
from actors.worlds.traffic.arrivals import ArrivalProcess, sample_arrivals
from actors.worlds.traffic.lifetime_bound import EnergyCosts, TwoWayLinks, solve_lifetime_rounds
from actors.worlds.traffic.sinks import find_sinks
from motehelm_core.rng import derive_mote_keys

SHORT = {"motes.rounds": 5, "motes.greedy_rounds": 2}


def sample_states(process, mote_count, round_count):
    keys, motes = derive_mote_keys([0], "test", mote_count), np.arange(mote_count, dtype=np.int32)
    return np.array(
        [sample_arrivals(process, keys, motes, motes >= 0, index) for index in range(round_count)]
    )


def test_periodic_arrivals_have_the_exact_rate_and_different_phases():
    counts = sample_states(ArrivalProcess(0.25, False, 1), 40, 100)
    assert set(counts.sum(axis=0)) == {25}
    assert counts.sum(axis=1).max() < 20


def test_poisson_arrivals_go_to_the_other_motes():
    destinations, counts = np.divmod(sample_states(ArrivalProcess(1.5, True, 4), 4, 3000), 256)
    assert (counts.mean(), counts.var()) == pytest.approx((1.5, 1.5), abs=0.07)
    frequencies = np.bincount(destinations[:, 2][counts[:, 2] > 0])
    assert frequencies / frequencies.sum() == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.03)


def test_sinks_are_spread_evenly():
    layout = layouts.build_lattice(121, 1.0).layout
    for count, expected in ((1, [[5, 5]]), (2, [[2, 5], [7, 5]])):
        assert (
            layout.positions_m[find_sinks(WorldSettings(sink_count=count), layout), :2].tolist()
            == expected
        )
    assert find_sinks(WorldSettings(sink_count=120), layout).sum() == 120


def test_sinks_of_a_random_layout_have_the_first_ids_and_no_battery():
    run = motehelm.run("collection", set=SHORT | {"world.sink_count": 3}, placement="inline")
    assert run["traffic"]["sinks"] == ["1", "2", "3"]
    assert np.isinf(run.table("routes")["battery_j"].to_numpy()[:5]).tolist() == [1, 1, 1, 0, 0]


def test_irregular_grid_has_the_papers_links():
    positions_m = layouts.build_irregular_grid(4.0).layout.positions_m
    is_linked = cdist(positions_m, positions_m) <= 5.4
    assert is_linked.sum() == 36 + 2 * 50
    assert shortest_path(is_linked).sum() / (36 * 35) == pytest.approx(4.835, abs=0.0005)


def test_bound_splits_a_flow_between_unequal_relays():
    # Mote 3 sends 1 packet a round by mote 1 or 2, whose links to the sink take 1 and 3 attempts.
    links = TwoWayLinks(*map(np.array, ([3, 3, 1, 2], [1, 2, 0, 0], [1, 1, 1, 1 / 3], [1.0] * 4)))
    zeros, battery_j = np.zeros(4), np.array([np.inf, 30, 30, 1000])
    costs = EnergyCosts(battery_j, zeros, np.ones(4), zeros, zeros, zeros)
    rates, is_sink = np.array([0, 0, 0, 1.0]), np.arange(4) == 0
    assert solve_lifetime_rounds(links, rates, is_sink, costs) == pytest.approx(30 + 10)


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("collection", {"motes.learner": "dvf"}, "needs a router"),
        ("room", {"motes.learner": "etx"}, 'needs world.kind = "traffic"'),
        ("collection", {"world.sinks": [101]}, "there is no mote 101"),
        ("collection", {"world.sinks": []}, "world.sinks"),
        ("collection", {"world.sink_count": 100}, "leaves none of the 100 motes"),
        ("collection", {"motes.count": 2, "world.sinks": [1, 2]}, "lists every mote"),
        ("collection", {"motes.learner": "aloha-q"}, 'needs network.contention = "slotted"'),
        ("collection", {"network.hops": 2}, "forwards packets itself"),
        ("collection", {"motes.tables": "."}, "loads none"),
        ("collection", {"world.destination": "random", "motes.count": 501}, "2 to 500 motes"),
        ("routing-grid", {"world.sinks": [1]}, 'it needs world.destination = "sink"'),
        ("routing-grid", {"motes.count": 9}, "motes.count has no effect"),
        ("slots", {"world.service_rate": 51}, "exceeds network.slots"),
    ],
)
def test_invalid_scenario_is_rejected(scenario, settings, message):
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.run(scenario, set=SHORT | settings, placement="inline")
