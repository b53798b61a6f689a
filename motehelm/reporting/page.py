"""Render sections as one HTML document. It is built as an element tree, so all text is escaped."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any
from xml.etree.ElementTree import Element, fromstring, tostring

import numpy as np

from motehelm.reporting.charts.panel import build_spec
from motehelm.reporting.charts.vega import load_vega_script
from motehelm.reporting.content import (
    MAX_TABLE_CELLS,
    Animation,
    Chart,
    Item,
    Listing,
    Section,
    Table,
)
from motehelm.reporting.label_text import truncate_middle
from motehelm.results.formatting import format_value

_SCRIPT_FILES = (
    "dom.js",
    "tooltip.js",
    "chart.js",
    "table.js",
    "comparison.js",
    "player.js",
    "floor.js",
    "floor_view.js",
    "episodes.js",
    "corridor.js",
    "facility.js",
    "page.js",
)
_COMPRESSION_LEVEL = 4  # the default is several times slower on a large floor
_MAX_CELL_LENGTH = 200
_MAX_LISTING_LENGTH = 200_000


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    links = [
        _create_element("a", section.title, href=f"#{_get_section_id(section)}")
        for section in sections
    ]
    navigation = _create_element("nav", _create_element("b", "motehelm"), *links)
    main = _create_element("main", _create_element("h1", title), _create_element("p", subtitle))
    main.extend([_render_section(section) for section in sections])
    css, script = _read_asset("page.css"), "\n".join(map(_read_asset, _SCRIPT_FILES))
    return Template(_read_asset("page.html")).substitute(
        title=_serialise_html(_create_element("title", f"{title} · motehelm")),
        body="\n".join(map(_serialise_html, [navigation, main])),
        css=css,
        css_hash=_compute_csp_hash(css),
        vega=load_vega_script(),
        vega_hash=_compute_csp_hash(load_vega_script()),
        script=script,
        script_hash=_compute_csp_hash(script),
    )


def _get_section_id(section: Section) -> str:
    return section.title.lower().replace(" ", "-")


def _read_asset(name: str) -> str:
    return files("motehelm.reporting").joinpath("assets", name).read_text(encoding="utf-8")


def _compute_csp_hash(source: str) -> str:
    """The hash by which the Content-Security-Policy allows an inline script or style sheet."""
    return _encode_base64(hashlib.sha256(source.encode()).digest())


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _serialise_html(element: Element) -> str:
    return tostring(element, "unicode", "html")


def _create_element(tag: str, *children: Element | str, **attributes: str) -> Element:
    """String children precede element children. The keyword `class_` sets the attribute `class`."""
    element = Element(tag, {name.removesuffix("_"): value for name, value in attributes.items()})
    element.text = "".join(child for child in children if isinstance(child, str))
    element.extend(child for child in children if not isinstance(child, str))
    return element


def _render_section(section: Section) -> Element:
    headlines = [
        _create_element(
            "div",
            _create_element("dt", label),
            _create_element("dd", value),
            _create_element("dd", detail),
        )
        for label, value, detail in section.headlines
    ]
    return _create_element(
        "section",
        _create_element("h2", section.title),
        _create_element("dl", *headlines),
        *map(_render_item, section.items),
        id=_get_section_id(section),
    )


def _render_item(item: Item) -> Element:
    if isinstance(item, Listing):
        listing = _create_element("pre", truncate_middle(item.text, _MAX_LISTING_LENGTH))
        return _create_element("details", _create_element("summary", item.title), listing)
    article = _create_element(
        "article", _create_element("h3", item.title), _create_element("p", item.caption)
    )
    if isinstance(item, Chart):
        panels = _create_element("div", class_="panels stacked" if item.is_stacked else "panels")
        panels.set("data-chart", item.name)
        panels.set("data-specs", _encode_data(_encode_json(list(map(build_spec, item.panels)))))
        article.extend([_create_element("a", "Save as SVG", download=f"{item.name}.svg"), panels])
        if item.is_half_width:
            article.set("class", "half-width")
    elif isinstance(item, Animation):
        player = fromstring(_read_asset("player.html"))
        player.set("id", item.name)
        player.set("data-animation", _encode_data(item.data))
        article.append(player)
    elif isinstance(item, Table):
        article.extend(list(_render_table(item)))
        if item.comparison:
            article.set("data-comparison", _encode_data(item.comparison))
    return article


def _encode_data(data: Any) -> str:
    return json.dumps(data, default=_encode_array, allow_nan=False)


def _encode_json(data: Any) -> np.ndarray:
    """JSON text as an array, so that it is compressed."""
    return np.frombuffer(json.dumps(data, allow_nan=False).encode(), np.uint8)


def _encode_array(array: np.ndarray) -> dict[str, str]:
    """Little-endian, deflated and base64-encoded. `decodeArrays` in dom.js is the inverse."""
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {
        "dtype": array.dtype.name,
        "deflated": _encode_base64(zlib.compress(content, _COMPRESSION_LEVEL)),
    }


def _render_table(table: Table) -> Iterator[Element]:
    def render_row(cell_tag: str, values: Sequence[Any]) -> Element:
        cells = [
            _create_element(cell_tag, truncate_middle(format_value(value), _MAX_CELL_LENGTH))
            for value in values
        ]
        for cell in cells[table.label_column_count :]:
            cell.set("class", "numeric")
        return _create_element("tr", *cells)

    max_row_count = MAX_TABLE_CELLS // len(table.header)
    head = _create_element("thead", render_row("th", table.header))
    body = _create_element("tbody", *(render_row("td", row) for row in table.rows[:max_row_count]))
    yield _create_element(
        "div", _create_element("table", head, body), class_="scroll-container", tabindex="0"
    )
    if len(table.rows) > max_row_count:
        yield _create_element(
            "p", f"These are the first {max_row_count:,} of {len(table.rows):,} rows."
        )
