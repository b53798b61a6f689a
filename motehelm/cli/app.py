"""The command line. Each command passes its options to the Python function of the same name."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import motehelm
from motehelm.cli import options
from motehelm.cli.dispatch import (
    EXIT_FAILURE,
    EXIT_INVALID_INPUT,
    convert_options,
    exit_on_error,
    import_function,
    print_json,
    print_written_path,
    redirect_stdout_to_stderr,
    run_command,
)
from motehelm_core.interrupts import handle_interrupts

app = typer.Typer(
    help="A laboratory for learning multi-agent systems.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
def run(
    scenario: options.Scenario = "demo",
    set: options.Set = None,
    seed: options.Seed = None,
    out: options.Out = None,
    json: options.Json = False,
    placement: options.Placement = "auto",
    workers: options.Workers = None,
    address: options.Address = None,
    ports: options.Ports = None,
    chaos: options.Chaos = False,
) -> None:
    """Run one scenario."""
    run_command("run", scenario, **convert_options(locals()))


@app.command()
def scenarios(
    name: Annotated[str | None, Argument(help="Print this scenario as commented TOML.")] = None,
    json: options.Json = False,
) -> None:
    """List the built-in scenarios, or print one."""
    content = motehelm.scenarios(name)
    if json:
        print_json(content if isinstance(content, dict) else {"toml": content})
    elif isinstance(content, str):
        print(content, end="")
    else:
        print(*(f"{key:16} {title}" for key, title in content.items()), sep="\n")


@app.command()
def sweep(
    scenario: options.Scenario,
    seeds: Annotated[int, Option(help="Number of seeds for each variant.")],
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="One axis of the grid of settings.")
    ] = None,
    metrics: options.Metrics = None,
    set: options.Set = None,
    seed: options.Seed = None,
    out: options.Out = None,
    json: options.Json = False,
    placement: options.Placement = "auto",
    workers: options.Workers = None,
    address: options.Address = None,
    chaos: options.Chaos = False,
) -> None:
    """Run a grid of settings on many seeds, and compare them."""
    study = run_command("sweep", scenario, **convert_options(locals()))
    if study["failed"] or study["unknown_metrics"]:
        raise typer.Exit(EXIT_FAILURE if study["failed"] else EXIT_INVALID_INPUT)


@app.command()
def reproduce(
    paper: Annotated[
        str, Argument(metavar="room|corridor|routing", help="The paper to reproduce.")
    ],
    seeds: Annotated[
        int | None,
        Option(help="Seeds; by default 100 for room, 1 for corridor and 20 for routing."),
    ] = None,
    set: options.Set = None,
    seed: options.Seed = None,
    out: options.Out = None,
    json: options.Json = False,
    placement: options.Placement = "auto",
    workers: options.Workers = None,
    address: options.Address = None,
) -> None:
    """Reproduce a paper's tables and figures."""
    run_command("reproduce", paper, **convert_options(locals()))


@app.command()
def resume(
    directory: options.Directory,
    seeds: Annotated[
        int | None, Option(help="Extend a sweep to this total number of seeds.")
    ] = None,
    metrics: options.MetricFunctions = None,
    code: options.Code = None,
    allow_code_change: Annotated[
        bool, Option("--allow-code-change", help="Continue although your code has changed.")
    ] = False,
    json: options.Json = False,
    placement: options.Placement = "auto",
    workers: options.Workers = None,
    address: options.Address = None,
    ports: options.Ports = None,
    chaos: options.Chaos = False,
) -> None:
    """Continue an interrupted run or sweep, or add seeds to a sweep."""
    if run_command("resume", directory, **convert_options(locals())).get("failed"):
        raise typer.Exit(EXIT_FAILURE)


@app.command()
def status(directory: options.Directory, json: options.Json = False) -> None:
    """Show the progress and the latest metrics of a run or a sweep."""
    result = import_function("status")(directory)
    if json:
        print_json(result.summary)
    else:
        from motehelm.cli.status_output import print_status

        print_status(result)


@app.command()
def compare(
    directories: Annotated[
        list[str], Argument(metavar="DIR...", help="The directories of runs or sweeps.")
    ],
    metrics: options.Metrics = None,
    baseline: Annotated[
        str | None,
        Option(metavar="N|DIR|KEY=VALUE", help="The variant to subtract; by default the first."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Show the settings that differ, and differences paired by seed."""
    with redirect_stdout_to_stderr():
        comparison = motehelm.compare(*directories, metrics=metrics or (), baseline=baseline)
    if json:
        print_json(comparison.summary)
    else:
        from motehelm.cli.comparison_output import print_comparison

        print_comparison(comparison)


@app.command()
def shrink(
    scenario: options.Scenario,
    fails: Annotated[
        str,
        Option(
            metavar="EXPRESSION", help="The failure condition, such as 'motes.greedy_reward < 5'."
        ),
    ],
    metrics: options.MetricFunctions = None,
    search: Annotated[
        int, Option(min=0, help="Number of random fault schedules to try first.")
    ] = 0,
    narrow: Annotated[
        int | None,
        Option(min=0, help="Most runs for narrowing motes and windows; by default 200."),
    ] = None,
    set: options.Set = None,
    seed: options.Seed = None,
    out: options.Out = None,
    json: options.Json = False,
    placement: options.Placement = "auto",
    workers: options.Workers = None,
    address: options.Address = None,
) -> None:
    """Reduce failing faults to the fewest faults, motes and rounds."""
    run_command("shrink", scenario, **convert_options(locals()))


@app.command()
def explain(
    directory: Annotated[
        str, Argument(metavar="DIR", help="The directory of a run, a sweep or a shrink.")
    ],
    mote: Annotated[str, Option(metavar="ID", help="The mote's id.")],
    round: Annotated[int, Option(metavar="N", help="The last round to show, counted from 0.")],
    last: Annotated[int | None, Option(help="Number of rounds to show; by default 5.")] = None,
    code: options.Code = None,
    variant: Annotated[int | None, Option(help="A sweep: the variant's index, from 0.")] = None,
    seed: Annotated[int | None, Option(help="A sweep: the run's seed.")] = None,
    json: options.Json = False,
) -> None:
    """Replay a run, and show what one mote sensed, received and chose."""
    run_command("explain", directory, **convert_options(locals()))


@app.command()
def inspect(
    file: Annotated[str, Argument(help="A file of positions, links or trajectories.")],
    fps: Annotated[
        float | None, Option(help="Trajectories with no header: frames per second.")
    ] = None,
    unit: Annotated[str | None, Option(help="Trajectories with no header: m, cm or mm.")] = None,
    channel: Annotated[int | None, Option(help="A k7 trace: read only this channel.")] = None,
    positions: Annotated[str | None, Option(help="Links: the motes' positions file.")] = None,
    json: options.Json = False,
) -> None:
    """Describe the contents of an input file."""
    description = motehelm.inspect(file, fps=fps, unit=unit, channel=channel, positions=positions)
    if json:
        print_json(description)
    else:
        from motehelm.cli.tables import build_field_table, create_console
        from motehelm.results.summary import flatten_summary

        create_console().print(build_field_table(flatten_summary(description)))


@app.command()
def report(
    directory: options.Directory,
    figures: Annotated[
        str | None, Option(metavar="pdf|svg|png", help="Also save each figure in this format.")
    ] = None,
    width: Annotated[
        float | None, Option(metavar="INCHES", help="The width of the saved figures; by default 7.")
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Replace a label in the saved figures, such as dvf=DVF."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Write an HTML report of a run or a sweep."""
    labels = options.parse_labels(label)
    path = motehelm.report(directory, figures=figures, width_in=width, labels=labels)
    print_written_path(path, json)


@app.command()
def export(
    directory: options.Directory,
    format: Annotated[
        str, Option(metavar="pedpy|c", help="Trajectories for PedPy, or policies as C headers.")
    ] = "pedpy",
    episode: Annotated[
        int | None, Option(min=0, help="For pedpy: the evaluation episode; by default 0.")
    ] = None,
    mote: Annotated[
        list[str] | None, Option(metavar="ID", help="For c: a mote to export; by default all.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a corridor episode's trajectories, or the motes' learned policies."""
    from motehelm.cli.export_output import print_policy_export

    result = motehelm.export(directory, format=format, episode=episode, motes=mote or None)
    if isinstance(result, Path):
        print_written_path(result, json)
    elif json:
        print_json(result.to_json())
    else:
        print_policy_export(result)


@app.command()
def replay(
    directory: options.Directory,
    episode: options.Episode = 0,
    json: options.Json = False,
    placement: options.Placement = "process",
    workers: options.Workers = None,
    address: options.Address = None,
    ports: options.Ports = None,
    chaos: options.Chaos = False,
) -> None:
    """Replay a sensed corridor's episode with a process for each mote."""
    run_command("replay", directory, **convert_options(locals()))


def main() -> None:
    with handle_interrupts(), exit_on_error():
        app()
