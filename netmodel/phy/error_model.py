"""Bit error rate as a function of signal-to-noise ratio, and the resulting frame loss."""

from functools import cache
from math import comb

import numpy as np
from scipy.special import ndtr


def compute_bit_error_rate(modulation: str, snr_db: np.ndarray) -> np.ndarray:
    """`modulation` is "fsk" (Mica2's non-coherent FSK) or "oqpsk" (IEEE 802.15.4)."""
    snr = 10 ** (np.minimum(snr_db, 100) / 10)
    if modulation == "fsk":
        return np.exp(-snr / 1.28) / 2
    terms = ((-1) ** k * comb(16, k) * np.exp(20 * snr * (1 / k - 1)) for k in range(2, 17))
    return sum(terms, np.zeros_like(snr)) / 30


def compute_byte_success_probability(bit_error_rate: np.ndarray) -> np.ndarray:
    """A frame of f bytes is delivered with this probability to the power f."""
    return (1 - bit_error_rate) ** 8


def compute_tossim_delivery_probability(snr_db: np.ndarray) -> np.ndarray:
    """The curve of TOSSIM (`prr_estimate_from_snr` in CpmModelC.nc), for a frame of any length."""
    return ndtr(0.9794 * (snr_db - 2.3851)) ** 46


@cache
def compute_snr_threshold_db(
    modulation: str, frame_bytes: int, delivery_probability: float
) -> float:
    """Return the SNR at which a frame of `frame_bytes` is delivered with `delivery_probability`."""
    snr_db = np.linspace(-20, 20, 4001)
    byte_probability = compute_byte_success_probability(compute_bit_error_rate(modulation, snr_db))
    return float(np.interp(delivery_probability, byte_probability**frame_bytes, snr_db))
