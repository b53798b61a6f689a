import numpy as np
import pytest

from netmodel.phy.error_model import compute_bit_error_rate, compute_snr_threshold_db


def test_oqpsk_error_rates_match_ns3():
    rates = compute_bit_error_rate("oqpsk", np.array([5.0, 2, -1, -4, -7]))
    assert rates == pytest.approx([7.38e-14, 5.13e-7, 0.00114, 0.0391, 0.175], rel=0.01, abs=0)


def test_fsk_thresholds_for_50_byte_frame():
    actual = [compute_snr_threshold_db("fsk", 50, delivery) for delivery in (0.1, 0.5, 0.9)]
    assert actual == pytest.approx([7.572, 8.605, 9.851], abs=0.001)
