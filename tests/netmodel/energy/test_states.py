import pytest

from netmodel.energy.states import compute_energy_by_state


def test_energy_by_state_from_mote_table_matches_profile(make_harness):
    harness = make_harness(3, model="shadowing", tx_power_dbm={"1": -20, "3": 10})
    harness.run_rounds(5, update_count=1)
    harness.run_rounds(1, down=[0])
    table = harness.network.build_mote_table()
    energy = compute_energy_by_state(table, harness.settings.profile)
    assert energy.transmit_j == pytest.approx(table["transmit_s"] * [4.32, 8.47, 21.75] * 3e-3)
    assert energy.radio_j == pytest.approx(table["radio_j"])
    cpu_j = energy.cpu_active_j + energy.cpu_idle_j + energy.cpu_sleep_j
    assert cpu_j == pytest.approx(table["cpu_j"])
