"""The specification of one paper's reproduction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from motehelm.execution.batch_executor import RunRecord
from motehelm.results.summary import flatten_summary
from motehelm.scenario.resolution import ResolvedScenario

RecordsByVariant = dict[str, list[RunRecord]]  # each list is ordered by seed
Variants = dict[str, tuple[str, dict[str, Any]]]  # by name: a built-in scenario, and its overrides


class ResultTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Any]]
    label_column_count: int  # the leading columns, which contain strings

    def to_json(self) -> dict[str, Any]:
        """Return its entry in the summary's `tables`."""
        return {
            "title": self.title,
            "header": self.header,
            "rows": self.rows,
            "labels": self.label_column_count,
        }


class Paper(NamedTuple):
    citation: str
    default_seed_count: int
    variants: Variants
    table_names: tuple[str, ...]  # the tables needed from each run
    reduce_record: Callable[[RunRecord], RunRecord]  # applied as each run ends, to limit memory
    build_tables: Callable[[RecordsByVariant], list[ResultTable]]
    draw_figures: Callable[[RecordsByVariant, dict[str, ResolvedScenario]], dict[str, Figure]]


def collect_field(records: list[RunRecord], field_name: str) -> np.ndarray:
    """Return the summary field `field_name` of each record in which it is not None."""
    values = (dict(flatten_summary(record.summary)).get(field_name) for record in records)
    return np.array([value for value in values if value is not None], float)


def average_field(records: list[RunRecord], field_name: str) -> float | None:
    values = collect_field(records, field_name)
    return float(values.mean()) if len(values) else None
