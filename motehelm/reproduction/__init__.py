"""`reproduce`: compare a paper's tables with our results, and redraw its figures from our runs."""

from collections.abc import Callable, Mapping
from typing import Any

from actors.job import Progress
from motehelm.execution.batch_executor import open_batch_executor
from motehelm.execution.options import ExecutionOptions, Placement
from motehelm.execution.progress import ProgressDisplay
from motehelm.reporting.style import save_figure
from motehelm.reproduction import corridor, room, routing
from motehelm.reproduction.paper import Paper, RecordsByVariant
from motehelm.results.result_types import Result
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import RawScenario, normalise_dotted_key
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.atomic_files import write_json
from motehelm.storage.manifest import DIRECTORY_FORMAT
from motehelm.storage.run_directory import DirectoryPath, create_output_directory
from motehelm.storage.sweep_table import write_run_table
from motehelm_core.errors import InputError, suggest_choice

PAPERS: dict[str, Paper] = {
    "room": room.PAPER,
    "corridor": corridor.PAPER,
    "routing": routing.PAPER,
}
MAX_SEEDS = 1000


def reproduce(
    paper: str,
    *,
    seeds: int | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: DirectoryPath | None = None,
    placement: Placement = "auto",
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
) -> Result:
    """Reproduce `room` (Tham and Renaud), `corridor` (Klein et al.) or `routing` (Boyan and Littman)."""
    if (spec := PAPERS.get(paper.lower())) is None:
        raise InputError(f"unknown paper {paper}; {suggest_choice(paper, PAPERS)}")
    seed_count = spec.default_seed_count if seeds is None else seeds
    if not 1 <= seed_count <= MAX_SEEDS:
        raise InputError(f"--seeds must be from 1 to {MAX_SEEDS}, not {seed_count}")
    options = ExecutionOptions(placement, workers, address)
    scenarios = _resolve_scenarios(spec, set or {}, seed)
    first_seed = next(iter(scenarios.values())).scenario.seed
    run_seeds = range(first_seed, first_seed + seed_count)
    with (
        create_output_directory(out, f"reproduce-{paper.lower()}") as output_directory,
        ProgressDisplay(progress) as display,
    ):
        records = _run_variants(spec, scenarios, run_seeds, options, display.add_bar("reproduce"))
        figures = spec.draw_figures(records, scenarios)
        for file_name, figure in figures.items():
            save_figure(figure, output_directory / file_name)
        rows = [
            {"row": name, **dict(flatten_summary(record.summary))}
            for name, variant_records in records.items()
            for record in variant_records
        ]
        write_run_table(output_directory, rows)
        summary = {
            "format": DIRECTORY_FORMAT,
            "paper": spec.citation,
            "seed": first_seed,
            "seeds": seed_count,
            "overrides": {
                normalise_dotted_key(key): str(value) for key, value in (set or {}).items()
            },
            "tables": [table.to_json() for table in spec.build_tables(records)],
            "figures": [str(output_directory / file_name) for file_name in figures],
        }
        write_json(output_directory / "summary.json", summary)
    return Result(output_directory, summary)


def _resolve_scenarios(
    paper: Paper, overrides: Mapping[str, Any], seed: int | None
) -> dict[str, ResolvedScenario]:
    """Return each variant's scenario by name. `overrides` may not set a key that a variant sets."""
    for key in map(normalise_dotted_key, overrides):
        if any(key in settings for _, settings in paper.variants.values()):
            raise InputError(f"--set {key}: the paper's rows set this; use sweep to vary it")
    raw_scenarios = [
        RawScenario.load(base).apply_overrides(settings).apply_overrides(overrides, seed)
        for base, settings in paper.variants.values()
    ]
    return dict(zip(paper.variants, ResolvedScenario.resolve_variants(raw_scenarios), strict=True))


def _run_variants(
    paper: Paper,
    scenarios: dict[str, ResolvedScenario],
    seeds: range,
    options: ExecutionOptions,
    report_progress: Callable[[Progress], None],
) -> RecordsByVariant:
    names, run_count, finished_count = list(scenarios), len(scenarios) * len(seeds), 0
    records: RecordsByVariant = {name: [] for name in names}
    requests = [(scenario, seeds) for scenario in scenarios.values()]
    with open_batch_executor(options, list(scenarios.values()), run_count) as executor:
        for batch in executor.run_variants(requests, paper.table_names):
            for record in batch:
                if record.error:
                    raise InputError(f"{names[record.variant]} cannot run: {record.error}")
                records[names[record.variant]].append(paper.reduce_record(record))
            finished_count += len(batch)
            report_progress(Progress("runs", finished_count, run_count, False))
    return {name: sorted(records[name], key=lambda record: record.seed) for name in names}
