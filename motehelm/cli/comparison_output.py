"""Print the result of `compare`."""

from typing import Any

from rich.table import Table

from motehelm.cli.tables import build_table, create_console
from motehelm.results.comparison import Comparison
from motehelm.results.formatting import (
    COMPARISON_HEADER,
    describe_metric_caveats,
    format_comparison_rows,
    format_setting,
    get_method_name,
)
from motehelm.results.result_types import group_by_metric

_MAX_LABEL_KEYS = 3  # further settings are shown only in their own table


def print_comparison(comparison: Comparison) -> None:
    console, variants = create_console(), comparison["variants"]
    keys = list(variants[0]["settings"])
    console.print(_build_settings_table(variants, keys))
    label_keys = _select_label_keys(variants, keys)
    for metric, entries in group_by_metric(comparison["comparison"]).items():
        if method := get_method_name(entries):
            labels = [_format_settings(entry["settings"], label_keys) for entry in entries]
            cells = format_comparison_rows([entry | {"settings": {}} for entry in entries])
            rows = (
                [entry["variant"], *label, *row]
                for entry, label, row in zip(entries, labels, cells, strict=True)
            )
            header = ("variant", *label_keys, *COMPARISON_HEADER)
            console.print(build_table(f"{metric} ({method})", header, rows, 1 + len(label_keys)))
        for caveat in describe_metric_caveats(entries):
            console.print(caveat)
    for note in comparison["notes"]:
        console.print(note)


def _select_label_keys(variants: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """Each key that separates variants which the earlier keys do not: not a learner's defaults."""
    selected, group_count = list[str](), 1
    for key in keys:
        groups = {
            tuple(_format_settings(variant["settings"], [*selected, key])) for variant in variants
        }
        if len(groups) > group_count:
            selected, group_count = [*selected, key], len(groups)
    return selected[:_MAX_LABEL_KEYS]


def _build_settings_table(variants: list[dict[str, Any]], keys: list[str]) -> Table:
    """A row for each variant, or a column for each if there are more keys than variants."""
    cells = [["variant", "directory", *keys]]
    for index, variant in enumerate(variants):
        first_directory, *others = variant["directories"]
        directory = f"{first_directory} and {len(others)} more" if others else first_directory
        cells.append([str(index), directory, *_format_settings(variant["settings"], keys)])
    header, *rows = zip(*cells, strict=True) if len(keys) > len(variants) else cells
    title = "Settings that differ" if keys else "No setting differs"
    return build_table(title, header, rows, len(header))


def _format_settings(settings: dict[str, Any], keys: list[str]) -> list[str]:
    return ["–" if settings[key] is None else format_setting(settings[key]) for key in keys]
