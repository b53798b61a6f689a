"""The `[harvest]` table of a scenario, and the energy that its trace supplies over time."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.settings import Settings


class HarvestSettings(Settings):
    """Every battery is charged with the power of one trace."""

    trace: str | None = Field(
        default=None, description="A table of light or power over time, which repeats at its end."
    )
    column: str | None = Field(
        default=None, description="The column to read, if the trace has several."
    )
    step_s: float | None = Field(
        default=None,
        ge=1e-6,
        le=1e9,
        description="The duration of each row; by default, from the trace's time column.",
    )
    scale_w: float = Field(
        default=1.0, ge=0, le=1e9, description="The watts that one unit of the column supplies."
    )

    def declare_keys(self, has_batteries: bool) -> list[KeyUse]:
        batteries = Condition(has_batteries, "network.battery_j")
        trace = Condition(self.trace is not None, "harvest.trace")
        return [
            *declare_keys("harvest", ["trace"], batteries),
            *declare_keys("harvest", ["column", "step_s", "scale_w"], batteries, trace),
        ]


class HarvestTrace(NamedTuple):
    """A power that is constant between consecutive times, and periodic."""

    time_s: np.ndarray  # ascending from 0; the last entry is the period
    cumulative_j: np.ndarray  # the energy supplied up to each time

    @classmethod
    def from_powers(cls, durations_s: np.ndarray, power_w: np.ndarray) -> HarvestTrace:
        return cls(np.r_[0, durations_s.cumsum()], np.r_[0, (durations_s * power_w).cumsum()])

    def compute_energy_j(self, start_s: float, stop_s: float) -> float:
        """Return the energy supplied between two times."""
        period_s = self.time_s.item(-1)
        start_period, start_phase_s = divmod(start_s, period_s)
        stop_period, stop_phase_s = divmod(stop_s, period_s)
        start_j, stop_j = np.interp((start_phase_s, stop_phase_s), self.time_s, self.cumulative_j)
        return float((stop_period - start_period) * self.cumulative_j[-1] - start_j + stop_j)
