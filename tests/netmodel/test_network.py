import io
import json
from collections import Counter

import numpy as np
import pytest

from netmodel.messages import BROADCAST

GRID = [(4.0 * x, 4.0 * y) for x in range(4) for y in range(3)]
SETTINGS_CASES = [
    {"loss": 0.3},
    {"rx_success": 0.3, "tx_success": 0.9, "burst_enter": 0.1, "battery_j": 1.5},
    {"model": "shadowing", "contention": "csma", "retries": 2, "wake_s": 0.3},
    {"hops": 3, "loss": 0.2, "contention": "aloha", "interference_range_m": 9},
]


def run_random_traffic(harness, round_count):
    """Return what each replica receives under every link fault, with seed-dependent traffic."""
    faults = [
        harness.make_fault("partition", [0, 1], direction="out"),
        harness.make_fault("delay", probability=0.2, rounds=3),
        harness.make_fault("jam", [5], probability=0.5),
        *(harness.make_fault(kind, probability=0.1) for kind in ("loss", "duplicate", "corrupt")),
    ]
    count, received = harness.motes_per_replica, [[] for _ in harness.seeds]
    for _ in range(round_count):
        messages, down = [], []
        for replica, seed in enumerate(harness.seeds):
            rng, offset = np.random.default_rng([seed, harness.round_index]), replica * count
            down.append(offset + rng.integers(count))
            for sender in np.sort(rng.integers(count, size=rng.integers(12))):
                destination = BROADCAST if rng.random() < 0.5 else offset + rng.integers(count)
                messages.append((offset + sender, destination, [0.5] * rng.integers(1, 5)))
        for inbox in harness.run_exchanges(
            [harness.encode_messages(messages)] * 2, down, faults, update_count=1
        ):
            for receiver, sender, *rest in harness.decode_inbox(inbox):
                received[receiver // count].append((receiver % count, sender % count, *rest))
    return received


def collect_results(network, replica=0):
    network.finish_run()
    tables = network.build_mote_table(replica), network.build_link_reader(replica)(slice(0, 10**6))
    columns = [column.tolist() for table in tables for column in table.values()]
    return json.dumps(network.compute_totals(replica)), network.compute_digest(replica), columns


@pytest.mark.parametrize("options", SETTINGS_CASES)
def test_replica_equals_single_seed_run(make_harness, options):
    batched = make_harness(GRID, seeds=(7, 8, 9), **options)
    received = run_random_traffic(batched, 20)
    for replica, seed in enumerate(batched.seeds):
        single = make_harness(GRID, seeds=[seed], **options)
        assert run_random_traffic(single, 20) == [received[replica]]
        assert collect_results(single.network) == collect_results(batched.network, replica)
    assert len({batched.network.compute_digest(replica) for replica in range(3)}) == 3


@pytest.mark.parametrize("options", SETTINGS_CASES)
def test_restored_state_resumes_exactly(make_harness, options):
    first, second = (
        make_harness(GRID, seeds=(1, 2), **options),
        make_harness(GRID, seeds=(1, 2), **options),
    )
    run_random_traffic(first, 8)
    file = io.BytesIO()
    np.savez(file, **first.network.get_state())
    state = dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    expected = run_random_traffic(first, 12), collect_results(first.network, 1)
    for harness in (second, first):
        harness.network.set_state(state)
        harness.round_index = 8
        assert (run_random_traffic(harness, 12), collect_results(harness.network, 1)) == expected


def test_state_with_wrong_shape_is_rejected(make_harness):
    small = make_harness(2)
    small.run_rounds(1)
    with pytest.raises(ValueError, match=r"has shape \(2,\), expected \(3,\)"):
        make_harness(3).network.set_state(small.network.get_state())


def test_repeatedly_reset_network_equals_new_network(make_harness):
    reused = make_harness(GRID, **SETTINGS_CASES[1])
    initial_state = reused.network.get_state()
    for seed in range(1000):
        reused.network.set_state(initial_state)
        reused.network.set_seeds([seed])
        reused.round_index = 0
        totals = reused.run_rounds(15 if seed % 333 == 0 else 1)
    assert totals == make_harness(GRID, seeds=[999], **SETTINGS_CASES[1]).run_rounds(15)


def test_streams_of_adjacent_seeds_and_motes_are_independent(make_harness):
    harness = make_harness(200, seeds=(5, 6), loss=0.5)
    received = set(harness.deliver_pairs(harness.make_broadcasts()))
    is_equal = [
        ((mote + 1, mote + 2) in received) == ((200 + mote, 201 + mote) in received)
        for mote in range(198)
    ]
    assert 0.35 < np.mean(is_equal) < 0.65


def test_samples_differ_by_frame_and_exchange(make_harness):
    harness = make_harness(2, loss=0.5)
    batch = harness.encode_messages([(0, 1, number) for number in range(100)])
    first, second = harness.run_exchanges([batch, batch])
    assert 30 < len(first.link_index) < 70
    assert first.message_index.tolist() != second.message_index.tolist()


def test_state_size_is_bounded(make_harness):
    harness = make_harness(GRID, loss=0.1)
    faults = [harness.make_fault("delay", probability=0.5, rounds=4)]
    sizes = []
    for _ in range(400):
        harness.run_round(harness.make_broadcasts(), faults=faults)
        sizes.append(sum(array.nbytes for array in harness.network.get_state().values()))
    assert max(sizes[200:]) < 1.2 * max(sizes[:20])
    assert len(harness.network.drain_trace()["fate"]) == 0


def test_finish_run_detects_unaccounted_delivery(make_harness):
    harness = make_harness(2)
    harness.run_rounds(1)
    harness.network.get_state()["delivered"][0] -= 1  # a view of the counter
    with pytest.raises(RuntimeError, match="were offered"):
        harness.network.finish_run()


@pytest.mark.parametrize("options", SETTINGS_CASES)
def test_trace_records_every_delivery_without_changing_results(make_harness, options):
    traced, baseline = (
        make_harness(GRID, seeds=(1, 2), trace=trace, **options) for trace in (True, False)
    )
    assert run_random_traffic(traced, 10) == run_random_traffic(baseline, 10)
    assert collect_results(traced.network, 1) == collect_results(baseline.network, 1)
    trace, totals = traced.network.drain_trace(), traced.network.compute_totals(1)
    status_counts = Counter(trace["fate"][trace["replica"] == 1].tolist())
    assert status_counts == Counter(delivered=totals["delivered"], **totals["dropped"])
    assert len(traced.network.drain_trace()["fate"]) == 0


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([(1, 0, 0), (0, 1, 0)], "ascending order"),
        ([(4, BROADCAST, 0)], "valid mote indices"),
        ([(0, 2, 0)], "sender's replica"),
        ([(0, -2, 0)], "sender's replica"),
        ([(0, 1, b"")], "at least 1"),
    ],
)
def test_malformed_batch_is_rejected(make_harness, messages, message):
    with pytest.raises(ValueError, match=message):
        make_harness(2, seeds=(0, 1)).run_round(messages)
