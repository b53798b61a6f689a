"""Parse and validate the polygons of a facility, with Shapely."""

from typing import NamedTuple

import jupedsim
import numpy as np
import shapely

from controller.facility.settings import FacilitySettings
from motehelm_core.errors import InputError

ENTRY_CLEARANCE_M = 0.1  # between a new walker and any other
MAX_FLOOR_AREA_M2 = 100_000


class FloorPlan(NamedTuple):
    """Polygons in metres, in the order of the settings. Areas are clipped to the floor."""

    floor: shapely.Polygon
    entrances: list[shapely.Polygon]
    exits: list[shapely.Polygon]
    areas: list[shapely.Geometry]
    entry_points_m: list[list[tuple[float, float]]]
    """For each entrance, the positions at which a walker can appear."""


def build_floor_plan(settings: FacilitySettings) -> FloorPlan:
    """Raise InputError for an invalid polygon, or an exit that some entrance cannot reach."""
    for key in ("floor_plan", "entrances", "exits", "areas"):
        if not getattr(settings, key):
            raise InputError(f'jupedsim.{key} is missing, and control.system = "jupedsim" needs it')
    floor_key = "floor_plan_file" if settings.floor_plan_file else "floor_plan"
    floor = _parse_polygon(floor_key, str(settings.floor_plan))
    if floor.area > MAX_FLOOR_AREA_M2:
        raise InputError(
            f"jupedsim.{floor_key} covers {floor.area:,.0f} m², above the limit of "
            f"{MAX_FLOOR_AREA_M2:,}; its coordinates must be in metres"
        )
    try:
        jupedsim.RoutingEngine(floor)
    except RuntimeError as error:
        raise InputError(f"jupedsim.{floor_key}: JuPedSim rejects it: {error}") from None
    entrance_texts = {name: entrance.polygon for name, entrance in settings.entrances.items()}
    entrances = _parse_regions("entrances", entrance_texts, floor)
    exits = _parse_regions("exits", settings.exits, floor)
    areas = _parse_regions("areas", settings.areas, floor)
    free_space = floor.buffer(-settings.radius_m)  # where a walker's centre can be
    for name, polygon in exits.items():
        if polygon.convex_hull.area > polygon.area * (1 + 1e-9):
            raise InputError(f"jupedsim.exits.{name}: an exit must be convex")
        if not floor.contains(polygon.centroid):
            raise InputError(
                f"jupedsim.exits.{name} is unreachable: its centre, {polygon.centroid.wkt}, "
                "is outside the floor plan"
            )
    entry_points_m = []
    for name, polygon in entrances.items():
        points_m = _compute_entry_points(name, polygon.intersection(free_space), settings.radius_m)
        _check_routes(name, shapely.MultiPoint(points_m), exits, free_space, settings.radius_m)
        entry_points_m.append(points_m)
    clipped_areas = [polygon.intersection(floor) for polygon in areas.values()]
    return FloorPlan(floor, [*entrances.values()], [*exits.values()], clipped_areas, entry_points_m)


def _parse_polygon(key: str, text: str) -> shapely.Polygon:
    """Adjacent polygons of a collection are merged."""
    try:
        with np.errstate(invalid="ignore"):  # `is_valid` reports a coordinate that is not finite
            geometry = shapely.force_2d(shapely.from_wkt(text.strip()))
    except (shapely.errors.GEOSException, NotImplementedError) as error:
        advice = "; name a file with jupedsim.floor_plan_file" if text.endswith(".wkt") else ""
        raise InputError(
            f"jupedsim.{key} is not a WKT polygon: {str(error).strip()}{advice}"
        ) from None
    parts = shapely.get_parts(shapely.get_parts(geometry))
    for part in parts if len(parts) else [geometry]:
        if part.geom_type != "Polygon" or part.is_empty:
            raise InputError(f"jupedsim.{key} must be a polygon, but it has {part.wkt[:40]}")
        if not part.is_valid:
            raise InputError(
                f"jupedsim.{key} is not a valid polygon: {shapely.is_valid_reason(part)}"
            )
    merged = shapely.remove_repeated_points(shapely.union_all(parts))
    if not isinstance(merged, shapely.Polygon):
        raise InputError(
            f"jupedsim.{key} has {len(merged.geoms)} disconnected parts, each unreachable from the others"
        )
    return merged


def _parse_regions(
    key: str, texts: dict[str, str], floor: shapely.Polygon
) -> dict[str, shapely.Polygon]:
    polygons = {name: _parse_polygon(f"{key}.{name}", text) for name, text in texts.items()}
    for name, polygon in polygons.items():
        if not polygon.intersection(floor).area:
            raise InputError(f"jupedsim.{key}.{name} is unreachable: it is outside the floor plan")
    return polygons


def _compute_entry_points(
    name: str, region: shapely.Geometry, radius_m: float
) -> list[tuple[float, float]]:
    """A grid over `region`, with a spacing of at most `radius_m`."""
    if not region.area:
        raise InputError(
            f"jupedsim.entrances.{name} has no room for a walker of radius {radius_m:g} m"
        )
    bounds_m = np.reshape(region.bounds, (2, 2)).T
    axes = [
        np.linspace(low, high, int((high - low) / radius_m) + 3)[1:-1] for low, high in bounds_m
    ]
    grid_m = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
    points_m = grid_m[shapely.contains_xy(region, grid_m)].tolist()
    return [(x, y) for x, y in points_m or region.representative_point().coords]


def _check_routes(
    entrance_name: str,
    entry_points: shapely.MultiPoint,
    exits: dict[str, shapely.Polygon],
    free_space: shapely.Geometry,
    radius_m: float,
) -> None:
    regions = [part for part in shapely.get_parts(free_space) if part.intersects(entry_points)]
    for name, polygon in exits.items():
        if polygon.intersects(entry_points):
            raise InputError(f"jupedsim.exits.{name} overlaps the entrance {entrance_name}")
        if not all(region.intersects(polygon) for region in regions):
            raise InputError(
                f"jupedsim.exits.{name} is unreachable from the entrance {entrance_name}: "
                f"no route into it is as wide as a walker ({2 * radius_m:g} m)"
            )
