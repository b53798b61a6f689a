"""The floor plan of a run, as its world supplies it."""

import numpy as np

from actors.worlds.floor_plan import FloorPlan
from actors.worlds.registry import get_world_class
from actors.worlds.settings import WorldSettings
from motehelm.results.result_types import Run
from netmodel.topology.layout import Layout

_AXES = ("x_m", "y_m", "z_m")


def read_floor_plan(run: Run) -> FloorPlan | None:
    """None if the run's world has no cell grid."""
    settings = WorldSettings(**run.scenario["world"])
    motes = run.table("motes", ["mote", *_AXES])
    layout = Layout(
        motes["mote"].to_numpy().astype(str), np.column_stack([motes[axis] for axis in _AXES])
    )
    is_generated = "positions" not in run.scenario["motes"]
    return get_world_class(settings.kind).build_floor_plan(settings, layout, is_generated)
