"""Conversion of coordinate columns to metres, with outlier detection."""

import numpy as np

from motehelm_core.delimited.table import Table
from netmodel.files.columns import METRES_PER_UNIT

_MAX_COORDINATE_M = 1e9
# An outlier exceeds both limits in its distance from the median position.
_OUTLIER_DISTANCE_M = 1e5
_OUTLIER_RATIO = 100  # relative to the median of those distances


def parse_positions_m(table: Table, *roles: str, unit: str = "m") -> np.ndarray:
    """Return an array of shape (rows, roles). `unit` applies where the header declares none."""
    units = [table.columns[role].unit for role in roles]
    declared_units = set(units) - {""}
    if unknown_units := declared_units - METRES_PER_UNIT.keys():
        supported = ", ".join(METRES_PER_UNIT)
        raise table.make_header_error(f"the unit {min(unknown_units)!r} is not one of {supported}")
    if "" in units and declared_units - {unit}:
        raise table.make_header_error("give a unit for every coordinate, or for none")
    scales = np.array([METRES_PER_UNIT[column_unit or unit] for column_unit in units])
    values = table.parse_numbers(*roles)
    for role, column, scale in zip(roles, values, scales, strict=True):
        cause = f"is an outlier: coordinates are limited to ±{_MAX_COORDINATE_M:,.0f} m"
        table.reject_rows(np.abs(column) > _MAX_COORDINATE_M / scale, cause, role)
    positions_m = values.T * scales
    _reject_outliers(table, positions_m)
    return positions_m


def _reject_outliers(table: Table, positions_m: np.ndarray) -> None:
    if np.linalg.norm(np.ptp(positions_m, axis=0)) <= _OUTLIER_DISTANCE_M:
        return
    median_m = np.median(positions_m, axis=0)
    distance_m = np.linalg.norm(positions_m - median_m, axis=1)
    is_outlier = distance_m > max(_OUTLIER_DISTANCE_M, _OUTLIER_RATIO * np.median(distance_m))
    row = is_outlier.argmax()
    position, median = (
        ", ".join(f"{value:.10g}" for value in point) for point in (positions_m[row], median_m)
    )
    table.reject_rows(
        is_outlier,
        f"the position ({position}) is an outlier, {distance_m[row] / 1000:,.0f} km from the "
        f"median position ({median}); correct or remove this row",
    )
