"""The base class of every table of a scenario."""

from pydantic import BaseModel, ConfigDict

Option = bool | int | float | str | list[float] | list[str]
"""The value of a setting that a user's class declares."""


class Settings(BaseModel):
    """Immutable settings that reject unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
