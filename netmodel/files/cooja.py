"""Cooja simulations (.csc). Only positions, ids and the radio medium are read."""

import math
from dataclasses import dataclass, field
from xml.parsers import expat

from motehelm_core.delimited.table import Table, build_table
from motehelm_core.delimited.text import FilePath, TextFile, make_file_error

_MEDIUM_KEYS = {
    "transmitting_range": "range_m",
    "interference_range": "interference_range_m",
    "success_ratio": "tx_success",  # older files
    "success_ratio_tx": "tx_success",
    "success_ratio_rx": "rx_success",
}
# The initial field values of Cooja's UDGM class.
_DISC_DEFAULTS = {
    "range_m": 50.0,
    "interference_range_m": 100.0,
    "tx_success": 1.0,
    "rx_success": 1.0,
}
DIRECTED_GRAPH_MEDIUM = "DirectedGraphMedium"


@dataclass
class _Element:
    tag: str
    line: int
    attributes: dict[str, str] = field(default_factory=dict)
    text_chunks: list[str] = field(default_factory=list)
    children: list[_Element] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.text_chunks).strip()

    def find_all(self, tag: str) -> list[_Element]:
        return [child for child in self.children if child.tag == tag]

    def get_text(self, tag: str, default: str = "") -> str:
        return next((child.text for child in self.find_all(tag)), default)


@dataclass
class CoojaSimulation:
    medium: dict[str, float] = field(default_factory=dict)
    unsupported_medium: str = ""  # the medium's name, if it is not a UDGM
    motes: list[list[str]] = field(default_factory=list)  # id, x, y, z, as written
    line_numbers: list[int] = field(default_factory=list)
    edges: list[_Element] = field(default_factory=list)  # of a DirectedGraphMedium


def is_xml(text: TextFile) -> bool:
    return text.content[:1000].lstrip().startswith("<")


def parse_simulation(text: TextFile) -> CoojaSimulation:
    simulation = CoojaSimulation()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    stack = [_Element("", 0)]

    def handle_start_tag(tag: str, attributes: dict[str, str]) -> None:
        stack.append(_Element(tag, parser.CurrentLineNumber, attributes))

    def handle_end_tag(tag: str) -> None:
        element = stack.pop()
        # Plug-ins also have <mote> tags. Newer files put each mote in its <motetype>.
        if tag == "mote" and stack[-1].tag in ("simulation", "motetype"):
            simulation.motes.append(_extract_mote_cells(text, element))
            simulation.line_numbers.append(element.line)
        elif tag == "radiomedium" and "UDGM" in element.text:
            simulation.medium = _parse_disc_settings(text, element)
        elif tag == "radiomedium":
            simulation.unsupported_medium = element.text.rpartition(".")[2][:60]
            if simulation.unsupported_medium == DIRECTED_GRAPH_MEDIUM:
                simulation.edges = element.find_all("edge")
        else:
            stack[-1].children.append(element)

    def reject_entity(*_: object) -> None:
        raise make_file_error(text.path, "XML entities are not expanded", parser.CurrentLineNumber)

    parser.StartElementHandler = handle_start_tag
    parser.EndElementHandler = handle_end_tag
    parser.CharacterDataHandler = lambda chunk: stack[-1].text_chunks.append(chunk)
    parser.EntityDeclHandler = reject_entity
    try:
        parser.Parse(text.content, True)
    except expat.ExpatError as error:
        cause = f"the XML is malformed ({expat.ErrorString(error.code)})"
        raise make_file_error(text.path, cause, error.lineno) from None
    if not simulation.motes:
        cause = (
            "this XML is not a Cooja simulation with motes in it, and other XML is not read; "
            "convert it to CSV with a header"
        )
        raise make_file_error(text.path, cause)
    return simulation


def build_edge_table(path: FilePath, simulation: CoojaSimulation, channel: int | None) -> Table:
    """Return the edges that apply on `channel`. Cooja's channel -1 matches every channel."""
    if not simulation.edges:
        cause = (
            f"the file has no {DIRECTED_GRAPH_MEDIUM} edges; a Cooja file gives positions, "
            "so use it as motes.positions"
        )
        raise make_file_error(path, cause)
    rows = []
    for edge in simulation.edges:
        if not edge.find_all("source") or not edge.find_all("dest"):
            cause = "this edge needs <source> and <dest>; save the file with a current Cooja"
            raise make_file_error(path, cause, edge.line)
        destination = edge.find_all("dest")[0]
        rows.append(
            [
                edge.get_text("source"),
                destination.get_text("radio"),
                destination.get_text("ratio", "1"),
                destination.get_text("channel", "-1"),
            ]
        )
    roles = ("sender", "receiver", "probability", "edge channel")
    table = build_table(path, roles, rows, [edge.line for edge in simulation.edges])
    edge_channel = table.parse_numbers("edge channel")[0]
    channels = sorted(set(edge_channel[edge_channel >= 0]))
    channel_list = ", ".join(f"{number:g}" for number in channels)
    if channel is None and len(channels) > 1:
        cause = (
            f"the edges are on channels {channel_list}; pass --channel, "
            "or set network.links to this file and network.channel"
        )
        raise make_file_error(path, cause)
    is_selected = (edge_channel < 0) | (edge_channel == channel) | (channel is None)
    if not is_selected.any():
        raise make_file_error(path, f"the file has no channel {channel}, only {channel_list}")
    return table.select_rows(is_selected)


def _extract_mote_cells(text: TextFile, mote: _Element) -> list[str]:
    values: dict[str, str] = {}
    for interface in mote.find_all("interface_config"):
        if interface.text.endswith("Position"):
            values |= {axis.tag: axis.text for axis in interface.children}
            values |= {
                key: value
                for position in interface.find_all("pos")
                for key, value in position.attributes.items()
            }
        elif interface.text.endswith("ID"):
            values |= {element.tag: element.text for element in interface.find_all("id")}
    for name in ("id", "x", "y"):
        if name not in values:
            raise make_file_error(text.path, f"this mote has no {name}", mote.line)
    return [values["id"], values["x"], values["y"], values.get("z", "0")]


def _parse_disc_settings(text: TextFile, medium: _Element) -> dict[str, float]:
    settings = dict(_DISC_DEFAULTS)
    for element in medium.children:  # as in Cooja, the last element for a key applies
        if (key := _MEDIUM_KEYS.get(element.tag)) is None:
            continue
        try:
            value = float(element.text)
        except ValueError:
            value = math.nan
        is_ratio = key.endswith("success")
        if not math.isfinite(value) or value < 0 or (is_ratio and value > 1):
            expected = "a number from 0 to 1" if is_ratio else "a distance"
            cause = f"{element.tag} {element.text[:60]!r} is not {expected}"
            raise make_file_error(text.path, cause, element.line)
        settings[key] = value
    if medium.text.endswith("ConstantLoss"):
        settings["loss"] = 1 - settings.pop("rx_success")
    return settings
