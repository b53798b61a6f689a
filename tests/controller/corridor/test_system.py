"""The corridor's contract with the supervisor, the simulators and the wrapping systems."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from motehelm_core.arrays import concatenate_rows, select_rows

CORRIDOR = Corridor(CorridorSettings(obstacles=[{"x_m": 3, "y_m": 2}]))
actions = st.integers(0, len(CORRIDOR.actions) - 1)
keys = st.integers(0, 2**64 - 1)


def reset_episodes(*keys, corridor=CORRIDOR):
    return corridor.reset(np.array(keys, np.uint64))


def assert_batches_equal(batch, expected):
    assert batch.keys() == expected.keys()
    for name in batch:
        assert batch[name].tobytes() == expected[name].tobytes(), name


@given(st.lists(st.tuples(keys, actions), min_size=2, max_size=5))
def test_episode_is_independent_of_its_batch(episodes):
    action_indices = np.array([action for _, action in episodes])
    batch, outcome = CORRIDOR.step(reset_episodes(*(key for key, _ in episodes)), action_indices)
    for row, (key, action) in reversed(list(enumerate(episodes))):
        single_batch, single_outcome = CORRIDOR.step(reset_episodes(key), np.array([action]))
        assert_batches_equal(single_batch, select_rows(batch, [row]))
        assert single_outcome.true.tolist() == outcome.true[[row]].tolist()
        assert single_outcome.measures["progress_m"] == outcome.measures["progress_m"][row]


def test_step_accepts_read_only_arrays_and_split_batches():
    batch = reset_episodes(1, 2, 3)
    for values in batch.values():
        values.flags.writeable = False
    expected, _ = CORRIDOR.step(batch, np.array([4, 5, 6]))
    parts = [
        CORRIDOR.step(select_rows(batch, slice(row, row + 1)), np.array([4 + row]))[0]
        for row in range(3)
    ]
    assert_batches_equal(expected, concatenate_rows(parts))


def test_consecutive_keys_give_different_crowds():
    assert len(np.unique(reset_episodes(*range(200))["x"], axis=0)) == 200


@settings(max_examples=15)
@given(keys, st.lists(actions, min_size=1, max_size=3), st.sampled_from([1, 4, 25, 100]))
def test_recording_does_not_change_the_trajectory(key, action_sequence, interval_steps):
    batch, behaviours = reset_episodes(key), []
    for action in action_sequence:
        batch, outcome = CORRIDOR.step(batch, np.array([action]))
        behaviours += outcome.true.tolist()
    replay = CORRIDOR.replay_episode(key, action_sequence, interval_steps)
    assert replay.behaviour.tolist() == behaviours
    assert replay.step.tolist() == list(range(0, batch["clock"][0] + 1, interval_steps))
    assert replay.position_m[-1, :, 0].tolist() == batch["x"][0].tolist()
    assert CORRIDOR.recorder is None


@given(keys, st.integers(1, 250))
def test_interval_steps_does_not_change_the_trajectory(key, interval_steps):
    chunked, uninterrupted = reset_episodes(key), reset_episodes(key)
    outcome = CORRIDOR.run_until_settled(chunked, interval_steps)
    assert outcome.true.tolist() == CORRIDOR.run_until_settled(uninterrupted).true.tolist()
    assert_batches_equal(chunked, uninterrupted)


def test_crowd_unsettled_after_max_steps_is_in_s0():
    corridor = Corridor(CorridorSettings(max_steps=200))
    _, outcome = corridor.step(reset_episodes(*range(25), corridor=corridor), np.arange(25))
    unsettled = (outcome.true == -1).all(axis=1)
    assert 0 < unsettled.sum() < 25
    assert (outcome.true[~unsettled] >= 0).all()
    assert (outcome.steps == 200 * corridor.settings.walkers).all()


def test_action_applies_only_to_obeying_walkers_in_the_mask():
    batch, before = reset_episodes(1, 2), reset_episodes(1, 2)
    batch["obeys"][:, 0] = False
    walker_mask = np.zeros_like(batch["obeys"])
    walker_mask[0, :3] = True
    CORRIDOR.apply_actions(batch, np.array([1, 1]), walker_mask)
    assert np.argwhere(batch["cm"] != before["cm"]).tolist() == [[0, 1], [0, 2]]
    assert batch["obstacle"].tolist() == [1, 0]


@pytest.mark.parametrize("action", [-1, len(CORRIDOR.actions)])
def test_out_of_range_action_is_rejected(action):
    with pytest.raises(ValueError, match="actions are 0 to"):
        CORRIDOR.step(reset_episodes(1), np.array([action]))


def test_shove_moves_only_masked_crowds_and_keeps_their_coefficients():
    batch, before = reset_episodes(1, 2), reset_episodes(1, 2)
    CORRIDOR.apply_shove(batch, np.array([False, True]), batch["key"], 2.0)
    assert_batches_equal(select_rows(batch, [0]), select_rows(before, [0]))
    assert 0.1 < np.abs(batch["y"] - before["y"])[1].mean() < 2
    for name in ("cm", "cs", "ca", "ms", "clock", "walked_m"):
        assert (batch[name] == before[name]).all()
