"""The `[corridor]` table of a scenario."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from motehelm_core.errors import InputError
from motehelm_core.settings import Settings

Coefficient = Annotated[float, Field(ge=0, le=10)]
Speed = Annotated[float, Field(ge=0.001, le=1)]

MAX_ACTIONS = 10_000
MAX_CLUSTERED_WALKERS = 1000
_MIN_START_CELL_DIAMETERS = 1.2  # the minimum side of the grid cell in which a walker starts


class Obstacle(Settings):
    """A circular obstacle that an action can activate."""

    x_m: float = Field(ge=0, le=100_000, description="Its centre, along the corridor.")
    y_m: float = Field(ge=0, le=50, description="Its centre, across the corridor.")
    radius_m: float = Field(0.5, gt=0, le=25, description="Its radius.")


class CorridorSettings(Settings):
    """The periodic corridor, its walkers, and the grid of actions.

    The defaults are frozen: they were fitted to the random row of the paper's Table 1 alone.
    """

    walkers: int = Field(
        40, ge=1, le=100_000, description="Number of walkers, half in each direction."
    )
    length_m: float = Field(14.0, gt=0, le=100_000, description="Length of the periodic corridor.")
    width_m: float = Field(5.0, gt=0, le=50, description="Distance between the walls.")
    radius_m: float = Field(0.25, ge=0.1, le=1, description="Radius of a walker.")
    field_m: float = Field(1.7, ge=0.1, le=5, description="Depth of the visual field.")
    field_deg: float = Field(
        170.0, gt=0, le=360, description="Full angle of the visual field, about the velocity."
    )
    wall_m: float = Field(
        1.0, ge=0.1, le=5, description="Distance within which a wall repels an approaching walker."
    )
    cm: tuple[Coefficient, ...] = Field(
        (0.01, 0.02, 0.03, 0.05, 0.08),
        min_length=1,
        description="Coefficients of movement that an action can set, in metres per step².",
    )
    cs: tuple[Coefficient, ...] = Field(
        (0.002, 0.005, 0.01, 0.015, 0.02),
        min_length=1,
        description="Coefficients of separation that an action can set, in metres per step².",
    )
    ca: tuple[Coefficient, ...] = Field(
        (0.08,),
        min_length=1,
        description="Coefficients of avoidance that an action can set, in metres per step².",
    )
    ms: tuple[Speed, ...] = Field(
        (0.1,),
        min_length=1,
        description="Maximum speeds that an action can set, in metres per step.",
    )
    obstacles: tuple[Obstacle, ...] = Field(
        (), description="Discs {x_m, y_m, radius_m}. Each action activates one, or none."
    )
    initial_cm: Coefficient = Field(0.03, description="Cm of a walker before its first command.")
    initial_cs: Coefficient = Field(0.01, description="Cs of a walker before its first command.")
    initial_ca: Coefficient = Field(0.08, description="Ca of a walker before its first command.")
    initial_ms: Speed = Field(0.1, description="Ms of a walker before its first command.")
    detector: Literal["sight", "clustering"] = Field(
        "sight", description="Detect groups by visibility, or by hierarchical clustering."
    )
    compare_detectors: bool = Field(
        False, description="Run both detectors, and measure how often they agree."
    )
    window_steps: int = Field(
        100, ge=1, le=1000, description="Steps between two detections of the groups."
    )
    seen_share: float = Field(
        0.7,
        gt=0,
        le=1,
        description="Fraction of a window for which a walker must see another to be linked to it.",
    )
    min_group: int = Field(
        3, ge=2, le=100_000, description="Minimum number of walkers in a line or a block."
    )
    settle_windows: int = Field(
        2, ge=1, le=100, description="Consecutive windows that must agree for a settled behaviour."
    )
    max_steps: int = Field(
        600, ge=1, le=1_000_000, description="Steps after which an unsettled crowd is in s0."
    )

    @property
    def max_speed(self) -> float:
        """The maximum speed that any walker can be assigned, in metres per step."""
        return max(*self.ms, self.initial_ms)

    @property
    def contact_range_m(self) -> float:
        """The maximum distance from which two walkers can collide within one step."""
        return 2 * (self.radius_m + self.max_speed)

    @property
    def visibility_range_m(self) -> float:
        """The largest initial distance at which two walkers can be linked within a window."""
        approach_steps = self.window_steps - self.get_min_visible_steps(self.window_steps) + 1
        return self.field_m + 2 * self.max_speed * approach_steps

    @property
    def start_grid_shape(self) -> tuple[int, int]:
        """The maximum number of start cells along x and along y."""
        side_m = _MIN_START_CELL_DIAMETERS * 2 * self.radius_m
        return int(self.length_m / side_m + 1e-9), int(self.width_m / side_m + 1e-9)

    def get_min_visible_steps(self, window_steps: int) -> int:
        """The number of steps for which one walker must see another to be linked to it."""
        return math.ceil(self.seen_share * window_steps - 1e-9)

    def check_target(self, target: Mapping[str, Any]) -> None:
        """Reject a target whose lines and blocks need more walkers than the corridor has."""
        line_count, block_count = (int(np.min(target.get(name, 0))) for name in ("lines", "blocks"))
        # A block has a walker in each direction.
        required_walkers = line_count * self.min_group + block_count * max(self.min_group, 2)
        if required_walkers > self.walkers:
            raise InputError(
                f"control.target is unreachable: {line_count} lines and {block_count} blocks need "
                f"{required_walkers} walkers with corridor.min_group = {self.min_group}, "
                f"but corridor.walkers is {self.walkers}"
            )

    @field_validator("cm", "cs", "ca", "ms", mode="before")
    @classmethod
    def _wrap_scalar(cls, value: object) -> object:
        return (value,) if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        capacity = math.prod(self.start_grid_shape)
        if self.walkers > capacity:
            raise ValueError(
                f"the corridor is too full: {self.length_m:g} m × {self.width_m:g} m fits "
                f"{capacity} walkers of radius {self.radius_m:g} m, not {self.walkers}; "
                "lower walkers, or raise length_m or width_m"
            )
        if self.length_m < 2.1 * self.contact_range_m:
            raise ValueError(
                f"length_m must be at least {2.1 * self.contact_range_m:g}, "
                "or two walkers could collide in both periodic directions"
            )
        for obstacle in self.obstacles:
            if obstacle.x_m > self.length_m or obstacle.y_m > self.width_m:
                raise ValueError(
                    f"the obstacle at ({obstacle.x_m:g}, {obstacle.y_m:g}) is outside the corridor"
                )
            if 2 * obstacle.radius_m + self.contact_range_m > self.length_m:
                raise ValueError(
                    f"an obstacle of radius {obstacle.radius_m:g} m is too large for "
                    f"length_m = {self.length_m:g}"
                )
        return self

    @model_validator(mode="after")
    def _validate_control(self) -> Self:
        coefficient_count = len(self.cm) * len(self.cs) * len(self.ca) * len(self.ms)
        if coefficient_count * (len(self.obstacles) + 1) > MAX_ACTIONS:
            raise ValueError(f"cm, cs, ca, ms and obstacles make over {MAX_ACTIONS} actions")
        if self.max_steps < self.settle_windows * self.window_steps:
            raise ValueError(
                "max_steps is below settle_windows × window_steps, so no behaviour could settle"
            )
        uses_clustering = self.detector == "clustering" or self.compare_detectors
        if uses_clustering and self.walkers > MAX_CLUSTERED_WALKERS:
            raise ValueError(
                f"the clustering detector supports at most {MAX_CLUSTERED_WALKERS} walkers"
            )
        return self
