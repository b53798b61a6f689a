import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.worlds import layouts
from actors.worlds.base import Site
from actors.worlds.lighting.world import ALL_BRIGHT, LightingWorld
from actors.worlds.settings import WorldSettings
from netmodel.files import read_positions
from netmodel.topology.layout import Layout

POSITIONS = st.tuples(st.floats(-9, 40), st.floats(-9, 9))


def build_world(site, **settings):
    return LightingWorld(WorldSettings(**settings), [site], [0])


def build_site(positions_m):
    positions = np.array([(x, y, 0) for x, y in positions_m], float)
    return Site(Layout(np.arange(len(positions_m)).astype(str), positions))


def step_world(world, actions):
    observations, measures = world.step(0, np.array(actions, np.uint8))
    return observations, measures[0].tolist()


def test_rewards_in_the_room_follow_equations_7_and_8():
    room = build_world(layouts.build_room())
    observations, measures = step_world(room, [0, 2, 2, 2, 2])
    assert observations.state.tolist() == [ALL_BRIGHT] * 5
    assert observations.reward == pytest.approx([2.5, 1.5, 1.5, 1.5, 1.5])
    assert measures == pytest.approx([6, 100, 0, 4])
    # M1's LOW lamp lights the cells 3 to 5 each way: 4 of M2's, 2 of M3's and M4's, and 1 of M5's.
    observations, measures = step_world(room, [1, 0, 0, 0, 0])
    assert observations.reward == pytest.approx([0.9 - 0.7, 0.4, 0.2, 0.2, 0.1])
    assert measures == pytest.approx([0.2, 9, 1, 0])


@given(
    st.lists(st.tuples(POSITIONS, st.integers(0, 2)), min_size=1, max_size=12),
    st.sampled_from([0.05, 1, 2.5]),
)
def test_rewards_and_floor_plan_match_a_direct_cell_count(motes, cell_m):
    positions_m, actions = zip(*motes, strict=True)
    cells = np.floor(np.array(positions_m) / cell_m).astype(int)
    bright_cells = {
        (x + dx, y + dy)
        for (x, y), action in zip(cells.tolist(), actions, strict=True)
        for dx, dy in itertools.product(range(-action, action + 1), repeat=2)
        if action
    }
    bright_cells = np.array(
        [c for c in bright_cells if (cells.min(0) <= c).all() and (c <= cells.max(0)).all()]
    ).reshape(-1, 2)
    offsets, costs = bright_cells[:, None] - cells, np.array([0, 0.7, 1])[list(actions)]
    in_area = (abs(offsets).max(axis=2) <= 2).sum(axis=0)
    nearest = np.bincount((offsets**2).sum(axis=2).argmin(axis=1), minlength=len(cells))
    plan = LightingWorld.build_floor_plan(
        WorldSettings(cell_m=cell_m), build_site(positions_m).layout, False
    )
    drawn_cells = np.argwhere(plan.compute_bright_mask(np.array(actions)).T) + cells.min(0)
    assert sorted(drawn_cells.tolist()) == sorted(bright_cells.tolist())
    for credit, counts in [("area", in_area), ("nearest", nearest)]:
        world = build_world(build_site(positions_m), cell_m=cell_m, credit=credit)
        step_world(world, [2] * len(cells))  # must not affect the next round
        observations, measures = step_world(world, actions)
        assert observations.reward == pytest.approx(0.1 * counts - costs)
        assert observations.share.sum() == pytest.approx(measures[0])
        assert measures[0] == pytest.approx(0.1 * len(bright_cells) - costs.sum())


def test_reference_rewards_of_the_room():
    assert build_world(layouts.build_room()).get_reference_rewards(0) == {
        "optimum_reward": 6,
        "all_high_reward": 5,
    }


@pytest.mark.parametrize("seed", range(3))
def test_solver_matches_exhaustive_search(seed):
    world = build_world(layouts.build_random_layout(8, 3.5, seed))
    expected = max(
        step_world(world, actions)[1][0] for actions in itertools.product(range(3), repeat=8)
    )
    assert world.get_reference_rewards(0)["optimum_reward"] == pytest.approx(expected)


@pytest.mark.parametrize(("cell_m", "expected"), [(2, 14.5), (1, 41.2)])
def test_optimum_of_the_intel_lab(real_data, cell_m, expected):
    lab = Site(read_positions(real_data / "intel/mote_locs.txt").layout)
    assert build_world(lab, cell_m=cell_m).get_reference_rewards(0)["optimum_reward"] == expected


def test_large_floor_has_no_optimum():
    assert (
        build_world(layouts.build_lattice(5000, 4)).get_reference_rewards(0)["optimum_reward"]
        is None
    )
