"""The cost of each mote fault, accumulated round by round in memory independent of the run's length.

A round's *gap* is the baseline's team reward minus the run's. It is split equally among the faults
that are active or, if none is, among those that were active last, so the faults' losses add up.

Recovery is a CUSUM test (Page, Biometrika 1954) on the gap. A fault's `credit` gains the tolerated
gap and loses the actual gap in each round, and a negative credit moves `recovery_round` past that
round. The credit is capped, so a long period with no gap cannot mask a gap that opens later.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from motehelm_core.arrays import State, add_prefixes, select_prefix
from motehelm_core.jit import jit, jit_in_place

WINDOW_ROUNDS = 200
ENDED_TOLERANCE = 0.05  # the tolerated gap, as a fraction of the baseline's reward
ACTIVE_TOLERANCE = 0.01  # lower, because the gap of an active fault is a recurring cost
MAX_CREDIT_ROUNDS = 10  # the cap, in rounds of the baseline's mean absolute reward

_INTEGER_FIELDS = (
    "fired",
    "is_active",
    "is_final",  # no longer observed, because another fault started
    "has_recovered",  # valid if `is_final`
    "first_round",
    "change_round",  # the last round in which `is_active` changed
    "recovery_round",
    "active_rounds",
    "after_rounds",
    "shared_rounds",
)
_FLOAT_FIELDS = (
    "reward_before",
    "reward_during",
    "reward_after",
    "baseline_during",
    "baseline_after",
    "reward_lost",
    "credit",
    "deficit",  # the gap beyond the tolerance that the credit did not cover
)  # the `_during` and `_after` fields are sums
_RECORD = np.dtype([(n, np.int64) for n in _INTEGER_FIELDS] + [(n, float) for n in _FLOAT_FIELDS])


class ActivityChange(NamedTuple):
    """A fault may have started or ended on some motes. Each array has one entry for each replica."""

    fault_index: int
    changed_count: np.ndarray  # the motes on which it started or ended in this round
    started_count: np.ndarray  # the motes on which it started in this round
    active_count: np.ndarray  # the motes on which it is active


class FaultImpact:
    """Accumulators for each fault and replica. Call `add_round` for every round, from round 0."""

    def __init__(self, fault_count: int, replica_count: int) -> None:
        self._records = np.zeros((fault_count, replica_count), _RECORD)
        self._observed: np.ndarray = np.zeros(0, np.int64)  # ascending fault indices
        self._window = np.zeros((replica_count, 2, WINDOW_ROUNDS))  # ring buffer: reward, baseline
        self._baseline_magnitude = np.zeros(replica_count)  # sum of absolute rewards
        self._round_index = 0

    def add_round(
        self, reward: np.ndarray, baseline: np.ndarray, changes: Sequence[ActivityChange]
    ) -> None:
        """`reward` and `baseline` are each replica's team reward, with and without the faults."""
        if changes := [change for change in changes if change.changed_count.any()]:
            self._apply_changes(changes)
        totals = self._window, self._baseline_magnitude
        _accumulate_round(
            self._records, self._observed, totals, self._round_index, reward, baseline
        )
        self._round_index += 1

    def _apply_changes(self, changes: Sequence[ActivityChange]) -> None:
        indices = [change.fault_index for change in changes]
        has_new_fault = np.zeros(len(self._window), bool)
        for index, _, *counts in changes:
            _apply_change(
                self._records[index], self._window, self._round_index, *counts, has_new_fault
            )
        observed = np.union1d(self._observed, indices)
        self._observed = observed[
            _finalise_ended(self._records, observed, self._window, self._round_index, has_new_fault)
        ]

    def summarise_fault(self, fault_index: int, replica: int, has_baseline: bool) -> dict[str, Any]:
        """One fault's summary fields. Without a baseline, those that need it are None."""
        record = self._records[fault_index, replica]
        values = dict(zip(_INTEGER_FIELDS + _FLOAT_FIELDS, record.item(), strict=True))
        has_fired = values["fired"] > 0

        def compute_mean(total: str, count: str) -> float | None:
            return values[total] / values[count] if values[count] else None

        has_recovered = self._decide_recovery(record, replica)
        recovery_rounds = values["recovery_round"] - values["change_round"]
        comparison = {
            "baseline_during": compute_mean("baseline_during", "active_rounds"),
            "baseline_after": compute_mean("baseline_after", "after_rounds"),
            "reward_lost": round(values["reward_lost"], 9),
            "shared_rounds": values["shared_rounds"],
            "recovered": has_recovered,
            "rounds_to_recover": recovery_rounds if has_recovered else None,
        }
        return {
            "fired": values["fired"],
            "first_round": values["first_round"] if has_fired else None,
            "end_round": values["change_round"] if has_fired and not values["is_active"] else None,
            "reward_before": values["reward_before"] if values["first_round"] else None,
            "reward_during": compute_mean("reward_during", "active_rounds"),
            "reward_after": compute_mean("reward_after", "after_rounds"),
            **(comparison if has_baseline else dict.fromkeys(comparison)),
        }

    def _decide_recovery(self, record: Any, replica: int) -> bool | None:
        """None if the fault never fired, or is still active and has opened no gap to close."""
        if not record["fired"]:
            return None
        if record["is_final"]:
            return bool(record["has_recovered"])
        if not _is_recovered(record, self._window[replica], self._round_index):
            return False
        max_credit = _get_max_credit(self._baseline_magnitude[replica], self._round_index)
        return None if record["is_active"] and record["deficit"] <= max_credit else True

    def get_state(self) -> State:
        fields = {name: self._records[name].copy() for name in _INTEGER_FIELDS + _FLOAT_FIELDS}
        return add_prefixes(records=fields) | {
            "observed": self._observed.copy(),
            "window": self._window.copy(),
            "baseline_magnitude": self._baseline_magnitude.copy(),
            "round": np.array([self._round_index]),
        }

    def set_state(self, state: State) -> None:
        for name, values in select_prefix(state, "records").items():
            self._records[name] = values
        self._observed = state["observed"].copy()
        self._window[:] = state["window"]
        self._baseline_magnitude[:] = state["baseline_magnitude"]
        self._round_index = int(state["round"][0])


@jit_in_place
def _apply_change(
    records: np.ndarray,
    window: np.ndarray,
    round_index: int,
    started_count: np.ndarray,
    active_count: np.ndarray,
    has_new_fault: np.ndarray,
) -> None:
    """Update one fault's `records`, and mark the replicas in which it fires for the first time."""
    for replica in range(len(records)):
        record, is_active = records[replica], active_count[replica] > 0
        if is_active and not record["fired"]:
            has_new_fault[replica], record["first_round"] = True, round_index
            window_length = min(max(round_index, 1), WINDOW_ROUNDS)
            record["reward_before"] = window[replica, 0].sum() / window_length
        record["fired"] += started_count[replica]
        if is_active != record["is_active"]:
            record["is_active"], record["is_final"] = is_active, 0
            record["change_round"] = record["recovery_round"] = round_index
            record["credit"] = record["deficit"] = 0.0
            record["reward_after"] = record["baseline_after"] = 0.0
            record["after_rounds"] = 0


@jit
def _finalise_ended(
    records: np.ndarray,
    observed: np.ndarray,
    window: np.ndarray,
    round_index: int,
    has_new_fault: np.ndarray,
) -> np.ndarray:
    """Decide the recovery of the faults that ended a full window before a new fault started.

    The new fault's gap then cannot count against them. Return a mask of those still observed.
    """
    is_observed = np.zeros(len(observed), np.bool_)
    for position, index in enumerate(observed):
        for replica in range(len(window)):
            record = records[index, replica]
            if not record["fired"] or record["is_final"]:
                continue
            if has_new_fault[replica] and record["after_rounds"] == WINDOW_ROUNDS:
                record["has_recovered"] = _is_recovered(record, window[replica], round_index)
                record["is_final"] = 1
            else:
                is_observed[position] = True
    return is_observed


@jit_in_place
def _get_tolerance(record: Any) -> float:
    return ACTIVE_TOLERANCE if record["is_active"] else ENDED_TOLERANCE


@jit_in_place
def _get_max_credit(baseline_magnitude: float, round_count: int) -> float:
    return MAX_CREDIT_ROUNDS * baseline_magnitude / round_count


@jit_in_place
def _is_recovered(record: Any, window: np.ndarray, round_index: int) -> bool:
    """Whether the gap has been closed for a full window, and is within tolerance over the last."""
    excess = 0.0
    for index in range(WINDOW_ROUNDS):
        reward, baseline = window[0, index], window[1, index]
        excess += baseline - reward - _get_tolerance(record) * abs(baseline)
    return round_index - record["recovery_round"] >= WINDOW_ROUNDS and excess <= 0


@jit_in_place
def _get_last_active_round(record: Any, round_index: int) -> int:
    """-1 for a fault that has not fired."""
    return round_index if record["is_active"] else record["change_round"] - 1


@jit_in_place
def _accumulate_round(
    records: np.ndarray,
    observed: np.ndarray,
    totals: tuple[np.ndarray, np.ndarray],
    round_index: int,
    rewards: np.ndarray,
    baselines: np.ndarray,
) -> None:
    window, baseline_magnitude = totals
    for replica in range(len(rewards)):
        reward, baseline = rewards[replica], baselines[replica]
        window[replica, 0, round_index % WINDOW_ROUNDS] = reward
        window[replica, 1, round_index % WINDOW_ROUNDS] = baseline
        baseline_magnitude[replica] += abs(baseline)
        max_credit = _get_max_credit(baseline_magnitude[replica], round_index + 1)
        latest_round, charged_count = 0, 0
        for index in observed:
            last_active_round = _get_last_active_round(records[index, replica], round_index)
            if last_active_round > latest_round:
                latest_round, charged_count = last_active_round, 0
            charged_count += last_active_round == latest_round
        for index in observed:
            record = records[index, replica]
            if record["fired"] and not record["is_final"]:
                _accumulate_means(record, reward, baseline)
                _update_recovery(record, round_index, reward, baseline, max_credit)
                if _get_last_active_round(record, round_index) == latest_round:
                    record["reward_lost"] += (baseline - reward) / charged_count
                    record["shared_rounds"] += charged_count > 1


@jit_in_place
def _accumulate_means(record: Any, reward: float, baseline: float) -> None:
    if record["is_active"]:
        record["active_rounds"] += 1
        record["reward_during"] += reward
        record["baseline_during"] += baseline
    elif record["after_rounds"] < WINDOW_ROUNDS:
        record["after_rounds"] += 1
        record["reward_after"] += reward
        record["baseline_after"] += baseline


@jit_in_place
def _update_recovery(
    record: Any, round_index: int, reward: float, baseline: float, max_credit: float
) -> None:
    credit = record["credit"] + _get_tolerance(record) * abs(baseline) - (baseline - reward)
    if credit < 0:
        record["recovery_round"] = round_index + 1
        record["deficit"] -= credit
    record["credit"] = min(max(credit, 0.0), max_credit)
