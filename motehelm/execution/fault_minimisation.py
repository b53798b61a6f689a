"""Minimise a failing fault schedule: its faults, and each fault's motes and window."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

from motehelm_core.arrays import split_evenly

type FaultTable = dict[str, Any]  # one `[[faults]]` table of a scenario
type FaultSchedule = list[FaultTable]
# Given the name of a phase and some schedules, returns the first with which the scenario fails.
type FailureFinder = Callable[[str, Iterable[FaultSchedule]], FaultSchedule | None]


class TrialLimitError(Exception):
    """A `FailureFinder` raises this if it may run no further trial."""


class FaultExtent(NamedTuple):
    mote_ids: list[str]  # the motes that a fault selects; empty for a fault of the crowd
    end_time: int  # the run's length, in the fault's unit of time


def minimise_list[T](
    items: list[T], find_first_failing: Callable[[Iterable[list[T]]], list[T] | None]
) -> list[T]:
    """Zeller and Hildebrandt's ddmin. It never tries the empty list."""
    granularity = 2
    while len(items) > 1:
        ranges = list(pairwise(split_evenly(len(items), granularity)))
        subsets = (items[start:stop] for start, stop in ranges)
        complements = (items[:start] + items[stop:] for start, stop in ranges)
        if (reduced := find_first_failing(chain(subsets, complements))) is not None:
            is_subset = 2 * len(reduced) <= len(items)
            items, granularity = reduced, 2 if is_subset else max(2, granularity - 1)
        elif granularity == len(items):
            break
        else:
            granularity *= 2
        granularity = min(granularity, len(items))
    return items


class ScheduleMinimiser:
    """`faults` is always a failing schedule, and the smallest found so far."""

    def __init__(
        self,
        faults: FaultSchedule,
        find_first_failing: FailureFinder,
        get_extent: Callable[[FaultTable], FaultExtent],
    ) -> None:
        self.faults = faults
        self._find_first_failing, self._get_extent = find_first_failing, get_extent

    def remove_faults(self) -> None:
        """Remove faults until removing any one more makes the scenario pass."""
        if self._accept_first_failing("faults", [[]]) is None:
            minimise_list(self.faults, lambda lists: self._accept_first_failing("faults", lists))

    def narrow_faults(self) -> None:
        """Narrow until no fault, no mote and no first or last round of a window can be removed."""
        previous_faults = None
        while self.faults != previous_faults:
            previous_faults = self.faults
            for index in range(len(self.faults)):
                extent = self._get_extent(self.faults[index])
                self._narrow_motes(index, extent.mote_ids)
                self._narrow_window(index, extent.end_time)
            self.remove_faults()

    def _accept_first_failing(
        self, phase: str, schedules: Iterable[FaultSchedule]
    ) -> FaultSchedule | None:
        if (failing_faults := self._find_first_failing(phase, schedules)) is not None:
            self.faults = failing_faults
        return failing_faults

    def _replace_fields(self, index: int, **fields: Any) -> FaultSchedule:
        """`faults` with one fault changed. None removes a field."""
        fault = self.faults[index] | fields
        fault = {key: value for key, value in fault.items() if value is not None}
        return [*self.faults[:index], fault, *self.faults[index + 1 :]]

    def _narrow_motes(self, index: int, mote_ids: list[str]) -> None:
        def build_schedules(id_lists: Iterable[list[str]]) -> Iterator[FaultSchedule]:
            for ids in id_lists:
                yield self._replace_fields(index, motes=ids, share=None, area_m=None)

        def find_failing_ids(id_lists: Iterable[list[str]]) -> list[str] | None:
            faults = self._accept_first_failing("motes", build_schedules(id_lists))
            return None if faults is None else faults[index]["motes"]

        minimise_list(mote_ids, find_failing_ids)

    def _narrow_window(self, index: int, end_time: int) -> None:
        """A fault without `until` lasts into the greedy rounds, so any `until` narrows it."""
        start, stop = self.faults[index].get("at", 0), self.faults[index].get("until")
        start = self._bisect_field(index, "at", start, min(stop or end_time, end_time))
        self._bisect_field(index, "until", stop or end_time + 1, start)

    def _bisect_field(self, index: int, key: str, failing_value: int, limit: int) -> int:
        """Move `key` from `failing_value` towards the exclusive `limit`, and return its value."""
        while abs(limit - failing_value) > 1:
            middle = (failing_value + limit) // 2
            if self._accept_first_failing("window", [self._replace_fields(index, **{key: middle})]):
                failing_value = middle
            else:
                limit = middle
        return failing_value
