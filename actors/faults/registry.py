"""The built-in fault kinds. No other module lists them."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import Discriminator, Tag

from actors.faults.kinds import crowd, facility, lie, link, mote, routing
from actors.faults.kinds.custom import CustomFault
from actors.faults.settings import CrowdFaultSettings, FaultSettings, MoteFaultSettings

CUSTOM_KIND = "file.py:Class"

# Their order determines which schedules `shrink --search` samples for a seed.
_BUILT_IN_CLASSES: tuple[type[FaultSettings], ...] = (
    mote.Crash, mote.Pause, mote.StuckSensor, mote.NoisySensor, mote.StuckLamp, lie.Lie,
    link.Partition, link.Loss, link.Delay, link.Duplicate, link.Corrupt, link.Jam,
    routing.BlackHole, routing.FalseRouteCost,
    crowd.Disobey, crowd.Shove, crowd.Misread, facility.BlockedExit, facility.Surge,
)  # fmt: skip
FAULT_KINDS: dict[str, type[FaultSettings]] = {
    get_args(model.model_fields["kind"].annotation)[0]: model for model in _BUILT_IN_CLASSES
}
FAULT_MODELS = FAULT_KINDS | {CUSTOM_KIND: CustomFault}


def get_model_tag(fault: Any) -> str | None:
    """The key in `FAULT_MODELS` of a fault's table or settings; None if it has no kind."""
    kind = fault.get("kind") if isinstance(fault, dict) else getattr(fault, "kind", None)
    return None if kind is None else CUSTOM_KIND if ":" in str(kind) else str(kind)


if TYPE_CHECKING:
    DiscriminatedFault = MoteFaultSettings | CrowdFaultSettings
else:
    _tagged_models = (Annotated[model, Tag(tag)] for tag, model in FAULT_MODELS.items())
    DiscriminatedFault = Annotated[reduce(or_, _tagged_models), Discriminator(get_model_tag)]
