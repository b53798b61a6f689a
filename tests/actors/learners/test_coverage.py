import numpy as np
import pytest

import motehelm
from actors.learners.coverage_model import update_credited_cells, update_price


def test_price_moves_into_range_between_change_per_cell_and_total_change():
    assert update_price(0.0, -0.6, 3, 1.0) == pytest.approx(0.2)
    assert update_price(0.3, 0.6, 3, 1.0) == 0.3
    assert update_price(1.0, 0.6, 3, 0.5) == pytest.approx(0.8)
    assert update_price(1.0, 0.01, 3, 1.0) == 1.0


def test_fewest_credited_cells_are_toggled_to_explain_reward():
    assert update_credited_cells(0b1111, 0b0000, 0b0110, 0.0, 0.0) == 0b1001
    assert update_credited_cells(0b1111, 0b0000, 0b0110, 1.0, 0.0) == 0b1101
    assert update_credited_cells(0b1001, 0b0110, 0b0000, -2.0, 0.0) == 0b1111


@pytest.mark.parametrize(("gain", "high_cost"), [(0.1, 1.0), (0.15, 1.3)])
def test_room_footprints_and_prices_are_learned(gain, high_cost):
    prices = {"world.gain": gain, "world.high_cost": high_cost}
    overrides = {"motes.learner": "coverage", "motes.rounds": 1000, "motes.explore_from": 9.0}
    run = motehelm.run("room", set=overrides | prices, placement="inline")
    local_row, neighbour_row = run.table("q_tables").to_pylist()[:2]  # mote 1's, for motes 1 and 2
    assert np.bitwise_count(local_row["lights"]).tolist() == [0, 9, 25]
    assert np.bitwise_count(neighbour_row["lights"]).tolist() == [0, 4, 9]
    assert local_row["price"] == pytest.approx(gain)
    constants = local_row["reward"] - gain * np.bitwise_count(local_row["seen"])
    assert constants == pytest.approx([0, -0.7, -high_cost])
    assert run["motes"]["greedy_actions"] == [0, 2, 2, 2, 2]


@pytest.mark.parametrize("overrides", [{}, {"world.credit": "nearest", "network.loss": 0.3}])
def test_reward_is_near_optimum(measure_optimum_share, overrides):
    assert measure_optimum_share("coverage", {"motes.rounds": 2000} | overrides) > 0.97


def test_silencing_slows_convergence(measure_optimum_share):
    silenced_share = measure_optimum_share(
        "coverage", {"motes.rounds": 600, "motes.silenced": True}
    )
    assert measure_optimum_share("coverage", {"motes.rounds": 600}) > silenced_share + 0.02


@pytest.mark.parametrize("learner_name", ["coverage", "robust-coverage"])
def test_warm_start_begins_with_loaded_policy(learner_name):
    overrides = {"motes.learner": learner_name, "motes.count": 20, "motes.rounds": 600}
    source_run = motehelm.run("building", set=overrides, placement="inline")
    overrides |= {"motes.rounds": 1, "motes.tables": str(source_run.folder)}
    warm_run = motehelm.run("building", set=overrides, placement="inline")
    assert warm_run["motes"]["reward_total"] > 0.9 * source_run["motes"]["greedy_reward"]
