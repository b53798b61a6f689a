"""Print each command's result to the terminal."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rich.console import Console

from controller.system import UNSETTLED
from motehelm.cli.floor_picture import render_floor_plan
from motehelm.cli.tables import build_field_table, build_table, create_console
from motehelm.results.explanation import Explanation
from motehelm.results.fault_metrics import build_fault_tables
from motehelm.results.formatting import (
    COMPARISON_HEADER,
    describe_metric_caveats,
    format_comparison_rows,
    format_setting,
    get_method_name,
)
from motehelm.results.headlines import (
    Headline,
    build_control_headlines,
    build_mote_headlines,
    build_network_headlines,
    build_traffic_headlines,
)
from motehelm.results.result_types import Result, Run, Study
from motehelm.results.statistics import Row

_MAX_LISTED_FAILURES = 8
_REPLAY_COLUMNS = {  # the heading of each column of the table `steps`
    "action": "action",
    "true_lines": "lines",
    "true_blocks": "blocks",
    "to_lines": "estimated lines",
    "to_blocks": "estimated blocks",
    "walkers_told": "fraction of walkers commanded",
    "energy_j": "energy (J)",
}


def print_result(result: Result) -> None:
    console = create_console()
    if isinstance(result, Run):
        _print_run(console, result)
    elif isinstance(result, Study):
        _print_sweep(console, result)
    elif isinstance(result, Explanation):
        console.print(str(result), soft_wrap=True)
    elif "replay" in result:
        _print_replay(console, result)
    elif "paper" in result:
        _print_reproduction(console, result)
    else:
        _print_shrink_result(console, result)


def _print_run(console: Console, run: Run) -> None:
    if "motes" in run:
        _print_headlines(
            console,
            [
                *build_mote_headlines(run),
                *build_network_headlines(run),
                *build_traffic_headlines(run),
            ],
        )
        if picture := render_floor_plan(run, console.width):
            console.print(picture)
    if "control" in run:
        _print_headlines(console, build_control_headlines(run))
    for title, caption, header, rows in build_fault_tables(run.summary):
        console.print(build_table(title, header, rows))
        console.print(caption, end="\n\n")
    _print_actors(console, run)
    recovery_note = f", after {run['recoveries']} recoveries" if run["recoveries"] else ""
    console.print(f"Digest {run.digest} for seed {run['seed']}{recovery_note}")
    _print_output_directory(console, run.folder)


def print_comparison_tables(console: Console, entries_by_metric: dict[str, list[Row]]) -> None:
    for metric, entries in entries_by_metric.items():
        if method := get_method_name(entries):
            varied_keys = list(entries[0]["settings"])
            header, rows = (*varied_keys, *COMPARISON_HEADER), format_comparison_rows(entries)
            console.print(build_table(f"{metric} ({method})", header, rows, len(varied_keys)))
        for caveat in describe_metric_caveats(entries):
            console.print(caveat)


def _print_sweep(console: Console, study: Study) -> None:
    print_comparison_tables(console, study.group_comparison_by_metric())
    for caveat in study.describe_caveats():
        console.print(caveat)
    failed_runs = study["failed"]
    for run in failed_runs[:_MAX_LISTED_FAILURES]:
        settings = " ".join(f"{key}={value}" for key, value in run["settings"].items())
        console.print(f"Failed: {settings} seed {run['seed']}: {run['error'].splitlines()[-1]}")
    message = f"{study['runs']:,} runs in runs.parquet and runs.csv"
    if failed_runs:
        message += f", of which {len(failed_runs):,} failed (see the column `error`)"
    console.print(f"{message}. Digest {study['digest']}")
    _print_output_directory(console, study.folder)


def _print_replay(console: Console, result: Result) -> None:
    replay = result["replay"]
    steps = zip(*(replay["steps"][name] for name in _REPLAY_COLUMNS), strict=True)
    rows = (["unsettled" if value == UNSETTLED else value for value in step] for step in steps)
    console.print(build_table("", list(_REPLAY_COLUMNS.values()), rows, label_count=0))
    _print_actors(console, result)
    outcome = "success" if replay["success"] else "failure"
    console.print(
        f"Episode {replay['episode']}, a {outcome}, matches its record, "
        f"with {replay['motes']:,} motes in placement {replay['placement']}."
    )


def _print_reproduction(console: Console, result: Result) -> None:
    first_seed, last_seed = result["seed"], result["seed"] + result["seeds"] - 1
    seeds = f"seed {first_seed}" if result["seeds"] == 1 else f"seeds {first_seed} to {last_seed}"
    console.print(f"{result['paper']}, compared with our runs on {seeds}\n")
    if overrides := result.get("overrides"):
        console.print(f"Our runs differ from the paper's setup: {_format_assignments(overrides)}\n")
    for table in result["tables"]:
        console.print(build_table(table["title"], table["header"], table["rows"], table["labels"]))
    console.print("Figures:", *result["figures"], sep="\n  ", soft_wrap=True)


def _print_shrink_result(console: Console, result: Result) -> None:
    faults, trials_path = result["faults"], result.folder / "trials.parquet"
    if not result["found"]:
        console.print(
            f"No failure found: {result['fails']} is false for the scenario (the value is "
            f"{format_setting(result['value'])}), and with each of {result['search']} random schedules."
        )
        console.print(f"The trials are in {trials_path}", soft_wrap=True)
        return
    console.print(
        f"{result['fails']} is still true (the value is {format_setting(result['value'])}) with "
        f"{len(faults)} of {result['faults_before']} faults, found in {result['runs']} runs."
    )
    if not faults:
        console.print("No fault is the cause: the scenario fails without any.")
    for fault in faults:
        console.print(f"  {_format_assignments(fault)}")
    if not result["minimal"]:
        console.print("Narrowing reached its limit of runs; raise --narrow to narrow further.")
    console.print(f"The trials are in {trials_path}", soft_wrap=True)
    console.print(f"To repeat it: motehelm run {shlex.quote(result['scenario'])}", soft_wrap=True)


def _format_assignments(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())


def _print_headlines(console: Console, headlines: Iterable[Headline]) -> None:
    console.print(build_field_table((headline.label, headline.text) for headline in headlines), "")


def _print_actors(console: Console, result: Result) -> None:
    if "actors" in result:
        header = ("actors", "count", "CPU s", "largest peak MB")
        console.print(build_table("", header, _summarise_actors_by_role(result["actors"])))


def _summarise_actors_by_role(actors: list[dict[str, Any]]) -> Iterator[list[Any]]:
    for role in dict.fromkeys(actor["role"] for actor in actors):
        group = [actor for actor in actors if actor["role"] == role]
        total_cpu_s = sum(actor["cpu_s"] for actor in group)
        max_memory_mb = max(actor["peak_memory_mb"] for actor in group)
        yield [role, len(group), round(total_cpu_s, 1), round(max_memory_mb)]


def _print_output_directory(console: Console, directory: Path) -> None:
    if directory.is_relative_to(Path.cwd()):
        directory = directory.relative_to(Path.cwd())
    command = f"motehelm report {shlex.quote(str(directory))}"
    console.print(f"Saved in {directory}. For an HTML report: {command}", soft_wrap=True)
