"""A user's `ArrayLearner` in plain NumPy, compared with built-in DVF."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measurement import Measurement, measure_medians
from benchmarks.motes import measure_motehelm_rate

EXAMPLE_LEARNER = f"{Path(__file__).parents[1]}/examples/array_dvf.py:ArrayDvf"


def benchmark_array_learner(mote_count: int = 100_000) -> Iterator[Measurement]:
    example_rate, dvf_rate = measure_medians(
        *(
            partial(measure_motehelm_rate, mote_count, {"motes.learner": name}, placement="inline")
            for name in (EXAMPLE_LEARNER, "dvf")
        )
    )
    workload = f"field, {mote_count:,} motes, inline, array_dvf.py"
    yield Measurement(workload, "mote-rounds/s", example_rate, "dvf", dvf_rate, "0.33×")
