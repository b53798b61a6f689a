"""The result types that commands return. Loading a directory reads data and never runs code."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from motehelm.results.formatting import (
    describe_metric_caveats,
    describe_sweep_caveats,
    format_setting,
    format_success_interval,
    format_value,
)
from motehelm.results.intervals import INTERVAL_LABEL
from motehelm.results.statistics import analyse_sweep
from motehelm.results.summary import flatten_summary
from motehelm.results.sweep_results import SweepPlan, SweepResults
from motehelm.results.unfinished_run import UnfinishedRun
from motehelm.scenario.loader import read_toml
from motehelm.storage import parquet
from motehelm.storage.manifest import DIRECTORY_FORMAT, SUMMARY_FILE, Manifest, read_manifest
from motehelm.storage.progress_file import StageProgress
from motehelm.storage.run_directory import DirectoryPath, read_json
from motehelm.storage.sweep_table import RunLog, build_arrow_table, list_column_names
from motehelm_core.errors import InputError, suggest_choice

_MAX_NOTEBOOK_ROWS = 200
_MAX_NOTEBOOK_LIST_LENGTH = 20

type TableReaders = Mapping[str, Callable[[], pa.Table]]


class Result(Mapping[str, Any]):
    """A read-only mapping of the summary: `result["motes"]["greedy_reward"]`.

    `table_readers` replace the tables in `directory`; with no directory there is no `folder`.
    `progress` has each unfinished stage, with None for one that has no checkpoint.
    """

    def __init__(
        self,
        directory: Path | None,
        summary: dict[str, Any],
        table_readers: TableReaders | None = None,
        progress: Mapping[str, StageProgress | None] | None = None,
    ) -> None:
        if directory is not None:
            self.folder = directory
        self.summary, self.progress = summary, progress
        self._location = str(directory or "memory")
        self._table_readers = table_readers

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.summary)

    def __len__(self) -> int:
        return len(self.summary)

    def __repr__(self) -> str:
        return f"<{'' if self.is_finished else 'unfinished '}{type(self).__name__} in {self._location}>"

    @property
    def is_finished(self) -> bool:
        return self.progress is None

    def describe_progress(self) -> str:
        if self.progress is None:
            return "Finished."
        stages = "; ".join(
            f"{name}: {progress.format_text() if progress else 'no checkpoint yet'}"
            for name, progress in self.progress.items()
        )
        return f"Unfinished. {stages}." if stages else "Unfinished: only the summary is missing."

    @property
    def tables(self) -> list[str]:
        if self._table_readers is not None:
            return sorted(self._table_readers)
        return sorted(path.stem for path in self.folder.glob("*.parquet"))

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """An Arrow table: call its `to_pandas()`, or pass it to `polars.DataFrame`."""
        if name not in self.tables:
            owner = getattr(self, "folder", f"this {type(self).__name__.lower()}")
            raise InputError(f"{owner} has no table {name}; {suggest_choice(name, self.tables)}")
        if self._table_readers is not None:
            return _select_columns(self._table_readers[name](), columns)
        return parquet.read_table(self.folder / f"{name}.parquet", columns)

    def _build_notebook_rows(self) -> list[dict[str, Any]]:
        return [
            {"field": name, "value": value}
            for name, value in flatten_summary(self.summary)
            if _fits_notebook_cell(value)
        ]

    def _build_notebook_notes(self) -> list[str]:
        notes = [] if self.is_finished else [self.describe_progress()]
        return [*notes, f"Tables: {', '.join(self.tables)}."] if self.tables else notes

    def _repr_html_(self) -> str:
        rows, notes = (
            self._build_notebook_rows(),
            [f"In {self._location}.", *self._build_notebook_notes()],
        )
        if len(rows) > _MAX_NOTEBOOK_ROWS:
            notes.append(f"These are the first {_MAX_NOTEBOOK_ROWS} of {len(rows):,} rows.")
            rows = rows[:_MAX_NOTEBOOK_ROWS]
        names = list_column_names(rows)
        head = "".join(f"<th>{html.escape(name)}</th>" for name in names)
        body = "".join(
            "<tr>"
            + "".join(f"<td>{html.escape(format_value(row.get(name)))}</td>" for name in names)
            + "</tr>"
            for row in rows
        )
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f"{table}<p>{html.escape(' '.join(notes))}</p>"


class Run(Result):
    @cached_property
    def scenario(self) -> dict[str, Any]:
        """The resolved scenario, with every setting."""
        return read_toml(self.folder / "scenario.toml")

    @property
    def digest(self) -> str:
        return self.summary["digest"]

    def _build_notebook_notes(self) -> list[str]:
        notes = super()._build_notebook_notes()
        if self.get("control", {}).get("success_rate") is not None:
            interval = format_success_interval(self["control"])
            notes.append(
                f"control.success_rate: {interval}. control.radius is the paper's 90% radius."
            )
        return notes


class Study(Result):
    """A sweep. Its table `runs` has a row for each run, and `comparison` for each metric and variant."""

    @property
    def tables(self) -> list[str]:
        return sorted({*super().tables, "comparison"})

    def table(self, name: str = "runs", columns: Sequence[str] | None = None) -> pa.Table:
        if name != "comparison":
            return super().table(name, columns)
        rows = [flatten_comparison_entry(entry) for entry in self["comparison"]]
        return _select_columns(build_arrow_table(rows), columns)

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The summary with valid intervals, which is what every display shows.

        A summary without `confidence` was stored by 0.1.0, whose intervals are too narrow. Its
        statistics are recomputed from the table `runs`; the stored files do not change.
        """
        if "confidence" in self:
            return self.summary
        manifest, rows = read_manifest(self.folder), self.table("runs").to_pylist()
        return self.summary | analyse_sweep(rows, manifest["variants"], manifest["metrics"])

    def group_comparison_by_metric(self) -> dict[str, list[dict[str, Any]]]:
        """The comparison entries of `statistics`, for each metric."""
        return group_by_metric(self.statistics["comparison"])

    def describe_caveats(self) -> Iterator[str]:
        """The caveats that apply to the whole sweep."""
        if self.statistics is not self.summary:
            yield (
                "These intervals are recomputed from runs.parquet: "
                "those that 0.1.0 stored in summary.json are too narrow."
            )
        yield from describe_sweep_caveats(self.statistics)

    def _build_notebook_rows(self) -> list[dict[str, Any]]:
        return [
            flatten_comparison_entry(entry)
            | {key: format_setting(value) for key, value in entry["settings"].items()}
            for entry in self.statistics["comparison"]
        ]

    def _build_notebook_notes(self) -> list[str]:
        notes = [*super()._build_notebook_notes(), f"low and high bound a {INTERVAL_LABEL}."]
        if failed_count := len(self["failed"]):
            notes.append(f"{failed_count:,} of {self['runs']:,} runs failed.")
        for entries in self.group_comparison_by_metric().values():
            notes += describe_metric_caveats(entries)
        return [*notes, *self.describe_caveats()]


def group_by_metric(comparison: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    groups = groupby(comparison, lambda entry: entry["metric"])
    return {metric: list(entries) for metric, entries in groups}


def flatten_comparison_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """A comparison entry with one column for each varied key and each interval bound."""
    row: dict[str, Any] = {}
    for name, value in entry.items():
        if name == "settings":
            row |= value
        elif name.endswith("interval"):
            prefix = name.removesuffix("interval")
            row[f"{prefix}low"], row[f"{prefix}high"] = value or (None, None)
        else:
            row[name] = value
    return row


def _select_columns(table: pa.Table, columns: Sequence[str] | None) -> pa.Table:
    return table if columns is None else table.select(columns)


def _fits_notebook_cell(value: Any) -> bool:
    if not isinstance(value, list):
        return True
    return len(value) <= _MAX_NOTEBOOK_LIST_LENGTH and not any(
        isinstance(item, dict) for item in value
    )


def load(folder: DirectoryPath, *, allow_unfinished: bool = False) -> Run | Study:
    """The result of a run or a sweep.

    With `allow_unfinished`, one that is running or was interrupted is read as of its last
    checkpoint. Nothing is written or locked.
    """
    path = Path(folder).expanduser().absolute()
    manifest = read_manifest(path)
    is_run = manifest["kind"] == "run"
    if (path / SUMMARY_FILE).exists():
        return (Run if is_run else Study)(path, read_json(path / SUMMARY_FILE))
    if not allow_unfinished:
        raise InputError(f"{folder} is not finished; finish it with: motehelm resume {folder}")
    return (_load_unfinished_run if is_run else _load_unfinished_sweep)(path, manifest)


def _load_unfinished_run(directory: Path, manifest: Manifest) -> Run:
    run = UnfinishedRun(directory, manifest)
    progress = {
        stage: snapshot.progress if snapshot else None for stage, snapshot in run.snapshots.items()
    }
    return Run(directory, run.summary, run.table_readers, progress)


def _load_unfinished_sweep(directory: Path, manifest: Manifest) -> Study:
    plan = SweepPlan.from_manifest(manifest)
    run_log = RunLog(directory, require_checksum=manifest["format"] == DIRECTORY_FORMAT)
    results = SweepResults(plan, run_log)
    # The remaining runs may still have a field or show an effect.
    summary = results.build_summary()
    summary.update(digest=None, unknown_metrics={}, no_effect=[])
    readers = {name: partial(results.build_table, name) for name in results.table_names}
    progress = {"sweep": StageProgress("runs", len(results.rows), plan.run_count)}
    return Study(directory, summary, readers, progress)
