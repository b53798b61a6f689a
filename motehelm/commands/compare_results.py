"""`compare`: the settings that differ between runs or sweeps, and their paired differences."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from motehelm.compatibility.corrections import describe_corrections, find_corrections
from motehelm.execution.metric_functions import (
    MetricArguments,
    MetricFunctions,
    evaluate_metrics,
    parse_metrics,
)
from motehelm.results.comparison import Comparison
from motehelm.results.formatting import format_setting
from motehelm.results.intervals import CONFIDENCE
from motehelm.results.result_types import Run, Study, load
from motehelm.results.statistics import compare_variants, fill_missing_counters, select_metrics
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import flatten_settings, normalise_dotted_key, parse_value, read_toml
from motehelm.scenario.schema import CODE_KEYS
from motehelm.scenario.toml_output import dump_settings
from motehelm.scenario.validation import validate_scenario
from motehelm.storage.manifest import DIRECTORY_FORMAT, Manifest, read_manifest
from motehelm.storage.run_directory import SCENARIO_FILE, DirectoryPath, list_variant_files
from motehelm.storage.sweep_table import Row
from motehelm_core.digest import compute_digest
from motehelm_core.errors import InputError, suggest_choice

_CODE_HASH_LENGTH = 8


@dataclass
class _Variant:
    """Runs that differ only in their seeds."""

    directories: list[str]  # as the user named them
    settings: Row  # every setting by dotted key, and a hash of the user's code
    rows: list[Row]


def compare(
    *directories: DirectoryPath | Run | Study,
    metrics: MetricArguments = (),
    baseline: int | DirectoryPath | None = None,
) -> Comparison:
    """Compare runs and the variants of sweeps, in pairs that share a seed. Nothing is written.

    `baseline` is a variant's number, a directory, or `KEY=VALUE` settings separated by commas.
    """
    parsed_metrics, names = parse_metrics(metrics), _list_directories(directories)
    results = {name: load(name, allow_unfinished=True) for name in names}
    notes: list[str] = []
    variants = _merge_variants(
        variant
        for name, result in results.items()
        for variant in _read_variants(name, result, parsed_metrics.functions, notes)
    )
    if len(names) < 2 and not any(isinstance(result, Study) for result in results.values()):
        raise InputError("compare needs a sweep, or at least two runs")
    rows = fill_missing_counters([row for variant in variants for row in variant.rows])
    selected = _select_metrics(rows, parsed_metrics.names, results.values())
    row_iterator = iter(rows)
    samples = [[next(row_iterator) for _ in variant.rows] for variant in variants]
    labels = _find_differing_settings(variants)
    baseline_index = 0 if baseline is None else _find_baseline(variants, baseline)
    notes += _describe_pairing(variants, baseline_index)
    entries = compare_variants(samples, labels, selected, baseline_index)
    summary = {
        "confidence": CONFIDENCE,
        "baseline": baseline_index,
        "variants": [
            {"directories": variant.directories, "runs": len(variant.rows), "settings": settings}
            for variant, settings in zip(variants, labels, strict=True)
        ],
        "comparison": [
            {"variant": index % len(variants)} | entry for index, entry in enumerate(entries)
        ],
        "notes": list(dict.fromkeys(notes)),
    }
    return Comparison(summary)


def _list_directories(directories: Iterable[DirectoryPath | Run | Study]) -> list[str]:
    """Without repetitions, which would count a run twice."""
    names: dict[Path, str] = {}
    for item in directories:
        path = Path(item.folder if isinstance(item, Run | Study) else item)
        names.setdefault(path.expanduser().resolve(), str(path))
    return list(names.values())


def _read_variants(
    name: str, result: Run | Study, functions: MetricFunctions, notes: list[str]
) -> Iterator[_Variant]:
    """Append to `notes` whatever limits the use of this directory's numbers."""
    manifest = read_manifest(result.folder)
    if isinstance(result, Run):
        if not result.is_finished:
            raise InputError(f"{name} is not finished; finish it with: motehelm resume {name}")
        row = {"error": None} | dict(flatten_summary(result.summary))
        rows_by_file = {SCENARIO_FILE: [row | evaluate_metrics(functions, result)]}
    else:
        rows_by_file = _read_sweep_rows(name, result, manifest, functions)
        if not result.is_finished:
            notes.append(f"{name} is unfinished, so only its finished runs are compared.")
    for file_name, rows in rows_by_file.items():
        scenario = validate_scenario(read_toml(result.folder / file_name))
        settings = flatten_settings(dump_settings(scenario))
        if manifest["format"] < DIRECTORY_FORMAT and (
            corrections := find_corrections(result.folder, scenario)
        ):
            notes.append(f"{name}: {describe_corrections(corrections)}.")
            settings["format"] = manifest["format"]
        yield _Variant([name], _expand_settings(settings, manifest), rows)


def _read_sweep_rows(
    name: str, study: Study, manifest: Manifest, functions: MetricFunctions
) -> dict[str, list[Row]]:
    if functions:
        raise InputError(
            f"--metric {next(iter(functions))}: {name} is a sweep, which keeps no tables of single "
            "runs; pass the function to sweep, and then compare it by its name"
        )
    variants: list[list[Row]] = [[] for _ in manifest["variants"]]
    for row in study.table("runs").to_pylist():
        variants[row["variant"]].append(row)
    return dict(zip(list_variant_files(len(variants)), variants, strict=True))


def _expand_settings(settings: Row, manifest: Manifest) -> Row:
    """Give each option its own key, and identify a custom class by its name and its code."""
    expanded = dict(flatten_summary(settings))
    for fingerprint in manifest.get("code", []):
        for key in CODE_KEYS:
            if expanded.get(key) == fingerprint["name"]:
                checksums = [
                    fingerprint["definition"] or "",
                    *sorted(fingerprint["files"].values()),
                ]
                expanded[key] = Path(fingerprint["name"]).name
                expanded[f"code of {key}"] = compute_digest(*checksums)[:_CODE_HASH_LENGTH]
    return expanded


def _merge_variants(variants: Iterable[_Variant]) -> list[_Variant]:
    """Pool the variants that have equal settings and no seed in common."""
    merged: list[_Variant] = []
    pools: dict[str, list[tuple[_Variant, set[int]]]] = {}
    for variant in variants:
        seeds = {row["seed"] for row in variant.rows}
        candidates = pools.setdefault(json.dumps(variant.settings, sort_keys=True), [])
        for pool, pooled_seeds in candidates:
            if pooled_seeds.isdisjoint(seeds):
                pool.directories += variant.directories
                pool.rows += variant.rows
                pooled_seeds |= seeds
                break
        else:
            candidates.append((variant, seeds))
            merged.append(variant)
    return merged


def _select_metrics(
    rows: Sequence[Row], requested: list[str], results: Iterable[Run | Study]
) -> list[str]:
    """By default, the metrics that the sweeps compared, or else the default metrics."""
    stored = [
        entry["metric"] for result in results for entry in result.summary.get("comparison", [])
    ]
    selected, unknown_metrics = select_metrics(rows, requested or list(dict.fromkeys(stored)))
    for name in requested:
        if name in unknown_metrics:
            raise InputError(
                f"--metric: no run has a numeric field {name}; {unknown_metrics[name]}"
            )
    return selected


def _find_differing_settings(variants: Sequence[_Variant]) -> list[Row]:
    """Each variant's values of the keys that are not equal in all. An unset key is None."""
    first = variants[0].settings
    keys = [
        key
        for key in dict.fromkeys(key for variant in variants for key in variant.settings)
        if any(variant.settings.get(key) != first.get(key) for variant in variants)
    ]
    return [{key: variant.settings.get(key) for key in keys} for variant in variants]


def _find_baseline(variants: Sequence[_Variant], baseline: int | DirectoryPath) -> int:
    text, path = str(baseline), Path(str(baseline)).expanduser().resolve()
    matches = [
        index
        for index, variant in enumerate(variants)
        if path in (Path(name).expanduser().resolve() for name in variant.directories)
    ]
    if isinstance(baseline, int) or (text.isdecimal() and not matches):
        matches = [index for index in range(len(variants)) if index == int(text)]
    elif "=" in text and not matches:
        matches = _match_settings(variants, text)
    if len(matches) != 1:
        outcome = f"variants {', '.join(map(str, matches))}" if matches else "no variant"
        raise InputError(
            f"--baseline {text} matches {outcome}; give a number from 0 to {len(variants) - 1}, "
            "or a directory or KEY=VALUE,... that selects one variant"
        )
    return matches[0]


def _match_settings(variants: Sequence[_Variant], text: str) -> list[int]:
    matches = list(range(len(variants)))
    known_keys = dict.fromkeys(key for variant in variants for key in variant.settings)
    for key, _, value in (assignment.partition("=") for assignment in text.split(",")):
        if (key := normalise_dotted_key(key)) not in known_keys:
            raise InputError(
                f"--baseline: there is no key {key}; {suggest_choice(key, known_keys)}"
            )
        matches = [
            index for index in matches if _has_value(variants[index].settings.get(key), value)
        ]
    return matches


def _has_value(setting: Any, text: str) -> bool:
    return setting == parse_value(text) or format_setting(setting) == Path(text.strip()).name


def _describe_pairing(variants: Sequence[_Variant], baseline_index: int) -> Iterator[str]:
    baseline_seeds = {row["seed"] for row in variants[baseline_index].rows}
    if unpaired := [
        str(index)
        for index, variant in enumerate(variants)
        if index != baseline_index
        and baseline_seeds.isdisjoint(row["seed"] for row in variant.rows)
    ]:
        yield (
            f"No seed in common with the baseline, and so no difference: variant {', '.join(unpaired)}."
        )
    if any(len(variant.rows) == 1 for variant in variants):
        yield "One run cannot tell a difference from chance: add runs with other seeds, or use sweep."
