"""`field`, compared with a SimPy model that has no learning, encoding, loss or energy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import simpy
from scipy.spatial import KDTree

from actors.worlds.layouts import build_lattice
from benchmarks.measurement import Measurement, measure_duration_s, measure_medians, run_scenario

SPACING_M, RANGE_M = 4.0, 6.0
MOTEHELM_MOTE_ROUNDS = 30_000_000
SIMPY_MOTE_ROUNDS = 2_000_000
RADIO_OVERRIDES = {
    "shadowing": {"network.model": "shadowing"},
    "Cooja's disc": {"network.rx_success": 0.5},
    "burst loss": {"network.burst_enter": 0.01},
    "CSMA": {"network.contention": "csma"},
}


def measure_motehelm_rate(
    mote_count: int, overrides: dict[str, Any] | None = None, **options: Any
) -> float:
    size_overrides = {
        "motes.count": mote_count,
        "motes.rounds": MOTEHELM_MOTE_ROUNDS // mote_count,
        "motes.greedy_rounds": 2,
    }
    summary = run_scenario("field", size_overrides | (overrides or {}), **options)
    return summary["motes"]["mote_rounds_per_s"]


class _SimpyNode:
    """One broadcast per round, delivered by a function call, which is SimPy's cheapest method."""

    def __init__(self) -> None:
        self.neighbours: list[_SimpyNode] = []
        self.last_value = 0.0

    def receive_value(self, value: float) -> None:
        self.last_value = value

    def run(self, environment: simpy.Environment) -> Iterator[Any]:
        while True:
            for neighbour in self.neighbours:
                neighbour.receive_value(1.0)
            yield environment.timeout(1)


def measure_simpy_rate(mote_count: int) -> float:
    environment, nodes = simpy.Environment(), [_SimpyNode() for _ in range(mote_count)]
    for first_index, second_index in sorted(
        KDTree(build_lattice(mote_count, SPACING_M).layout.positions_m).query_pairs(RANGE_M)
    ):
        nodes[first_index].neighbours.append(nodes[second_index])
        nodes[second_index].neighbours.append(nodes[first_index])
    for node in nodes:
        environment.process(node.run(environment))
    environment.run(1)
    round_count = SIMPY_MOTE_ROUNDS // mote_count
    return mote_count * round_count / measure_duration_s(partial(environment.run, 1 + round_count))


def benchmark_field() -> Iterator[Measurement]:
    for mote_count in (1000, 10_000, 100_000):
        packed_rate, inline_rate, simpy_rate = measure_medians(
            partial(measure_motehelm_rate, mote_count),
            partial(measure_motehelm_rate, mote_count, placement="inline"),
            partial(measure_simpy_rate, mote_count),
        )
        workload = f"field, {mote_count:,} motes"
        packed_target = "5×" if mote_count > 1000 else ""
        yield Measurement(
            f"{workload}, packed", "mote-rounds/s", packed_rate, "SimPy", simpy_rate, packed_target
        )
        yield Measurement(
            f"{workload}, inline", "mote-rounds/s", inline_rate, "SimPy", simpy_rate, "5×"
        )


def benchmark_radio_models() -> Iterator[Measurement]:
    disc_rate, *rates = measure_medians(
        *(
            partial(measure_motehelm_rate, 100_000, overrides)
            for overrides in [{}, *RADIO_OVERRIDES.values()]
        )
    )
    for name, rate in zip(RADIO_OVERRIDES, rates, strict=True):
        yield Measurement(
            f"100,000 motes, {name}", "mote-rounds/s", rate, "disc model", disc_rate, "0.33×"
        )
