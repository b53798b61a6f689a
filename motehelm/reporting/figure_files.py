"""Save a chart or an animation as a file, with the user's labels and width."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path

from motehelm.reporting.charts.panel import Axis, Mark, Panel
from motehelm.reporting.charts.vega import render_chart
from motehelm.reporting.content import Animation, Chart
from motehelm.reporting.field_labels import get_field_label
from motehelm.storage.atomic_files import write_atomically
from motehelm_core.errors import InputError, suggest_choice

FIGURE_FORMATS = ("pdf", "svg", "png")
DEFAULT_WIDTH_IN = 7.0
_MIN_WIDTH_IN, _MAX_WIDTH_IN = 2.5, 40
_PART_SEPARATOR = ", "  # between the settings in the name of a variant

type ReportFigure = Chart | Animation


def parse_figure_format(text: str, parameter: str) -> str:
    if text.lower() not in FIGURE_FORMATS:
        suggestion = suggest_choice(text, FIGURE_FORMATS)
        raise InputError(f"{parameter}: unknown format {text!r}; {suggestion}")
    return text.lower()


def resolve_width_in(width_in: object) -> float:
    if width_in is None:
        return DEFAULT_WIDTH_IN
    width = float(width_in) if isinstance(width_in, Real) else math.nan
    if not _MIN_WIDTH_IN <= width <= _MAX_WIDTH_IN:
        raise InputError(
            f"a figure's width must be {_MIN_WIDTH_IN} to {_MAX_WIDTH_IN} inches, got {width_in!r}"
        )
    return width


class LabelReplacer:
    """Replaces the labels of figures. A key is a label, a part of one, or a field's dotted name."""

    def __init__(self, labels: Mapping[str, str] | None) -> None:
        if not isinstance(labels, Mapping | None):
            raise InputError(f"labels must be a dictionary of replacements, got {labels!r}")
        self._labels = {str(key): str(text) for key, text in (labels or {}).items()}
        self._replacements = {
            _resolve_key(key): text for key, text in self._labels.items()
        } | self._labels
        self._found_labels: dict[str, None] = {}

    def replace_labels(self, figure: ReportFigure) -> ReportFigure:
        if isinstance(figure, Chart):
            return figure._replace(panels=list(map(self._replace_in_panel, figure.panels)))
        legend = [
            entry | {"label": self._replace_text(entry["label"])} for entry in figure.data["legend"]
        ]
        return figure._replace(data=figure.data | {"legend": legend})

    def reject_unused_keys(self) -> None:
        """Raise InputError for a key that matched no label of the figures so far."""
        for key in self._labels:
            if not self._found_labels.keys() & {key, _resolve_key(key)}:
                suggestion = suggest_choice(key, filter(None, self._found_labels))
                raise InputError(f"labels: there is no label {key!r} to replace; {suggestion}")

    def _replace_in_panel(self, panel: Panel) -> Panel:
        return panel._replace(
            x_axis=self._replace_in_axis(panel.x_axis),
            y_axis=self._replace_in_axis(panel.y_axis),
            legend=[
                entry._replace(label=self._replace_text(entry.label)) for entry in panel.legend
            ],
            marks=list(map(self._replace_in_mark, panel.marks)),
            legend_title=self._replace_text(panel.legend_title),
        )

    def _replace_in_mark(self, mark: Mark) -> Mark:
        if "text" not in mark.style:
            return mark
        return mark._replace(style=mark.style | {"text": self._replace_text(mark.style["text"])})

    def _replace_in_axis(self, axis: Axis) -> Axis:
        categories = list(map(self._replace_text, axis.categories))
        return axis._replace(label=self._replace_text(axis.label), categories=categories)

    def _replace_text(self, text: str) -> str:
        parts = text.split(_PART_SEPARATOR)
        self._found_labels |= dict.fromkeys([text, *parts])
        replaced = _PART_SEPARATOR.join(self._replacements.get(part, part) for part in parts)
        return self._replacements.get(text, replaced)


def _resolve_key(key: str) -> str:
    """The label of the field `key`. A number, such as 0.3, is not a dotted name."""
    return get_field_label(key).text if key[:1].isalpha() else key


def set_axis_labels(figure: ReportFigure, x_label: str | None, y_label: str | None) -> ReportFigure:
    """Set the labels that are not None, in every panel."""
    if x_label is None and y_label is None:
        return figure
    if isinstance(figure, Animation):
        raise InputError(f"x_label and y_label do not apply to {figure.name}, which has no axes")

    def set_label(axis: Axis, label: str | None) -> Axis:
        return axis if label is None else axis._replace(label=str(label))

    panels = [
        panel._replace(
            x_axis=set_label(panel.x_axis, x_label), y_axis=set_label(panel.y_axis, y_label)
        )
        for panel in figure.panels
    ]
    return figure._replace(panels=panels)


def write_figure(figure: ReportFigure, path: Path, figure_format: str, width_in: float) -> None:
    if isinstance(figure, Chart):
        content = render_chart(figure, figure_format, width_in)
    else:
        # Deferred, because only this needs matplotlib, which is slow to import.
        from motehelm.reporting.animations.static_figures import render_animation

        content = render_animation(figure, figure_format, width_in)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
