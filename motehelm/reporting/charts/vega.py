"""The Vega runtime of vl-convert: its script for the page, and rendering to SVG, PDF and PNG."""

import contextlib
import hashlib
from functools import cache
from importlib.metadata import version
from itertools import batched
from xml.etree import ElementTree

import platformdirs
import vl_convert

from motehelm.reporting.charts.panel import FONT_SIZE_PX, Panel, build_spec
from motehelm.reporting.content import PNG_DPI, Chart
from motehelm.storage.atomic_files import write_text

FONT_SIZE_PT = 8
_POINTS_PER_INCH = 72
_PIXELS_PER_INCH = _POINTS_PER_INCH * FONT_SIZE_PX / FONT_SIZE_PT
_MIN_PANEL_WIDTH_PX = 280  # as in page.css
_SVG_NAMESPACE = "http://www.w3.org/2000/svg"
_EXPORT_SNIPPET = "window.vegaEmbed = vegaEmbed;"


@cache
def load_vega_script() -> str:
    """A module script that defines `vegaEmbed`.

    Bundling takes longer than the rest of a report, so the result is cached in the user's cache
    directory. The file's first line is a checksum, so a damaged file is rebuilt.
    """
    cache_path = platformdirs.user_cache_path("motehelm") / f"vega-{version('vl-convert-python')}"
    with contextlib.suppress(OSError, UnicodeDecodeError):
        checksum, _, script = cache_path.read_text(encoding="utf-8").partition("\n")
        if checksum == _compute_checksum(script):
            return script
    script = vl_convert.javascript_bundle(_EXPORT_SNIPPET, None)
    with contextlib.suppress(OSError):
        write_text(cache_path, f"{_compute_checksum(script)}\n{script}")
    return script


def _compute_checksum(script: str) -> str:
    return hashlib.sha256((_EXPORT_SNIPPET + script).encode()).hexdigest()


def render_chart(chart: Chart, figure_format: str, width_in: float) -> bytes:
    """The file has exactly the width `width_in`, and text of `FONT_SIZE_PT` at any width."""
    width_px = width_in * _PIXELS_PER_INCH
    column_count = min(len(chart.panels), max(1, int(width_px // _MIN_PANEL_WIDTH_PX)))
    column_count = 1 if chart.is_stacked else column_count
    panel_width_px, height_px, groups = int(width_px / column_count), 0.0, []
    for panels in batched(chart.panels, column_count, strict=False):
        row = [_render_panel(panel, panel_width_px) for panel in panels]
        for column, svg in enumerate(row):
            groups.append(
                f'<g transform="translate({column * panel_width_px},{height_px})">{svg}</g>'
            )
        height_px += max(float(ElementTree.fromstring(svg).attrib["height"]) for svg in row)
    # vl-convert takes a length without a unit as points.
    unit, scale = "pt" if figure_format == "svg" else "", _POINTS_PER_INCH / _PIXELS_PER_INCH
    document = (
        f'<?xml version="1.0" encoding="utf-8"?>\n<svg xmlns="{_SVG_NAMESPACE}" '
        f'width="{width_px * scale:g}{unit}" height="{height_px * scale:g}{unit}" '
        f'viewBox="0 0 {width_px:g} {height_px:g}">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(groups)}</svg>'
    )
    if figure_format == "pdf":
        return vl_convert.svg_to_pdf(document)
    if figure_format == "png":
        return vl_convert.svg_to_png(document, ppi=PNG_DPI)
    return document.encode()


def _render_panel(panel: Panel, width_px: int) -> str:
    spec = build_spec(panel)
    spec["width"] = width_px
    next(item for item in spec["signals"] if item["name"] == "figureWidth")["value"] = width_px
    return vl_convert.vega_to_svg(spec, allowed_base_urls=[])
