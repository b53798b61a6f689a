"""The sections of a result's report, in order."""

from pathlib import Path

from motehelm.compatibility.corrections import describe_corrections, find_corrections
from motehelm.reporting.content import Listing, Note, Section
from motehelm.reporting.sections.control import build_control_section
from motehelm.reporting.sections.faults import build_fault_section
from motehelm.reporting.sections.motes import build_mote_section
from motehelm.reporting.sections.radio import build_radio_section
from motehelm.reporting.sections.sweep import build_sweep_sections
from motehelm.reporting.sections.traffic import build_traffic_section
from motehelm.results.formatting import format_value
from motehelm.results.result_types import Run, Study
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.validation import validate_scenario
from motehelm.storage.manifest import DIRECTORY_FORMAT, read_manifest


def build_sections(result: Run | Study) -> list[Section]:
    sections = (
        _build_run_sections(result) if isinstance(result, Run) else build_sweep_sections(result)
    )
    if not result.is_finished:
        caption = f"{result.describe_progress()} This page shows the last checkpoint."
        sections.insert(0, Section("Progress", [], [Note("These are partial results", caption)]))
    return [*_build_correction_sections(result.folder), *sections]


def _build_correction_sections(directory: Path) -> list[Section]:
    """A notice that the stored numbers predate a model correction. Empty if none applies."""
    manifest = read_manifest(directory)
    if manifest["format"] == DIRECTORY_FORMAT:
        return []
    corrections = [
        correction
        for name in manifest["files"]
        if not name.startswith("inputs/")
        for correction in find_corrections(
            directory, validate_scenario(RawScenario.load(directory / name).merge_settings())
        )
    ]
    text = f"This page shows the stored result: {describe_corrections(corrections)}."
    notes = [Note("A new run may give different numbers", text)]
    return [Section("Model corrections", [], notes)] if corrections else []


def _build_run_sections(run: Run) -> list[Section]:
    scenario, sections = validate_scenario(run.scenario), []
    if "traffic" in run:
        sections.append(build_traffic_section(run, scenario))
    if "motes" in run:
        sections += [build_mote_section(run, scenario), build_radio_section(run, scenario)]
    if "control" in run:
        sections.append(build_control_section(run, scenario))
    if "faults" in run:
        sections.append(build_fault_section(run, scenario))
    summary_lines = [
        f"{name} = {format_value(value)}"
        for name, value in flatten_summary(run.summary)
        if not isinstance(value, list)
    ]
    listings = [
        Listing("scenario.toml", (run.folder / "scenario.toml").read_text(encoding="utf-8-sig")),
        Listing("summary.json", "\n".join(summary_lines)),
    ]
    return [*sections, Section("Files", [], listings)]
