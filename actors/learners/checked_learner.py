"""Guards around a user's `ArrayLearner`. The kernels that take its results check no bounds."""

from typing import Any, ClassVar

import numpy as np

from actors.learners.base import ArrayLearner, GroupSpec, Outbox, RoundContext
from actors.motes.settings import MoteSettings
from motehelm_core.custom_classes import check_class_attributes
from netmodel.messages import BROADCAST

_CLASS_ATTRIBUTES = (
    "exchanges",
    "needs_everyone",
    "listens_when_greedy",
    "reads_send_results",
    "reads_rssi",
    "updates_per_round",
)


class CheckedLearner(ArrayLearner):
    """A mixin that precedes `custom_class` in the method resolution order.

    It also undoes a round's changes to the declared rows of inactive motes, so that the user's
    code needs no masks.
    """

    custom_class: ClassVar[type[ArrayLearner]]
    __is_initialised = False

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        if not hasattr(self, "group_spec"):
            raise ValueError(
                f"{type(self).__name__}.__init__ must call super().__init__(settings, group_spec)"
            )
        check_class_attributes(self, _CLASS_ATTRIBUTES)
        self.__inactive_rows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.__is_initialised = True

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        return cls.custom_class.get_exchange_count(settings)

    def __setattr__(self, name: str, value: Any) -> None:
        """Only `__init__` may replace a declared array, and only with another."""
        old_value = self.__dict__.get(name, value)
        is_replaced = old_value is not value and self.arrays.is_declared(old_value)
        if is_replaced and (self.__is_initialised or not self.arrays.is_declared(value)):
            raise AttributeError(
                f"self.{name} is a declared array, so assign to it in place: self.{name}[:] = ..."
            )
        super().__setattr__(name, value)

    def select_actions(self, context: RoundContext) -> np.ndarray:
        if not context.is_active.all():
            selections = self.arrays.select_rows(~context.is_active)
            self.__inactive_rows = [(array, mask, array[mask]) for array, mask in selections]
        actions = self.custom_class.select_actions(self, context)
        name = f"the result of {type(self).__name__}.select_actions"
        limit = self.group_spec.action_count
        return _check_integers(name, actions, self.mote_count, 0, limit, "biu").astype(np.uint8)

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        outbox = super().build_outbox(context, exchange_index)
        name = f"{type(self).__name__}.build_outbox"
        if not isinstance(outbox, Outbox):
            raise ValueError(f"{name} returned {type(outbox).__name__}, expected an Outbox")
        messages, destination = outbox.messages, outbox.destination
        if isinstance(messages, np.ndarray) and not (
            messages.dtype.kind in "iuf" and messages.ndim in (1, 2)
        ):
            raise ValueError(
                f"{name}: messages has dtype {messages.dtype} and shape {messages.shape}, "
                "expected an integer or a float, or a row of them, for each message"
            )
        senders = _check_integers(
            f"{name}: sender_index", outbox.sender_index, len(messages), 0, self.mote_count
        )
        if (senders[1:] < senders[:-1]).any():
            raise ValueError(f"{name}: sender_index must be in ascending order")
        if destination is not None:
            destination = self.__check_destinations(f"{name}: destination", destination, senders)
        return Outbox(senders, messages, destination, outbox.is_encoded, outbox.options)

    def __check_destinations(self, name: str, values: Any, senders: np.ndarray) -> np.ndarray:
        destinations = _check_integers(name, values, len(senders), BROADCAST, 2**31)
        replica_size, sources = len(self.group_spec.mote_ids), self.group_spec.mote_indices[senders]
        is_valid = destinations // replica_size == sources // replica_size
        is_valid |= destinations == BROADCAST
        if not is_valid.all():
            row = is_valid.argmin()
            raise ValueError(
                f"{name} is {destinations[row]} for mote {self.group_spec.get_mote_id(senders[row])}"
                ", expected BROADCAST or the global index of a mote of its replica"
            )
        return destinations

    def update_policy(self, context: RoundContext) -> None:
        self.custom_class.update_policy(self, context)
        while self.__inactive_rows:
            array, row_mask, rows = self.__inactive_rows.pop()
            array[row_mask] = rows


def _check_integers(
    name: str, values: Any, length: int, start: int, stop: int, dtype_kinds: str = "iu"
) -> np.ndarray:
    """Return `values` as int64, if they are `length` integers in [`start`, `stop`)."""
    array = np.asarray(values)
    if array.shape != (length,) or (length and array.dtype.kind not in dtype_kinds):
        raise ValueError(
            f"{name} has dtype {array.dtype} and shape {array.shape}, "
            f"expected integers of shape ({length},)"
        )
    if length and (array.min() < start or array.max() >= stop):
        value = array.min() if array.min() < start else array.max()
        raise ValueError(f"{name} has the value {value}, expected {start} to {stop - 1}")
    return array.astype(np.int64, copy=False)


def create_checked_class(custom_class: type[ArrayLearner]) -> type[CheckedLearner]:
    """Return a subclass of `custom_class` with the guards."""
    metaclass: Any = type(custom_class)
    bases = CheckedLearner, custom_class
    return metaclass(custom_class.__name__, bases, {"custom_class": custom_class})
