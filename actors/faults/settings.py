"""The keys and hooks that the `[[faults]]` tables of a scenario have in common."""

import re
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from actors.faults.context import MoteTraits
from actors.faults.fault import Fault
from controller.corridor.system import Corridor
from controller.facility.settings import FacilitySettings
from controller.system import Batch
from motehelm_core.key_usage import Condition, KeyUse
from motehelm_core.settings import Settings
from netmodel.link_fault_selection import LinkFault


class FaultSettings(Settings):
    """When a fault is active. Time is in rounds, or for a crowd fault in actions of each episode."""

    kind: str
    name: str | None = Field(
        None,
        description="Letters, digits, `_` and `-`. Seeds its random samples; by default derived"
        " from its fields.",
    )
    at: int = Field(
        0, ge=0, description="The first round in which it can be active, counted from 0."
    )
    until: int | None = Field(None, ge=1, description="The first round after its window.")
    fail_rate: float | None = Field(
        None, gt=0, le=1, description="Within the window, the probability per round that it starts."
    )
    repair_rate: float | None = Field(
        None, ge=0, le=1, description="With `fail_rate`, the probability per round that it ends."
    )

    @property
    def is_permanent(self) -> bool:
        """Whether it never ends once it has started."""
        return self.until is None and not self.repair_rate

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        """The name is part of dotted keys, such as `faults.NAME.at`."""
        if name is not None and not re.fullmatch(r"[\w-]+", name):
            raise ValueError(
                f"a name consists of letters, digits, underscores and hyphens, but it is {name!r}"
            )
        return name

    def declare_keys(self, reads_state: bool) -> list[KeyUse]:
        """`reads_state` is whether the world has state bits and the learner uses them."""
        conditions = self.get_key_conditions(reads_state)
        return [
            KeyUse(f"faults.{self.name}.{key}", (conditions[key],) if key in conditions else ())
            for key in type(self).model_fields
        ]

    def get_key_conditions(self, reads_state: bool) -> dict[str, Condition]:
        """The condition of each key that is not always read."""
        return {}

    @classmethod
    def sample_fields(cls, generator: np.random.Generator, has_end: bool) -> dict[str, Any]:
        """Random values of this kind's own keys, for `shrink --search`."""
        return {}

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.until is not None and self.until <= self.at:
            raise ValueError(
                f"it could never fire: until ({self.until}) is not after at ({self.at})"
            )
        if self.repair_rate is not None and self.fail_rate is None:
            raise ValueError("repair_rate needs a fail_rate")
        return self


class QueueLoad(NamedTuple):
    """How a fault adds to the network's queue of delayed deliveries, on the links that it affects."""

    delay_probability: float = 0.0
    delay_rounds: int = 0
    duplication_probability: float = 0.0


class MoteFaultSettings(FaultSettings, Fault):
    """A fault that selects its motes by one of three keys, or else affects all of them."""

    cuts_boundary: ClassVar[bool] = False  # it affects only links between selected and other motes

    motes: list[int | str] | None = Field(None, min_length=1, description="The motes' ids.")
    area_m: list[float] | None = Field(
        None, min_length=4, max_length=4, description="The motes within [x0, y0, x1, y1]."
    )
    share: float | None = Field(
        None,
        ge=0,
        le=1,
        description="A seeded random fraction of the motes that are not excluded; 0 selects none.",
    )
    exclude: list[int | str] | None = Field(
        None, description="The ids of motes that it spares, such as a sink."
    )

    @model_validator(mode="after")
    def _check_selectors(self) -> Self:
        selectors = [key for key in ("motes", "area_m", "share") if getattr(self, key) is not None]
        if len(selectors) > 1:
            raise ValueError(
                f"select the motes by one key, not by both {selectors[0]} and {selectors[1]}"
            )
        return self

    def get_implementation(self) -> Fault:
        """A built-in kind is its own settings and implementation."""
        return self

    def check_settings(self, traits: MoteTraits) -> None:
        """Raise `InputError` if a setting is invalid for this world or learner."""

    @property
    def fails_independently(self) -> bool:
        """Whether `fail_rate` is sampled for each mote. A built-in link fault fails as a whole."""
        return not self.alters_links()

    @property
    def drops_all_frames(self) -> bool:
        """Whether no frame crosses a link that it affects."""
        return False

    def get_queue_load(self) -> QueueLoad:
        return QueueLoad()

    def restrict_link_fault(self, link_fault: LinkFault, is_excluded: np.ndarray) -> LinkFault:
        """Apply the keys that select links. `is_excluded` is a mask of one replica's motes."""
        return link_fault


class LinkFaultSettings(MoteFaultSettings):
    """A fault of the selected motes' links. An excluded mote keeps all of its links."""

    direction: Literal["both", "in", "out"] = Field(
        "both", description="The links into the selected motes, out of them, or both."
    )

    def get_key_conditions(self, reads_state: bool) -> dict[str, Condition]:
        selects_subset = bool(self.motes or self.area_m) or self.share not in (None, 1)
        return {"direction": Condition(selects_subset, "motes, area_m or a share below 1")}

    def restrict_link_fault(self, link_fault: LinkFault, is_excluded: np.ndarray) -> LinkFault:
        is_spared = is_excluded if is_excluded.any() else None
        return link_fault._replace(direction=self.direction, is_spared=is_spared)


class CrowdStep(NamedTuple):
    """One crowd fault at one control action. Each array has an entry for each episode."""

    has_fired: np.ndarray
    effect_keys: np.ndarray
    action_index: np.ndarray


class CrowdFaultSettings(FaultSettings):
    """A fault of the crowd or its observer."""

    systems: ClassVar[tuple[str, ...]] = ("corridor", "jupedsim")  # values of `control.system`
    blocks_exits: ClassVar[bool] = False
    skips_walkers: ClassVar[bool] = False  # some walkers miss a command
    alters_observations: ClassVar[bool] = False

    def get_firing_probability(self) -> float:
        """The probability that it fires at an action, while it is active."""
        return 1.0

    def explain_inapplicability(self, walker_count: int) -> str | None:
        """Why it can have no effect on this crowd, or None if it can have one."""
        return None

    def apply_to_crowd(self, step: CrowdStep, corridor: Corridor, batch: Batch) -> None:
        """Modify `batch` in place, before the action."""

    def check_facility(self, settings: FacilitySettings) -> None:
        """Raise `InputError` if it names something that the facility lacks."""

    def apply_to_facility(self, step: CrowdStep, settings: FacilitySettings, batch: Batch) -> None:
        """`apply_to_crowd` for a facility."""

    def apply_to_observations(self, step: CrowdStep, observed: np.ndarray) -> np.ndarray:
        return observed
