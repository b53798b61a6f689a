"""`status`: the progress and the latest metrics of a run or a sweep. It changes nothing."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from motehelm.results.log_summary import summarise_logs
from motehelm.results.result_types import Result, Study, load
from motehelm.results.statistics import list_default_metrics
from motehelm.results.summary import flatten_summary
from motehelm.results.unfinished_run import UnfinishedRun
from motehelm.storage.actor_list import ACTOR_LIST_FILE
from motehelm.storage.manifest import SUMMARY_FILE, Manifest, read_manifest
from motehelm.storage.progress_file import StageProgress, read_progress
from motehelm.storage.run_directory import DirectoryPath, is_locked, read_json
from motehelm_core.errors import InputError

RECENT_ROW_COUNT = 100
_EXTRA_METRICS = ("motes.reward_total", "network.frames_sent", "network.dead_motes")


def status(directory: DirectoryPath) -> Result:
    """The state of the run or sweep in `directory`: "running", "interrupted" or "finished"."""
    directory = Path(directory).expanduser().absolute()
    manifest = read_manifest(directory)
    is_running = is_locked(directory)  # first, because a command unlocks after its summary
    is_finished = (directory / SUMMARY_FILE).exists()
    is_running &= not is_finished
    summary: dict[str, Any] = {
        "kind": manifest["kind"],
        "state": "finished" if is_finished else "running" if is_running else "interrupted",
        **{"stages": {}, "metrics": {}, "comparison": [], "failed_runs": 0},
        "actors": _read_actors(directory) if is_running else [],
    }
    if manifest["kind"] == "run" and not is_finished:
        summary |= _describe_unfinished_run(directory, manifest)
    elif isinstance(result := load(directory, allow_unfinished=True), Study):
        summary |= _describe_sweep(result)
    else:
        summary["metrics"] = _select_main_fields(result.summary)
    if is_running:
        for name, progress in read_progress(directory).items():
            summary["stages"].get(name, {}).update(progress._asdict())
    return Result(directory, summary, table_readers={})


def _read_actors(directory: Path) -> list[dict[str, Any]]:
    with contextlib.suppress(InputError):  # there is no file while there is no actor
        return read_json(directory / ACTOR_LIST_FILE)
    return []


def _describe_stage(
    progress: StageProgress | None, is_finished: bool = False, saved_time: float | None = None
) -> dict[str, Any]:
    return {
        "finished": is_finished,
        **(progress._asdict() if progress else dict.fromkeys(StageProgress._fields)),
        "checkpoint_age_s": saved_time and max(0.0, time.time() - saved_time),
    }


def _describe_sweep(study: Study) -> dict[str, Any]:
    completed = StageProgress("runs", study["runs"], study["runs"])
    progress = study.progress["sweep"] if study.progress else completed
    return {
        "stages": {"sweep": _describe_stage(progress, study.is_finished)},
        "comparison": study.statistics["comparison"],
        "failed_runs": len(study["failed"]),
    }


def _describe_unfinished_run(directory: Path, manifest: Manifest) -> dict[str, Any]:
    run = UnfinishedRun(directory, manifest, RECENT_ROW_COUNT)
    stages, metrics = {}, dict[str, Any]()
    for stage in run.stages:
        if snapshot := run.snapshots.get(stage):
            stages[stage] = _describe_stage(snapshot.progress, saved_time=snapshot.saved_time)
            metrics.update(_average_recent_rows(snapshot.tables))
        else:
            stages[stage] = _describe_stage(None, is_finished=stage not in run.snapshots)
    return {"stages": stages, "metrics": metrics | _select_main_fields(run.summary)}


def _select_main_fields(summary: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in flatten_summary(summary) if value is not None}
    names = [*_EXTRA_METRICS, *list_default_metrics(fields)]
    return {name: fields[name] for name in names if name in fields}


def _average_recent_rows(tables: Mapping[str, pa.Table]) -> Iterator[tuple[str, Any]]:
    """Yield means named like the curves of a sweep, and each logged name's `last`."""
    recent_tables = {}
    if "rounds" in tables:
        recent_tables["rounds"] = tables["rounds"].drop_columns("round")
    if episodes := tables.get("episodes"):
        is_current_phase = pc.field("phase") == episodes["phase"][-1]
        recent_tables["episodes"] = episodes.filter(is_current_phase).select(
            ["success", "actions", "reward"]
        )
    for name, table in recent_tables.items():
        for column in table.column_names:
            yield f"{name}.{column}", pc.mean(table[column][-RECENT_ROW_COUNT:]).as_py()
    if "logs" in tables:
        for name, fields in summarise_logs(tables["logs"].to_batches()).items():
            yield f"logs.{name}.last", fields["last"]
