"""Runs the event simulation of a step, and reconciles it with that of the adjacent regions."""

import numpy as np

from motehelm_core.jit import jit_in_place
from motehelm_core.ranges import expand_ranges
from netmodel.mac.event_queue import EventQueue, create_event_queue
from netmodel.mac.medium_access import Medium, index_outcomes, queue_first_frames, run_events
from netmodel.messages import NeighbourGraph
from netmodel.regions.halo import Halo


class StepSimulator:
    """`interferers` has the edges of `medium`, by receiver.

    The first pass ignores the ghosts. Each later pass simulates only the motes that a changed frame
    has reached, which are few and near the boundary.
    """

    def __init__(
        self, medium: Medium, interferers: NeighbourGraph, halo: Halo, is_flooding: bool
    ) -> None:
        self.medium, self._interferers, self._halo = medium, interferers, halo
        self._edge_offsets = medium.edge_offsets.astype(np.int64)
        # In a flood, a region knows all frames only of the ghosts whose signals reach it.
        has_edges = np.diff(self._edge_offsets) > 0
        self._has_all_frames = halo.is_owned | has_edges | (not is_flooding)

    def simulate_step(self, frames: np.ndarray) -> np.ndarray:
        """Write the outputs of `frames`, and return the outcomes at the receivers. It is collective."""
        outcomes = np.zeros(index_outcomes(self.medium, frames), np.uint8)
        self._run_pass(frames, outcomes, self._has_all_frames)
        if self._halo.is_partial:
            self._reconcile_regions(frames, outcomes)
        return outcomes

    def _run_pass(self, frames: np.ndarray, outcomes: np.ndarray, is_audible: np.ndarray) -> None:
        # A frame has at most one event, and an acknowledgement can leave a cancelled one.
        queue, first = create_event_queue(2 * len(frames)), create_event_queue(len(frames))
        sender_count = queue_first_frames(self.medium, frames, is_audible, queue, first)
        order = first.times_ns[:sender_count].argsort()
        first = EventQueue(first.times_ns[order], first.codes[order])
        run_events(self.medium, frames, queue, first, outcomes)

    def _reconcile_regions(self, frames: np.ndarray, outcomes: np.ndarray) -> None:
        halo, sender, is_simulated = self._halo, frames["sender"].copy(), self.medium.is_simulated
        rows = sender.argsort(stable=True)
        exported = rows[halo.is_exported[sender[rows]]]
        imported = rows[(self._has_all_frames & ~halo.is_owned)[sender[rows]]]
        is_simulated[:], is_audible = False, np.zeros_like(is_simulated)
        start_ns = frames["start_ns"].copy()  # as of the latest check
        changed_senders = np.empty_like(sender)
        while True:
            motes, *columns = halo.share_rows(
                sender[exported], frames["start_ns"][exported], frames["status"][exported]
            )
            is_imported = self._has_all_frames[motes] & ~halo.is_owned[motes]
            for name, column in zip(("start_ns", "status"), columns, strict=True):
                frames[name][imported] = column[is_imported]
            changed = changed_senders[: _find_changes(frames, start_ns, changed_senders)]
            # The motes of one pass have already seen each other's frames.
            reached = self._list_receivers(changed)
            added = reached[~is_simulated[reached]]
            needs_pass = bool(len(added) or not halo.is_owned[changed].all())
            if not any(halo.communicator.gather_values(needs_pass)):
                break
            if needs_pass:
                is_simulated[added], is_audible[self._list_senders(added)] = True, True
                self._run_pass(frames, outcomes, is_audible)
        is_simulated[:] = halo.is_owned

    def _list_receivers(self, senders: np.ndarray) -> np.ndarray:
        starts, stops = self._edge_offsets[senders], self._edge_offsets[senders + 1]
        return self.medium.edges["receiver"][expand_ranges(starts, stops - starts)]

    def _list_senders(self, receivers: np.ndarray) -> np.ndarray:
        offsets, sender = self._interferers
        receivers = np.unique(receivers)
        return sender[
            expand_ranges(offsets[receivers], offsets[receivers + 1] - offsets[receivers])
        ]


@jit_in_place
def _find_changes(frames: np.ndarray, start_ns: np.ndarray, changed_senders: np.ndarray) -> int:
    """Update `start_ns` from `frames`, list the sender of each changed frame, and count them."""
    count = 0
    for row, frame in enumerate(frames):
        if frame.start_ns != start_ns[row]:
            start_ns[row], changed_senders[count] = frame.start_ns, frame.sender
            count += 1
    return count
