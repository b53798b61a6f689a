"""The energy of an idle round, and what one frame adds to it: the terms of a linear model."""

import numpy as np

from netmodel.energy.meter import compute_transmit_w
from netmodel.settings import NetworkSettings


def _get_inactive_cpu_ma(settings: NetworkSettings) -> float:
    return settings.profile.sleep_ma if settings.cpu_sleep else settings.profile.cpu_idle_ma


def _get_listen_s(settings: NetworkSettings) -> float:
    return settings.window_s if settings.listen_s is None else settings.listen_s


def compute_idle_round_j(settings: NetworkSettings) -> float:
    """Return the energy of a round in which a mote listens, but handles no frame."""
    charge_mc = _get_listen_s(settings) * settings.profile.receive_ma
    charge_mc += settings.round_s * _get_inactive_cpu_ma(settings)
    return charge_mc * settings.profile.voltage_v / 1000


def compute_frame_costs_j(
    settings: NetworkSettings, power_dbm: np.ndarray, frame_bytes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return what sending and what receiving a frame add to an idle round, for each mote.

    Unless the radio sleeps between frames, a frame replaces listening, and so costs only the
    difference, if that is positive.
    """
    profile = settings.profile
    w_per_ma = profile.voltage_v / 1000
    receive_w = np.full(len(power_dbm), profile.receive_ma * w_per_ma)
    radio_w = np.array([compute_transmit_w(profile, power_dbm), receive_w])
    if _get_listen_s(settings) >= settings.window_s:
        radio_w -= receive_w
    cpu_w = (profile.cpu_active_ma - _get_inactive_cpu_ma(settings)) * w_per_ma
    energy_j = radio_w * frame_bytes * profile.byte_airtime_s + cpu_w * settings.cpu_message_s
    send_j, receive_j = np.maximum(energy_j, 0)
    return send_j, receive_j
