"""The result of `compare`."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from motehelm.results.formatting import describe_metric_caveats
from motehelm.results.intervals import INTERVAL_LABEL
from motehelm.results.result_types import Result, flatten_comparison_entry, group_by_metric
from motehelm.storage.sweep_table import build_arrow_table


class Comparison(Result):
    """Its table `comparison` has a row for each metric and variant. It has no directory."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._rows = [flatten_comparison_entry(entry) for entry in summary["comparison"]]
        super().__init__(None, summary, {"comparison": self._build_table})

    def _build_table(self) -> pa.Table:
        return build_arrow_table(self._rows)

    def table(self, name: str = "comparison", columns: Sequence[str] | None = None) -> pa.Table:
        return super().table(name, columns)

    def _build_notebook_rows(self) -> list[dict[str, Any]]:
        return self._rows

    def _build_notebook_notes(self) -> list[str]:
        notes = [f"low and high bound a {INTERVAL_LABEL}.", *self["notes"]]
        for entries in group_by_metric(self["comparison"]).values():
            notes += describe_metric_caveats(entries)
        return notes
