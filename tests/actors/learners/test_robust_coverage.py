import numpy as np
import pytest

import motehelm
from actors.learners.q_table import STATE_BITS
from actors.learners.robust_light_model import update_footprint
from actors.learners.robust_reward_model import (
    NormalEquations,
    add_pair,
    compute_fit,
    fit_credited_cells,
)

NEAREST = {"world.credit": "nearest", "motes.rounds": 2400}
NOISE = {"kind": "noisy-sensor", "probability": 0.003, "reward_sigma": 0.03}


def build_equations(pairs):
    """Return one mote's sums over `pairs` of (old state, new state, reward change)."""
    equations = NormalEquations(
        np.zeros((1, STATE_BITS, STATE_BITS), np.int16),
        np.zeros((1, STATE_BITS)),
        np.zeros(1),
        np.zeros(1, np.int16),
    )
    for pair in pairs:
        add_pair(equations, 0, *pair)
    return equations.gram[0], equations.moments[0]


def get_local_prices(result):
    table = result.tables["q_tables"]
    return table["price"][table["mote"] == table["source"]]


def test_cell_leaves_footprint_after_two_consecutive_dark_observations():
    lit_cells, contradicted_cells = update_footprint(0b111, 0, 0b100, 0)
    assert (lit_cells, contradicted_cells) == (0b111, 0b011)
    assert update_footprint(lit_cells, contradicted_cells, 0b110, 0) == (0b110, 0b001)


def test_occluded_cell_stays_contradicted():
    assert update_footprint(0b11, 0b11, 0b11, 0b01) == (0b11, 0b01)


def test_fit_exchanges_cells_that_usually_change_together():
    gram, moments = build_equations([(0b00, 0b11, 0.1)] * 20 + [(0b01, 0b00, -0.1)])
    assert fit_credited_cells(gram, moments, 0.1, 0b10) == 0b01
    assert compute_fit(gram, moments, 0b01).price == pytest.approx(0.1)


def test_price_is_unknown_if_no_credited_cell_changes():
    assert compute_fit(*build_equations([(0b00, 0b01, 0.1)]), 0b10).price == 0


def test_sums_do_not_overflow_in_a_long_run():
    gram, moments = build_equations([(0b01, 0b10, 0.25)] * 40_000)
    assert gram[0, 1] == -gram[1, 1] < 0
    assert compute_fit(gram, moments, 0b10).price == pytest.approx(0.25)


@pytest.mark.parametrize(("gain", "high_cost"), [(0.1, 1.0), (0.15, 1.3)])
def test_room_footprints_and_price_are_learned_from_noisy_sensors(gain, high_cost):
    overrides = {"motes.learner": "robust-coverage", "motes.rounds": 3000}
    overrides |= {"motes.explore_from": 9.0, "world.gain": gain, "world.high_cost": high_cost}
    run = motehelm.run("room", set=overrides | {"faults": [NOISE]}, placement="inline")
    local_row, neighbour_row = run.table("q_tables").to_pylist()[:2]  # mote 1's, for motes 1 and 2
    assert np.bitwise_count(local_row["lights"]).tolist() == [0, 9, 25]
    assert np.bitwise_count(neighbour_row["lights"]).tolist() == [0, 4, 9]
    assert local_row["price"] == pytest.approx(gain, rel=0.02)
    assert run["motes"]["greedy_actions"] == [0, 2, 2, 2, 2]


def test_actions_change_only_between_windows(build_job):
    simulation = build_job("building", {"motes.count": 20}).build_simulation()
    actions = []
    for _ in range(60):
        simulation.run_round(is_learning=True)
        actions.append(simulation.environment.applied_actions.copy())
    changed_rounds = 1 + np.flatnonzero(np.diff(actions, axis=0).any(axis=1))
    assert set(changed_rounds % 3) == {0}


def test_reward_is_near_optimum_under_noise_that_degrades_coverage(measure_optimum_share):
    overrides = NEAREST | {"faults": [NOISE], "record.fault_baseline": False}
    robust_share = measure_optimum_share("robust-coverage", overrides)
    assert robust_share > max(0.98, measure_optimum_share("coverage", overrides) + 0.02)


@pytest.mark.parametrize("reported_price", [1e-3, 2.0])
def test_local_data_reject_a_false_median_price(run_seeds, reported_price):
    lie = {"kind": "lie", "value": reported_price}  # every mote reports it
    overrides = {"motes.count": 30, "faults": [lie], "record.fault_baseline": False}
    (result,) = run_seeds("building", NEAREST | overrides, [0])
    assert np.median(get_local_prices(result)) == pytest.approx(0.1, rel=0.1)


def test_messages_correct_ambiguous_prices(run_seeds):
    def count_correct_prices(overrides):
        (result,) = run_seeds("building", NEAREST | {"motes.count": 30} | overrides, [0])
        return np.isclose(get_local_prices(result), 0.1, rtol=0.01).sum()

    assert count_correct_prices({}) >= 29 > count_correct_prices({"motes.silenced": True})


@pytest.mark.parametrize("mode", ["random", "invert", "stale"])
def test_reward_is_near_optimum_with_a_fifth_of_the_motes_lying(measure_optimum_share, mode):
    lie = {"kind": "lie", "share": 0.2, "mode": mode, "at": 600}
    overrides = NEAREST | {"faults": [lie], "record.fault_baseline": False}
    assert measure_optimum_share("robust-coverage", overrides) > 0.95


def test_result_is_independent_of_region_count(use_regions):
    faults = [NOISE, {"kind": "lie", "share": 0.2, "mode": "random"}]
    overrides = NEAREST | {"motes.count": 30, "motes.rounds": 100, "motes.greedy_rounds": 6}
    overrides |= {"faults": faults}
    expected = motehelm.run("building", set=overrides, placement="inline")
    with use_regions(3):
        actual = motehelm.run("building", set=overrides, placement="inline")
    assert actual.digest == expected.digest
    assert actual["motes"]["greedy_actions"] == expected["motes"]["greedy_actions"]
