"""The faults that the network model applies to deliveries."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from actors.faults.context import FaultContext
from actors.faults.link_alterations import MAX_DELAY_ROUNDS
from actors.faults.settings import LinkFaultSettings, MoteFaultSettings, QueueLoad
from netmodel.deliveries import DeliveryStatus
from netmodel.link_fault_selection import LinkFault, LinkOperation


def _build_link_faults(
    context: FaultContext, operation: LinkOperation, **fields: Any
) -> list[LinkFault]:
    selection = context.stream_keys, context.motes_per_replica, context.motes
    return [LinkFault(operation, *selection, **fields)]


class Partition(LinkFaultSettings):
    """Links between the selected motes and the rest are cut."""

    kind: Literal["partition"]

    cuts_boundary: ClassVar[bool] = True

    @property
    def drops_all_frames(self) -> bool:
        return True

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        return _build_link_faults(
            context, "drop", cause=DeliveryStatus.PARTITION, boundary_only=True
        )


class ProbabilisticLinkFault(LinkFaultSettings):
    probability: float = Field(
        1.0, gt=0, le=1, description="The probability that a delivery is affected."
    )


class Loss(ProbabilisticLinkFault):
    """Deliveries are lost, in addition to the network's own loss."""

    kind: Literal["loss"]

    @property
    def drops_all_frames(self) -> bool:
        return self.probability == 1

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        return _build_link_faults(context, "drop", probability=self.probability)


class Delay(ProbabilisticLinkFault):
    """Deliveries arrive in a later round."""

    kind: Literal["delay"]
    rounds: int = Field(1, ge=1, le=MAX_DELAY_ROUNDS, description="The delay in rounds.")

    def get_queue_load(self) -> QueueLoad:
        return QueueLoad(delay_probability=self.probability, delay_rounds=self.rounds)

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        return _build_link_faults(
            context, "delay", probability=self.probability, rounds=self.rounds
        )


class Duplicate(ProbabilisticLinkFault):
    """Deliveries arrive twice."""

    kind: Literal["duplicate"]

    def get_queue_load(self) -> QueueLoad:
        return QueueLoad(duplication_probability=self.probability)

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        return _build_link_faults(context, "duplicate", probability=self.probability)


class Corrupt(ProbabilisticLinkFault):
    """Bytes flip. A message that is no longer valid is dropped."""

    kind: Literal["corrupt"]

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        return _build_link_faults(context, "corrupt", probability=self.probability)


class Jam(MoteFaultSettings):
    """The selected motes cannot receive."""

    kind: Literal["jam"]
    probability: float = Field(
        1.0, gt=0, le=1, description="The probability that a delivery is jammed."
    )

    @property
    def drops_all_frames(self) -> bool:
        return self.probability == 1

    def build_link_faults(self, context: FaultContext) -> list[LinkFault]:
        return _build_link_faults(
            context, "drop", cause=DeliveryStatus.JAM, probability=self.probability, direction="in"
        )
