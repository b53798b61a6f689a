"""Received power and its consequences, for the link models that have powers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmodel.phy.error_model import (
    compute_bit_error_rate,
    compute_byte_success_probability,
    compute_tossim_delivery_probability,
)
from netmodel.regions.halo import Halo
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import Layout, MeasuredLinks
from netmodel.topology.propagation import get_receiver_limits_dbm, get_tx_powers_dbm, has_powers


class LinkBudget(NamedTuple):
    """Arrays have an entry for each local mote. Without powers, noise and sensitivity are -inf."""

    default_power_dbm: np.ndarray
    noise_dbm: np.ndarray
    sensitivity_dbm: np.ndarray
    modulation: str
    uses_tossim_curve: bool  # which applies to a whole frame, and not to each byte

    def compute_success_probability(self, snr_db: np.ndarray) -> np.ndarray:
        """Return the probability that a byte is received or, with TOSSIM's curve, a frame."""
        if self.uses_tossim_curve:
            return compute_tossim_delivery_probability(snr_db)
        return compute_byte_success_probability(compute_bit_error_rate(self.modulation, snr_db))

    def compute_link_probability(
        self, received_dbm: np.ndarray, receiver: np.ndarray
    ) -> np.ndarray:
        """As `compute_success_probability`, with each receiver's noise and sensitivity."""
        probability = self.compute_success_probability(received_dbm - self.noise_dbm[receiver])
        return probability * (received_dbm >= self.sensitivity_dbm[receiver])


def build_link_budget(
    settings: NetworkSettings, layouts: Sequence[Layout], measured: MeasuredLinks | None, halo: Halo
) -> LinkBudget:
    power_dbm = np.concatenate([get_tx_powers_dbm(settings, layout) for layout in layouts])
    power_dbm = halo.select_values(power_dbm)
    noise_dbm = sensitivity_dbm = np.broadcast_to(-np.inf, len(power_dbm))
    if uses_powers := has_powers(settings, measured):
        limits_dbm = get_receiver_limits_dbm(settings, len(layouts[0].ids), measured)
        noise_dbm, sensitivity_dbm = (
            halo.select_values(np.tile(values, len(layouts))) for values in limits_dbm
        )
    uses_tossim_curve = uses_powers and measured is not None
    modulation = settings.profile.modulation
    return LinkBudget(power_dbm, noise_dbm, sensitivity_dbm, modulation, uses_tossim_curve)
