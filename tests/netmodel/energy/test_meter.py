import numpy as np
import pytest

from netmodel.energy.meter import compute_message_cost_j
from netmodel.messages import BROADCAST

ROOM = [(4, 4), (2, 2), (2, 7), (7, 2), (7, 7)]
RADIO_STATES = ("transmit_s", "receive_s", "listen_s", "radio_sleep_s", "dead_s")
CPU_STATES = ("cpu_active_s", "cpu_idle_s", "cpu_sleep_s", "dead_s")


def measure_room_energy(make_harness, value, **options):
    harness = make_harness(ROOM, **options)
    return harness.run_rounds(
        4000, harness.make_broadcasts(value) if value else [], update_count=1
    )["energy_j"]


def test_default_energy_matches_tham_and_renaud(make_harness):
    radio_off = measure_room_energy(make_harness, None, radio_on=False)
    short, long = (
        measure_room_energy(make_harness, 1.5),
        measure_room_energy(make_harness, [1.5] * 5),
    )
    assert (radio_off["radio"], radio_off["cpu"]) == (0, pytest.approx(954.9, rel=0.02))
    assert short["radio"] == pytest.approx(1648.4, rel=0.001)
    assert short["cpu"] == pytest.approx(971.7, rel=0.005)
    assert all(long[part] > short[part] for part in ("radio", "cpu", "bytes"))


def test_duty_cycle_delivers_all_with_5_percent_of_energy(make_harness):
    totals = make_harness(ROOM, wake_s=0.1, cpu_sleep=True).run_rounds(4000, update_count=1)
    assert totals["dropped"] == {}
    assert totals["energy_j"]["radio"] + totals["energy_j"]["cpu"] <= 0.05 * 1648


@pytest.mark.parametrize(
    ("hardware", "sent_uj", "received_uj"),
    [
        ("mica2", 10.59, 8.79),
        ("micaz", 1.67, 1.89),
        ("telosb", 1.67, 1.89),
        ("nrf52840", 0.61, 0.63),
    ],
)
def test_energy_per_byte_matches_profile(make_harness, hardware, sent_uj, received_uj):
    harness = make_harness(2, hardware=hardware)
    harness.run_rounds(1, [(0, BROADCAST, bytes(3))])
    per_byte_uj = harness.network.build_mote_table(0)["bytes_j"] * 1e6 / 20
    assert per_byte_uj == pytest.approx([sent_uj, received_uj], abs=0.005)


def test_custom_profile_matches_analytic_energy(make_harness):
    currents = dict(cpu_active_ma=10, cpu_idle_ma=2, sleep_ma=1, receive_ma=20, transmit_ma=30)
    profile = dict(voltage_v=2, bits_per_s=800, overhead_bytes=5, payload_bytes=20, **currents)
    harness = make_harness(
        2, hardware=profile, round_s=1, wake_s=0.5, cpu_update_s=0.1, cpu_message_s=0.05
    )
    harness.run_rounds(1, [(0, BROADCAST, bytes(5))], update_count=2)
    mote_table = harness.network.build_mote_table(0)
    assert mote_table["radio_j"] == pytest.approx([0.1 * 0.06 + 0.4 * 0.04, 0.5 * 0.04])
    assert mote_table["cpu_j"] == pytest.approx([0.25 * 0.02 + 0.75 * 0.004] * 2)


def test_transmit_current_follows_tx_power(make_harness):
    harness = make_harness(3, model="shadowing", tx_power_dbm={"1": -20, "3": 10}, loss=1)
    harness.run_rounds(1)
    bytes_j = harness.network.build_mote_table(0)["bytes_j"]
    assert bytes_j / bytes_j[1] * 8.47 == pytest.approx([4.32, 8.47, 21.75])


@pytest.mark.parametrize(("size", "hops"), [(9, 1), (100, 1), (25, 2)])
def test_message_cost_equals_metered_energy(make_harness, size, hops):
    harness = make_harness(1, hops=hops)
    actual_j = harness.run_rounds(1, harness.make_broadcasts(bytes(size)))["energy_j"]["bytes"]
    assert compute_message_cost_j(harness.settings, size) == pytest.approx(actual_j)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"wake_s": 0.02, "cpu_sleep": True},  # receptions exceed the window
        {"wake_s": 0.05, "contention": "csma", "retries": 2, "loss": 0.3},
        {"cpu_update_s": 10},
        {"battery_j": 1},
    ],
)
def test_state_times_sum_to_elapsed_time(make_harness, options):
    harness = make_harness(ROOM, **options)
    for round_index in range(20):
        harness.run_round(
            [(0, 1, "hello"), *harness.make_broadcasts()], down=[round_index % 5], update_count=1
        )
    mote_table = harness.network.build_mote_table(0)
    for states in (RADIO_STATES, CPU_STATES):
        times = np.array([mote_table[state] for state in states])
        assert (times >= -1e-9).all()
        assert times.sum(axis=0) == pytest.approx([20 * 3.90625] * 5)


def test_down_mote_draws_only_sleep_current(make_harness):
    harness = make_harness(2)
    harness.run_rounds(10, down=[0], update_count=5)
    mote_table = harness.network.build_mote_table(0)
    assert mote_table["radio_j"][0] == 0
    assert mote_table["cpu_j"][0] == pytest.approx(10 * 3.90625 * 0.110e-3 * 3)


def test_mote_dies_in_round_of_battery_depletion(make_harness):
    harness = make_harness(3, battery_j=5)
    round_j = 3.90625 * 3e-3 * (7.03 + 4.13)
    lifetime_rounds = int(5 / round_j) + 1
    early = harness.run_rounds(lifetime_rounds - 1, [], down=[1, 2])
    assert (early["first_death_rounds"], early["lifetime_rounds"]) == (None, None)
    harness.run_rounds(1, [], down=[1, 2])
    assert harness.network.has_charge.tolist() == [False, True, True]
    assert harness.deliver_pairs(harness.make_broadcasts()) == [(1, 2), (2, 1)]
    totals = harness.run_rounds(100, [])
    assert (totals["dead_motes"], totals["first_death_rounds"]) == (3, lifetime_rounds)
    assert (
        totals["lifetime_rounds"] == 2 * lifetime_rounds - 1
    )  # the sleep current shortens the others' by a round
    assert 15 <= totals["energy_j"]["radio"] + totals["energy_j"]["cpu"] <= 15 + 3 * round_j


def test_link_energy_sums_to_bytes_energy(make_harness):
    harness = make_harness(ROOM, loss=0.2)
    totals = harness.run_rounds(50)
    assert harness.network.build_link_reader(0)(slice(0, 10**6))["energy_j"].sum() == pytest.approx(
        totals["energy_j"]["bytes"]
    )


def test_sending_with_radio_off_is_rejected(make_harness):
    with pytest.raises(ValueError, match="radio_on=False"):
        make_harness(2, radio_on=False).run_rounds(1)
