"""Named totals that learners and worlds increment, reported in the summary section `counters`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from motehelm_core.arrays import State


class Counters:
    """A total for each name and owner. An owner is a mote, or one replica of a world."""

    def __init__(self, owner_count: int) -> None:
        self._owner_count = owner_count
        # By name: each owner's total, and whether the owner has incremented it.
        self._arrays: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def _get_arrays(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        if name not in self._arrays:
            if not isinstance(name, str) or not name or not name.isprintable():
                raise ValueError(
                    f"a counter's name must be a non-empty, printable string: {name!r}"
                )
            self._arrays[name] = np.zeros(self._owner_count), np.zeros(self._owner_count, bool)
        return self._arrays[name]

    def add_amount(self, name: str, owner_index: int, amount: float) -> None:
        if not math.isfinite(amount):
            raise ValueError(f"the amount of counter {name!r} must be finite, but it is {amount}")
        totals, is_used = self._get_arrays(name)
        totals[owner_index] += amount
        is_used[owner_index] = True

    def add_amounts(self, name: str, amounts: np.ndarray | float) -> None:
        """`amounts` has an entry for each owner, or is one number for all."""
        if not np.isfinite(amounts).all():
            raise ValueError(f"the amounts of counter {name!r} must be finite")
        totals, is_used = self._get_arrays(name)
        totals += amounts
        is_used[:] = True

    def get_totals(self, start: int, stop: int) -> dict[str, np.ndarray]:
        """The totals of the owners in [`start`, `stop`), for each name that one of them used."""
        return {
            name: totals[start:stop][is_used[start:stop]]
            for name, (totals, is_used) in self._arrays.items()
            if is_used[start:stop].any()
        }

    def get_state(self) -> State:
        """A row for each owner and name that it used. With no counter there is no array."""
        if not (names := sorted(self._arrays)):
            return {}
        totals, is_used = (
            np.column_stack(arrays) for arrays in zip(*map(self._arrays.get, names), strict=True)
        )
        return {
            "counts": is_used.sum(axis=1, dtype=np.int32),
            "name": np.array([name.encode() for name in names])[is_used.nonzero()[1]],
            "total": totals[is_used],
        }

    def set_state(self, state: State) -> None:
        self._arrays = {}
        if not state:
            return
        owners = np.arange(self._owner_count).repeat(state["counts"])
        for name in np.unique(state["name"]):
            rows = state["name"] == name
            totals, is_used = self._get_arrays(name.decode())
            totals[owners[rows]], is_used[owners[rows]] = state["total"][rows], True


def concatenate_totals(parts: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Join several results of `Counters.get_totals`, which may have different names."""
    arrays_by_name = defaultdict(list)
    for part in parts:
        for name, totals in part.items():
            arrays_by_name[name].append(totals)
    return {name: np.concatenate(arrays_by_name[name]) for name in sorted(arrays_by_name)}


def summarise_counters(parts: Iterable[Mapping[str, np.ndarray]]) -> dict[str, Any]:
    """Sum each name exactly, so that the order of the owners has no effect. None on overflow."""
    fields: dict[str, Any] = {}
    for name, totals in concatenate_totals(parts).items():
        try:
            total = math.fsum(totals.tolist())
        except OverflowError, ValueError:
            total = math.inf
        is_integer = total.is_integer() and abs(total) <= 2**53
        fields[name] = int(total) if is_integer else total if math.isfinite(total) else None
    return fields
