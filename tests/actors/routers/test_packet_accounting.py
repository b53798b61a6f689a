"""Each packet is delivered once, dropped with a cause, or still queued."""

import numpy as np
import pytest

from actors.worlds.traffic.statistics import PacketStatistics
from netmodel.regions.region import Region


def count_outcomes(traffic):
    return traffic["delivered"] + sum(traffic["dropped"].values()) + traffic["queued"]


def test_latency_and_hops_of_a_chain(run_on_links, get_column):
    run = run_on_links("1-2 2-3 3-4", "etx", {"motes.rounds": 2000, "world.packet_rate": 0.01})
    assert run["traffic"]["latency_rounds"] == {"mean": pytest.approx(2, abs=0.2), "p95": 3}
    assert run["traffic"]["mean_hops"] == pytest.approx(2, abs=0.05)
    energy_j = sum(get_column(run, name)[mote] for name in ("radio_j", "cpu_j") for mote in "234")
    expected_j = energy_j / run["traffic"]["delivered"]
    assert run["traffic"]["energy_per_packet_j"] == pytest.approx(expected_j)


def test_lost_acknowledgements_do_not_count_a_packet_twice(run_on_links):
    # Data always arrives, and the retries of a lost acknowledgement come in later rounds.
    run = run_on_links("", "etx", {"network.retries": 0}, one_way="2-1 3-2 1-2:0.5 2-3:0.5")
    traffic = run["traffic"]
    assert traffic["generated"] == count_outcomes(traffic) == 120
    assert traffic["delivered"] >= 115
    assert run["network"]["frames_sent"] > 3 * 180


@pytest.mark.parametrize(
    ("cause", "settings"),
    [
        ("queue_full", {"world.service_rate": 1, "world.packet_rate": 0.9}),
        ("hop_limit", {"world.hop_limit": 1}),
        ("lost", {"faults": [{"kind": "corrupt", "probability": 0.3}]}),
        ("mote_down", {"network.battery_j": 0.05, "world.packet_rate": 1.0}),
        (
            "mote_down",
            {
                "world.packet_rate": 1.0,
                "faults": [
                    {"kind": "crash", "motes": [2], "at": 50, "until": 60, "keep_tables": False}
                ],
            },
        ),
    ],
)
def test_drop_has_its_cause(run_on_links, cause, settings):
    run = run_on_links("1-2 2-3", "etx", settings)
    traffic, rounds = run["traffic"], run.table("rounds")
    assert traffic["dropped"][cause] > 0
    assert traffic["generated"] == count_outcomes(traffic)
    assert sum(rounds["packets_dropped"].to_pylist()) == sum(traffic["dropped"].values())
    assert rounds["packet_rounds_queued"][-1].as_py() == traffic["queued"]


def test_mote_that_reaches_nobody_drops_its_packets_and_is_not_routable(run_on_links):
    settings = {"world.queue_capacity": 4, "motes.rounds": 500}
    traffic = run_on_links("1-2", "energy-aware", settings, one_way="1-3 2-3")["traffic"]
    assert traffic["dropped"]["no_route"] + traffic["dropped"]["retry_limit"] > 90
    assert (traffic["routable_motes"], traffic["routable_delivery_ratio"]) == (1, 1)
    assert traffic["delivery_ratio"] == 0.5


@pytest.mark.parametrize(
    "fault", [{"kind": "delay", "rounds": 7}, {"kind": "duplicate"}], ids=["delay", "duplicate"]
)
def test_delayed_and_duplicated_messages_lose_nothing(run_on_links, fault):
    fault = fault | {"probability": 0.5, "until": 250}
    traffic = run_on_links("1-2 2-3", "etx", {"faults": [fault]})["traffic"]
    assert traffic["delivered"] + traffic["queued"] == traffic["generated"] == 120


def test_conservation_check_detects_a_packet_that_no_event_reported():
    statistics = PacketStatistics(Region.build_whole(2), 1)
    statistics.check_conservation(np.array([0, 0]))
    with pytest.raises(RuntimeError, match="queues hold 1 copies of 0"):
        statistics.check_conservation(np.array([0, 1]))


@pytest.mark.parametrize("router", ["etx", "energy-aware"])
def test_lifetime_of_a_chain_is_just_below_the_bound(run_on_links, router):
    settings = {"network.battery_j": 1.0, "world.packet_rate": 2.0, "motes.rounds": 2000}
    traffic = run_on_links("1-2:0.8 2-3:0.9", router, settings)["traffic"]
    assert 0.93 < traffic["lifetime_bound_share"] < 1
