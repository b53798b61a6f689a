"""Node lists in the JSON format of FIT IoT-LAB."""

import json
import re
from dataclasses import replace

from motehelm_core.delimited.table import Table, build_table
from motehelm_core.delimited.text import TextFile, make_file_error

_ID_KEY = "network_address"


def parse_node_list(text: TextFile) -> Table | None:
    """Return a table of id, x, y and z, or None if `text` is not one JSON document."""
    if not re.match(r"\s*[\[{]", text.content):
        return None
    try:
        document = json.loads(text.content, parse_int=str, parse_float=str, parse_constant=str)
    except RecursionError:
        raise make_file_error(text.path, "the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not re.match(r'[\s\[]*\{\s*"', text.content):
            return None  # a k7 header or a title, followed by a table
        if f'"{_ID_KEY}"' not in text.content and "\n" not in text.content[: error.pos].strip():
            return None  # a k7 header that a spreadsheet has split into cells
        raise make_file_error(
            text.path, f"the JSON is invalid ({error.msg})", error.lineno
        ) from None
    nodes = document.get("items") if isinstance(document, dict) else document
    if not nodes or not isinstance(nodes, list) or not all(map(_is_node, nodes)):
        raise make_file_error(
            text.path,
            f"JSON is not read, except FIT IoT-LAB node lists ({_ID_KEY}, x, y, z); convert it to "
            "CSV with the header `id,x,y` or `sender,receiver,probability`",
        )
    if len(sites := {str(node["site"]) for node in nodes if "site" in node}) > 1:
        cause = f"each site has its own coordinates; export one of {', '.join(sorted(sites))}"
        raise make_file_error(text.path, cause)
    keys = (_ID_KEY, "x", "y", "z")
    rows = [
        ["" if node.get(key) is None else str(node[key]).strip() for key in keys] for node in nodes
    ]
    table = build_table(text.path, ("id", "x", "y", "z"), rows, _find_lines(text, len(rows)))
    has_position = ~(table.is_missing("x") & table.is_missing("y"))
    if not has_position.any():
        raise make_file_error(text.path, "no node has x and y")
    skipped_count = int((~has_position).sum())
    skipped = {"no position": skipped_count} if skipped_count else {}
    columns = table.columns | {axis: table.columns[axis]._replace(unit="m") for axis in "xyz"}
    return replace(table.select_rows(has_position), columns=columns, skipped=skipped)


def _is_node(value: object) -> bool:
    return isinstance(value, dict) and _ID_KEY in value


def _find_lines(text: TextFile, node_count: int) -> list[int]:
    """Return the line number of each node's id key."""
    lines = [
        number
        for number, line in enumerate(text.content.split("\n"), 1)
        for _ in range(line.count(f'"{_ID_KEY}"'))
    ]
    return lines if len(lines) == node_count else [1] * node_count
