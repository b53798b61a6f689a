"""The `[world]` table of a scenario."""

from typing import Any, Literal

from pydantic import Field, field_validator

from motehelm_core.settings import Option, Settings
from netmodel.settings import convert_id_list


class WorldSettings(Settings):
    kind: str = "lighting"  # the scenario schema describes it, with the names in the registry
    cell_m: float = Field(1.0, ge=0.001, description="The side of a floor cell.")
    credit: Literal["area", "nearest"] = Field(
        "area",
        description="Reward a mote for its whole 5 × 5 area, or for the cells nearest to it.",
    )
    gain: float = Field(0.1, ge=0, le=1e6, description="The reward for one bright cell.")
    low_cost: float = Field(0.7, ge=0, le=1e6, description="The cost of a LOW lamp, 3 × 3 cells.")
    high_cost: float = Field(1.0, ge=0, le=1e6, description="The cost of a HIGH lamp, 5 × 5 cells.")
    penalty: float = Field(
        -100.0, ge=-1e6, le=0, description="The penalty game's k, paid for miscoordination."
    )
    destination: Literal["sink", "random"] = Field(
        "sink", description="Traffic: each packet goes to any sink, or to one random mote."
    )
    sinks: tuple[str, ...] | None = Field(
        None, min_length=1, description="Traffic: the ids of the sinks, which are mains-powered."
    )
    sink_count: int = Field(
        1, ge=1, description="Traffic: the number of evenly spread sinks, if `sinks` is unset."
    )
    arrivals: Literal["periodic", "poisson"] = Field(
        "periodic", description="Traffic: a mote's packets are evenly spaced, or a Poisson process."
    )
    packet_rate: float = Field(
        0.02, ge=0, le=100, description="Traffic: the packets that a mote generates in a round."
    )
    queue_capacity: int = Field(
        32, ge=1, le=100_000, description="Traffic: the packets that a mote can hold."
    )
    service_rate: int = Field(
        1, ge=1, le=10_000, description="Traffic: the packets that a mote can send in a round."
    )
    queues_new_packets: bool = Field(
        True,
        description="Traffic: if false, a new packet is sent at once, in addition to `service_rate`.",
    )
    max_packets: int | None = Field(
        None, ge=1, description="Traffic: no packet is generated while the network holds this many."
    )
    hop_limit: int = Field(
        255, ge=1, le=10**6, description="Traffic: the most hops that a packet can make."
    )
    options: dict[str, Option] = Field({}, description="The settings of a custom world.")

    @field_validator("sinks", mode="before")
    @classmethod
    def _convert_sink_ids(cls, value: Any) -> Any:
        return None if value is None else convert_id_list(value)

    def count_destinations(self, mote_count: int) -> int:
        """The destinations that a router distinguishes. All sinks together are one."""
        return mote_count if self.destination == "random" else 1
