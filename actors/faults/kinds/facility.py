"""The faults of a facility that JuPedSim simulates."""

from typing import ClassVar, Literal

from pydantic import Field

from actors.faults.settings import CrowdFaultSettings, CrowdStep
from controller.facility.settings import FacilitySettings
from controller.system import Batch
from motehelm_core.errors import InputError, suggest_choice
from motehelm_core.rng import sample_uniforms


class BlockedExit(CrowdFaultSettings):
    """Nobody can leave through an exit. Walkers are not told."""

    kind: Literal["blocked-exit"]
    exit: str | None = Field(None, description="Its name; by default a random one in each episode.")

    systems: ClassVar = ("jupedsim",)
    blocks_exits: ClassVar[bool] = True

    def check_facility(self, settings: FacilitySettings) -> None:
        _check_name("exit", self.exit, list(settings.exits))

    def apply_to_facility(self, step: CrowdStep, settings: FacilitySettings, batch: Batch) -> None:
        (rows,) = step.has_fired.nonzero()
        if self.exit is None:
            samples = sample_uniforms(step.effect_keys[rows], 0)
            batch["is_exit_blocked"][rows, (samples * len(settings.exits)).astype(int)] = True
        else:
            batch["is_exit_blocked"][rows, list(settings.exits).index(self.exit)] = True


class Surge(CrowdFaultSettings):
    """Walkers arrive at a multiple of the usual rate."""

    kind: Literal["surge"]
    entrance: str | None = Field(None, description="Its name; by default every entrance.")
    factor: float = Field(3.0, ge=0, le=100, description="The multiplier of the arrival rate.")

    systems: ClassVar = ("jupedsim",)

    def check_facility(self, settings: FacilitySettings) -> None:
        _check_name("entrance", self.entrance, list(settings.entrances))

    def apply_to_facility(self, step: CrowdStep, settings: FacilitySettings, batch: Batch) -> None:
        factors = [
            self.factor if self.entrance in (None, name) else 1 for name in settings.entrances
        ]
        batch["arrival_factor"][step.has_fired] *= factors


def _check_name(key: str, name: str | None, names: list[str]) -> None:
    if name is not None and name not in names:
        raise InputError(f"there is no {key} {name}; {suggest_choice(name, names)}")
