"""The size of a report, and the time that `motehelm report` takes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import motehelm
from benchmarks.commands import measure_median_duration_s
from benchmarks.measurement import REPEAT_COUNT, Measurement


def benchmark_reports(mote_count: int = 100_000, values_per_key: int = 20) -> Iterator[Measurement]:
    """The median excludes a first report's bundling of the chart library, which is then cached."""
    with tempfile.TemporaryDirectory() as directory:
        field_settings = {"motes.count": mote_count, "motes.rounds": 100, "motes.greedy_rounds": 2}
        field = motehelm.run(
            "field", set=field_settings, placement="inline", out=Path(directory, "field")
        )
        sweep = motehelm.sweep(
            "room",
            seeds=3,
            vary={
                "network.loss": [index / values_per_key for index in range(values_per_key)],
                "world.gain": range(1, values_per_key + 1),
            },
            set={"motes.rounds": 100, "motes.greedy_rounds": 2},
            placement="inline",
            out=Path(directory, "sweep"),
        )
        for workload, result in (
            (f"report of {mote_count:,} motes, 100 rounds", field),
            (f"report of {values_per_key**2:,} variants × 3 seeds", sweep),
        ):
            duration_s = measure_median_duration_s(f"report {result.folder}", REPEAT_COUNT)
            yield Measurement(f"{workload}: time", "s", duration_s)
            size_mb = (result.folder / "report.html").stat().st_size / 1e6
            yield Measurement(f"{workload}: page", "MB", size_mb)
