"""The MAC timings of a hardware profile, in integer nanoseconds."""

from typing import NamedTuple

from netmodel.energy.hardware import Hardware

NS_PER_S = 1_000_000_000
_UNLIMITED = 2**62
_CC1000_TURNAROUND_NS = 270_000


class MacTimings(NamedTuple):
    backoff_period_ns: int
    min_backoff_periods: int
    backoff_windows: tuple[int, int, int]  # in periods: the first, the second and each later one
    max_busy_count: int  # one more busy assessment is an access failure
    assessment_ns: int
    turnaround_ns: int  # between receiving and transmitting
    ack_ns: int
    ack_timeout_ns: int  # from the end of the data frame
    interframe_ns: int  # after a frame, or after its acknowledgement


def get_ack_bytes(profile: Hardware) -> int:
    """Return the size of an acknowledgement on the air. With FSK it is an empty frame."""
    return 11 if profile.modulation == "oqpsk" else profile.overhead_bytes


def compute_mac_timings(profile: Hardware) -> MacTimings:
    """An O-QPSK radio follows IEEE 802.15.4, and an FSK radio the Mica2's CC1000."""
    byte_ns = profile.byte_airtime_s * NS_PER_S
    ack_ns = round(get_ack_bytes(profile) * byte_ns)
    if profile.modulation == "oqpsk":
        return _compute_ieee_timings(byte_ns / 2, ack_ns)
    return _compute_cc1000_timings(round(byte_ns), ack_ns)


def _compute_ieee_timings(symbol_ns: float, ack_ns: int) -> MacTimings:
    """Unslotted CSMA-CA with macMinBE = 3, macMaxBE = 5 and macMaxCSMABackoffs = 4."""
    return MacTimings(
        backoff_period_ns=round(20 * symbol_ns),
        min_backoff_periods=0,
        backoff_windows=(2**3, 2**4, 2**5),
        max_busy_count=4,
        assessment_ns=round(8 * symbol_ns),
        turnaround_ns=round(12 * symbol_ns),
        ack_ns=ack_ns,
        ack_timeout_ns=round(54 * symbol_ns),
        interframe_ns=round(40 * symbol_ns),
    )


def _compute_cc1000_timings(byte_ns: int, ack_ns: int) -> MacTimings:
    """The values of TinyOS 2's CC1000CsmaP.nc and CC1000ControlP.nc."""
    return MacTimings(
        backoff_period_ns=byte_ns,
        min_backoff_periods=1,
        backoff_windows=(32, 16, 16),
        max_busy_count=_UNLIMITED,
        assessment_ns=0,
        turnaround_ns=_CC1000_TURNAROUND_NS,
        ack_ns=ack_ns,
        ack_timeout_ns=_CC1000_TURNAROUND_NS + ack_ns + byte_ns,
        interframe_ns=_CC1000_TURNAROUND_NS,
    )
