"""The style and serialisation of matplotlib figures. Requires neither pyplot nor a display."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motehelm.reporting.content import PNG_DPI
from motehelm.reporting.label_text import replace_unprintable
from motehelm.reporting.palette import COLOURS
from motehelm.storage.atomic_files import write_atomically

_GRID_COLOUR = "#e6e8ec"
_FONT_SIZE_PT = 9
_METADATA_WITHOUT_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


class _StyledFigure(Figure):
    """Styles each axes directly, so that the global `rcParams` are not modified."""

    def add_subplot(self, *args: Any, **kwargs: Any) -> Axes:
        axes = super().add_subplot(*args, **kwargs)
        axes.set_prop_cycle(color=list(COLOURS.values()))
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(COLOURS["grey"])
        axes.tick_params(labelsize=_FONT_SIZE_PT - 1, color=COLOURS["grey"], length=3)
        axes.xaxis.label.set_size(_FONT_SIZE_PT)
        axes.yaxis.label.set_size(_FONT_SIZE_PT)
        axes.grid(axis="y", color=_GRID_COLOUR)
        axes.set_axisbelow(True)
        return axes


def create_figure(width_in: float, height_in: float) -> Figure:
    return _StyledFigure(figsize=(width_in, height_in), layout="constrained")


def escape_mathtext(text: object) -> str:
    """Stop matplotlib from parsing `text` as mathtext, and replace unprintable characters."""
    return replace_unprintable(str(text)).replace("$", r"\$")


def render_figure(figure: Figure, figure_format: str, dpi: float = PNG_DPI) -> bytes:
    """Serialise `figure` deterministically. A PDF embeds TrueType fonts, as publishers require."""
    buffer = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "motehelm", "pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(
            buffer, format=figure_format, dpi=dpi, metadata=_METADATA_WITHOUT_DATE[figure_format]
        )
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path, dpi: float = PNG_DPI) -> None:
    """Write `figure` atomically, in the format given by the suffix of `path`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(render_figure(figure, path.suffix[1:], dpi))
