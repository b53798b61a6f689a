"""Hardware profiles: the current in each power state, and the radio's limits and frame format."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from motehelm_core.errors import InputError
from motehelm_core.settings import Settings

Dbm = Annotated[float, Field(ge=-60, le=40)]  # a transmit power


class Hardware(Settings):
    """The profile of one mote platform."""

    source: str = Field(default="the scenario", description="Source of the values.")
    voltage_v: float = Field(default=3.0, gt=0, le=100, description="Supply voltage.")
    cpu_active_ma: float = Field(ge=0, le=1e6, description="CPU current while active.")
    cpu_idle_ma: float = Field(ge=0, le=1e6, description="CPU current while idle.")
    sleep_ma: float = Field(ge=0, le=1e6, description="Current of the whole mote in sleep mode.")
    receive_ma: float = Field(ge=0, le=1e6, description="Radio current, listening or receiving.")
    transmit_ma: float = Field(ge=0, le=1e6, description="Radio current, transmitting at 0 dBm.")
    transmit_ma_by_dbm: tuple[tuple[float, NonNegativeFloat], ...] = Field(
        default=(), description="[dBm, mA] pairs for other powers, interpolated linearly."
    )
    min_power_dbm: Dbm = Field(default=-60.0, le=0, description="Lowest transmit power.")
    max_power_dbm: Dbm | None = Field(
        default=None,
        ge=0,
        description="Highest transmit power; by default the highest that has a current.",
    )
    sensitivity_dbm: float | None = Field(
        default=None, ge=-200, le=0, description="Lowest received power that can be decoded."
    )
    noise_floor_dbm: float = Field(
        default=-105.0, ge=-200, le=0, description="Noise power at the receiver."
    )
    bits_per_s: float = Field(ge=1, le=1e10, description="Bit rate of the radio.")
    overhead_bytes: int = Field(
        default=17, ge=1, le=1024, description="Preamble, header and checksum."
    )
    payload_bytes: int = Field(ge=10, le=65_535, description="Largest payload of one frame.")
    modulation: Literal["fsk", "oqpsk"] = Field(
        default="oqpsk", description="Error model: non-coherent FSK, or the O-QPSK of 802.15.4."
    )
    flash_bytes: int | None = Field(
        default=None, ge=1, description="Program memory, against which `export` checks a policy."
    )
    ram_bytes: int | None = Field(default=None, ge=1, description="RAM, likewise.")

    @property
    def byte_airtime_s(self) -> float:
        """The airtime of one byte."""
        return 8 / self.bits_per_s

    @property
    def current_ma_by_dbm(self) -> dict[float, float]:
        """The transmit current at each power for which it is given, 0 dBm included."""
        return {0.0: self.transmit_ma} | dict(self.transmit_ma_by_dbm)

    @property
    def power_range_dbm(self) -> tuple[float, float]:
        """The lowest and the highest transmit power."""
        if self.max_power_dbm is None:
            return self.min_power_dbm, max(self.current_ma_by_dbm)
        return self.min_power_dbm, self.max_power_dbm

    def check_power_dbm(self, power_dbm: float, name: str) -> None:
        """Raise InputError if the radio cannot transmit at `power_dbm`, the value of `name`."""
        min_dbm, max_dbm = self.power_range_dbm
        if not min_dbm <= power_dbm <= max_dbm:
            raise InputError(
                f"{name} is {power_dbm:g} dBm, but network.hardware transmits at "
                f"{min_dbm:g} to {max_dbm:g} dBm"
            )

    def has_memory_for(self, flash_bytes: int, ram_bytes: int) -> bool | None:
        """Whether a program of these sizes fits, or None if the profile lacks a memory size."""
        if self.flash_bytes is None or self.ram_bytes is None:
            return None
        return flash_bytes <= self.flash_bytes and ram_bytes <= self.ram_bytes

    @model_validator(mode="after")
    def _validate_max_power(self) -> Self:
        if self.power_range_dbm[1] > max(self.current_ma_by_dbm):
            raise ValueError(
                f"max_power_dbm = {self.max_power_dbm:g} needs a current at that power or above "
                "in transmit_ma_by_dbm"
            )
        return self


@cache
def load_built_in_profiles() -> dict[str, Hardware]:
    """Return the profiles that ship with the package, by name."""
    tables = tomllib.loads(files("netmodel.energy").joinpath("hardware.toml").read_text("utf-8"))
    return {name: Hardware(**table) for name, table in tables.items()}
