"""Compare the variants of a sweep: means with confidence intervals, and differences paired by seed."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from motehelm.results import intervals
from motehelm_core.errors import suggest_choice

Row = dict[str, Any]

DEFAULT_METRICS = (
    "motes.greedy_reward",
    "motes.optimum_share",
    "motes.optimal",
    "network.energy_j.bytes",
    "control.success_rate",
    "control.mean_actions",
    "control.time_on_target",
    "control.mean_reward",
    "control.mean_travel_time_s",
)
_TRAFFIC_METRICS = (  # they replace DEFAULT_METRICS in the traffic world
    "traffic.delivery_ratio",
    "traffic.latency_rounds.mean",
    "traffic.first_empty_rounds",
    "traffic.routable_delivery_ratio",
)
COUNTER_PREFIX = "counters."
_MAX_DEFAULT_CUSTOM_METRICS = 8
_SUCCESS_RATE = "control.success_rate"
_TIMING_SUFFIXES = (".mote_rounds_per_s", ".walker_steps_per_s", ".lead_share")


def analyse_sweep(rows: Sequence[Row], labels: Sequence[Row], metrics: Sequence[str]) -> Row:
    """The statistical fields of a sweep's summary.

    `rows` has one row for each run, `labels` the varied settings of each variant, and `metrics`
    the requested fields. If no requested field exists, the default metrics are compared.
    """
    variants: list[list[Row]] = [[] for _ in labels]
    for row in rows:
        variants[row["variant"]].append(row)
    selected, unknown_metrics = select_metrics(rows, metrics)
    return {
        "confidence": intervals.CONFIDENCE,
        "unknown_metrics": unknown_metrics,
        "no_effect": _find_keys_without_effect(variants, labels),
        "comparison": compare_variants(variants, labels, selected),
    }


def select_metrics(rows: Sequence[Row], metrics: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The fields to compare, and a suggestion for each of `metrics` that no row has."""
    numeric_fields, non_null_fields = set[str](), set[str]()
    for row in rows:
        numeric_fields.update(name for name, value in row.items() if _is_number(value))
        non_null_fields.update(name for name, value in row.items() if value is not None)
    null_fields = {name for row in rows for name in row} - non_null_fields - {"error"}
    known_fields = numeric_fields | null_fields
    unknown_metrics = {
        name: suggest_choice(name, sorted(known_fields))
        for name in metrics
        if name not in known_fields
    }
    selected = [name for name in dict.fromkeys(metrics) if name in known_fields]
    return selected or list_default_metrics(numeric_fields), unknown_metrics


def list_default_metrics(numeric_fields: Collection[str]) -> list[str]:
    """The main built-in fields, then the first counters and means of logged values."""
    custom_metrics = sorted(
        name
        for name in numeric_fields
        if name.startswith(COUNTER_PREFIX) or (name.startswith("logs.") and name.endswith(".mean"))
    )
    defaults = _TRAFFIC_METRICS if _TRAFFIC_METRICS[0] in numeric_fields else DEFAULT_METRICS
    built_in_metrics = [name for name in defaults if name in numeric_fields]
    return built_in_metrics + custom_metrics[:_MAX_DEFAULT_CUSTOM_METRICS]


def fill_missing_counters(rows: Sequence[Row]) -> list[Row]:
    """A counter that a run never incremented is 0. As a missing value it would bias the mean."""
    names = sorted({name for row in rows for name in row if name.startswith(COUNTER_PREFIX)})
    return [
        row | {name: row.get(name) or 0 for name in names} if names and not row["error"] else row
        for row in rows
    ]


def compare_variants(
    variants: Sequence[Sequence[Row]],
    labels: Sequence[Row],
    metrics: Sequence[str],
    baseline_index: int | None = None,
) -> list[Row]:
    """One entry for each metric and variant. The default baseline is the first with a value."""
    comparison = []
    for metric in metrics:
        samples = [[row for row in rows if _is_number(row.get(metric))] for rows in variants]
        first_index = next((index for index, rows in enumerate(samples) if rows), 0)
        reference_index = first_index if baseline_index is None else baseline_index
        baseline = {row["seed"]: row for row in samples[reference_index]}
        for index, (rows, settings) in enumerate(zip(samples, labels, strict=True)):
            entry = {
                "metric": metric,
                "settings": settings,
                "runs": len(rows),
                "missing": len(variants[index]) - len(rows),
                **_estimate_mean(rows, metric),
                "baseline": bool(rows) and index == reference_index,
            }
            paired = [row for row in rows if row["seed"] in baseline]
            if paired and index != reference_index:
                baseline_rows = [baseline[row["seed"]] for row in paired]
                entry |= _estimate_difference(paired, baseline_rows, metric)
            comparison.append(entry)
    return comparison


def _is_boolean_metric(rows: Sequence[Row], metric: str) -> bool:
    return all(isinstance(row[metric], bool) for row in rows)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _get_values(rows: Sequence[Row], metric: str) -> np.ndarray:
    return np.array([row[metric] for row in rows], float)


def _count_episodes(rows: Sequence[Row]) -> int:
    return sum(row["control.eval_episodes"] for row in rows)


def _estimate_mean(rows: Sequence[Row], metric: str) -> Row:
    if not rows:
        return {"mean": None, "interval": None, "method": None}
    values = _get_values(rows, metric)
    mean, interval = float(values.mean()), None
    if _is_boolean_metric(rows, metric):
        method, interval = "clopper-pearson", intervals.compute_exact_interval(mean, len(rows))
    elif metric == _SUCCESS_RATE:
        method = "korn-graubard"
        interval = intervals.compute_clustered_rate_interval(values, _count_episodes(rows))
    else:
        method, interval = "student-t", intervals.compute_t_interval(values)
    return {"mean": mean, "interval": interval, "method": method}


def _estimate_difference(rows: Sequence[Row], baseline_rows: Sequence[Row], metric: str) -> Row:
    values, baseline = _get_values(rows, metric), _get_values(baseline_rows, metric)
    interval: intervals.Interval | None
    if _is_boolean_metric([*rows, *baseline_rows], metric):
        interval = intervals.compute_boolean_difference_interval(values, baseline)
    elif metric == _SUCCESS_RATE:
        interval = intervals.compute_clustered_difference_interval(
            values, _count_episodes(rows), baseline, _count_episodes(baseline_rows)
        )
    else:
        interval = intervals.compute_t_interval(values, baseline)
    return {
        "pairs": len(rows),
        "difference": float((values - baseline).mean()),
        "difference_interval": interval,
    }


def _find_keys_without_effect(
    variants: Sequence[Sequence[Row]], labels: Sequence[Row]
) -> list[str]:
    """The varied keys that changed no result, seed for seed, at any value of the other keys."""
    if any(row["error"] for rows in variants for row in rows):
        return []
    results = [_hash_results(rows, {"variant", *labels[0]}) for rows in variants]
    keys = []
    for key in labels[0]:
        groups = defaultdict(list)
        for settings, result in zip(labels, results, strict=True):
            groups[repr(settings | {key: None})].append(result)
        if all(len(group) > 1 and len(set(group)) == 1 for group in groups.values()):
            keys.append(key)
    return keys


def _hash_results(rows: Sequence[Row], excluded_fields: set[str]) -> bytes:
    """Hash every field but the timings. The digest alone omits energy and greedy evaluation."""
    hasher = hashlib.sha256()
    for row in rows:
        results = {
            name: value
            for name, value in row.items()
            if name not in excluded_fields and not name.endswith(_TIMING_SUFFIXES)
        }
        hasher.update(json.dumps(results, sort_keys=True).encode())
    return hasher.digest()
