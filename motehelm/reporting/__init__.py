"""The HTML report of a run or a sweep, and its figures.

The imports are deferred, so that importing `motehelm.reporting.style` does not import the sections.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motehelm.results.result_types import Run, Study


def report(
    folder: str | os.PathLike[str],
    *,
    figures: str | None = None,
    width_in: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> Path:
    """Write `report.html` in the directory of a run or a sweep, and return its path.

    No user code is imported. If `figures` is "pdf", "svg" or "png", each figure is also saved in
    that format under `figures/`, with `width_in` and `labels` as in `save_figure`.
    """
    from motehelm.reporting.writer import write_report

    return write_report(folder, figures, width_in, labels)


def save_figure(
    result: Run | Study | str | os.PathLike[str],
    name: str,
    path: str | os.PathLike[str],
    *,
    width_in: float | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> Path:
    """Save one figure of the report of `result`, in the format of the suffix of `path`.

    `name` is a metric of a sweep, or a figure's file name without its suffix. `labels` maps
    variants, legend entries, axis labels or field names to the text that replaces them.
    """
    from motehelm.reporting.writer import write_named_figure

    return write_named_figure(result, name, Path(path), width_in, x_label, y_label, labels)
