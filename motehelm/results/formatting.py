"""The wording of values and statistics, shared by the terminal, the notebook display and the report."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from motehelm.results.intervals import INTERVAL_LABEL, compute_wilson_interval
from motehelm.results.statistics import Row

COMPARISON_HEADER = ("runs", "mean", INTERVAL_LABEL, "difference", INTERVAL_LABEL)
_METHOD_NAMES = {
    "student-t": "Student's t",
    "clopper-pearson": "Clopper-Pearson",
    "korn-graubard": "Korn-Graubard",
}
_MIN_RELATIVE_RESOLUTION = 1e-11
_MAX_DECIMAL_COUNT = 30
_EVENT_TIME_SUFFIXES = (".lifetime_rounds", ".first_death_rounds", "_to_recover")


def format_value(value: Any) -> str:
    """A value for display: floats below 1,000 have four significant digits."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "–"}[value]
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 1000):
        return f"{value:,.0f}"
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(share: float) -> str:
    """One decimal, or as many as are needed to distinguish `share` from 0% and 100%."""
    for decimals in range(1, 8):
        if share in (0, 1) or round(100 * share, decimals) not in (0, 100):
            break
    return f"{share:.{decimals}%}"


def format_setting(value: Any) -> str:
    """A setting without rounding, since two variants may differ in its last digit."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def format_success_interval(control: Mapping[str, Any]) -> str:
    """Wilson's interval of one run's success rate, with its confidence level."""
    low, high = compute_wilson_interval(control["successes"], control["eval_episodes"])
    return f"Wilson {INTERVAL_LABEL} {format_percent(low)} to {format_percent(high)}"


def get_method_name(entries: Sequence[Row]) -> str | None:
    """The interval method of one metric's comparison entries. None if no run has a value."""
    return next((_METHOD_NAMES[entry["method"]] for entry in entries if entry["runs"]), None)


def compute_decimal_count(entries: Sequence[Row]) -> int:
    """The decimals for all the numbers in one metric's table, so that they agree with each other.

    They give the narrowest interval's radius two significant digits. Without an interval, a mean
    has four, and a difference that is more than rounding error has two.
    """
    magnitude = max((abs(entry["mean"]) for entry in entries if entry["runs"]), default=0)
    resolutions = []
    for entry in entries:
        for interval, resolution in (
            (entry["interval"], abs(entry["mean"] or 0) / 100),
            (entry.get("difference_interval"), abs(entry.get("difference") or 0)),
        ):
            resolutions.append((interval[1] - interval[0]) / 2 if interval else resolution)
    finest = min(
        (value for value in resolutions if _MIN_RELATIVE_RESOLUTION * magnitude < value < math.inf),
        default=10,
    )
    return min(max(0, 1 - math.floor(math.log10(finest))), _MAX_DECIMAL_COUNT)


def format_comparison_rows(entries: Sequence[Row]) -> list[list[str]]:
    """For each entry of one metric: its varied settings, then the cells of `COMPARISON_HEADER`."""
    number_format = f"z,.{compute_decimal_count(entries)}f"
    return [_format_comparison_row(entry, number_format) for entry in entries]


def _format_comparison_row(entry: Row, number_format: str) -> list[str]:
    def format_interval(interval: list[float] | None, sample_size: int) -> str:
        if interval is None:
            return "no spread" if sample_size > 1 else "–"
        return f"[{interval[0]:{number_format}}, {interval[1]:{number_format}}]"

    run_count, pair_count = entry["runs"], entry.get("pairs", 0)
    count_text = f"{run_count:,}"
    if entry["missing"]:
        count_text += f" of {run_count + entry['missing']:,}"
    if not entry["baseline"] and pair_count < run_count:
        count_text += f", {pair_count:,} paired"
    difference_text = "missing" if not run_count else "baseline" if entry["baseline"] else "–"
    return [
        *map(format_setting, entry["settings"].values()),
        count_text,
        format(entry["mean"], number_format) if run_count else "missing",
        format_interval(entry["interval"], run_count),
        format(entry["difference"], number_format) if pair_count else difference_text,
        format_interval(entry.get("difference_interval"), pair_count),
    ]


def describe_metric_caveats(entries: Sequence[Row]) -> Iterator[str]:
    """The caveats about runs or episodes that one metric's means exclude."""
    metric = entries[0]["metric"]
    if metric == "control.mean_actions":
        yield f"{metric} counts successful episodes only, so read it with control.success_rate."
    if not any(entry["runs"] for entry in entries):
        yield f"{metric} is null in every run."
    elif any(entry["missing"] for entry in entries):
        yield f"Runs that failed or have a null {metric} are excluded from its means and differences."
        if metric.endswith(_EVENT_TIME_SUFFIXES):
            yield "A null can mean that the run ended before the event, so such a mean is too low."


def describe_sweep_caveats(summary: Mapping[str, Any]) -> Iterator[str]:
    """The unknown metrics of a sweep, and its varied keys that had no effect."""
    for name, suggestion in summary["unknown_metrics"].items():
        yield f"Not compared: no run has a numeric field {name}; {suggestion}"
    for key in summary["no_effect"]:
        yield f"{key} had no effect: on these seeds, its values gave equal summaries, apart from timings."
