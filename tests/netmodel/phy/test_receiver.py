import numpy as np
import pytest

from netmodel.phy import receiver as phy
from netmodel.phy.error_model import compute_bit_error_rate, compute_byte_success_probability


def compute_byte_probability(sinr_db):
    return compute_byte_success_probability(compute_bit_error_rate("oqpsk", np.asarray(sinr_db)))


def compute_survival(*signals):
    """Return the survival probability of each (start, end, power), with times in bytes."""
    table = phy.build_error_table(compute_byte_probability, byte_ns=1)
    (receiver,) = np.zeros(1, phy.RECEIVER_DTYPE)
    phy.reset_receiver(receiver)
    events = [(start, True, frame) for frame, (start, _, _) in enumerate(signals)]
    events += [(end, False, frame) for frame, (_, end, _) in enumerate(signals)]
    survival = np.zeros(len(signals))
    for time, is_start, frame in sorted(events):
        power = float(signals[frame][2])
        if is_start:
            phy.begin_signal(receiver, frame, power, True, time, table)
        else:
            survival[frame] = np.exp(phy.end_signal(receiver, frame, power, time, table))
    return survival


def test_consecutive_frames_do_not_interfere():
    assert compute_survival((0, 30, 1), (30, 60, 1)).tolist() == [1, 1]


def test_interference_is_summed_over_each_part_of_a_frame():
    one, two = compute_byte_probability(10 * np.log10([1, 1 / 2]))
    survival = compute_survival((0, 30, 1), (10, 50, 1), (25, 60, 1))
    assert survival == pytest.approx([one**15 * two**5, 0, 0])


def test_receiver_locks_again_while_a_missed_frame_continues():
    one = compute_byte_probability(0.0)
    survival = compute_survival((0, 26, 1), (20, 46, 1), (40, 66, 1))
    assert survival == pytest.approx([one**6, 0, one**6])


def test_strong_frame_survives_only_if_it_is_first():
    assert compute_survival((0, 30, 100), (5, 35, 1)) == pytest.approx([1, 0])
    assert compute_survival((5, 35, 100), (0, 30, 1)) == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("weak_count", "expected"), [(1, 1), (2, 0)])
def test_simultaneous_frame_needs_3_db_over_the_sum(order, weak_count, expected):
    signals = [(0, 30, 3), *[(0, 30, 1)] * weak_count][::order]
    assert compute_survival(*signals)[::order] == pytest.approx(
        [expected] + [0] * weak_count, abs=1e-4
    )
