from netmodel.messages import BROADCAST


def test_messages_arrive_in_send_order(make_harness):
    harness = make_harness(3)
    received = harness.run_round(
        [(0, BROADCAST, "a"), (0, 1, "b"), (0, BROADCAST, "c"), (2, 1, "d")]
    )
    assert received == [(1, 0, 0, "a"), (1, 0, 0, "b"), (1, 0, 0, "c"), (1, 2, 0, "d")]


def test_unicast_reaches_only_destination_or_is_out_of_range(make_harness):
    harness = make_harness(4)
    assert harness.deliver_pairs([(1, 2, 0), (1, 3, "far" * 30)]) == [(1, 2)]
    assert harness.run_rounds(0)["dropped"] == {"out_of_range": 1}
