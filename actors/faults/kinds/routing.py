"""The faults of a router."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from actors.faults.context import FaultyMote, MoteTraits
from actors.faults.settings import MoteFaultSettings
from actors.motes.message_format import MessageField


class BlackHole(MoteFaultSettings):
    """The mote acknowledges the packets that it should forward, and discards them."""

    kind: Literal["black-hole"]

    discards_packets: ClassVar[bool] = True


class FalseRouteCost(MoteFaultSettings):
    """The mote advertises a false cost for its route, and forwards as usual."""

    kind: Literal["false-route-cost"]
    cost: float = Field(
        0.0,
        ge=0,
        le=1e6,
        description="The advertised cost, in the router's hops, transmissions or rounds. An energy cost"
        " is always advertised as 0.",
    )

    def explain_inapplicability(self, traits: MoteTraits) -> str | None:
        fields = (field for declared in traits.message_formats for field in declared.fields)
        if any(field.role == "route-cost" for field in fields):
            return None
        return f"{traits.learner_name} advertises no route cost"

    def alter_message(self, mote: FaultyMote, message: Any) -> Any:
        message_format = mote.find_format(message)
        return message_format.map_values(message, self._forge_cost) if message_format else message

    def _forge_cost(self, index: int, field: MessageField, value: Any) -> Any:
        if field.role != "route-cost":
            return value
        cost = field.minimum + self.cost * (field.cost_scale or 0)
        return float(cost) if type(value) is float else round(cost)
