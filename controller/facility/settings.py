"""The `[jupedsim]` table of a scenario. This module needs neither JuPedSim nor Shapely."""

import itertools
import math
import re
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from controller.corridor.settings import MAX_ACTIONS
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.settings import Settings

OFF = "off"  # no guidance, metering or speed advice
METER_PREFIX = "meter_"

Positive = Annotated[float, Field(gt=0, le=1000)]
Speed = Annotated[float, Field(ge=0.1, le=3)]


class Entrance(Settings):
    """Where walkers appear. They arrive as a Poisson process, and queue outside if it is full."""

    polygon: str
    arrivals_per_s: float = Field(ge=0, le=1000)
    metering_per_s: tuple[Positive, ...] = ()


class FacilitySettings(Settings):
    """A floor plan with entrances, exits and measurement areas, and the grid of actions."""

    floor_plan: str | None = Field(
        None, description="The walkable area as a WKT polygon, in metres. Holes are obstacles."
    )
    floor_plan_file: str | None = Field(
        None, description="A file with that WKT. It takes precedence over `floor_plan`."
    )
    entrances: dict[str, Entrance] = Field(
        {},
        description="By name: `{polygon, arrivals_per_s, metering_per_s}`. The last lists the "
        "admission rates that an action can set.",
    )
    exits: dict[str, str] = Field({}, description="By name: a convex WKT polygon.")
    areas: dict[str, str] = Field(
        {}, description="By name: a WKT polygon, whose density band is a feature of the behaviour."
    )
    density_bands_per_m2: tuple[Positive, ...] = Field(
        (0.5, 1.5), min_length=1, description="The densities at which bands 1, 2, ... start."
    )
    guidance: tuple[str, ...] = Field(
        (),
        description="What an action can show: `off`, an exit, or an even split such as "
        "`north+east`. If empty, `off` and each exit.",
    )
    advised_speeds_m_per_s: tuple[Speed, ...] = Field(
        (), description="The speed limits that an action can advise."
    )
    action_s: float = Field(10.0, gt=0, le=3600, description="The simulated time of an action.")
    time_step_s: float = Field(0.05, ge=0.001, le=0.05, description="JuPedSim's time step.")
    radius_m: float = Field(0.2, ge=0.1, le=0.5, description="Radius of a walker.")
    speed_m_per_s: Speed = Field(1.2, description="The walkers' mean desired speed.")
    speed_spread: float = Field(
        0.2,
        ge=0,
        le=0.9,
        description="Desired speeds are uniform within this fraction of the mean.",
    )
    blocked_timeout_s: float = Field(
        30.0, gt=0, description="How long a walker waits at a blocked exit before it seeks another."
    )

    @property
    def steps_per_action(self) -> int:
        return round(self.action_s / self.time_step_s)

    def build_actions(self) -> list[dict[str, Any]]:
        """Every combination of guidance, each entrance's metering, and speed advice."""
        axes = self._get_action_axes()
        return [dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())]

    def _get_action_axes(self) -> dict[str, tuple[Any, ...]]:
        axes: dict[str, tuple[Any, ...]] = {"guidance": self.guidance or (OFF, *self.exits)}
        for name, entrance in self.entrances.items():
            if entrance.metering_per_s:
                axes[METER_PREFIX + name] = (OFF, *entrance.metering_per_s)
        if self.advised_speeds_m_per_s:
            axes["speed"] = (OFF, *self.advised_speeds_m_per_s)
        return axes

    def declare_keys(self, blocks_exits: bool) -> list[KeyUse]:
        """`blocks_exits` is whether a fault can block an exit."""
        is_inline = Condition(self.floor_plan_file is None, "jupedsim.floor_plan_file unset")
        conditions = {
            "floor_plan": [is_inline],
            "blocked_timeout_s": [Condition(blocks_exits, "a blocked-exit fault")],
        }
        return [
            use
            for name in type(self).model_fields
            for use in declare_keys("jupedsim", [name], *conditions.get(name, ()))
        ]

    @field_validator("entrances", "exits", "areas")
    @classmethod
    def _validate_names(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Names become parts of column names, action labels and dotted keys."""
        for name in table:
            if name == OFF or not re.fullmatch(r"[\w-]+", name):
                raise ValueError(
                    "a name consists of letters, digits, underscores and hyphens, and is not "
                    f"{OFF!r}, but it is {name!r}"
                )
        return table

    @model_validator(mode="after")
    def _validate_control(self) -> Self:
        for guidance in self.guidance:
            if guidance != OFF and not set(guidance.split("+")) <= self.exits.keys():
                raise ValueError(
                    f"jupedsim.guidance has {guidance!r}, but the exits are {', '.join(self.exits)}"
                )
        if any(low >= high for low, high in itertools.pairwise(self.density_bands_per_m2)):
            raise ValueError(
                f"jupedsim.density_bands_per_m2 must ascend, but it is {list(self.density_bands_per_m2)}"
            )
        if not math.isclose(self.steps_per_action * self.time_step_s, self.action_s):
            raise ValueError(
                f"jupedsim.action_s ({self.action_s:g}) must be a multiple of time_step_s "
                f"({self.time_step_s:g})"
            )
        if math.prod(map(len, self._get_action_axes().values())) > MAX_ACTIONS:
            raise ValueError(f"guidance, metering and speed advice make over {MAX_ACTIONS} actions")
        return self
