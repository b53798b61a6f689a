from itertools import groupby

import numpy as np
import pytest

from netmodel.messages import BROADCAST

LATTICE = [(5.0 * x, 5.0 * y) for x in range(30) for y in range(30)]


def test_uniform_loss_is_independent_per_link(make_harness):
    harness = make_harness([(0, 0), (1, 0), (0, 1)], loss=0.3)
    batch = harness.encode_messages([(0, BROADCAST, 1)])
    received = (
        np.bincount([len(harness.run_exchanges([batch])[0].link_index) for _ in range(4000)]) / 4000
    )
    assert received == pytest.approx([0.09, 0.42, 0.49], abs=0.025)


def test_tx_failure_affects_all_receivers(make_harness):
    harness = make_harness([(0,), (4,), (-4,)], tx_success=0.5)
    assert {len(harness.run_round([(0, BROADCAST, 1)])) for _ in range(50)} == {0, 2}


def test_burst_loss_rate_and_length_match_theory(make_harness):
    harness = make_harness(101, burst_enter=0.01, burst_leave=0.25)
    batch = harness.encode_messages(harness.make_broadcasts())
    lost = np.ones((200, 3000), bool)
    for round_index in range(3000):
        lost[harness.run_exchanges([batch])[0].link_index, round_index] = False
    bursts = [len(list(run)) for link in lost.tolist() for is_lost, run in groupby(link) if is_lost]
    assert lost.mean() == pytest.approx(0.03846, abs=0.002)
    assert np.mean(bursts) == pytest.approx(4, abs=0.15)


def test_bursts_start_in_stationary_distribution(make_harness):
    totals = make_harness(LATTICE, burst_enter=0.01).run_rounds(1)
    assert totals["dropped"]["burst"] / totals["offered"] == pytest.approx(0.03846, abs=0.008)


def test_down_mote_neither_transmits_nor_receives(make_harness):
    totals = make_harness(3).run_rounds(1, down=[0])
    assert totals["dropped"] == {"sender_down": 1, "receiver_down": 1}
    assert (totals["frames_sent"], totals["delivered"]) == (2, 2)
