"""When each fault was active on each mote, in the learning rounds and in the greedy rounds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actors.faults.schedule import compute_activity, find_motes, select_motes
from actors.faults.settings import MoteFaultSettings
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario
from motehelm_core.rng import derive_keys, derive_stream_key
from netmodel.topology.layout import Layout


class FaultActivity(NamedTuple):
    """The activations and deactivations of a fault that fired, by ascending round."""

    settings: MoteFaultSettings
    motes: np.ndarray  # the ascending indices of the motes on which it ever fired
    event_rounds: np.ndarray
    event_rows: np.ndarray  # indices into `motes`
    is_activation: np.ndarray
    is_excluded: np.ndarray  # by mote index

    def compute_masks(self, rounds: np.ndarray) -> np.ndarray:
        """Whether it is active, of shape (rounds, motes). `rounds` is ascending."""
        changes = np.zeros((len(rounds) + 1, len(self.motes)), np.int8)
        indices = np.searchsorted(rounds, self.event_rounds), self.event_rows
        np.add.at(changes, indices, np.where(self.is_activation, 1, -1).astype(np.int8))
        return changes[:-1].cumsum(axis=0, dtype=np.int8) > 0


def read_fault_activity(
    run: Run, scenario: Scenario, motes: pa.Table, greedy_rounds: range
) -> Iterator[FaultActivity]:
    """A run records no events in `greedy_rounds`, so those are recomputed from the seed."""
    if not (faults := [item for item in scenario.faults if isinstance(item, MoteFaultSettings)]):
        return
    positions_m = np.column_stack([motes[axis].to_numpy() for axis in ("x_m", "y_m", "z_m")])
    layout = Layout(motes["mote"].to_numpy().astype(str), positions_m)
    for fault, recorded in zip(faults, _read_recorded_events(run, faults, motes), strict=True):
        _, recorded_motes, signs = recorded
        is_active = np.bincount(recorded_motes, signs, len(motes)) > 0
        later = _continue_schedule(fault, layout, run["seed"], is_active, greedy_rounds)
        rounds, event_motes, signs = np.hstack([recorded, *later])
        if len(rounds):
            fired_motes, rows = np.unique(event_motes, return_inverse=True)
            is_excluded = find_motes(fault.exclude, layout)
            yield FaultActivity(fault, fired_motes, rounds, rows, signs > 0, is_excluded)


def _read_recorded_events(
    run: Run, faults: Sequence[MoteFaultSettings], motes: pa.Table
) -> list[np.ndarray]:
    """For each fault, the rounds, mote indices and signs of its events, of shape (3, events)."""
    if "faults" not in run.tables:
        return [np.zeros((3, 0), np.int64)] * len(faults)
    table = run.table("faults")
    events = np.array(
        [
            table["round"].to_numpy(),
            pc.index_in(table["mote"], motes["mote"]).to_numpy(),
            np.where(table["on"].to_numpy(), 1, -1),
        ]
    )
    fault_indices = pc.index_in(table["fault"], pa.array([item.name for item in faults])).to_numpy()
    boundaries = np.bincount(fault_indices, minlength=len(faults)).cumsum()[:-1]
    return np.split(events[:, np.argsort(fault_indices, kind="stable")], boundaries, axis=1)


def _continue_schedule(
    fault: MoteFaultSettings, layout: Layout, seed: int, is_active: np.ndarray, rounds: range
) -> Iterator[np.ndarray]:
    """The events of `rounds`. `is_active` is each mote's state in the round before them."""
    stop_round = rounds.stop if fault.until is None else min(rounds.stop, fault.until + 1)
    switch_rounds = [
        round_index
        for round_index in range(max(rounds.start, fault.at), stop_round)
        if fault.fail_rate is not None or round_index in (fault.at, fault.until)
    ]
    if not switch_rounds:
        return
    (selected_motes,) = select_motes(fault, layout, seed).nonzero()
    keys = derive_keys(
        derive_stream_key(seed, f"fault/{fault.name}/clock"),
        selected_motes * fault.fails_independently,
    )
    was_active = is_active[selected_motes]
    for round_index in switch_rounds:
        is_active = compute_activity(fault, keys, round_index, was_active)
        (rows,) = (is_active != was_active).nonzero()
        signs = np.where(is_active[rows], 1, -1)
        yield np.array([np.full(len(rows), round_index), selected_motes[rows], signs])
        was_active = is_active
