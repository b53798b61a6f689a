import pytest

from netmodel.messages import BROADCAST


def test_retries_raise_delivery_ratio_and_frame_count(make_harness):
    pairs = [(mote, mote + 1, 0) for mote in range(100)]
    totals = make_harness(101, loss=0.5, retries=2).run_rounds(100, pairs)
    # An attempt ends the retries when both it and its acknowledgement arrive.
    attempts = 1 + 0.75 + 0.75**2
    assert totals["delivered"] / 10_000 == pytest.approx(1 - 0.5**3, abs=0.012)
    assert totals["frames_sent"] / 10_000 == pytest.approx(attempts * 1.5, abs=0.04)


def test_lost_acknowledgements_use_all_retries_and_deliver_once(make_harness):
    harness = make_harness(2, links={(0, 1): 1.0}, retries=3)
    assert harness.deliver_pairs([(0, 1, 0)]) == [(0, 1)]
    assert harness.network.build_mote_table(0)["bytes_sent"].tolist() == [4 * 18, 4 * 17]


def test_fragments_are_retried_individually_and_broadcasts_are_not(make_harness):
    totals = make_harness(2, retries=3).run_rounds(1, [(0, BROADCAST, 0), (1, 0, bytes(60))])
    assert totals["frames_sent"] == 1 + 3 + 3
    lossy = make_harness(2, retries=15, loss=0.3).run_rounds(200, [(1, 0, bytes(200))])
    assert lossy["delivered"] == 200
