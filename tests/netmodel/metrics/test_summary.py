def test_digest_depends_only_on_counters(make_harness):
    harnesses = make_harness(3), make_harness(3, seeds=[9], range_m=7), make_harness(3, loss=0.5)
    for harness in harnesses:
        harness.run_rounds(5)
    baseline, equivalent, lossy = (harness.network.compute_digest(0) for harness in harnesses)
    assert baseline == equivalent != lossy


def test_counters_and_round_index_exceed_32_bits(make_harness):
    harness = make_harness(2)
    harness.run_rounds(1)
    state = harness.network.get_state()
    harness.network.set_state({name: array.astype(int) * 2**32 for name, array in state.items()})
    harness.round_index = 2**40
    totals = harness.run_rounds(1)
    assert totals["delivered"] == totals["frames_sent"] == 2**33 + 2
    assert (
        harness.network.build_link_reader(0)(slice(0, 10**6))["delivered"].tolist()
        == [2**32 + 1] * 2
    )
