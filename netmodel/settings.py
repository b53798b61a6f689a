"""The `[network]` table of a scenario."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from motehelm_core.settings import Settings
from netmodel.energy.hardware import Dbm, Hardware, load_built_in_profiles

FLOOD_HEADER_BYTES = 6  # origin, addressee, message number, remaining hops
FRAGMENT_HEADER_BYTES = 3  # message number, fragment number, fragment count
MAX_FRAGMENT_COUNT = 255


def convert_id_list(value: Any) -> list[Any]:
    """One id or several, before validation, as a list in which integers have become strings."""
    ids = value if isinstance(value, list | tuple) else [value]
    return [str(mote_id) if type(mote_id) is int else mote_id for mote_id in ids]


class NetworkSettings(Settings):
    """The radio, the network stack above it, and the energy that both use."""

    model: Literal["disc", "shadowing"] = Field(
        default="disc", description="Link model: a disc, or log-normal shadowing."
    )
    range_m: float = Field(
        default=8.0,
        gt=0,
        le=1e7,
        description="Radius of the disc; with shadowing, where 50% of 50-byte frames arrive.",
    )
    loss: float = Field(
        default=0.0, ge=0, le=1, description="Probability that a link loses a frame."
    )
    links: str | None = Field(
        default=None, description="A file of measured links, instead of range_m."
    )
    channel: int | None = Field(
        default=None, ge=0, description="The channel to read from a k7 trace."
    )
    replay_links: bool = Field(
        default=False, description="Play a links file with times as it varies, not its average."
    )

    tx_success: float = Field(
        default=1.0,
        ge=0,
        le=1,
        description="Cooja's disc: probability that a transmission succeeds.",
    )
    rx_success: float = Field(
        default=1.0,
        ge=0,
        le=1,
        description="Cooja's disc: delivery probability at range_m, rising to 1 at 0 m.",
    )
    interference_range_m: float | None = Field(
        default=None,
        gt=0,
        le=1e7,
        description="With contention: the range of interference (default range_m).",
    )

    path_loss_db: float | None = Field(
        default=None, ge=0, le=200, description="Shadowing: path loss at 1 m, instead of range_m."
    )
    path_loss_exponent: float = Field(
        default=3.0,
        ge=1,
        le=10,
        description="Shadowing: path loss grows by 10 times this in dB per decade of distance.",
    )
    shadowing_db: float = Field(
        default=4.0, ge=0, le=20, description="Shadowing: standard deviation of a pair's path loss."
    )
    noise_floor_dbm: float | None = Field(
        default=None,
        ge=-200,
        le=0,
        description="Noise at a receiver, for shadowing or measured gains (default: the hardware's).",
    )
    tx_power_dbm: Dbm | dict[str, Dbm] = Field(
        default=0.0,
        description="For shadowing or measured gains: one power, or a table by id (others 0).",
    )

    burst_enter: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Probability per round that a link enters a burst, and loses every frame.",
    )
    burst_leave: float = Field(
        default=0.25, gt=0, le=1, description="Probability per round that a burst ends."
    )
    contention: Literal["none", "aloha", "csma", "slotted"] = Field(
        default="none",
        description="Interference and half duplex, with ALOHA, CSMA-CA or slotted access.",
    )
    slots: int = Field(
        default=16, ge=1, le=10_000, description="Slotted access: the slots of each exchange."
    )
    channels: int = Field(
        default=1, ge=1, le=16, description="Slotted access: channels, which do not interfere."
    )
    backoff_s: float | None = Field(
        default=None,
        gt=0,
        description="ALOHA and CSMA-CA: a sender starts at a random time within this window.",
    )
    retries: int = Field(
        default=0,
        ge=0,
        le=15,
        description="Maximum retransmissions of an unacknowledged unicast frame.",
    )
    hops: int = Field(
        default=1, ge=1, le=255, description="Flood each message over this many hops."
    )

    hardware: str | Hardware = Field(
        default="mica2",
        description="mica2, micaz, telosb, nrf52840, or a table with a custom profile.",
    )
    round_s: float = Field(
        default=3.90625, ge=1e-3, le=86_400, description="The duration of a round."
    )
    wake_s: float | None = Field(
        default=None,
        gt=0,
        description="Duty cycle: the time for which the radio is on in each round.",
    )
    listen_s: float | None = Field(
        default=None,
        ge=0,
        description="Low-power listening: idle listening per round, to which frames add airtime.",
    )
    cpu_sleep: bool = Field(
        default=False, description="The CPU sleeps instead of idling when it is not active."
    )
    cpu_update_s: float = Field(
        default=0.002, ge=0, le=60, description="CPU time of one table update."
    )
    cpu_message_s: float = Field(
        default=0.0005,
        ge=0,
        le=60,
        description="CPU time for each frame of a message, sent or received.",
    )
    battery_j: float | None = Field(
        default=None,
        gt=0,
        description="Battery capacity; a mote dies when it is empty (two AA cells: 18720).",
    )
    mains_powered: tuple[str, ...] = Field(
        default=(), description="The ids of the motes that have no battery, and never run out."
    )

    @property
    def profile(self) -> Hardware:
        """`hardware`, with a built-in name resolved."""
        if isinstance(self.hardware, str):
            return load_built_in_profiles()[self.hardware]
        return self.hardware

    @property
    def window_s(self) -> float:
        """The duration of the wake window, in which the radio is on."""
        return self.wake_s or self.round_s

    @property
    def window_bytes(self) -> int:
        """The wake window, in bytes of airtime."""
        return int(self.window_s * self.profile.bits_per_s / 8)

    @property
    def slot_count(self) -> int:
        """`slots`, or 0 unless access is slotted."""
        return self.slots if self.contention == "slotted" else 0

    @property
    def header_bytes(self) -> int:
        """The size of the flood header of each message."""
        return FLOOD_HEADER_BYTES if self.hops > 1 else 0

    @property
    def max_message_bytes(self) -> int:
        """The maximum message size, with fragmentation."""
        fragment_capacity = self.profile.payload_bytes - FRAGMENT_HEADER_BYTES
        return MAX_FRAGMENT_COUNT * fragment_capacity - self.header_bytes

    @field_validator("tx_power_dbm", mode="before")
    @classmethod
    def _convert_ids_to_strings(cls, value: Any) -> Any:
        return {str(key): dbm for key, dbm in value.items()} if isinstance(value, dict) else value

    @field_validator("mains_powered", mode="before")
    @classmethod
    def _convert_id_list(cls, value: Any) -> Any:
        return convert_id_list(value)

    @field_validator("hardware", mode="before")
    @classmethod
    def _validate_hardware(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return Hardware(**value)  # so that an error names the profile's key, not the union
        if isinstance(value, str) and value not in load_built_in_profiles():
            names = ", ".join(load_built_in_profiles())
            raise ValueError(f"unknown hardware profile {value!r}: use {names}, or give a table")
        return value

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.window_s > self.round_s:
            raise ValueError(f"network.wake_s = {self.wake_s} exceeds round_s = {self.round_s}")
        if self.window_bytes <= self.profile.overhead_bytes + self.header_bytes:
            key = "wake_s" if self.wake_s else "round_s"
            raise ValueError(
                f"network.{key} = {self.window_s} is too short for this hardware to send one frame"
            )
        if self.listen_s is not None and self.listen_s >= self.window_s:
            raise ValueError(
                f"network.listen_s = {self.listen_s} is not below the wake window of {self.window_s} s"
            )
        if self.backoff_s is not None and self.backoff_s > self.window_s:
            raise ValueError(
                f"network.backoff_s = {self.backoff_s} exceeds the wake window of {self.window_s} s"
            )
        if self.interference_range_m is not None and self.interference_range_m < self.range_m:
            raise ValueError(
                f"network.interference_range_m = {self.interference_range_m} "
                f"is below range_m = {self.range_m}"
            )
        return self
