"""The faults of the crowd and of its observer."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from actors.faults.schedule import select_fraction
from actors.faults.settings import CrowdFaultSettings, CrowdStep
from controller.corridor.system import Corridor
from controller.facility.settings import FacilitySettings
from controller.system import UNSETTLED, Batch
from motehelm_core.rng import derive_keys, sample_uniforms


class Disobey(CrowdFaultSettings):
    """Some walkers ignore the controller."""

    kind: Literal["disobey"]
    share: float = Field(ge=0, le=1, description="The fraction of the walkers.")

    skips_walkers: ClassVar[bool] = True

    @classmethod
    def sample_fields(cls, generator: np.random.Generator, has_end: bool) -> dict[str, Any]:
        return {"share": float(generator.choice([0.5, 0.75, 1.0]))}

    def get_firing_probability(self) -> float:
        return float(self.share > 0)

    def explain_inapplicability(self, walker_count: int) -> str | None:
        if self.share > 0 and int(self.share * walker_count + 0.5) == 0:
            return f"it selects none of the {walker_count} walkers"
        return None

    def apply_to_crowd(self, step: CrowdStep, corridor: Corridor, batch: Batch) -> None:
        samples = sample_uniforms(step.effect_keys[:, None], np.arange(batch["obeys"].shape[1]))
        batch["obeys"] &= ~(select_fraction(samples, self.share) & step.has_fired[:, None])

    def apply_to_facility(self, step: CrowdStep, settings: FacilitySettings, batch: Batch) -> None:
        batch["disobeying_share"] = np.maximum(
            batch["disobeying_share"], self.share * step.has_fired
        )


class Shove(CrowdFaultSettings):
    """The crowd is scattered before a control action."""

    kind: Literal["shove"]
    probability: float = Field(1.0, gt=0, le=1, description="The probability before each action.")
    strength: float = Field(
        1.0, gt=0, le=10, description="The maximum displacement of a walker, in metres."
    )

    systems: ClassVar = ("corridor",)

    def get_firing_probability(self) -> float:
        return self.probability

    def apply_to_crowd(self, step: CrowdStep, corridor: Corridor, batch: Batch) -> None:
        keys = derive_keys(step.effect_keys, step.action_index)
        corridor.apply_shove(batch, step.has_fired, keys, self.strength)


class Misread(CrowdFaultSettings):
    """One count of the observed behaviour is off by one."""

    kind: Literal["misread"]
    probability: float = Field(1.0, gt=0, le=1, description="The probability after each action.")

    alters_observations: ClassVar[bool] = True

    def get_firing_probability(self) -> float:
        return self.probability

    def apply_to_observations(self, step: CrowdStep, observed: np.ndarray) -> np.ndarray:
        """Change one count by 1, never below 0, in each settled row where it has fired."""
        keys = derive_keys(step.effect_keys, step.action_index)
        (rows,) = (step.has_fired & (observed[:, 0] != UNSETTLED)).nonzero()
        columns = (sample_uniforms(keys[rows], 0) * observed.shape[1]).astype(int)
        is_decrement = (sample_uniforms(keys[rows], 1) < 0.5) & (observed[rows, columns] > 0)
        perturbed = observed.copy()
        perturbed[rows, columns] += np.where(is_decrement, -1, 1)
        return perturbed
