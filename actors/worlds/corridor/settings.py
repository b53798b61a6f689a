"""The `[sensing]` table of a scenario."""

from pydantic import Field

from motehelm_core.errors import InputError
from motehelm_core.settings import Settings


class SensingSettings(Settings):
    """What motes sense of a corridor, and how the supervisor interprets their reports."""

    range_m: float = Field(
        1.75,
        gt=0,
        le=1000,
        description="The range within which a mote senses, lights and commands walkers.",
    )
    round_steps: int = Field(
        100, ge=1, le=1000, description="Steps in a round. It must divide corridor.window_steps."
    )
    sink: int | str | None = Field(
        None, description="The mote that is wired to the supervisor; by default the first."
    )
    lamp_cost: float = Field(
        3.0, ge=0, le=1e6, description="The cost of a lamp for a round. A lit walker is worth 1."
    )
    calibration_actions: int = Field(
        3200,
        ge=1,
        le=1_000_000,
        description="Random actions, labelled with the true behaviour, that the estimator fits.",
    )

    def check_window(self, window_steps: int) -> None:
        """Reject a detector window that is not a multiple of `round_steps`."""
        if window_steps % self.round_steps:
            raise InputError(
                f"sensing.round_steps: {self.round_steps} does not divide "
                f"corridor.window_steps, which is {window_steps}"
            )

    def get_sink_index(self, ids: list[str]) -> int:
        """The sink's index in `ids`."""
        if self.sink is not None and str(self.sink) not in ids:
            raise InputError(
                f"sensing.sink: there is no mote {self.sink}; "
                f"the ids range from {ids[0]} to {ids[-1]}"
            )
        return 0 if self.sink is None else ids.index(str(self.sink))
