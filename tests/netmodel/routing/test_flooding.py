import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmodel.messages import BROADCAST


def test_flood_stops_at_hop_limit_and_counts_relay_bytes(make_harness):
    harness = make_harness(5, hops=3)
    assert harness.run_round([(0, BROADCAST, 7)]) == [(mote, 0, 0, 7) for mote in (1, 2, 3)]
    assert harness.network.build_mote_table(0)["bytes_sent"].tolist() == [17 + 6 + 1] * 3 + [0, 0]


def test_flood_loss_compounds_per_hop(make_harness):
    harness = make_harness(4, hops=3, loss=0.3)
    harness.run_rounds(3000, [(0, BROADCAST, 7)])
    delivered = harness.network.build_mote_table(0)["delivered"] / 3000
    assert delivered == pytest.approx([0, 0.7, 0.7**2, 0.7**3], abs=0.03)


def test_down_relay_stops_flood(make_harness):
    totals = make_harness(4, hops=3).run_rounds(1, [(0, BROADCAST, 7)], down=[1])
    assert totals["dropped"] == {"receiver_down": 1, "not_relayed": 2}


def test_unicast_flood_is_delivered_only_to_destination(make_harness):
    harness = make_harness(6, hops=4)
    assert harness.deliver_pairs([(0, 2, "reading"), (5, 0, "too far")]) == [(0, 2)]
    totals = harness.run_rounds(0)
    assert (totals["offered"], totals["dropped"]) == (2, {"out_of_range": 1})
    assert totals["frames_sent"] == 2 + 4


@given(st.integers(0, 10_000), st.integers(2, 5), st.integers(1, 60))
def test_flood_reaches_exactly_motes_within_hop_limit(make_harness, seed, hops, length):
    graph = nx.gnp_random_graph(12, 0.2, seed=seed, directed=True)
    graph.add_edge(0, 1)
    harness = make_harness(12, links=dict.fromkeys(graph.edges, 1.0), hops=hops, hardware="micaz")
    received = harness.run_round([(mote, BROADCAST, [mote] * length) for mote in range(12)])
    paths = dict(nx.all_pairs_shortest_path_length(graph, hops))
    assert received == sorted(
        (receiver, sender, 0, [sender] * length)
        for sender in paths
        for receiver in paths[sender]
        if sender != receiver
    )
    assert np.diff(harness.network.neighbours.offsets).sum() == len(received)
