"""Print the result of `status`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from motehelm.cli.output import print_comparison_tables
from motehelm.cli.tables import build_field_table, build_table, create_console
from motehelm.commands.show_status import RECENT_ROW_COUNT
from motehelm.results.formatting import format_count
from motehelm.results.result_types import Result, group_by_metric
from motehelm.storage.progress_file import StageProgress, format_duration

_MAX_LISTED_PIDS = 8


def print_status(status: Result) -> None:
    console, state = create_console(), status["state"]
    console.print(f"The {status['kind']} in {status.folder} is {state}.", soft_wrap=True)
    if stages := status["stages"]:
        fields = ((name, _describe_stage(stage, state)) for name, stage in stages.items())
        console.print(build_field_table(fields))
    if metrics := status["metrics"]:
        console.print("", build_field_table(metrics.items()))
        if any(name.startswith(("rounds.", "episodes.")) for name in metrics):
            console.print(
                "These are from the last checkpoint; rounds.* and episodes.* are means of the "
                f"last {RECENT_ROW_COUNT} rows."
            )
    console.print()
    print_comparison_tables(console, group_by_metric(status["comparison"]))
    if failed_count := status["failed_runs"]:
        console.print(f"{format_count(failed_count, 'run')} failed; the report lists the errors.")
    if actors := status["actors"]:
        header = ("actors", "address", "process ids", "count")
        console.print(build_table("", header, _group_actors(actors), label_count=3))
    if state == "interrupted":
        command = f"motehelm resume {shlex.quote(str(status.folder))}"
        console.print(f"Finish it with: {command}", soft_wrap=True)


def _describe_stage(stage: dict[str, Any], state: str) -> str:
    if stage["phase"] is None:
        if stage["finished"]:
            return "finished"
        return "not started" if state == "running" else "no checkpoint"
    text = StageProgress(*(stage[name] for name in StageProgress._fields)).format_text()
    if (age_s := stage["checkpoint_age_s"]) is not None:
        text += f"; last checkpoint {format_duration(age_s)} ago"
    return text


def _group_actors(actors: list[dict[str, Any]]) -> Iterator[list[Any]]:
    pids_by_group = defaultdict(list)
    for actor in actors:
        pids_by_group[actor["role"], actor["address"]].append(str(actor["pid"]))
    for (role, address), pids in pids_by_group.items():
        ellipsis = " …" if len(pids) > _MAX_LISTED_PIDS else ""
        yield [role, address, " ".join(pids[:_MAX_LISTED_PIDS]) + ellipsis, len(pids)]
