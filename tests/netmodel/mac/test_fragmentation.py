import pytest

from netmodel.messages import BROADCAST


@pytest.mark.parametrize(("size", "frame_count"), [(29, 1), (30, 2), (52, 2), (53, 3), (6630, 255)])
def test_fragment_count_and_header_bytes(make_harness, size, frame_count):
    totals = make_harness(2, hardware="micaz").run_rounds(1, [(0, BROADCAST, bytes(size))])
    assert (totals["frames_sent"], totals["offered"], totals["delivered"]) == (frame_count, 1, 1)
    assert totals["bytes_sent"] == size + frame_count * (17 if frame_count == 1 else 17 + 3)


def test_message_requires_all_fragments(make_harness):
    totals = make_harness(101, loss=0.2).run_rounds(
        100, [(mote, BROADCAST, bytes(70)) for mote in range(101)]
    )
    assert totals["delivered"] / totals["offered"] == pytest.approx(0.8**3, abs=0.012)


@pytest.mark.parametrize(("hops", "max_size"), [(1, 6630), (2, 6624)])
def test_oversized_message_is_rejected(make_harness, hops, max_size):
    with pytest.raises(ValueError, match=f"at most {max_size}"):
        make_harness(2, hops=hops).run_round([(0, BROADCAST, bytes(max_size + 1))])
