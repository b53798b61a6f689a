"""The settings of a user's fault, which a scenario can hold without loading its class."""

from typing import Self

from pydantic import Field, PrivateAttr

from actors.faults.fault import Fault
from actors.faults.link_alterations import MAX_DELAY_ROUNDS
from actors.faults.settings import LinkFaultSettings, QueueLoad
from motehelm_core.key_usage import Condition
from motehelm_core.settings import Option


class CustomFault(LinkFaultSettings):
    """Your own subclass of `motehelm.Fault`; see [faults.md](faults.md#your-own-fault)."""

    options: dict[str, Option] = Field({}, description="The settings that the class declares.")

    _fault_class: type[Fault] = PrivateAttr(Fault)  # has no effect until `bind_class`

    def bind_class(self, fault_class: type[Fault], options: dict[str, Option]) -> Self:
        """A copy that runs `fault_class`, which has been configured with `options`."""
        bound = self.model_copy(update={"options": options})
        bound._fault_class = fault_class
        return bound

    def get_implementation(self) -> Fault:
        return self._fault_class()

    def get_queue_load(self) -> QueueLoad:
        """How often it delays a delivery is unknown, so only the longest delay is given."""
        return QueueLoad(delay_rounds=MAX_DELAY_ROUNDS * self.get_implementation().alters_links())

    def get_key_conditions(self, reads_state: bool) -> dict[str, Condition]:
        is_met, description = super().get_key_conditions(reads_state)["direction"]
        is_met &= self.get_implementation().alters_links()
        return {"direction": Condition(is_met, f"an alter_link method, and {description}")}
