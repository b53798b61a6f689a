import numpy as np
import pytest

from netmodel.mac.duty_cycle import SLEEP_FRACTION
from netmodel.messages import BROADCAST

STAR = [(0, 0), (1, 0), (0, 1), (-1, 0)]


def set_duty_cycles(harness, fractions):
    harness.network.set_controls({SLEEP_FRACTION: 1 - np.array(fractions, float)})


def test_delivery_and_listening_follow_each_receivers_duty_cycle(make_harness):
    harness = make_harness(STAR)
    set_duty_cycles(harness, [0, 0, 0.3, 1])
    totals = harness.run_rounds(2000, [(0, BROADCAST, bytes(60))])  # three fragments
    motes = harness.network.build_mote_table(0)
    assert motes["delivered"] / 2000 == pytest.approx([0, 0, 0.3, 1], abs=0.03)
    assert totals["dropped"] == {"receiver_asleep": 3 * 2000 - totals["delivered"]}
    receiver_on_s = motes["listen_s"] + motes["receive_s"]
    assert receiver_on_s / (2000 * 3.90625) == pytest.approx([0, 0, 0.3, 1], abs=1e-6)
    assert motes["radio_j"][:2] == pytest.approx(
        [motes["transmit_s"][0] * 8.47 * 3e-3, 0], abs=1e-4
    )


@pytest.mark.parametrize("contention", ["none", "csma", "slotted"])
def test_sleeping_sender_receives_acknowledgements_and_retries_find_the_receiver(
    make_harness, contention
):
    harness = make_harness(2, retries=1, contention=contention)
    set_duty_cycles(harness, [0, 0.5])
    totals = harness.run_rounds(2000, [(0, 1, 7)])
    assert totals["delivered"] / 2000 == pytest.approx(0.75, abs=0.03)
    assert harness.get_delivery_ratios()[1, 0] == 1


def test_full_duty_cycle_changes_no_digest(make_harness):
    digests = []
    for fractions in (None, [1, 1], [1, 0.999999]):
        harness = make_harness(2)
        if fractions:
            set_duty_cycles(harness, fractions)
        harness.run_rounds(5)
        digests.append(harness.network.compute_digest(0))
    assert digests[0] == digests[1] != digests[2]


def test_low_power_listening_adds_airtime_to_the_idle_listening(make_harness):
    harness = make_harness(2, listen_s=0.01)
    assert harness.run_rounds(10)["dropped"] == {}
    motes = harness.network.build_mote_table(0)
    assert motes["listen_s"] == pytest.approx([0.1, 0.1], abs=1e-5)
    expected_j = motes["bytes_j"] + 0.1 * 7.03 * 3e-3
    assert motes["radio_j"] == pytest.approx(expected_j, rel=1e-4)
