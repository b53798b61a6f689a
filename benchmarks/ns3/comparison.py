"""CSMA-CA compared with ns-3: delivery in each case, and speed on one core.

`python -m benchmarks.ns3.comparison` records ns-3's results for the tests.
"""

import json
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measurement import Measurement, measure_medians, run_scenario
from benchmarks.ns3.cases import (
    CASES,
    REFERENCE_FILE,
    Case,
    Ratios,
    build_broadcast_case,
    build_lattice_positions,
    run_motehelm,
)
from benchmarks.ns3.peer import build_peer, run_peer

FRAME_COUNT = 20_000  # of each case
DVF_MESSAGE_BYTES = 5


def measure_ns3_ratios(program: Path, case: Case, frame_count: int) -> Ratios:
    round_count = case.count_rounds(frame_count)
    return Ratios.from_counts(case, round_count, run_peer(program, case, round_count))


def benchmark_delivery(frame_count: int = FRAME_COUNT) -> Iterator[Measurement]:
    with build_peer() as program:
        for name, case in CASES.items():
            expected = measure_ns3_ratios(program, case, frame_count).delivered
            actual = run_motehelm(case, case.count_rounds(frame_count)).delivered
            yield Measurement(name, "delivered", actual, "ns-3", expected, "within 0.02")


def measure_motehelm_rate(case: Case, round_count: int) -> float:
    """Return the mote-rounds per CPU second of a whole run of `field`, including its set-up."""
    mote_count = len(case.positions_m)
    overrides = {
        "motes.count": mote_count,
        "motes.rounds": round_count,
        "motes.greedy_rounds": 2,
        "network.hardware": "telosb",
        "network.contention": "csma",
        "network.backoff_s": case.backoff_s,
    }
    start_s = time.process_time()
    run_scenario("field", overrides, placement="inline")
    return mote_count * round_count / (time.process_time() - start_s)


def measure_ns3_rate(program: Path, case: Case, round_count: int) -> float:
    """Return the node-rounds per CPU second, excluding the set-up."""
    return len(case.positions_m) * round_count / run_peer(program, case, round_count)["cpu_s"]


def benchmark_speed(mote_count: int = 1000, round_count: int = 10_000) -> Iterator[Measurement]:
    case = build_broadcast_case(
        build_lattice_positions(mote_count), payload_bytes=DVF_MESSAGE_BYTES
    )
    measure_motehelm_rate(case, 1)  # loads the kernels
    with build_peer() as program:
        rate, ns3_rate = measure_medians(
            partial(measure_motehelm_rate, case, round_count),
            partial(measure_ns3_rate, program, case, round_count // 100),
        )
    workload = f"field, {mote_count:,} motes, CSMA-CA"
    yield Measurement(workload, "mote-rounds per CPU second", rate, "ns-3", ns3_rate, "50×")


def record_reference() -> None:
    with build_peer() as program:
        results = {
            name: measure_ns3_ratios(program, case, FRAME_COUNT) for name, case in CASES.items()
        }
    reference = {
        name: {field: round(value, 4) for field, value in ratios._asdict().items()}
        for name, ratios in results.items()
    }
    lines = (f"{json.dumps(name)}: {json.dumps(ratios)}" for name, ratios in reference.items())
    REFERENCE_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record_reference()
