"""Turns a fault's `alter_link` method into rules for the network model."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real

import numpy as np

from actors.faults.context import LINK_STREAM, FaultContext, FaultyLink
from motehelm_core.rng import derive_keys
from netmodel.link_fault_selection import LinkFault, LinkOperation

MAX_DELAY_ROUNDS = 10_000
# The operation that each attribute of `FaultyLink` controls.
_OPERATIONS: dict[str, LinkOperation] = {
    "loss": "drop",
    "duplication": "duplicate",
    "corruption": "corrupt",
    "delay_rounds": "delay",
}


class LinkAlterations:
    """Calls `alter_link` once in a round for each link that carries a frame."""

    def __init__(self, alter_link: Callable[[FaultyLink], None], context: FaultContext) -> None:
        self._alter_link, self._context = alter_link, context
        self._round_index = -1
        self._links: dict[tuple[int, int], FaultyLink] = {}

    def build_link_faults(self) -> list[LinkFault]:
        context = self._context
        return [
            LinkFault(
                operation,
                derive_keys(context.stream_keys, -1 - index),  # motes have the counters from 0
                context.motes_per_replica,
                context.motes,
                get_link_values=partial(self._get_values, attribute),
            )
            for index, (attribute, operation) in enumerate(_OPERATIONS.items())
        ]

    def _get_values(self, attribute: str, senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
        context = self._context
        if self._round_index != context.round_index:
            self._round_index, self._links = context.round_index, {}
        pairs = list(zip(senders.tolist(), receivers.tolist(), strict=True))
        keys = derive_keys(context.derive_round_keys(senders), LINK_STREAM)
        keys = derive_keys(keys, receivers % context.motes_per_replica).view(np.int64)
        for pair, key in zip(pairs, keys.tolist(), strict=True):
            if pair not in self._links:
                self._links[pair] = link = FaultyLink(context, *pair, key)
                self._alter_link(link)
                self._check_link(link)
        return np.array([getattr(self._links[pair], attribute) for pair in pairs], float)

    def _check_link(self, link: FaultyLink) -> None:
        for attribute in _OPERATIONS:
            value, is_delay = getattr(link, attribute), attribute == "delay_rounds"
            types, maximum = (Integral, MAX_DELAY_ROUNDS) if is_delay else (Real | np.bool_, 1)
            if not (isinstance(value, types) and 0 <= float(value) <= maximum):
                expected = "an integer" if is_delay else "a probability"
                raise ValueError(
                    f"{self._alter_link.__qualname__} set link.{attribute} to {value!r}, "
                    f"but it is {expected} from 0 to {maximum:,}"
                )
