import numpy as np
import pytest

from motehelm.trajectories.behaviour_detection import detect_behaviours
from motehelm.trajectories.flow import compute_flow
from motehelm.trajectories.lane_order import compute_lane_order

FPS = 10


def create_flow(*walkers, frame_count=20, axes=(0, 1)):
    """Each walker is (x, y, metres per frame along x)."""
    x, y, speed = np.repeat(walkers, frame_count, axis=0).T
    frame = np.tile(np.arange(frame_count), len(walkers))
    positions_m = np.column_stack([x + speed * frame, y])[:, axes]
    return compute_flow(np.repeat(np.arange(len(walkers)), frame_count), frame, positions_m)


def create_line(y, speed, start=0.0):
    return [(start + index, y, speed) for index in range(3)]


@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_separate_lanes_have_order_one_along_either_axis(axes):
    flow = create_flow(*create_line(1, 0.01), *create_line(2, -0.01), axes=axes)
    order = compute_lane_order(flow)
    assert (order.value, order.frame_count, flow.axis) == (1, 20, axes[0])
    assert order.shuffled_value < 0.5
    assert compute_lane_order(flow) == order


def test_lane_order_matches_a_hand_computed_frame():
    # The three near y = 1 each score ((2 - 1) / 3)², and the one alone scores 1.
    flow = create_flow((0, 1.0, 0.01), (1, 1.1, 0.01), (2, 1.2, -0.01), (1, 3.0, -0.01))
    assert compute_lane_order(flow).value == pytest.approx((3 / 9 + 1) / 4)


def test_lane_order_excludes_stationary_walkers():
    assert (
        compute_lane_order(
            create_flow(*create_line(1, 0.01), *create_line(2, -0.01), (1, 2, 0))
        ).value
        == 1
    )
    assert compute_lane_order(create_flow(*create_line(1, 0), *create_line(2, -0.01))) is None


def test_lane_order_uses_only_the_central_section():
    outside = [(-8, 1, -0.01), (10, 2, 0.01)]
    assert (
        compute_lane_order(
            create_flow(*create_line(1, 0.01), *create_line(2, -0.01), *outside)
        ).value
        == 1
    )


def test_unidirectional_flow_has_no_lane_order():
    assert compute_lane_order(create_flow(*create_line(1, 0.01), *create_line(2, 0.01))) is None


@pytest.mark.parametrize(
    ("walkers", "expected"),
    [
        (create_line(1, 0.1) + create_line(4, -0.1), [2, 0]),
        ([(0, 1, 0.001), (0.6, 1, 0.001), (1.2, 1, -0.001), (1.8, 1, -0.001)], [0, 1]),
        ([(0, 1, 0.1), (0, 2, 0.1), (0, 3, 0.1)], [0, 0]),
        ([(0, 1, 0.1), (1, 1, 0.1), (30, 1, 0.1)], [0, 0]),
    ],
    ids=["two lines", "opposed", "abreast", "at opposite ends"],
)
def test_detector_classifies_each_complete_window(walkers, expected):
    assert detect_behaviours(create_flow(*walkers, frame_count=45), FPS).tolist() == [expected] * 2


def test_a_recording_shorter_than_a_window_has_no_behaviour():
    assert detect_behaviours(create_flow(*create_line(1, 0.1), frame_count=5), FPS).shape == (0, 2)
