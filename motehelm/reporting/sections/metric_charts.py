"""The charts of one metric of a sweep. Their form depends on the variants."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from motehelm.reporting.charts.intervals import Estimate, build_interval_panel
from motehelm.reporting.charts.lines import Series, build_line_panel
from motehelm.reporting.charts.panel import Axis, Panel
from motehelm.reporting.content import Chart, allocate_file_stem
from motehelm.reporting.field_labels import get_field_label
from motehelm.reporting.sections.comparison import describe_significance, format_variant
from motehelm.results.formatting import (
    describe_metric_caveats,
    format_comparison_rows,
    format_count,
    format_setting,
    format_value,
    get_method_name,
)
from motehelm.results.intervals import INTERVAL_LABEL
from motehelm.results.statistics import Row

MAX_LABELLED_VARIANTS = 64
_EXTREME_VARIANT_COUNT = 10  # at each end of a larger sweep
_MAX_LABELLED_LEVELS = 30
_MAX_SERIES = 6
_MIN_LINE_POINTS = 4
_LOG_SCALE_MAX_TO_MEDIAN_RATIO = 8


def build_metric_charts(entries: Sequence[Row], used_stems: set[str]) -> Iterator[Chart]:
    """The chart of the means and, if it has a row for each variant, that of the differences."""
    metric = entries[0]["metric"]
    file_stem = allocate_file_stem(metric, used_stems)
    means, differences = _build_estimates(entries)
    sentences = [f"The mean over seeds, with its {INTERVAL_LABEL} ({get_method_name(entries)})."]
    if not all(entry["interval"] for entry in entries if entry["runs"]):
        sentences.append("One seed, or seeds with equal values, give no interval.")
    if missing_count := sum(not entry["runs"] for entry in entries):
        sentences.append(f"The value is missing for {format_count(missing_count, 'variant')}.")
    sentences += describe_metric_caveats(entries)
    if x_key := _select_x_axis_key(entries):
        yield Chart(
            file_stem, metric, " ".join(sentences), [_build_trend_panel(entries, means, x_key)]
        )
        return
    labels = [format_variant(entry["settings"]) for entry in entries]
    metric_label, keys_label = get_field_label(metric).text, format_keys(entries[0]["settings"])
    if len(entries) > MAX_LABELLED_VARIANTS:
        sentences.append(
            f"The first panel has the {_EXTREME_VARIANT_COUNT} highest and lowest variants. The others "
            "group the variants by each setting, with the mean and the range of their means."
        )
        indices = _select_extremes(means)
        extremes = [labels[index] for index in indices], [means[index] for index in indices]
        panels = [
            build_interval_panel(*extremes, metric_label, keys_label),
            *_build_main_effect_panels(entries),
        ]
        yield Chart(file_stem, metric, " ".join(sentences), panels, is_stacked=True)
        return
    panel = build_interval_panel(labels, means, metric_label, keys_label)
    has_differences = len(entries) > 1
    yield Chart(file_stem, metric, " ".join(sentences), [panel], is_half_width=has_differences)
    if has_differences:
        x_label = f"difference from the baseline, {metric_label}"
        yield Chart(
            allocate_file_stem(f"{file_stem}-difference", used_stems),
            f"{metric}: difference",
            "The difference from the baseline, paired by seed. A filled point is significant.",
            [build_interval_panel(labels, differences, x_label, keys_label, marks_zero=True)],
            is_half_width=True,
        )


def format_keys(keys: Iterable[str]) -> str:
    return ", ".join(get_field_label(key).text for key in keys)


def _build_estimates(entries: Sequence[Row]) -> tuple[list[Estimate], list[Estimate]]:
    """The means and the differences. Their tooltips have the text of the table's cells."""
    means, differences = [], []
    for entry, cells in zip(entries, format_comparison_rows(entries), strict=True):
        name = format_variant(entry["settings"])
        *_, runs, mean, interval, difference, difference_interval = cells
        low, high = entry["interval"] or (None, None)
        means.append(
            Estimate(
                entry["mean"],
                low,
                high,
                f"{name}\nmean: {mean}\n{INTERVAL_LABEL}: {interval}\nruns: {runs}",
                "" if entry["runs"] else mean,
            )
        )
        low, high = entry.get("difference_interval") or (None, None)
        differences.append(
            Estimate(
                entry.get("difference"),
                low,
                high,
                f"{name}\ndifference: {difference}\n{INTERVAL_LABEL}: {difference_interval}",
                "" if "difference" in entry else difference,
                bool(describe_significance(entry)),
            )
        )
    return means, differences


def _select_x_axis_key(entries: Sequence[Row]) -> str | None:
    """The numeric varied key that gives the fewest series, or None if none suits a line chart."""
    series_counts = {}
    for key in entries[0]["settings"]:
        values = [entry["settings"][key] for entry in entries]
        if all(type(value) in (int, float) for value in values):
            series_count = len({_format_series_label(entry, key) for entry in entries})
            if len(set(values)) >= _MIN_LINE_POINTS and series_count <= _MAX_SERIES:
                series_counts[key] = series_count
    return min(series_counts, key=lambda key: series_counts[key], default=None)


def _format_series_label(entry: Row, x_key: str) -> str:
    values = (value for key, value in entry["settings"].items() if key != x_key)
    return ", ".join(map(format_setting, values))


def _build_trend_panel(entries: Sequence[Row], means: Sequence[Estimate], x_key: str) -> Panel:
    x = np.array([entry["settings"][x_key] for entry in entries])
    indices_by_label = defaultdict(list)
    for index, entry in enumerate(entries):
        indices_by_label[_format_series_label(entry, x_key)].append(index)
    series = []
    for label, indices in indices_by_label.items():
        indices.sort(key=lambda index: x[index])
        y, low, high, tooltips, *_ = zip(*(means[index] for index in indices), strict=True)
        series.append(Series(label, x[indices], y, low, high, tooltips=tooltips))
    x_axis = Axis(get_field_label(x_key).text, "integer" if x.dtype.kind == "i" else "linear")
    if x.min() > 0 and x.max() >= _LOG_SCALE_MAX_TO_MEDIAN_RATIO * np.median(x):
        x_axis = x_axis._replace(kind="log")
    legend_title = format_keys(key for key in entries[0]["settings"] if key != x_key)
    y_label = get_field_label(entries[0]["metric"]).text
    return build_line_panel(series, x_axis, y_label, legend_title=legend_title)


def _select_extremes(means: Sequence[Estimate]) -> list[int]:
    """The indices of the highest and the lowest means, by descending mean."""
    values = np.array([estimate.value for estimate in means], float)
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()].tolist()
    return list(dict.fromkeys(order[:_EXTREME_VARIANT_COUNT] + order[-_EXTREME_VARIANT_COUNT:]))


def _build_main_effect_panels(entries: Sequence[Row]) -> Iterator[Panel]:
    """A panel for each varied key. One with many values is drawn as a line, if they are numbers."""
    metric_label = f"{get_field_label(entries[0]['metric']).text}, mean and range of the variants"
    for key in entries[0]["settings"]:
        means_by_level, key_label = defaultdict(list), get_field_label(key).text
        for entry in entries:
            if entry["runs"]:
                means_by_level[format_setting(entry["settings"][key])].append(entry["mean"])
        estimates = [_summarise_level(key, *item) for item in means_by_level.items()]
        if len(estimates) <= _MAX_LABELLED_LEVELS:
            yield build_interval_panel(list(means_by_level), estimates, metric_label, key_label)
        elif all(type(entry["settings"][key]) in (int, float) for entry in entries):
            x, estimates_by_x = zip(
                *sorted(zip(map(float, means_by_level), estimates, strict=True)), strict=True
            )
            y, low, high, tooltips, *_ = zip(*estimates_by_x, strict=True)
            series = Series("", x, y, low, high, tooltips=tooltips)
            yield build_line_panel([series], Axis(key_label), metric_label)


def _summarise_level(key: str, level: str, means: list[float]) -> Estimate:
    mean, low, high = float(np.mean(means)), min(means), max(means)
    tooltip = (
        f"{key} = {level}\nmean of {format_count(len(means), 'variant')}: {format_value(mean)}\n"
        f"range: {format_value(low)} to {format_value(high)}"
    )
    return Estimate(mean, low, high, tooltip)
