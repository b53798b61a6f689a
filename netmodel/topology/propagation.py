"""Link models: the success probability of a link, from its length or from a measurement."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from motehelm_core.errors import InputError
from motehelm_core.rng import derive_keys, derive_stream_key, sample_uniforms
from netmodel.phy.error_model import (
    compute_bit_error_rate,
    compute_byte_success_probability,
    compute_snr_threshold_db,
    compute_tossim_delivery_probability,
)
from netmodel.settings import NetworkSettings
from netmodel.topology.layout import Layout, MeasuredLinks

MIN_DELIVERY_PROBABILITY = 0.01  # of the shortest frame; a weaker computed link is omitted
_MAX_SHADOWING_SIGMAS = 3.0  # shadowing is clipped here, which bounds the length of a link
_MIN_INTERFERENCE_DB = -3.0  # relative to the noise floor; weaker signals are ignored
_SHADOWING_STREAM = "radio shadowing"  # hashed, so a change alters the results


class MotePairs(NamedTuple):
    """Candidate links within one replica."""

    sender: np.ndarray
    receiver: np.ndarray
    distance_m: np.ndarray


class LinkBatch(NamedTuple):
    """Directed links within one replica."""

    sender: np.ndarray
    receiver: np.ndarray
    success_probability: np.ndarray  # float64, of a frame or of a byte; empty if all are 1
    received_dbm: np.ndarray = np.empty(0, np.float32)  # at the default power; empty without powers


def has_powers(settings: NetworkSettings, measured: MeasuredLinks | None) -> bool:
    """Whether the link model derives delivery from received power."""
    return settings.model == "shadowing" if measured is None else measured.quantity == "gain_db"


def get_tx_powers_dbm(settings: NetworkSettings, layout: Layout) -> np.ndarray:
    """Return each mote's transmit power, which must be within the hardware's range."""
    power_dbm = settings.tx_power_dbm
    if not isinstance(power_dbm, dict):
        settings.profile.check_power_dbm(power_dbm, "network.tx_power_dbm")
        return np.full(len(layout.ids), power_dbm)
    ids = layout.ids.tolist()
    if unknown_ids := power_dbm.keys() - set(ids):
        raise InputError(f"network.tx_power_dbm has the unknown mote id {min(unknown_ids)!r}")
    for mote_id, mote_power_dbm in power_dbm.items():
        settings.profile.check_power_dbm(mote_power_dbm, f"network.tx_power_dbm of mote {mote_id}")
    return np.array([power_dbm.get(mote_id, 0.0) for mote_id in ids])


def get_receiver_limits_dbm(
    settings: NetworkSettings, mote_count: int, measured: MeasuredLinks | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each mote's noise floor and sensitivity, for shadowing or measured gains.

    TOSSIM's receivers have no sensitivity, so with measured gains the hardware's applies only to
    a mote that also takes its noise floor from the hardware.
    """
    noise_dbm = np.full(mote_count, _get_noise_floor_dbm(settings, measured is None))
    sensitivity_dbm = np.full(mote_count, _get_sensitivity_dbm(settings))
    if measured is not None and settings.noise_floor_dbm is not None:
        sensitivity_dbm[:] = -np.inf
    if measured is not None and measured.noise_dbm is not None:
        has_noise = ~np.isnan(measured.noise_dbm)
        noise_dbm[has_noise], sensitivity_dbm[has_noise] = measured.noise_dbm[has_noise], -np.inf
    return noise_dbm, sensitivity_dbm


def compute_disc_links(settings: NetworkSettings, pairs: MotePairs) -> LinkBatch:
    """Cooja's UDGM: the success probability falls with the square of the distance."""
    if settings.rx_success == 1:
        return LinkBatch(pairs.sender, pairs.receiver, np.empty(0))
    probability = 1 - (pairs.distance_m / settings.range_m) ** 2 * (1 - settings.rx_success)
    return LinkBatch(pairs.sender, pairs.receiver, probability)


def compute_shadowing_links(
    settings: NetworkSettings,
    pairs: MotePairs,
    power_dbm: np.ndarray,
    seed: int,
    includes_interferers: bool = False,
) -> LinkBatch:
    """Log-normal shadowing, with one sample per unordered pair. `power_dbm` is per mote."""
    sender, receiver, distance_m = pairs
    keys = derive_keys(derive_stream_key(seed, _SHADOWING_STREAM), np.minimum(sender, receiver))
    sigmas = ndtri(sample_uniforms(keys, np.maximum(sender, receiver)))
    loss_db = (
        _compute_reference_loss_db(settings)
        + 10 * settings.path_loss_exponent * np.log10(np.maximum(distance_m, 1e-3))
        + settings.shadowing_db * np.clip(sigmas, -_MAX_SHADOWING_SIGMAS, _MAX_SHADOWING_SIGMAS)
    )
    received_dbm = power_dbm[sender] - loss_db
    is_usable = received_dbm >= _compute_min_received_dbm(settings, includes_interferers)
    received_dbm = received_dbm[is_usable]
    snr_db = received_dbm - _get_noise_floor_dbm(settings)
    bit_error_rate = compute_bit_error_rate(settings.profile.modulation, snr_db)
    probability = compute_byte_success_probability(bit_error_rate)
    return LinkBatch(
        sender[is_usable], receiver[is_usable], probability, received_dbm.astype(np.float32)
    )


def compute_measured_links(
    settings: NetworkSettings,
    layout: Layout,
    measured: MeasuredLinks,
    includes_interferers: bool = False,
) -> LinkBatch:
    """Convert `measured.value` to success probabilities, and omit the unusable links."""
    probability = compute_measured_probabilities(settings, layout, measured)
    is_usable = probability > 0
    columns = [measured.sender, measured.receiver, probability]
    if measured.quantity == "gain_db":
        columns.append(compute_received_dbm(settings, layout, measured).astype(np.float32))
        is_usable |= includes_interferers
    return LinkBatch(*(column[is_usable] for column in columns))


def compute_received_dbm(
    settings: NetworkSettings, layout: Layout, measured: MeasuredLinks
) -> np.ndarray:
    """Return each link's received power, from measured gains."""
    return get_tx_powers_dbm(settings, layout)[measured.sender] + measured.value


def compute_measured_probabilities(
    settings: NetworkSettings, layout: Layout, measured: MeasuredLinks
) -> np.ndarray:
    """Return each link's success probability, or 0 if it is unusable."""
    if measured.quantity == "probability":
        return measured.value
    if measured.quantity == "bit_error_rate":
        probability = compute_byte_success_probability(measured.value)
        frame_probability = probability ** (settings.profile.overhead_bytes + 1)
        return probability * (frame_probability >= MIN_DELIVERY_PROBABILITY)
    noise_dbm, sensitivity_dbm = get_receiver_limits_dbm(settings, len(layout.ids), measured)
    received_dbm = compute_received_dbm(settings, layout, measured)
    probability = compute_tossim_delivery_probability(received_dbm - noise_dbm[measured.receiver])
    is_decodable = received_dbm >= sensitivity_dbm[measured.receiver]
    return probability * (is_decodable & (probability >= MIN_DELIVERY_PROBABILITY))


def compute_max_range_m(
    settings: NetworkSettings, power_dbm: np.ndarray, includes_interferers: bool = False
) -> float:
    """Return an upper bound on the length of a link in the shadowing model."""
    margin_db = _MAX_SHADOWING_SIGMAS * settings.shadowing_db
    return _compute_range_m(settings, power_dbm.max() + margin_db, includes_interferers)


def compute_effective_range_m(settings: NetworkSettings, power_dbm: np.ndarray) -> float:
    """Return the radius of a disc with the mean area that the strongest mote covers."""
    margin_db = settings.shadowing_db**2 * np.log(10) / (10 * settings.path_loss_exponent)
    return _compute_range_m(settings, power_dbm.max() + margin_db)


def _compute_range_m(
    settings: NetworkSettings, power_dbm: float, includes_interferers: bool = False
) -> float:
    """Return the length of the longest usable link without shadowing."""
    reference_dbm = power_dbm - _compute_reference_loss_db(settings)
    margin_db = reference_dbm - _compute_min_received_dbm(settings, includes_interferers)
    return 10 ** (margin_db / (10 * settings.path_loss_exponent))


def _compute_reference_loss_db(settings: NetworkSettings) -> float:
    """Return the path loss at 1 m. By default, 50% of 50-byte frames arrive at `range_m`."""
    if settings.path_loss_db is not None:
        return settings.path_loss_db
    snr_db = compute_snr_threshold_db(settings.profile.modulation, 50, 0.5)
    loss_at_range_db = -_get_noise_floor_dbm(settings) - snr_db
    return loss_at_range_db - 10 * settings.path_loss_exponent * np.log10(settings.range_m)


def _compute_min_snr_db(settings: NetworkSettings) -> float:
    modulation, min_frame_bytes = settings.profile.modulation, settings.profile.overhead_bytes + 1
    return compute_snr_threshold_db(modulation, min_frame_bytes, MIN_DELIVERY_PROBABILITY)


def _compute_min_received_dbm(settings: NetworkSettings, includes_interferers: bool) -> float:
    """Return the received power below which a link of the shadowing model is omitted."""
    noise_dbm = _get_noise_floor_dbm(settings)
    min_dbm = max(noise_dbm + _compute_min_snr_db(settings), _get_sensitivity_dbm(settings))
    return min(min_dbm, noise_dbm + _MIN_INTERFERENCE_DB) if includes_interferers else min_dbm


def _get_sensitivity_dbm(settings: NetworkSettings) -> float:
    sensitivity_dbm = settings.profile.sensitivity_dbm
    return -np.inf if sensitivity_dbm is None else sensitivity_dbm


def _get_noise_floor_dbm(settings: NetworkSettings, is_shadowing: bool = True) -> float:
    """If `range_m` determines the path loss, only the SNR matters.

    The floor is then raised until the whole error curve lies above the sensitivity.
    """
    noise_dbm = settings.noise_floor_dbm
    if noise_dbm is None:
        noise_dbm = settings.profile.noise_floor_dbm
    if is_shadowing and settings.path_loss_db is None:
        return max(noise_dbm, _get_sensitivity_dbm(settings) - _compute_min_snr_db(settings))
    return noise_dbm
