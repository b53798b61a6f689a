import numpy as np
import pytest

from motehelm_core.errors import InputError
from netmodel.mac.contention import ASLEEP, LISTEN_CHANNELS
from netmodel.messages import ANY_SLOT, BROADCAST, SendOptions

CLIQUE = [(0.1 * mote,) for mote in range(4)]


def send_with_options(harness, messages, listen_channels=None, **columns):
    """Run one round, and return the (sender, receiver) of its deliveries."""
    options = SendOptions(**columns).fill_defaults(len(messages))
    if listen_channels is not None:
        harness.network.set_controls({LISTEN_CHANNELS: np.int8(listen_channels)})
    (inbox,) = harness.run_exchanges([harness.encode_messages(messages)._replace(options=options)])
    return sorted((sender, receiver) for receiver, sender, *_ in harness.decode_inbox(inbox))


@pytest.mark.parametrize("hardware", ["mica2", "telosb"])
@pytest.mark.parametrize(("sender_count", "slot_count"), [(2, 2), (10, 10), (30, 10), (10, 40)])
def test_slotted_aloha_matches_formula(make_harness, hardware, sender_count, slot_count):
    points = [(0.1 * mote,) for mote in range(sender_count + 1)]
    harness = make_harness(points, contention="slotted", slots=slot_count, hardware=hardware)
    to_sink = [(mote, 0, 0) for mote in range(1, sender_count + 1)]
    totals = harness.run_rounds(10_000 // sender_count, to_sink)
    expected = (1 - 1 / slot_count) ** (sender_count - 1)
    assert totals["delivered"] / totals["offered"] == pytest.approx(expected, abs=0.015)
    assert totals["dropped"].keys() == {"collision"}


def test_frames_collide_only_in_the_same_slot(make_harness):
    harness = make_harness(CLIQUE, contention="slotted", slots=4)
    assert send_with_options(harness, [(1, 0, 0), (2, 0, 0), (3, 0, 0)], slot=[3, 0, 3]) == [(2, 0)]


def test_retry_repeats_the_chosen_slot(make_harness):
    harness = make_harness(CLIQUE, contention="slotted", slots=4, retries=3)
    assert send_with_options(harness, [(1, 0, 0), (2, 0, 0)], slot=[1, 1]) == []
    assert harness.run_rounds(0)["frames_sent"] == 8


def test_channels_do_not_interfere(make_harness):
    harness = make_harness(CLIQUE, contention="slotted", slots=1, channels=2, retries=1)
    messages = [(0, 1, 0), (2, 3, 0)]
    pairs = send_with_options(harness, messages, [[0], [0], [0], [1]], channel=[0, 1])
    assert pairs == [(0, 1), (2, 3)]
    assert harness.run_rounds(0)["frames_sent"] == 4  # each is acknowledged at its first attempt


def test_receiver_hears_only_its_slots_and_channel(make_harness):
    harness = make_harness(CLIQUE, contention="slotted", slots=2, channels=2)
    listen_channels = [[0, 0], [ASLEEP, 0], [0, ASLEEP], [0, 1]]
    assert send_with_options(harness, [(0, BROADCAST, 0)], listen_channels, slot=1) == [(0, 1)]
    assert harness.run_rounds(0)["dropped"] == {"receiver_asleep": 2}
    listen_s = harness.network.build_mote_table()["listen_s"]
    assert listen_s[2:] == pytest.approx([3.90625 / 2, 3.90625], abs=1e-5)


def test_each_frame_takes_a_free_slot_or_is_dropped(make_harness):
    harness = make_harness(2, contention="slotted", slots=3)
    assert len(send_with_options(harness, [(0, 1, 0)] * 4, slot=[ANY_SLOT] * 3 + [1])) == 3
    assert harness.run_rounds(0)["dropped"] == {"airtime": 1}


def test_fragments_take_the_following_slots(make_harness):
    harness = make_harness(CLIQUE, contention="slotted", slots=4)
    messages = [(1, 0, "x" * 40), (2, 0, 0), (3, 0, 0)]
    assert send_with_options(harness, messages, slot=[3, 0, 1]) == [(3, 0)]


@pytest.mark.parametrize(("interferer_m", "expected"), [(3, [(1, 0)]), (2.2, [])])
def test_stronger_frame_captures_the_slot(make_harness, interferer_m, expected):
    settings = {"model": "shadowing", "shadowing_db": 0, "hardware": "telosb"}
    harness = make_harness(
        [(0,), (2,), (-interferer_m,)], contention="slotted", slots=1, **settings
    )
    assert send_with_options(harness, [(1, 0, 0), (2, 0, 0)]) == expected  # 5.3 dB and 1.2 dB
    assert send_with_options(harness, [(1, 0, 0), (2, 0, 0)], power_dbm=[-10, 0]) == [(2, 0)]


def test_slot_must_hold_the_longest_frame(make_harness):
    harness = make_harness(2, contention="slotted", slots=198)
    assert len(send_with_options(harness, [(0, 1, "x" * 28)] * 198)) == 198
    with pytest.raises(InputError, match=r"slots = 199 is too many: .* 19.7 ms, and 198 fit"):
        make_harness(2, contention="slotted", slots=199)
