"""Write the report and the figure files of a result directory."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from motehelm.reporting import figure_files
from motehelm.reporting.content import Animation, Chart, Section
from motehelm.reporting.figure_files import LabelReplacer, ReportFigure
from motehelm.reporting.outline import build_sections
from motehelm.reporting.page import render_page
from motehelm.results.result_types import Run, Study, load
from motehelm.storage.atomic_files import write_text
from motehelm.storage.manifest import read_manifest
from motehelm.storage.run_directory import DirectoryPath
from motehelm_core.errors import InputError, suggest_choice


def write_report(
    directory: DirectoryPath,
    figure_format: str | None,
    width_in: float | None,
    labels: Mapping[str, str] | None,
) -> Path:
    if figure_format is not None:
        figure_format = figure_files.parse_figure_format(figure_format, "--figures")
    elif width_in is not None or labels:
        raise InputError("--width and --label apply to the figure files, so they need --figures")
    width_in, replacer = figure_files.resolve_width_in(width_in), LabelReplacer(labels)
    result = load(directory, allow_unfinished=True)
    sections = build_sections(result)
    figures = list(map(replacer.replace_labels, _list_figures(sections)))
    replacer.reject_unused_keys()
    title = read_manifest(result.folder).get("name", result.folder.name)
    html = render_page(title, _format_subtitle(result), sections)
    report_path = result.folder / "report.html"
    with _convert_write_errors(f"the report in {directory}"):
        write_text(report_path, html)
        if figure_format is not None:
            for figure in figures:
                path = result.folder / "figures" / f"{figure.name}.{figure_format}"
                figure_files.write_figure(figure, path, figure_format, width_in)
    return report_path


def write_named_figure(
    source: Run | Study | DirectoryPath,
    name: str,
    path: Path,
    width_in: float | None,
    x_label: str | None,
    y_label: str | None,
    labels: Mapping[str, str] | None,
) -> Path:
    path = path.expanduser()
    figure_format = figure_files.parse_figure_format(path.suffix[1:], f"the suffix of {path}")
    width_in, replacer = figure_files.resolve_width_in(width_in), LabelReplacer(labels)
    result = source if isinstance(source, Run | Study) else load(source, allow_unfinished=True)
    figures = _list_figures(build_sections(result))
    # The title of a metric's chart is the metric, which may not be a valid file name.
    figures_by_name = {figure.name: figure for figure in figures}
    if (figure := (figures_by_name | {item.title: item for item in figures}).get(name)) is None:
        suggestion = suggest_choice(str(name), figures_by_name)
        raise InputError(f"{result.folder} has no figure {name!r}; {suggestion}")
    figure = figure_files.set_axis_labels(replacer.replace_labels(figure), x_label, y_label)
    replacer.reject_unused_keys()
    with _convert_write_errors(str(path)):
        figure_files.write_figure(figure, path, figure_format, width_in)
    return path


def _list_figures(sections: Sequence[Section]) -> list[ReportFigure]:
    return [
        item
        for section in sections
        for item in section.items
        if isinstance(item, Chart | Animation)
    ]


def _format_subtitle(result: Run | Study) -> str:
    kind = "A run with" if isinstance(result, Run) else "A sweep from"
    status = f"digest {result['digest']}" if result.is_finished else "unfinished"
    return f"{kind} seed {result['seed']} · {status}"


@contextlib.contextmanager
def _convert_write_errors(destination: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {destination}: {error.strerror}") from None
