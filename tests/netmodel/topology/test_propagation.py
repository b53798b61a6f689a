import numpy as np
import pytest

from motehelm_core.errors import InputError
from netmodel.files import read_links, read_positions
from netmodel.messages import BROADCAST
from netmodel.topology.layout import MeasuredLinks


def make_link(value, quantity, noise_dbm=None):
    return MeasuredLinks(np.int32([0]), np.int32([1]), np.array([value]), quantity, noise_dbm)


def test_udgm_delivery_falls_with_squared_distance(make_harness):
    harness = make_harness([(0,), (4,), (-8,)], tx_success=0.8, rx_success=0.0)
    harness.run_rounds(4000, [(0, BROADCAST, 1)])
    assert harness.get_delivery_ratios()[0, 1] == pytest.approx(0.8 * 0.75, abs=0.025)
    assert harness.get_delivery_ratios()[0, 2] == 0


def test_half_of_50_byte_frames_arrive_at_range_without_shadowing(make_harness):
    harness = make_harness([(0,), (8,)], model="shadowing", shadowing_db=0, hardware="nrf52840")
    harness.run_rounds(4000, [(0, BROADCAST, bytes(50 - 17))])
    assert harness.get_delivery_ratios()[0, 1] == pytest.approx(0.5, abs=0.025)


def test_frame_loss_grows_with_length(make_harness):
    # 55 dB at 1 m and 30 dB per decade give a signal 8.605 dB above the floor of -105 dBm.
    distance_m = 10 ** ((105 - 55 - 8.605) / 30)
    harness = make_harness(
        [(0,), (distance_m,)], model="shadowing", shadowing_db=0, path_loss_db=55
    )
    harness.run_rounds(4000, [(0, BROADCAST, bytes(3)), (1, BROADCAST, bytes(29))])
    expected = {(0, 1): 0.5 ** (20 / 50), (1, 0): 0.5 ** (46 / 50)}
    assert harness.get_delivery_ratios() == pytest.approx(expected, abs=0.025)


def test_shadowing_is_normal_and_symmetric(make_harness):
    # One standard deviation beyond the range, 15.9% of pairs have at least the mean SNR at the range.
    distance_m = 8 * 10 ** (4 / 30)
    points = [(1000.0 * pair, y) for pair in range(3000) for y in (0, distance_m)]
    harness = make_harness(points, model="shadowing", hardware="nrf52840")
    harness.run_rounds(40, harness.make_broadcasts(bytes(50 - 17)))
    delivery = harness.get_delivery_ratios()
    assert all((receiver, sender) in delivery for sender, receiver in delivery)
    assert sum(ratio > 0.5 for ratio in delivery.values()) / 6000 == pytest.approx(0.159, abs=0.02)


def test_higher_tx_power_gives_one_way_link(make_harness):
    harness = make_harness([(0,), (12,)], model="shadowing", shadowing_db=0, tx_power_dbm={"2": 10})
    assert harness.network.count_links(0) == 1
    assert harness.deliver_pairs(harness.make_broadcasts()) == [(1, 0)]


def test_tx_power_for_unknown_mote_is_rejected(make_harness):
    with pytest.raises(ValueError, match="unknown mote id '9'"):
        make_harness(2, model="shadowing", tx_power_dbm={"9": 3})


def test_measured_probability_is_directed_and_independent_of_distance_and_length(make_harness):
    harness = make_harness([(0,), (900,), (1,)], links={(0, 1): 0.7, (2, 0): 0.0})
    harness.run_rounds(4000, harness.make_broadcasts(bytes(29)))
    assert harness.get_delivery_ratios() == pytest.approx({(0, 1): 0.7}, abs=0.025)


def test_measured_bit_error_rate_applies_per_bit(make_harness):
    harness = make_harness(2, links=make_link(0.002, "bit_error_rate"))
    harness.run_rounds(4000)
    assert harness.get_delivery_ratios()[0, 1] == pytest.approx(0.998 ** (8 * 26), abs=0.025)


# TOSSIM's `prr_estimate_from_snr` gives 0.068 at 4 dB, 0.786 at 5 dB and 0.991 at 6 dB.
@pytest.mark.parametrize("size", [1, 28])
@pytest.mark.parametrize(
    ("link", "options", "delivery"),
    [
        (make_link(-99.0, "gain_db", np.array([np.nan, -105])), {}, 0.991),
        (make_link(-101.0, "gain_db", np.array([np.nan, -105])), {"hardware": "micaz"}, 0.068),
        (make_link(-100.0, "gain_db"), {"noise_floor_dbm": -105}, 0.786),
        (make_link(-90.0, "gain_db"), {"hardware": "telosb", "tx_power_dbm": -5}, 0.786),
    ],
)
def test_measured_gains_deliver_as_in_tossim(make_harness, link, options, delivery, size):
    harness = make_harness(2, links=link, **options)
    harness.run_rounds(2000, [(0, BROADCAST, bytes(size))])
    assert harness.get_delivery_ratios()[0, 1] == pytest.approx(delivery, abs=0.025)


@pytest.mark.parametrize(
    ("hardware", "sensitivity_dbm"),
    [("mica2", -98), ("micaz", -95), ("telosb", -95), ("nrf52840", -100)],
)
@pytest.mark.parametrize(("margin_db", "link_count"), [(-0.1, 0), (0.1, 1)])
def test_no_link_is_below_the_sensitivity(
    make_harness, hardware, sensitivity_dbm, margin_db, link_count
):
    gain_db = sensitivity_dbm + margin_db
    measured = make_harness(2, links=make_link(gain_db, "gain_db"), hardware=hardware)
    modelled = make_harness(
        [(0,), (1,)], model="shadowing", shadowing_db=0, path_loss_db=-gain_db, hardware=hardware
    )
    assert measured.network.count_links(0) == link_count
    assert modelled.network.count_links(0) == 2 * link_count


@pytest.mark.parametrize(
    ("hardware", "power_dbm", "message"),
    [
        ("telosb", 20, "is 20 dBm, but network.hardware transmits at -25 to 0 dBm"),
        ("mica2", {"2": -21}, "of mote 2 is -21 dBm, but network.hardware transmits at -20 to 10"),
    ],
)
def test_power_outside_hardware_range_is_rejected(make_harness, hardware, power_dbm, message):
    with pytest.raises(InputError, match=message):
        make_harness(2, model="shadowing", hardware=hardware, tx_power_dbm=power_dbm)


def test_links_below_min_delivery_probability_are_omitted(make_harness):
    link = make_link(-104.0, "gain_db", np.array([-105.0, -105.0]))
    assert make_harness(2, links=link, hardware="telosb").network.count_links(0) == 0
    assert make_harness(2, links=make_link(0.5, "bit_error_rate")).network.count_links(0) == 0


def test_intel_lab_delivery_ratios_match_measured_links(make_harness, real_data):
    layout = read_positions(real_data / "intel/mote_locs.txt").layout
    measured = read_links(real_data / "intel/connectivity.txt", layout.ids).links
    harness = make_harness(layout.positions_m, links=measured)
    harness.run_rounds(4000)
    delivery = harness.get_delivery_ratios()
    actual = np.array([delivery.get(link, 0) for link in zip(*measured[:2], strict=True)])
    error = np.sqrt(measured.value * (1 - measured.value) / 4000)
    assert (np.abs(actual - measured.value) <= 4.5 * error + 1 / 4000).all()
