"""Energy by power state: voltage × current × time. The meter and the report both use this."""

from typing import NamedTuple

import numpy as np

from motehelm_core.arrays import Columns
from netmodel.energy.hardware import Hardware

# Columns of the `motes` table.
TRANSMIT_S = "transmit_s"
RECEIVE_S = "receive_s"
LISTEN_S = "listen_s"
RADIO_SLEEP_S = "radio_sleep_s"
CPU_ACTIVE_S = "cpu_active_s"
CPU_IDLE_S = "cpu_idle_s"
CPU_SLEEP_S = "cpu_sleep_s"
RADIO_J = "radio_j"
CPU_J = "cpu_j"
BYTES_J = "bytes_j"


class EnergyByState(NamedTuple):
    """Joules per mote. The sleep current of the whole mote is attributed to the CPU."""

    transmit_j: np.ndarray
    receive_j: np.ndarray
    listen_j: np.ndarray
    cpu_active_j: np.ndarray
    cpu_idle_j: np.ndarray
    cpu_sleep_j: np.ndarray
    cpu_j: np.ndarray  # the total of the three CPU states

    @property
    def bytes_j(self) -> np.ndarray:
        """The part of `radio_j` that depends on the traffic."""
        return self.transmit_j + self.receive_j

    @property
    def radio_j(self) -> np.ndarray:
        return self.bytes_j + self.listen_j

    @property
    def total_j(self) -> np.ndarray:
        return self.radio_j + self.cpu_j


def compute_energy_by_state(
    motes: Columns, profile: Hardware, transmit_j: np.ndarray | None = None
) -> EnergyByState:
    """`motes` has the time columns of the `motes` table.

    The stored table has no column for `transmit_j`, so by default it is recovered from `bytes_j`.
    """
    w_per_ma = profile.voltage_v / 1000
    receive_w = profile.receive_ma * w_per_ma
    receive_j = motes[RECEIVE_S] * receive_w
    if transmit_j is None:
        transmit_j = np.maximum(motes[BYTES_J] - receive_j, 0)
    active_mc = motes[CPU_ACTIVE_S] * profile.cpu_active_ma  # charge, in millicoulombs
    idle_mc = motes[CPU_IDLE_S] * profile.cpu_idle_ma
    sleep_mc = motes[CPU_SLEEP_S] * profile.sleep_ma
    return EnergyByState(
        transmit_j=transmit_j,
        receive_j=receive_j,
        listen_j=motes[LISTEN_S] * receive_w,
        cpu_active_j=w_per_ma * active_mc,
        cpu_idle_j=w_per_ma * idle_mc,
        cpu_sleep_j=w_per_ma * sleep_mc,
        cpu_j=w_per_ma * (active_mc + idle_mc + sleep_mc),
    )
