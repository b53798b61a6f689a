import numpy as np
import pytest

from motehelm_core.errors import InputError
from netmodel.energy.harvest import HarvestTrace

# With the radio off, a mote draws 1 J in each round of 1 s.
PROFILE = dict(
    voltage_v=1, cpu_active_ma=1000, cpu_idle_ma=1000, sleep_ma=0, receive_ma=1, transmit_ma=1,
    bits_per_s=8000, payload_bytes=20,
)  # fmt: skip


@pytest.fixture
def make_supply(make_harness):
    def build_harness(power_w=None, mote_count=1, **settings):
        harvest = power_w and HarvestTrace.from_powers(np.ones(len(power_w)), np.array(power_w))
        settings |= {"hardware": PROFILE, "round_s": 1, "radio_on": False, "harvest": harvest}
        return make_harness(mote_count, **settings)

    return build_harness


def test_battery_empties_restarts_and_overflows(make_supply):
    harness = make_supply([0, 0, 0, 0.25, 0.5, 8, 0], battery_j=2.5)
    levels_j = []
    for _ in range(7):
        totals = harness.run_rounds(1, [])
        levels_j.append(harness.network.battery_j.item())
    assert levels_j == [1.5, 0.5, -0.5, -0.25, 0.25, 2.5, 1.5]
    assert totals["energy_j"] == {
        **{"radio": 0, "cpu": 5, "bytes": 0, "initial": 2.5, "harvested": 8.75, "mains": 0},
        **{"overflowed": 4.75, "remaining": 1.5},
    }
    outages = harness.network.drain_outages()
    assert (outages["round"].tolist(), outages["charged"].tolist()) == ([3, 5], [False, True])
    assert (totals["dead_motes"], totals["battery_outages"]) == (0, 1)
    assert (totals["first_death_rounds"], totals["lifetime_rounds"]) == (3, 3)
    assert harness.network.build_mote_table(0)["dead_s"].tolist() == [2]


def test_mains_powered_motes_never_die_and_do_not_count_in_the_lifetime(make_supply):
    harness = make_supply([0.5], mote_count=3, battery_j=2, mains_powered=[1])
    harness.network.set_mains_powered(np.array([False, True, False]))
    totals = harness.run_rounds(4, [])
    assert harness.network.battery_j.tolist() == [np.inf, np.inf, 0]
    assert harness.network.consumed_j.tolist() == [4, 4, 4]
    assert (totals["dead_motes"], totals["lifetime_rounds"]) == (1, 4)
    assert [totals["energy_j"][name] for name in ("mains", "initial", "harvested")] == [8, 2, 2]


def test_unknown_mains_id_is_rejected(make_supply):
    with pytest.raises(InputError, match="mains_powered has the unknown mote id '7'"):
        make_supply(battery_j=2, mains_powered=[1, 7])


def test_frozen_battery_keeps_its_charge(make_supply):
    harness = make_supply([0.5], battery_j=2)
    harness.run_rounds(1, [])
    harness.network.freeze_batteries()
    harness.run_rounds(10, [])
    assert harness.network.battery_j.tolist() == [1.5]


@pytest.mark.parametrize("settings", [{}, {"battery_j": 9}, {"battery_j": 9, "power_w": [2.0]}])
def test_balance_check_detects_energy_that_no_supply_gave(make_supply, settings):
    harness = make_supply(**settings)
    harness.run_rounds(3, [])
    state = harness.network.get_state()
    harness.network.set_state(state | {"rounds_up": state["rounds_up"] - 1})
    with pytest.raises(RuntimeError, match=r"energy balance .* consumed 2.0 J, .* gave 3.0 J"):
        harness.network.finish_run()
