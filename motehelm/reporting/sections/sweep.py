"""The sections of a sweep: each metric by variant, learning curves, settings and failed runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from motehelm.reporting.content import Item, Note, Section, Table
from motehelm.reporting.sections.comparison import build_comparison_table
from motehelm.reporting.sections.curves import build_curve_items
from motehelm.reporting.sections.metric_charts import build_metric_charts
from motehelm.results.formatting import describe_metric_caveats, format_setting, get_method_name
from motehelm.results.headlines import Headline
from motehelm.results.result_types import Study
from motehelm.results.statistics import Row
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import read_toml
from motehelm.storage.manifest import read_manifest

_MAX_READ_SCENARIOS = 200


def build_sweep_sections(study: Study) -> list[Section]:
    variants = read_manifest(study.folder)["variants"]
    headlines = [
        Headline("Runs", f"{study['runs']:,}"),
        Headline("Variants", f"{len(variants):,}", ", ".join(variants[0])),
        Headline("Seeds", f"{study['seeds']:,}", "shared by all variants"),
        Headline("Failed", f"{len(study['failed']):,}", "excluded from the means"),
    ]
    items: list[Item] = [Note("Note", caveat) for caveat in study.describe_caveats()]
    used_stems: set[str] = set()
    if entries_by_metric := study.group_comparison_by_metric():
        runs = study.table("runs")
        for entries in entries_by_metric.values():
            items += _build_metric_items(entries, runs, used_stems)
    sections = [Section("Comparison", headlines, items)]
    if "mean_curves" in study.tables:
        curve_items = list(build_curve_items(study.table("mean_curves"), variants, used_stems))
        sections.append(Section("Curves", [], curve_items))
    if study["failed"]:
        sections.append(Section("Failures", [], [_build_failure_table(study["failed"])]))
    return [*sections, Section("Settings", [], [_build_fixed_settings_table(study, variants)])]


def _build_metric_items(entries: list[Row], runs: pa.Table, used_stems: set[str]) -> Iterator[Item]:
    """The charts and the table of one metric. `entries` has a comparison entry for each variant."""
    metric = entries[0]["metric"]
    if not get_method_name(entries):
        yield Note(metric, " ".join(describe_metric_caveats(entries)))
        return
    mean_chart, *difference_charts = build_metric_charts(entries, used_stems)
    yield mean_chart
    yield from difference_charts
    difference_chart_name = difference_charts[0].name if difference_charts else None
    yield build_comparison_table(entries, runs, difference_chart_name)


def _build_fixed_settings_table(study: Study, variants: Sequence[Row]) -> Table:
    """Reads the scenario of the first variant with each value of each varied key."""
    first_indices: dict[tuple[str, str], int] = {}
    for index, settings in enumerate(variants):
        for key, value in settings.items():
            first_indices.setdefault((key, format_setting(value)), index)
    indices = sorted({0, *first_indices.values()})
    values_by_key: dict[str, set[str]] = {}
    for index in indices[:: 1 + len(indices) // _MAX_READ_SCENARIOS]:
        for key, value in _flatten_scenario(read_toml(study.folder / f"variant-{index}.toml")):
            values_by_key.setdefault(key, set()).add(format_setting(value))
    varied_prefixes = tuple(f"{key}." for key in ("seed", *variants[0]))
    rows = [
        [key, *values]
        for key, values in values_by_key.items()
        if len(values) == 1 and not f"{key}.".startswith(varied_prefixes)
    ]
    caption = "These have one value in all the variants that read them, including the defaults."
    return Table("Fixed settings", caption, ["setting", "value"], rows, label_column_count=2)


def _flatten_scenario(scenario: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    faults = {
        fault["name"]: {key: value for key, value in fault.items() if key != "name"}
        for fault in scenario.get("faults", [])
    }
    return flatten_summary(scenario | {"faults": faults})


def _build_failure_table(failed_runs: list[Row]) -> Table:
    run_counts = Counter(
        (
            ", ".join(f"{key}={format_setting(value)}" for key, value in run["settings"].items()),
            run["error"].strip().rpartition("\n")[2],
        )
        for run in failed_runs
    )
    return Table(
        "Failed runs",
        "The column error of runs.parquet has the full messages.",
        ["variant", "error", "runs"],
        [[variant, error, run_count] for (variant, error), run_count in run_counts.items()],
        label_column_count=2,
    )
