import numpy as np
import pytest

from netmodel.files import read_positions
from netmodel.topology.graph import estimate_link_counts, get_link_receivers

LATTICE = [(5.0 * x, 5.0 * y) for x in range(30) for y in range(30)]


def test_disc_includes_boundary_and_uses_3d_distance(make_harness):
    harness = make_harness([(0.1, 0, 0), (0.4, 0, 0), (0.1, 0, 0.31)], range_m=0.3)
    assert harness.deliver_pairs(harness.make_broadcasts()) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("model", ["disc", "shadowing"])
def test_colocated_motes_are_linked(make_harness, model):
    harness = make_harness([(1, 1), (1, 1)], model=model)
    assert harness.deliver_pairs(harness.make_broadcasts()) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("options", [{}, {"hops": 3, "burst_enter": 0.1, "contention": "csma"}])
def test_single_mote_offers_no_deliveries(make_harness, options):
    harness = make_harness(1, **options)
    totals = harness.run_rounds(3)
    assert (totals["links"], totals["frames_sent"], totals["offered"]) == (0, 3, 0)
    assert harness.get_delivery_ratios() == {}


def test_links_span_search_chunks(make_harness):
    harness = make_harness(45_000)
    graph = harness.network.neighbours
    assert harness.network.count_links(0) == 2 * 44_999
    assert (np.abs(get_link_receivers(graph) - graph.sender) == 1).all()


@pytest.mark.parametrize("options", [{}, {"hops": 3}, {"model": "shadowing"}])
def test_link_count_estimate_is_close_to_actual(make_harness, options):
    harness = make_harness(LATTICE, **options)
    links, multi_hop_count = estimate_link_counts(harness.settings, harness.layout)
    assert links == pytest.approx(harness.network.count_links(0), rel=0.2)
    assert 0.8 <= multi_hop_count / len(harness.network.neighbours.sender) <= 1.6


@pytest.mark.parametrize(("range_m", "links"), [(6, 182), (8, 306)])
def test_intel_lab_link_count(make_harness, real_data, range_m, links):
    layout = read_positions(real_data / "intel/mote_locs.txt").layout
    assert make_harness(layout.positions_m, range_m=range_m).network.count_links(0) == links
