"""The faults of a mote's processor, sensor and lamp."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from actors.faults.context import FaultContext, MoteTraits
from actors.faults.settings import MoteFaultSettings
from actors.worlds.base import Observations
from motehelm_core.errors import InputError
from motehelm_core.key_usage import Condition
from motehelm_core.rng import sample_uniforms


class Crash(MoteFaultSettings):
    """The mote stops, and its lamp and radio are switched off."""

    kind: Literal["crash"]
    keep_tables: bool = Field(True, description="Whether it restarts with its learned tables.")

    stops_mote: ClassVar[bool] = True
    stops_lamp: ClassVar[bool] = True

    def get_key_conditions(self, reads_state: bool) -> dict[str, Condition]:
        has_end = self.until is not None or bool(self.repair_rate)
        return {"keep_tables": Condition(has_end, "a crash that ends, by until or repair_rate")}

    @classmethod
    def sample_fields(cls, generator: np.random.Generator, has_end: bool) -> dict[str, Any]:
        return {"keep_tables": bool(generator.integers(2)) or not has_end}

    def resets_tables(self) -> bool:
        return not self.keep_tables


class Pause(MoteFaultSettings):
    """The mote stops, and its lamp holds its last action."""

    kind: Literal["pause"]

    stops_mote: ClassVar[bool] = True

    def apply_to_actions(self, context: FaultContext, actions: np.ndarray) -> None:
        actions[context.rows] = context.previous_actions[context.rows]


class StuckSensor(MoteFaultSettings):
    """The mote keeps observing its last state and reward."""

    kind: Literal["stuck-sensor"]

    def apply_to_readings(self, context: FaultContext, observations: Observations) -> None:
        for previous, current in zip(context.previous_observations, observations, strict=True):
            current[context.rows] = previous[context.rows]


class NoisySensor(MoteFaultSettings):
    """Bits of the sensed state flip, and noise is added to the sensed reward."""

    kind: Literal["noisy-sensor"]
    probability: float = Field(0.05, ge=0, le=1, description="The probability that each bit flips.")
    reward_sigma: float = Field(
        0.1, ge=0, le=1e6, description="The standard deviation of the reward's noise."
    )

    def get_key_conditions(self, reads_state: bool) -> dict[str, Condition]:
        has_noise = self.reward_sigma > 0 or (reads_state and self.probability > 0)
        return {
            "probability": Condition(
                reads_state or self.probability == 0, "a learner that reads the world's state"
            ),
            "reward_sigma": Condition(has_noise, "a value above 0, unless state bits flip"),
        }

    def apply_to_readings(self, context: FaultContext, observations: Observations) -> None:
        keys, state_bits = context.derive_round_keys(context.motes), context.traits.state_bits
        samples = sample_uniforms(keys[:, None], np.arange(state_bits + 2))
        flip_masks = (samples[:, 2:] < self.probability) @ (1 << np.arange(state_bits))
        normal_samples = np.sqrt(-2 * np.log1p(-samples[:, 0])) * np.cos(2 * np.pi * samples[:, 1])
        observations.state[context.rows] ^= flip_masks.astype(np.uint32)
        observations.reward[context.rows] += self.reward_sigma * normal_samples
        observations.share[context.rows] += self.reward_sigma * normal_samples


class StuckLamp(MoteFaultSettings):
    """The lamp ignores the mote's actions."""

    kind: Literal["stuck-lamp"]
    action: int | None = Field(None, ge=0, description="The fixed action; by default the last one.")

    def check_settings(self, traits: MoteTraits) -> None:
        if (self.action or 0) >= traits.action_count:
            raise InputError(
                f"faults.{self.name}.action: it is {self.action}, "
                f"but the world's actions are 0 to {traits.action_count - 1}"
            )

    def apply_to_actions(self, context: FaultContext, actions: np.ndarray) -> None:
        rows = context.rows
        actions[rows] = context.previous_actions[rows] if self.action is None else self.action
