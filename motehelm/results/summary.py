"""Build a run's summary from the results of its jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from actors.faults.crowd_impact import summarise_crowd_fault
from actors.faults.settings import CrowdFaultSettings
from actors.job import JobResult
from motehelm.results.log_summary import summarise_logs
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.manifest import DIRECTORY_FORMAT
from motehelm_core.arrays import Columns
from motehelm_core.digest import compute_digest


def build_summary(
    resolved: ResolvedScenario,
    seed: int,
    job_results: Sequence[JobResult],
    read_table: Callable[[str], Columns],
    log_batches: Iterable[pa.RecordBatch],
) -> dict[str, Any]:
    """`read_table` returns a recorded table by name, or an empty dictionary if it has no rows."""
    summary: dict[str, Any] = {
        "format": DIRECTORY_FORMAT,
        "seed": seed,
        "digest": compute_digest(*(job_result.digest for job_result in job_results)),
        "recoveries": 0,
    }
    for job_result in job_results:
        sections = dict(job_result.summary)
        summary["recoveries"] += sections.pop("recoveries", 0)
        if actors := sections.pop("actors", None):
            summary["actors"] = summary.get("actors", []) + actors
        summary |= sections
    if logs := summarise_logs(log_batches):
        summary["logs"] = logs
    mote_fault_metrics = summary.pop("faults", {})
    for fault in resolved.scenario.faults:
        name = str(fault.name)
        if isinstance(fault, CrowdFaultSettings):
            metrics = summarise_crowd_fault(name, read_table("steps"))
        else:
            metrics = mote_fault_metrics[name]
        summary.setdefault("faults", {})[name] = {"kind": fault.kind, **metrics}
    if resolved.motes and resolved.motes.topology_inputs.skipped_rows:
        summary["skipped_rows"] = resolved.motes.topology_inputs.skipped_rows
    if resolved.motes and resolved.motes.topology_inputs.unlinked_ids:
        summary["unlinked_motes"] = resolved.motes.topology_inputs.unlinked_ids
    return summary


def list_numeric_fields(summary: dict[str, Any]) -> list[str]:
    """The dotted names of the fields that are numbers, booleans or null."""
    return [
        name for name, value in flatten_summary(summary) if isinstance(value, int | float | None)
    ]


def flatten_summary(summary: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of each field in `summary`."""
    for name, value in summary.items():
        if isinstance(value, dict):
            yield from flatten_summary(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
