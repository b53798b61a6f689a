import math

import pytest

from netmodel.messages import BROADCAST


@pytest.mark.parametrize(
    ("kind", "direction", "dropped_links", "cause"),
    [
        ("partition", "both", {(1, 2), (2, 1)}, "partition"),
        ("partition", "in", {(2, 1)}, "partition"),
        ("partition", "out", {(1, 2)}, "partition"),
        ("loss", "both", {(0, 1), (1, 0), (1, 2), (2, 1)}, "fault_loss"),
        ("loss", "in", {(0, 1), (1, 0), (2, 1)}, "fault_loss"),
        ("loss", "out", {(0, 1), (1, 0), (1, 2)}, "fault_loss"),
        ("jam", "both", {(0, 1), (1, 0), (2, 1)}, "jam"),
    ],
)
def test_fault_drops_frames_on_selected_links(make_harness, kind, direction, dropped_links, cause):
    harness = make_harness(4)
    received = harness.deliver_pairs(
        harness.make_broadcasts(), faults=[harness.make_fault(kind, [0, 1], direction=direction)]
    )
    assert set(harness.deliver_pairs(harness.make_broadcasts())) - set(received) == dropped_links
    assert harness.run_rounds(0)["dropped"] == {cause: len(dropped_links)}


@pytest.mark.parametrize("kind", ["partition", "loss", "jam"])
def test_fault_on_relay_stops_flood(make_harness, kind):
    harness = make_harness(5, hops=4)
    assert harness.deliver_pairs([(0, BROADCAST, 0)], faults=[harness.make_fault(kind, [2])]) == [
        (0, 1)
    ]


def test_fault_drops_given_fraction_and_preserves_other_samples(make_harness):
    baseline, faulty = make_harness(1001, loss=0.3), make_harness(1001, loss=0.3)
    faults = [faulty.make_fault("loss", probability=0.25)]
    before, after = (
        baseline.deliver_pairs(baseline.make_broadcasts()),
        faulty.deliver_pairs(baseline.make_broadcasts(), faults=faults),
    )
    assert set(after) < set(before)
    assert len(after) / len(before) == pytest.approx(0.75, abs=0.04)


def test_delayed_delivery_keeps_exchange_and_precedes_newer_ones(make_harness):
    harness = make_harness(2)
    empty, old, new = (
        harness.encode_messages(messages) for messages in ([], [(0, 1, "old")], [(0, 1, "new")])
    )
    rounds = [
        harness.run_exchanges([empty, old], faults=[harness.make_fault("delay", rounds=2)]),
        harness.run_exchanges([empty, empty]),
        harness.run_exchanges([empty, new]),
    ]
    received = [harness.decode_inbox(inbox) for inboxes in rounds for inbox in inboxes]
    assert received == [[]] * 5 + [[(1, 0, 2, "old"), (1, 0, 0, "new")]]


def test_delayed_delivery_to_down_receiver_is_dropped(make_harness):
    harness = make_harness(2)
    harness.run_round([(0, 1, 0)], faults=[harness.make_fault("delay")])
    assert harness.run_rounds(1, [], down=[1])["dropped"] == {"receiver_down": 1}


def test_queued_deliveries_are_dropped_at_end_of_run(make_harness):
    harness = make_harness(2)
    totals = harness.run_rounds(10, faults=[harness.make_fault("delay", rounds=3)])
    assert (totals["delivered"], totals["dropped"]) == (14, {"run_ended": 6})


def test_duplicate_is_offered_and_delivered_twice(make_harness):
    harness = make_harness(2)
    faults = [harness.make_fault("duplicate", [1], direction="in")]
    assert harness.deliver_pairs(harness.make_broadcasts(), faults=faults) == [
        (0, 1),
        (0, 1),
        (1, 0),
    ]
    assert harness.run_rounds(0)["offered"] == 3


def test_corrupted_message_keeps_structure_or_is_dropped(make_harness):
    harness = make_harness(200)
    sent = {"v": [1.5, 3], "ok": True}
    faults = [harness.make_fault("corrupt")]
    received = [
        row[3]
        for _ in range(20)
        for row in harness.run_round(harness.make_broadcasts(sent), faults=faults)
    ]
    for value in received:
        assert value != sent
        assert list(value) == ["v", "ok"]
        assert [*map(type, value["v"]), type(value["ok"])] == [float, int, bool]
        assert math.isfinite(value["v"][0])
    assert 2000 < len(received) < 5000
    assert harness.run_rounds(0)["dropped"] == {"corrupt": 20 * 398 - len(received)}


def test_corruption_affects_only_selected_delivery(make_harness):
    harness = make_harness(3)
    for _ in range(20):
        received = harness.run_round(
            [(1, BROADCAST, 1.5)], faults=[harness.make_fault("corrupt", [0])]
        )
        assert received[-1] == (2, 1, 0, 1.5)
