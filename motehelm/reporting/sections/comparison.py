"""The table of one metric of a sweep, and the data with which the page changes its baseline."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from motehelm.reporting.content import MAX_TABLE_CELLS, Table
from motehelm.reporting.field_labels import get_field_label
from motehelm.results import intervals
from motehelm.results.formatting import (
    COMPARISON_HEADER,
    compute_decimal_count,
    format_comparison_rows,
    format_setting,
)
from motehelm.results.statistics import Row

MAX_EMBEDDED_VALUES = 100_000  # of one metric
_MAX_EXACT_INTERVALS = 3000


def format_variant(settings: Row) -> str:
    return ", ".join(map(format_setting, settings.values())) or "all runs"


def describe_significance(entry: Row) -> str:
    """The direction of the difference if its interval excludes 0, and otherwise an empty string."""
    low, high = entry.get("difference_interval") or (0, 0)
    return "higher" if low > 0 else "lower" if high < 0 else ""


def build_comparison_table(
    entries: Sequence[Row], runs: pa.Table, difference_chart_name: str | None
) -> Table:
    """`entries` has the comparison entry of one metric for each variant."""
    keys = list(entries[0]["settings"])
    rows = [
        [*cells, describe_significance(entry), rank]
        for entry, cells, rank in zip(
            entries, format_comparison_rows(entries), _mark_extremes(entries), strict=True
        )
    ]
    header = [*keys, *COMPARISON_HEADER, "significant", "rank"]
    title = f"{entries[0]['metric']}: values"
    if len(entries) == 1:
        return Table(title, "", header[:-4], [rows[0][:-4]], len(keys))
    caption = (
        "Differences are from the baseline row, paired by seed. One is significant if its interval "
        "excludes 0; there is no correction for multiple comparisons."
    )
    if not entries[0]["runs"]:
        baseline = next(entry for entry in entries if entry["baseline"])
        caption += (
            " The first variant has no value, so this metric's baseline starts as "
            f"{format_variant(baseline['settings'])}."
        )
    comparison = _build_baseline_data(entries[: MAX_TABLE_CELLS // len(header)], runs)
    if comparison is None:
        caption += " For another baseline, use motehelm compare: this sweep is too large."
    else:
        caption += " Select any row as the baseline."
        comparison |= {
            "decimalCount": compute_decimal_count(entries),
            "chartName": difference_chart_name,
            "keyCount": len(keys),
            "intervalLabel": intervals.INTERVAL_LABEL,
        }
    return Table(title, caption, header, rows, len(keys), comparison)


def _mark_extremes(entries: Sequence[Row]) -> list[str]:
    """A mark for the best mean or, if the metric has no known direction, for both extremes."""
    means = [entry["mean"] for entry in entries if entry["mean"] is not None]
    extremes = {"highest": max(means), "lowest": min(means)}
    marks = {mean: name for name, mean in extremes.items()}
    if best := get_field_label(entries[0]["metric"]).best:
        marks = {extremes[best]: "best"}
    has_spread = extremes["highest"] > extremes["lowest"]
    return [marks.get(entry["mean"], "") if has_spread else "" for entry in entries]


def _build_baseline_data(entries: Sequence[Row], runs: pa.Table) -> dict[str, Any] | None:
    """Each run's value, and the quantiles that comparison.js needs. None if they are too many."""
    seeds, seed_indices = np.unique(runs["seed"].to_numpy(), return_inverse=True)
    variant_indices = runs["variant"].to_numpy()
    is_listed = variant_indices < len(entries)
    if len(entries) * len(seeds) > MAX_EMBEDDED_VALUES:
        return None

    def read_matrix(column: str) -> np.ndarray:
        """Of shape (variants, seeds), with NaN for a missing value."""
        matrix = np.full((len(entries), len(seeds)), np.nan)
        values = _read_numbers(runs[column])
        matrix[variant_indices[is_listed], seed_indices[is_listed]] = values[is_listed]
        return matrix

    values = read_matrix(entries[0]["metric"])
    masks = np.unique(~np.isnan(values), axis=0).astype(float)
    pair_counts = [count for count in np.unique(masks @ masks.T).astype(int).tolist() if count]
    method = next((entry["method"] for entry in entries if entry["runs"]), None)
    data: dict[str, Any] = {
        "method": method,
        "values": values,
        "seedCount": len(seeds),
        "variantLabels": [format_variant(entry["settings"]) for entry in entries],
        "runCounts": [[entry["runs"], entry["missing"]] for entry in entries],
        "baselineIndex": next((i for i, entry in enumerate(entries) if entry["baseline"]), None),
    }
    if method == "clopper-pearson":
        if sum(pair_counts) > _MAX_EXACT_INTERVALS:
            return None
        return data | {
            "exactIntervals": {count: _list_exact_intervals(count) for count in pair_counts}
        }
    data["tScores"] = {
        count: intervals.get_t_score(count - 1) for count in pair_counts if count > 1
    }
    if method == "korn-graubard":
        data |= {
            "episodeCounts": read_matrix("control.eval_episodes"),
            "zScore": intervals.get_z_score(),
        }
    return data


def _read_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """NaN for a null. A column of mixed types is stored as JSON strings."""
    values = column.to_pylist()
    if pa.types.is_string(column.type):
        values = [_parse_number(text) for text in values]
    return np.array(values, float)


def _parse_number(text: str | None) -> float | None:
    try:
        return float({"true": "1", "false": "0", None: "nan"}.get(text, str(text)))
    except ValueError:
        return None


@cache
def _list_exact_intervals(trial_count: int) -> list[intervals.Interval]:
    """By the number of successes."""
    return [
        intervals.compute_exact_interval(count / trial_count, trial_count)
        for count in range(trial_count + 1)
    ]
