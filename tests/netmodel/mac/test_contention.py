import numpy as np
import pytest

from motehelm_core.errors import InputError
from netmodel.messages import BROADCAST
from netmodel.topology.layout import MeasuredLinks

NO_BACKOFF = {"backoff_s": 1e-6}
CLIQUE = [(0.1 * mote,) for mote in range(6)]
READS_RESULTS = {"reads_send_results": True}


def test_half_duplex_drops_frames_during_transmission(make_harness):
    totals = make_harness(2, contention="aloha", **NO_BACKOFF).run_rounds(1)
    assert totals["dropped"] == {"half_duplex": 2}


def test_aloha_delivery_ratio_matches_theory(make_harness):
    totals = make_harness(CLIQUE, contention="aloha", backoff_s=0.5).run_rounds(2000)
    airtime_fraction = 26 * 8 / 19_200 / 0.5
    # None of the five other motes, including the receiver, may start within one frame time.
    expected = (1 - 2 * airtime_fraction) ** 5
    assert totals["delivered"] / totals["offered"] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(("hardware", "backoff_count"), [("telosb", 8), ("mica2", 32)])
def test_csma_senders_collide_when_their_backoffs_are_equal(make_harness, hardware, backoff_count):
    totals = make_harness(2, contention="csma", hardware=hardware, **NO_BACKOFF).run_rounds(3000)
    assert totals["dropped"].keys() == {"half_duplex"}
    collision_ratio = totals["dropped"]["half_duplex"] / totals["offered"]
    assert collision_ratio == pytest.approx(1 / backoff_count, rel=0.25)


def test_only_ieee_csma_has_access_failures(make_harness):
    clique = [(0.01 * mote,) for mote in range(40)]
    telosb, mica2 = (
        make_harness(clique, contention="csma", hardware=hardware, **NO_BACKOFF).run_rounds(5)
        for hardware in ("telosb", "mica2")
    )
    assert telosb["dropped"]["access_failure"] == (200 - telosb["frames_sent"]) * 39 > 0
    assert mica2["frames_sent"] == 200


def test_hidden_terminals_collide_unless_within_interference_range(make_harness):
    messages = [(0, 1, b"x" * 29), (2, 1, b"x" * 29)]  # longer than the backoff window
    hidden, sensing = (
        make_harness(3, contention="csma", **NO_BACKOFF, **settings).run_rounds(100, messages)
        for settings in ({}, {"interference_range_m": 10})
    )
    assert hidden["dropped"] == {"collision": 200}
    assert sensing["delivered"] > 180


def test_interference_extends_beyond_reception_range(make_harness):
    messages = [(0, 1, 0), (3, BROADCAST, 0)]
    assert (0, 1) in make_harness(4, contention="aloha", **NO_BACKOFF).deliver_pairs(messages)
    harness = make_harness(4, contention="aloha", interference_range_m=10, **NO_BACKOFF)
    assert harness.deliver_pairs(messages) == []


def test_signals_below_sensitivity_add_up_to_interference(make_harness):
    def measure_delivery_ratio(interferer_count):
        angles = np.arange(interferer_count)
        interferers = 24 * np.column_stack([np.cos(angles), np.sin(angles)])  # -96.4 dBm each
        settings = {"model": "shadowing", "shadowing_db": 0, "path_loss_db": 55}
        harness = make_harness(
            [(0, 0), (20, 0), *interferers],
            hardware="telosb",
            contention="aloha",
            **settings,
            **NO_BACKOFF,
        )
        messages = [(mote, BROADCAST, b"x" * 20) for mote in range(1, 2 + interferer_count)]
        harness.run_rounds(200, messages)
        ratios = {
            sender: ratio
            for (sender, to), ratio in harness.get_delivery_ratios().items()
            if to == 0
        }
        assert ratios.keys() == {1}
        return ratios[1]

    assert measure_delivery_ratio(1) > 0.9
    assert measure_delivery_ratio(4) < 0.05


@pytest.mark.parametrize(("interferer_db", "expected"), [(-70, 1), (-61, 0)])
def test_measured_gains_use_tossim_curve_on_sinr(make_harness, interferer_db, expected):
    gains = MeasuredLinks(
        np.int32([1, 2]), np.int32([0, 0]), np.array([-60.0, interferer_db]), "gain_db"
    )
    harness = make_harness(3, links=gains, hardware="telosb", contention="slotted", slots=1)
    assert harness.run_rounds(50, [(1, 0, 0), (2, 0, 0)])["delivered"] == 50 * expected


def test_down_mote_causes_no_interference(make_harness):
    harness = make_harness(3, contention="aloha", **NO_BACKOFF)
    assert harness.deliver_pairs([(0, 1, 0), (2, 1, 0)], down=[2]) == [(0, 1)]
    assert harness.run_rounds(0)["dropped"] == {"sender_down": 1}


def test_frames_beyond_window_are_dropped(make_harness):
    totals = make_harness(2).run_rounds(2, [(0, BROADCAST, 1.5)] * 400)
    frame_count = 9375 // 26
    assert totals["frames_sent"] == 2 * frame_count
    assert totals["dropped"] == {"airtime": 2 * (400 - frame_count)}


def test_each_exchange_has_its_share_of_the_window(make_harness):
    harness = make_harness(
        2, contention="aloha", wake_s=0.1, usage={"exchange_count": 2}, **NO_BACKOFF
    )
    inboxes = harness.run_exchanges([harness.encode_messages([(0, 1, 1.5)] * 6)] * 2)
    assert [len(inbox.link_index) for inbox in inboxes] == [4, 4]  # 11.4 ms each, of 50 ms
    assert harness.run_rounds(0)["dropped"] == {"airtime": 4}


def test_default_backoff_leaves_airtime_for_many_exchanges(make_harness):
    harness = make_harness(2, contention="csma", usage={"exchange_count": 20})
    for _ in range(10):
        harness.run_exchanges([harness.encode_messages(harness.make_broadcasts())] * 20)
    assert harness.run_rounds(0)["frames_sent"] == 400


def test_backoff_longer_than_its_period_is_rejected(make_harness):
    with pytest.raises(
        InputError, match=r"backoff_s = 1 exceeds 0.5 s, .* by 4 \(exchanges × hops\)"
    ):
        make_harness(
            2, contention="csma", backoff_s=1, wake_s=2, hops=2, usage={"exchange_count": 2}
        )


@pytest.mark.parametrize("contention", ["aloha", "slotted"])
def test_retries_recover_collided_frames(make_harness, contention):
    to_sink = [(mote, 0, 0) for mote in range(1, 6)]
    settings = {"backoff_s": 0.1} if contention == "aloha" else {"slots": 8}
    without_retries, with_retries = (
        make_harness(CLIQUE, contention=contention, retries=retries, **settings).run_rounds(
            100, to_sink
        )
        for retries in (0, 5)
    )
    assert without_retries["delivered"] < 350
    assert 490 < with_retries["delivered"] <= 500


@pytest.mark.parametrize("contention", ["none", "aloha", "csma", "slotted"])
class TestSendResults:
    @pytest.mark.parametrize(("hardware", "ack_bytes"), [("telosb", 11), ("mica2", 17)])
    def test_acknowledgement_is_transmitted(self, make_harness, contention, hardware, ack_bytes):
        harness = make_harness(2, contention=contention, hardware=hardware, usage=READS_RESULTS)
        harness.run_rounds(1, [(0, 1, 0)])
        motes = harness.network.build_mote_table()
        assert motes["bytes_sent"].tolist() == [18, ack_bytes]
        assert motes["bytes_received"].tolist() == [ack_bytes, 18]

    def test_results_follow_the_links(self, make_harness, contention):
        links = {(0, 1): 1.0, (1, 0): 1.0, (0, 2): 1.0}  # mote 2 cannot acknowledge
        harness = make_harness(
            4, links=links, contention=contention, retries=2, usage=READS_RESULTS
        )
        messages = [(0, 1, 0), (0, BROADCAST, 0), (0, 2, 0), (0, 3, 0), (0, 1, "x" * 60), (3, 0, 0)]
        (inbox,) = harness.run_exchanges([harness.encode_messages(messages)], down=[3])
        assert inbox.send_results.is_acknowledged.tolist() == [
            True,
            False,
            False,
            False,
            True,
            False,
        ]
        assert inbox.send_results.attempt_count.tolist() == [1, 1, 3, 3, 1, 0]
        totals = harness.run_rounds(0)
        assert (totals["delivered"], totals["dropped"]) == (
            5,
            {"out_of_range": 1, "sender_down": 1},
        )

    def test_results_match_loss_formula(self, make_harness, contention):
        harness = make_harness(2, contention=contention, loss=0.3, retries=1, usage=READS_RESULTS)
        batch = harness.encode_messages([(0, 1, 0)] * 10)
        results = np.hstack([harness.run_exchanges([batch])[0].send_results for _ in range(300)])
        failure = 1 - 0.7**2  # of the frame or its acknowledgement
        assert results.mean(axis=1) == pytest.approx([1 - failure**2, 1 + failure], abs=0.025)
        assert harness.run_rounds(0)["delivered"] / 3000 == pytest.approx(1 - 0.3**2, abs=0.02)


def test_acknowledgement_can_collide(make_harness):
    # Mote 0 hears mote 2, whose longer frame overlaps the acknowledgement from mote 1.
    links = {(0, 1): 1.0, (1, 0): 1.0, (2, 0): 1.0}
    harness = make_harness(3, links=links, contention="slotted", slots=1, usage=READS_RESULTS)
    batch = harness.encode_messages([(0, 1, 0), (2, BROADCAST, "x" * 25)])
    (inbox,) = harness.run_exchanges([batch])
    assert [row[:2] for row in harness.decode_inbox(inbox)] == [(1, 0)]
    assert not inbox.send_results.is_acknowledged[0]


@pytest.mark.parametrize("contention", ["aloha", "csma", "slotted"])
def test_replica_equals_network_with_only_its_seed(make_harness, contention):
    def run_replicas(seeds):
        harness = make_harness(CLIQUE, seeds, contention=contention, wake_s=1, retries=1, loss=0.1)
        unicasts = [(mote, mote ^ 1, 0) for mote in range(harness.mote_count)]
        harness.run_rounds(20, sorted(unicasts + harness.make_broadcasts()))
        return harness.network.compute_digest(len(seeds) - 1)

    assert run_replicas([3, 4]) == run_replicas([4]) != run_replicas([3])
