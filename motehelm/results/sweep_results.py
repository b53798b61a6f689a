"""A sweep's plan, and the summary and tables of the runs in its run log."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from motehelm.results import curves
from motehelm.results.statistics import analyse_sweep, fill_missing_counters
from motehelm.storage.manifest import DIRECTORY_FORMAT, Manifest
from motehelm.storage.sweep_table import (
    Row,
    RunLog,
    build_arrow_table,
    write_record_batches,
    write_run_table,
)
from motehelm_core.digest import compute_digest


class SweepPlan(NamedTuple):
    """The part of a sweep's manifest that defines its runs and its comparison."""

    first_seed: int
    seed_count: int
    variant_labels: list[Row]  # each variant's values of the varied keys
    metrics: list[str]

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> SweepPlan:
        return cls(manifest["seed"], manifest["seeds"], manifest["variants"], manifest["metrics"])

    def to_manifest(self) -> Manifest:
        return {
            "seed": self.first_seed,
            "seeds": self.seed_count,
            "variants": self.variant_labels,
            "metrics": self.metrics,
        }

    @property
    def run_count(self) -> int:
        return self.seed_count * len(self.variant_labels)


class SweepResults:
    """The runs that `run_log` has now, in the order of variant and then seed."""

    def __init__(self, plan: SweepPlan, run_log: RunLog) -> None:
        self._plan, self._run_log = plan, run_log
        self._keys = sorted(run_log.rows)
        self.rows = fill_missing_counters([run_log.rows[key] for key in self._keys])

    def build_summary(self) -> dict[str, Any]:
        plan, rows = self._plan, self.rows
        labels = plan.variant_labels
        return {
            "format": DIRECTORY_FORMAT,
            "digest": compute_digest(*(row.get("digest", "failed") for row in rows)),
            "runs": len(rows),
            "seed": plan.first_seed,
            "seeds": plan.seed_count,
            "failed": [
                {"settings": labels[row["variant"]], "seed": row["seed"], "error": row["error"]}
                for row in rows
                if row["error"]
            ],
            **analyse_sweep(rows, labels, plan.metrics),
        }

    @cached_property
    def table_names(self) -> list[str]:
        return ["runs", "curves", "mean_curves"] if self._run_log.has_curves else ["runs"]

    def build_table(self, name: str) -> pa.Table:
        return (
            build_arrow_table(self.rows) if name == "runs" else self._stream_table(name).read_all()
        )

    def write_tables(self, directory: Path) -> None:
        write_run_table(directory, self.rows)
        for name in self.table_names[1:]:
            write_record_batches(directory / f"{name}.parquet", self._stream_table(name))

    def _stream_table(self, name: str) -> pa.RecordBatchReader:
        """The curves stay on disk, because they are larger than all the summaries."""
        if name == "curves":
            batches = (curves.build_curve_rows(*item) for item in self._read_curves())
            return pa.RecordBatchReader.from_batches(curves.CURVE_SCHEMA, batches)
        return pa.RecordBatchReader.from_batches(curves.MEAN_CURVE_SCHEMA, self._average_curves())

    def _read_curves(self) -> Iterator[tuple[int, int, str, curves.Curve]]:
        """Yield the variant, the seed, the name and the values of each curve."""
        for key, encoded_curves in self._run_log.read_curves(self._keys):
            for name, curve in curves.decode_curves(encoded_curves).items():
                yield *key, name, curve

    def _average_curves(self) -> Iterator[pa.RecordBatch]:
        for variant, items in groupby(self._read_curves(), lambda item: item[0]):
            means: dict[str, curves.MeanCurve] = {}
            for _, _, name, curve in items:
                if name not in means:
                    means[name] = curves.MeanCurve(curve)
                means[name].add_curve(curve)
            yield from (means[name].build_rows(variant, name) for name in sorted(means))
