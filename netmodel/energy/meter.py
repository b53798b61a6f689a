"""Each mote's time and energy per power state, derived from the network's counters."""

from typing import NamedTuple

import numpy as np

from motehelm_core.arrays import Columns, State
from motehelm_core.jit import jit_in_place, jit_inline
from netmodel.energy import states
from netmodel.energy.battery import Batteries
from netmodel.energy.hardware import Hardware
from netmodel.mac.fragmentation import compute_fragment_sizes
from netmodel.metrics.counters import ActivityCounters, NetworkCounters, UsageCounters
from netmodel.settings import NetworkSettings

_NO_VALUES = np.empty(0)  # a per-mote array of a feature that is not in use


class _RoundParameters(NamedTuple):
    window_bytes: int
    round_us: int
    cpu_update_us: int
    cpu_message_us: int
    round_s: float
    window_s: float  # 0 if the radio is off
    max_listen_s: float
    byte_airtime_s: float
    receive_w: float
    cpu_active_w: float
    cpu_inactive_w: float  # of a mote that is up
    sleep_w: float


def compute_transmit_w(profile: Hardware, power_dbm: np.ndarray) -> np.ndarray:
    """Return the radio's power draw while transmitting, clamped to the profile's table."""
    table_dbm, table_ma = np.array(sorted(profile.current_ma_by_dbm.items())).T
    return np.interp(power_dbm, table_dbm, table_ma) * profile.voltage_v / 1000


def compute_message_cost_j(settings: NetworkSettings, size: int) -> float:
    """Return the energy to transmit a message of `size` bytes over one hop, including headers.

    If `settings.tx_power_dbm` differs by mote, this is the cost at 0 dBm.
    """
    profile = settings.profile
    message_sizes = np.array([size + settings.header_bytes])
    frame_sizes, _ = compute_fragment_sizes(message_sizes, profile.payload_bytes)
    power_dbm = 0.0 if isinstance(settings.tx_power_dbm, dict) else settings.tx_power_dbm
    airtime_s = (frame_sizes + profile.overhead_bytes).sum() * profile.byte_airtime_s
    return float(airtime_s * compute_transmit_w(profile, np.array(power_dbm)))


def _build_round_parameters(settings: NetworkSettings, radio_on: bool) -> _RoundParameters:
    profile = settings.profile
    w_per_ma = profile.voltage_v / 1000
    durations_s = settings.round_s, settings.cpu_update_s, settings.cpu_message_s
    round_us, update_us, message_us = (int(duration_s * 1e6 + 1e-6) for duration_s in durations_s)
    return _RoundParameters(
        window_bytes=settings.window_bytes,
        round_us=round_us,
        cpu_update_us=update_us,
        cpu_message_us=message_us,
        round_s=settings.round_s,
        window_s=settings.window_s if radio_on else 0.0,
        max_listen_s=np.inf if settings.listen_s is None else settings.listen_s,
        byte_airtime_s=profile.byte_airtime_s,
        receive_w=profile.receive_ma * w_per_ma,
        cpu_active_w=profile.cpu_active_ma * w_per_ma,
        cpu_inactive_w=(profile.sleep_ma if settings.cpu_sleep else profile.cpu_idle_ma) * w_per_ma,
        sleep_w=profile.sleep_ma * w_per_ma,
    )


class EnergyMeter:
    """Accumulates each round's activity, and draws its energy from `batteries`.

    The energy is computed twice: in each round for the batteries, and from the total time in each
    state for the results. `check_balance` compares the two.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        counters: NetworkCounters,
        batteries: Batteries,
        power_dbm: np.ndarray,
        radio_on: bool,
    ) -> None:
        self.batteries = batteries
        # The transmit energy beyond that at each mote's default power: in this round, and in total.
        self._surplus_j = np.zeros(len(power_dbm))
        self._total_surplus_j = np.zeros(len(power_dbm))
        self._settings, self._counters, self._profile = settings, counters, settings.profile
        self._parameters = _build_round_parameters(settings, radio_on)
        self._transmit_w = compute_transmit_w(self._profile, power_dbm)
        self._listen_fraction = _NO_VALUES
        # Numba determines the type of a flat tuple faster than that of a named one.
        self._kernel_parameters = tuple(self._parameters)

    def set_listen_fraction(self, listen_fraction: np.ndarray | None) -> None:
        """Set the share of the wake window in which each receiver is on. None is all of it."""
        self._listen_fraction = _NO_VALUES if listen_fraction is None else listen_fraction

    def add_transmit_surplus(
        self, sender: np.ndarray, frame_bytes: np.ndarray, power_dbm: np.ndarray
    ) -> None:
        """Charge transmitted frames for `power_dbm` instead of their senders' default power."""
        surplus_w = compute_transmit_w(self._profile, power_dbm) - self._transmit_w[sender]
        airtime_s = frame_bytes * self._profile.byte_airtime_s
        np.add.at(self._surplus_j, sender, surplus_w * airtime_s)

    def record_round(self, is_up: np.ndarray, update_counts: np.ndarray) -> None:
        """Add the round's activity to the usage counters and the batteries, and reset it."""
        counters, batteries = self._counters, self.batteries
        _accumulate_usage(
            counters.activity,
            counters.usage,
            self._kernel_parameters,
            batteries.has_charge,
            is_up,
            update_counts,
            self._listen_fraction,
            self._transmit_w,
            self._surplus_j,
            self._total_surplus_j,
            batteries.discharged_j,
        )
        counters.round_count[0] += 1
        batteries.end_round(counters.round_count.item())

    def get_state_arrays(self) -> State:
        """Return references to the per-mote arrays that persist across rounds, by stored name."""
        return self.batteries.get_state_arrays() | {"transmit_surplus_j": self._total_surplus_j}

    def finish_restore(self) -> None:
        """Update what depends on the counters and on `get_state_arrays`, after both are written."""
        batteries = self.batteries
        if batteries.harvest is None and not batteries.discharged_j.any():
            # A checkpoint of 0.1.0 has only the counters.
            batteries.discharged_j[:] = self.compute_energy(slice(None)).total_j
        batteries.update_levels()

    def check_balance(self, motes: slice | np.ndarray) -> None:
        """Raise RuntimeError unless each of `motes` consumed the energy that its supply gave."""
        if not self.batteries.is_frozen:
            round_count = self._counters.round_count.item()
            self.batteries.check_balance(motes, round_count, self.compute_energy(motes).total_j)

    def compute_state_times(self, motes: slice | np.ndarray) -> Columns:
        """Return seconds per state. The radio's and the CPU's each sum to the time with charge."""
        usage = UsageCounters(*(counter[motes] for counter in self._counters.usage))
        settings, byte_airtime_s = self._settings, self._profile.byte_airtime_s
        lifetime_s = usage.rounds_charged * settings.round_s
        radio_on_s = usage.rounds_up * self._parameters.window_s - usage.window_sleep_us / 1e6
        transmit_s = usage.bytes_sent * byte_airtime_s
        receive_s = usage.bytes_received * byte_airtime_s
        cpu_active_s = usage.cpu_us / 1e6
        cpu_on_s = cpu_active_s if settings.cpu_sleep else usage.rounds_up * settings.round_s
        return {
            states.TRANSMIT_S: transmit_s,
            states.RECEIVE_S: receive_s,
            states.LISTEN_S: np.maximum(radio_on_s - transmit_s - receive_s, 0),
            states.RADIO_SLEEP_S: lifetime_s - radio_on_s,
            states.CPU_ACTIVE_S: cpu_active_s,
            states.CPU_IDLE_S: cpu_on_s - cpu_active_s,
            states.CPU_SLEEP_S: lifetime_s - cpu_on_s,
        }

    def compute_dead_time_s(self, motes: slice | np.ndarray) -> np.ndarray:
        """Return the time for which each battery has been empty."""
        dead_rounds = self._counters.round_count[0] - self._counters.usage.rounds_charged[motes]
        return dead_rounds * self._settings.round_s

    def compute_energy(self, motes: slice | np.ndarray) -> states.EnergyByState:
        times = self.compute_state_times(motes)
        transmit_j = times[states.TRANSMIT_S] * self._transmit_w[motes]
        transmit_j += self._total_surplus_j[motes]
        return states.compute_energy_by_state(times, self._profile, transmit_j)


@jit_inline
def _compute_window_sleep_us(
    parameters: _RoundParameters, transmit_s: float, receive_s: float, listen_fraction: float
) -> int:
    """Return the part of the wake window in which the radio is off. Frames always keep it on."""
    available_s = parameters.window_s - transmit_s
    listen_s = max(listen_fraction * available_s - receive_s, 0.0)
    listen_s = min(listen_s, listen_fraction * parameters.max_listen_s) if listen_s else 0.0
    return int((available_s - receive_s - listen_s) * 1e6 + 1e-6)


@jit_in_place
def _accumulate_usage(
    activity: ActivityCounters,
    usage: UsageCounters,
    parameter_values: tuple,
    has_charge: np.ndarray,
    is_up: np.ndarray,
    update_counts: np.ndarray,
    listen_fraction: np.ndarray,
    transmit_w: np.ndarray,
    surplus_j: np.ndarray,
    total_surplus_j: np.ndarray,
    discharged_j: np.ndarray,
) -> None:
    parameters = _RoundParameters(*parameter_values)
    can_sleep = len(listen_fraction) > 0 or parameters.max_listen_s < parameters.window_s
    for mote in range(len(is_up)):
        usage.rounds_charged[mote] += has_charge[mote]
        if is_up[mote]:
            bytes_sent = activity.bytes_sent[mote]
            # Without contention, receptions may overlap, so their total is capped by the window.
            bytes_received = min(
                activity.bytes_received[mote], parameters.window_bytes - bytes_sent
            )
            cpu_us = min(
                update_counts[mote] * parameters.cpu_update_us
                + activity.frames_handled[mote] * parameters.cpu_message_us,
                parameters.round_us,
            )
            usage.rounds_up[mote] += 1
            usage.bytes_sent[mote] += bytes_sent
            usage.bytes_received[mote] += bytes_received
            usage.cpu_us[mote] += cpu_us
            transmit_s, cpu_s = bytes_sent * parameters.byte_airtime_s, cpu_us * 1e-6
            receiver_on_s = parameters.window_s - transmit_s
            if can_sleep:
                fraction = listen_fraction[mote] if len(listen_fraction) else 1.0
                receive_s = bytes_received * parameters.byte_airtime_s
                sleep_us = _compute_window_sleep_us(parameters, transmit_s, receive_s, fraction)
                usage.window_sleep_us[mote] += sleep_us
                receiver_on_s -= sleep_us * 1e-6
            discharged_j[mote] += (
                transmit_s * transmit_w[mote]
                + receiver_on_s * parameters.receive_w
                + cpu_s * parameters.cpu_active_w
                + (parameters.round_s - cpu_s) * parameters.cpu_inactive_w
            )
            if surplus_j[mote]:
                discharged_j[mote] += surplus_j[mote]
                total_surplus_j[mote] += surplus_j[mote]
                surplus_j[mote] = 0
        elif has_charge[mote]:
            discharged_j[mote] += parameters.round_s * parameters.sleep_w
        activity.bytes_sent[mote] = activity.bytes_received[mote] = 0
        activity.frames_handled[mote] = 0
