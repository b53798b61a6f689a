"""Forces against hand-computed values, boundary cases, and group detection."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.corridor.group_detection import (
    BLOCK,
    LINE,
    allocate_visibility_counts,
    classify_groups,
)
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor

keys = st.integers(0, 2**64 - 1)


def create_corridor(positions, velocities, **settings):
    """Return a corridor and a batch with these walkers. Even walkers move towards +x."""
    geometry = {"length_m": 14, "width_m": 5, "field_m": 2, "field_deg": 120, "initial_ms": 1}
    forces = {"initial_cm": 0.01, "initial_cs": 0.1, "initial_ca": 0.04}
    corridor = Corridor(CorridorSettings(walkers=len(positions), **geometry | forces | settings))
    batch = corridor.reset(np.array([0], np.uint64))
    batch["x"][0], batch["y"][0] = np.transpose(positions)
    batch["vx"][0], batch["vy"][0] = np.transpose(velocities)
    return corridor, batch


def compute_next_velocities(positions, velocities, **settings):
    corridor, batch = create_corridor(positions, velocities, **settings)
    corridor.advance_walkers(batch, 1)
    return np.column_stack([batch["vx"][0], batch["vy"][0]])


def compute_offsets(x, y, length_m):
    dx = x[..., None, :] - x[..., None]
    return dx - length_m * np.rint(dx / length_m), y[..., None, :] - y[..., None]


@st.composite
def generate_corridor_settings(draw):
    """From nearly empty to full, and from shorter than the visual field to much longer."""
    length_m, width_m = draw(st.floats(3.2, 30)), draw(st.floats(0.6, 6))
    capacity = int(length_m / 0.6) * int(width_m / 0.6 + 1e-9)
    return CorridorSettings(
        walkers=max(1, int(draw(st.floats(0, 1)) * min(capacity, 60))),
        length_m=length_m,
        width_m=width_m,
        field_m=draw(st.floats(0.1, 5)),
        field_deg=draw(st.floats(10, 360)),
        cm=[draw(st.floats(0, 1))],
        cs=[draw(st.floats(0, 1))],
        ca=[draw(st.floats(0, 1))],
        ms=[draw(st.floats(0.01, 0.5))],
    )


def test_isolated_walker_accelerates_by_cm_up_to_ms():
    start = [(1, 2.5), (8, 2.5)], [(0.1, 0), (-0.1, 0)]
    assert compute_next_velocities(*start) == pytest.approx(np.array([[0.11, 0], [-0.11, 0]]))
    capped = compute_next_velocities(*start, initial_ms=0.105)
    assert capped == pytest.approx(np.array([[0.105, 0], [-0.105, 0]]))


@pytest.mark.parametrize("x", [3.0, 13.6], ids=["in the middle", "across the boundary"])
def test_oncoming_pair_gets_separation_and_avoidance_forces(x):
    # 1 m apart along (0.8, 0.6), so each weighs 0.5 in a field of 2 m.
    velocities = compute_next_velocities([(x, 2), ((x + 0.8) % 14, 2.6)], [(0.1, 0), (-0.1, 0)])
    expected = np.array([0.1 + 0.01 - 0.1 * 0.5 * 0.8, -0.1 * 0.5 * 0.6 - 0.04 * 0.5])
    assert velocities == pytest.approx(np.array([expected, -expected]), abs=1e-6)


def test_follower_gets_only_separation_and_leader_no_force():
    velocities = compute_next_velocities([(3, 2), (10, 2), (4, 2)], [(0.1, 0), (-0.1, 0), (0.1, 0)])
    assert velocities[[0, 2]] == pytest.approx(np.array([[0.06, 0], [0.11, 0]]), abs=1e-6)


def test_wall_repels_only_an_approaching_walker():
    velocities = compute_next_velocities([(1, 0.6), (8, 0.6)], [(0, -0.1), (0, 0.1)])
    assert velocities[:, 1] == pytest.approx([-0.1 + 0.1 * 0.4, 0.1], abs=1e-6)


def test_head_on_pair_divides_the_gap_by_speed():
    corridor, batch = create_corridor(
        [(3, 2), (3.8, 2)], [(0.4, 0), (-0.2, 0)], initial_cm=0, initial_cs=0, initial_ca=0
    )
    corridor.advance_walkers(batch, 50)
    assert batch["x"][0] == pytest.approx([3.2, 3.7], abs=1e-3)


def test_a_head_on_pair_passes_by_avoidance():
    corridor, batch = create_corridor([(3, 2), (6, 2)], [(0.1, 0), (-0.1, 0)], initial_ms=0.1)
    corridor.advance_walkers(batch, 60)
    assert (batch["walked_m"] > 3).all()


@pytest.mark.parametrize(("x", "vx"), [(14.0, 0), (-1e-17, 0), (0, -1e-17), (13.75, 0.25)])
def test_position_at_the_periodic_boundary_wraps_to_zero(x, vx):
    corridor, batch = create_corridor([(x, 2), (7, 2)], [(vx, 0), (0, 0)], initial_cm=0)
    corridor.advance_walkers(batch, 1)
    assert batch["x"][0, 0] == 0


def test_walked_distance_is_continuous_across_the_periodic_boundary():
    corridor, batch = create_corridor([(13, 1), (1, 4)], [(0.25, 0), (-0.25, 0)], initial_ms=0.25)
    corridor.advance_walkers(batch, 200)
    assert batch["walked_m"][0] == pytest.approx([50, 50])


def test_field_longer_than_half_the_corridor_counts_a_neighbour_once():
    velocities = compute_next_velocities(
        [(1, 2), (2, 2)],
        [(0.1, 0), (-0.1, 0)],
        length_m=4,
        field_m=5,
        field_deg=360,
        initial_ms=0.5,
    )
    assert velocities[0, 0] == pytest.approx(0.11 - 0.1 * 0.8, abs=1e-6)


@given(generate_corridor_settings(), keys)
def test_walkers_never_overlap_or_leave_the_corridor(settings, key):
    corridor = Corridor(settings)
    batch = corridor.reset(np.array([key], np.uint64))
    corridor.apply_actions(batch, np.array([0]))
    for step in range(40):
        x, y = batch["x"][0], batch["y"][0]
        distance = np.hypot(*compute_offsets(x, y, settings.length_m)) + np.eye(settings.walkers)
        assert distance.min() >= 0.5 - 1e-9
        assert ((x >= 0) & (x < settings.length_m)).all()
        assert ((y >= 0.25 - 1e-9) & (y <= settings.width_m - 0.25 + 1e-9)).all()
        corridor.advance_walkers(batch, 1 + step % 7)
        assert np.hypot(batch["vx"], batch["vy"]).max() <= settings.ms[0] * (1 + 1e-6)
        if step == 20:
            corridor.apply_shove(batch, np.array([True]), batch["key"], 2.0)


@pytest.mark.parametrize(("walkers", "length_m"), [(24, 14), (200, 120)])
def test_sight_detector_matches_brute_force(walkers, length_m):
    from scipy.sparse.csgraph import connected_components

    settings = CorridorSettings(walkers=walkers, length_m=length_m, settle_windows=1)
    replay = Corridor(settings).replay_episode(5, [12], interval_steps=1)
    dx, dy = compute_offsets(*np.moveaxis(replay.position_m[:100], 2, 0), length_m)
    vx, vy = np.moveaxis(replay.velocity[:100, :, None], 3, 0)
    distance = np.hypot(dx, dy)
    min_dot_product = math.cos(math.radians(settings.field_deg / 2)) * distance * np.hypot(vx, vy)
    is_visible = (distance < settings.field_m) & (dx * vx + dy * vy >= min_dot_product)
    count, expected = connected_components(is_visible.sum(axis=0) >= 70, directed=False)
    label = replay.label[100]
    assert 1 < count < walkers
    assert ((label == label[:, None]) == (expected == expected[:, None])).all()


def test_visibility_bandwidth_is_independent_of_walker_count():
    def count_columns(walkers):
        x = np.arange(walkers)[None] / 2
        return allocate_visibility_counts(x, np.arange(1), walkers / 2, 10.0).steps.shape[2]

    assert count_columns(1000) == count_columns(10_000) == 2 * 20 + 3


def test_groups_are_classified_by_direction_and_size():
    direction = np.array([1, 1, 1, -1, -1, 1, -1, -1])
    groups = classify_groups(np.array([[0, 0, 0, 3, 3, 3, 6, 6]]), direction, 3)
    assert groups.kind.tolist() == [[LINE] * 3 + [BLOCK] * 3 + [0, 0]]
    assert groups.behaviour.tolist() == [[1, 1]]


@pytest.mark.parametrize("detector", ["sight", "clustering"])
def test_both_detectors_find_two_lines_across_the_periodic_boundary(detector):
    positions = [((12.5 + index // 2 * 0.8) % 14, 4 if index % 2 else 1) for index in range(10)]
    velocities = [(-0.14 if index % 2 else 0.14, 0) for index in range(10)]
    corridor, batch = create_corridor(
        positions, velocities, initial_ms=0.14, initial_cs=0, detector=detector,
        compare_detectors=True,
    )  # fmt: skip
    outcome = corridor.run_until_settled(batch)
    assert outcome.true.tolist() == [[2, 0]]
    assert outcome.steps.tolist() == [10 * 200]
    assert outcome.measures["detectors_agree"] == 1
    assert outcome.measures["progress_m"] == pytest.approx(0.14)


def test_walkers_can_leave_but_not_enter_an_obstacle():
    obstacle = {"x_m": 0.2, "y_m": 2.5, "radius_m": 1.0}
    corridor = Corridor(CorridorSettings(obstacles=[obstacle], cm=[0.04], cs=[0.1]))
    assert [action["obstacle"] for action in corridor.actions] == [0, 1]
    replay = corridor.replay_episode(3, [1, 1, 0, 0], interval_steps=1)
    length_m = corridor.settings.length_m
    dx = (replay.position_m[..., 0] - 0.2 + length_m / 2) % length_m - length_m / 2
    inside = np.hypot(dx, replay.position_m[..., 1] - 2.5) < 1.25
    inside_active = inside[replay.completed_actions < 2]
    assert inside_active[0].any()
    assert not (inside_active[1:] & ~inside_active[:-1]).any()
    assert not inside_active[-1].any()
    assert inside[replay.completed_actions >= 2].any()


def test_result_is_bit_identical_without_simd(tmp_path):
    script = """
import hashlib, numpy as np
from controller.corridor.system import Corridor, CorridorSettings
corridor = Corridor(CorridorSettings(walkers=100, length_m=50))
batch = corridor.reset(np.arange(2, dtype=np.uint64))
corridor.advance_walkers(batch, 500)
digest = hashlib.sha256(batch["x"].tobytes() + batch["vy"].tobytes()).hexdigest()
"""
    namespace = {}
    exec(script, namespace)
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-c", f"import actors{script}print(digest)"]
    child = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert child.stdout.strip() == namespace["digest"], child.stderr
