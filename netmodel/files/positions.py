"""Mote positions, from a table, a Cooja simulation or a FIT IoT-LAB node list."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from motehelm_core.delimited.columns import Column
from motehelm_core.delimited.dialect import NUMBER_PATTERN
from motehelm_core.delimited.table import Table, build_table, match_cells
from motehelm_core.delimited.text import FilePath, make_file_error
from netmodel.files.columns import NON_METRE_UNIT_PATTERN, find_non_metre_unit
from netmodel.files.cooja import CoojaSimulation
from netmodel.files.coordinates import parse_positions_m
from netmodel.files.documents import read_document
from netmodel.files.ids import (
    INTEGER_PATTERN,
    argsort_natural,
    factorise_keys,
    normalise_ids,
    parse_id_column,
    reject_duplicates,
    to_id_array,
)
from netmodel.files.kinds import detect_table_kind
from netmodel.topology.layout import Layout

_ROLES = ("id", "x", "y", "z")
_EXCLUSIVE_RANGE_FACTOR = 1 - 1e-8  # exceeds the rounding tolerance of the disc model


class PositionsFile(NamedTuple):
    layout: Layout
    medium: dict[str, float]  # a Cooja file's disc settings, by `[network]` key
    skipped: dict[str, int]  # counts of unusable rows, by reason
    unsupported_medium: str = ""  # the name of a Cooja file's medium, if it is not a UDGM


def read_positions(path: FilePath) -> PositionsFile:
    """Return the motes in the natural order of their ids. Invalid input raises InputError."""
    document = read_document(path)
    if isinstance(document, CoojaSimulation):
        return extract_simulation_positions(path, document)
    return extract_table_positions(document)


def extract_simulation_positions(path: FilePath, simulation: CoojaSimulation) -> PositionsFile:
    layout = _build_layout(build_table(path, _ROLES, simulation.motes, simulation.line_numbers))
    medium = _apply_range_bound(simulation.medium, layout)
    return PositionsFile(layout, medium, {}, simulation.unsupported_medium)


def _apply_range_bound(medium: dict[str, float], layout: Layout) -> dict[str, float]:
    """Reduce `range_m` if the disc model would link a pair at the bound and Cooja would not.

    Cooja's UDGM links a pair if distance <= range and distance < max(range, interference range).
    """
    if not medium or medium["interference_range_m"] > medium["range_m"]:
        return medium
    from netmodel.topology.graph import count_disc_links

    range_m = float(f"{medium['range_m'] * _EXCLUSIVE_RANGE_FACTOR:.12g}")
    if count_disc_links(layout, range_m) == count_disc_links(layout, medium["range_m"]):
        return medium
    interference_range_m = min(range_m, medium["interference_range_m"])
    return medium | {"range_m": range_m, "interference_range_m": interference_range_m}


def extract_table_positions(table: Table) -> PositionsFile:
    if (kind := detect_table_kind(table)) != "positions":
        hint = "" if table.column_names else "; if they are positions, add the header `id x y`"
        line = table.header_line or int(table.line_numbers[0])
        raise make_file_error(table.path, f"these rows look like {kind}, not positions{hint}", line)
    table = _infer_id_column(table) if table.column_names else _assign_default_roles(table)
    layout = _build_layout(table)
    if not table.columns["x"].unit and (unit := find_non_metre_unit(table.preamble)):
        cause = f"a title or comment mentions {unit}; name the unit in the header, as x_cm or x_m"
        raise make_file_error(table.path, cause, table.header_line or int(table.line_numbers[0]))
    if not table.columns["x"].unit and "unit" in table.columns:
        cause = "is not read from a column; name it in the header, as x_cm"
        table.reject_rows(
            match_cells(table.get_cells("unit"), f"(?i){NON_METRE_UNIT_PATTERN}"), cause, "unit"
        )
    if not table.columns["x"].unit and _looks_like_degrees(layout.positions_m):
        raise table.make_first_row_error(
            "these look like latitude and longitude; project them to metres, "
            "or if they are metres, name the columns x_m and y_m"
        )
    return PositionsFile(layout, {}, table.skipped)


def _infer_id_column(table: Table) -> Table:
    if "degrees" in table.columns and "x" not in table.columns:
        raise table.make_header_error(
            "latitude and longitude must be projected to x and y in metres"
        )
    table.require_columns("x", "y")
    assigned = {column.position for column in table.columns.values()}
    unassigned = [
        position for position in range(int(table.row_widths.max())) if position not in assigned
    ]
    # An unrecognised column holds the ids only if it precedes all recognised columns.
    if "id" in table.columns or not unassigned or unassigned[0] > min(assigned):
        return table
    if len(unassigned) > 1:
        table.require_columns("id")
    return replace(table, columns=table.columns | {"id": Column("id", unassigned[0])})


def _assign_default_roles(table: Table) -> Table:
    if table.width < 3:
        cause = "a row needs an id, x and y; if there are no ids, add the header `x y`"
        raise table.make_first_row_error(cause)
    table = table.assign_roles(*_ROLES[: table.width])
    ids = table.get_cells("id")
    table.reject_rows(
        match_cells(ids, NUMBER_PATTERN) & ~match_cells(ids, INTEGER_PATTERN),
        "looks like a coordinate; add a header to name the columns, such as `x y z`",
        "id",
    )
    return table


def _build_layout(table: Table) -> Layout:
    axes = [axis for axis in "xyz" if axis in table.columns]
    if "z" in axes and table.is_missing("z").all():
        axes.remove("z")
    positions_m = np.zeros((len(table), 3))
    positions_m[:, : len(axes)] = parse_positions_m(table, *axes)
    if "id" not in table.columns:
        return Layout(np.arange(1, len(table) + 1).astype(str), positions_m)
    ids = parse_id_column(table, "id")
    reject_duplicates(table, factorise_keys(normalise_ids(ids)), "repeats the id on line")
    order = argsort_natural(ids)
    return Layout(to_id_array(ids.take(order)), positions_m[order])


def _looks_like_degrees(positions_m: np.ndarray) -> bool:
    """True if the extent is below 0.5, and the layout is far from the origin but within ±180."""
    xy = positions_m[:, :2]
    extent, max_coordinate = np.ptp(xy, axis=0).max(), np.abs(xy).max()
    return bool(0 < extent < 0.5 and max(5, 50 * extent) < max_coordinate <= 180)
