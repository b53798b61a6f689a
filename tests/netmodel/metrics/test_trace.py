def test_trace_row_has_replica_time_endpoints_size_and_status(make_harness):
    harness = make_harness(3, seeds=(0, 1), trace=True)
    harness.round_index = 7
    harness.run_exchanges([harness.encode_messages([]), harness.encode_messages([(3, 5, 1.5)])])
    row = {name: column.item() for name, column in harness.network.drain_trace().items()}
    assert row == dict(
        replica=1, round=7, exchange=1, sender=0, receiver=2, bytes=9, fate="out_of_range"
    )
