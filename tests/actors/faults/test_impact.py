"""The accumulators of fault costs, on synthetic rewards."""

import numpy as np
import pytest

from actors.faults.impact import ActivityChange, FaultImpact


def measure_faults(segments, *windows):
    """`segments` are (round_count, reward, baseline); `windows` are each fault's (at, until)."""
    impact = FaultImpact(len(windows), 1)
    rounds = [pair for count, *pair in segments for _ in range(count)]
    for round_index, (reward, baseline) in enumerate(rounds):
        changes = [
            ActivityChange(index, np.ones(1), *np.full((2, 1), int(round_index == window[0])))
            for index, window in enumerate(windows)
            if round_index in window
        ]
        impact.add_round(np.array([reward], float), np.array([baseline], float), changes)
    return [impact.summarise_fault(index, 0, True) for index in range(len(windows))]


def test_single_fault_is_compared_with_the_baseline():
    segments = [(100, 1, 1), (200, 5, 5), (100, 2, 6), (100, 4, 7), (500, 7, 7)]
    assert measure_faults(segments, (300, 400)) == [
        {
            "fired": 1,
            "first_round": 300,
            "end_round": 400,
            "reward_before": 5,
            "reward_during": 2,
            "reward_after": 5.5,
            "baseline_during": 6,
            "baseline_after": 7,
            "reward_lost": 700,
            "shared_rounds": 0,
            "recovered": True,
            "rounds_to_recover": 100,
        }
    ]


@pytest.mark.parametrize(
    ("segments", "until", "expected"),
    [
        pytest.param([(1000, 8, 10)], 10, (False, None), id="gap never closes"),
        pytest.param([(3000, 2, 2), (300, 9, 10)], 10, (False, None), id="gap opens late"),
        pytest.param([(3000, 12, 10), (100, 5, 10), (400, 10, 10)], 10, (True, 3090), id="reopens"),
        pytest.param([(500, 5, 10), (199, 10, 10)], 10, (False, None), id="closes too late"),
        pytest.param([(10, 5, 10), (300, 10, 10)], 10, (True, 0), id="closes immediately"),
        pytest.param([(50, -20, -10), (300, -10, -10)], 10, (True, 40), id="negative rewards"),
        pytest.param([(1000, 9.7, 10)], None, (False, None), id="permanent, small gap"),
        pytest.param([(1000, 11, 10)], None, (None, None), id="permanent, no gap"),
        pytest.param([(80, 5, 10), (300, 10, 10)], None, (True, 80), id="permanent, adapted"),
    ],
)
def test_recovery_needs_a_gap_that_stays_closed(segments, until, expected):
    (fault,) = measure_faults(segments, (0, until))
    assert (fault["recovered"], fault["rounds_to_recover"]) == expected


def test_overlapping_faults_split_the_loss_of_their_shared_rounds():
    segments = [(10, 9, 10), (10, 6, 10), (10, 8, 10), (5, 9, 10), (5, 10, 10)]
    first, second, unfired = measure_faults(segments, (0, 20), (10, 30), (99, None))
    assert [fault["reward_lost"] for fault in (first, second, unfired)] == [30, 45, 0]
    assert [fault["shared_rounds"] for fault in (first, second, unfired)] == [10, 10, 0]
    assert (unfired["fired"], unfired["first_round"], unfired["recovered"]) == (0, None, None)


def test_later_fault_does_not_undo_an_earlier_recovery():
    segments = [(30, 5, 10), (470, 10, 10), (500, 5, 10)]
    first, second = measure_faults(segments, (0, 20), (500, None))
    assert (first["rounds_to_recover"], first["reward_lost"]) == (10, 150)
    assert (second["recovered"], second["reward_lost"]) == (False, 2500)
