"""The frames of the floor: which rounds, motes and links it has, and their actions and status."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motehelm.reporting.animations import floor_status
from motehelm.reporting.animations.fault_activity import FaultActivity, read_fault_activity
from motehelm.results.floor_plan import read_floor_plan
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario

MAX_MOTES = 120_000
MAX_LINKS = 500_000
_MAX_FRAMES = 400
_MAX_MOTE_FRAMES = 2_500_000
_MAX_LINK_STATES = 12_000_000  # links × their distinct states


class FloorTimeline(NamedTuple):
    """Lengths are in cells if the world has a floor plan, and otherwise in metres."""

    footprint_sides: np.ndarray | None  # by action, in cells; None without a floor plan
    bounds: list[float]  # left, bottom, right, top
    positions: np.ndarray  # (motes, 2)
    mote_ids: pa.ChunkedArray
    frame_rounds: np.ndarray
    action_rounds: np.ndarray  # for each frame, the round of the snapshot that it shows
    actions: np.ndarray  # (frames, motes)
    health: np.ndarray  # (frames, motes)
    links: np.ndarray  # (links, 2) mote indices, the lower first
    link_states: np.ndarray  # (states, links, 2): the status of the direction into each end
    link_state_indices: np.ndarray  # for each frame
    faults: list[FaultActivity]  # their indices are into `all_mote_ids`
    all_mote_ids: pa.ChunkedArray
    is_cropped: bool  # some motes or links are omitted


def read_floor_timeline(run: Run, scenario: Scenario) -> FloorTimeline | None:
    """None if no action is recorded yet. A large network is cropped around its median position."""
    snapshot_rounds, snapshots = _read_snapshots(run, scenario)
    if not len(snapshots):
        return None
    motes = run.table("motes")
    positions_m = np.column_stack([motes["x_m"].to_numpy(), motes["y_m"].to_numpy()])
    centre_distances_m = np.abs(positions_m - np.median(positions_m, axis=0)).max(axis=1)
    mote_indices = _select_nearest(centre_distances_m, MAX_MOTES)
    are_motes_cropped = len(mote_indices) < len(motes)

    floor_plan = read_floor_plan(run)
    positions = floor_plan.positions if floor_plan else positions_m - positions_m.min(axis=0)
    margin = 1.0 if floor_plan else max(1.0, 0.05 * positions.max())
    positions = positions[mote_indices]
    if floor_plan and not are_motes_cropped:
        bounds = [0, 0, *floor_plan.shape.tolist()]
    else:
        bounds = np.append(positions.min(axis=0) - margin, positions.max(axis=0) + margin).tolist()

    mote_ids = motes["mote"].take(mote_indices)
    links, base_status = _read_links(run, mote_ids)
    link_indices = _select_nearest(centre_distances_m[mote_indices][links].max(axis=1), MAX_LINKS)
    is_cropped = are_motes_cropped or len(link_indices) < len(links)
    links, base_status = links[link_indices], base_status[link_indices]

    greedy_rounds = range(run["motes"]["rounds"], snapshot_rounds[-1] + 1)
    faults = sorted(
        read_fault_activity(run, scenario, motes, greedy_rounds),
        key=lambda fault: fault.event_rounds[0],
    )
    max_frame_count = min(_MAX_FRAMES, _MAX_MOTE_FRAMES // len(mote_indices))
    if len(floor_status.list_link_change_rounds(faults)) * len(links) > _MAX_LINK_STATES:
        max_frame_count = min(max_frame_count, _MAX_LINK_STATES // len(links))
    frame_rounds = _select_frame_rounds(snapshot_rounds, faults, max_frame_count)
    snapshot_indices = _find_nearest(snapshot_rounds, frame_rounds)
    outages = run.table("outages") if "outages" in run.tables else None
    status = floor_status.compute_mote_status(faults, motes, outages, frame_rounds)
    link_states, link_state_indices = floor_status.compute_link_status(
        faults, mote_indices[links], base_status, frame_rounds, len(motes)
    )
    return FloorTimeline(
        footprint_sides=floor_plan.footprint_sides if floor_plan else None,
        bounds=bounds,
        positions=positions,
        mote_ids=mote_ids,
        frame_rounds=frame_rounds,
        action_rounds=snapshot_rounds[snapshot_indices],
        actions=(snapshots[snapshot_indices] * ~status.is_unpowered)[:, mote_indices],
        health=status.health[:, mote_indices],
        links=links,
        link_states=link_states,
        link_state_indices=link_state_indices,
        faults=faults,
        all_mote_ids=motes["mote"],
        is_cropped=is_cropped,
    )


def _select_nearest(distances: np.ndarray, max_count: int) -> np.ndarray:
    """The indices of the `max_count` smallest distances, in ascending index order."""
    if len(distances) <= max_count:
        return np.arange(len(distances))
    return np.sort(np.argsort(distances, kind="stable")[:max_count])


def _read_snapshots(run: Run, scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """The round of each snapshot, and all motes' actions in it. The greedy actions come last."""
    assert scenario.motes is not None
    mote_count, round_count = run["motes"]["count"], scenario.motes.rounds
    snapshots = np.empty((0, mote_count), np.uint8)
    if "actions" in run.tables:
        snapshots = run.table("actions", ["action"])["action"].to_numpy().reshape(-1, mote_count)
    interval_rounds = scenario.record.resolve_intervals(mote_count, round_count).actions_every or 1
    rounds = np.arange(1, len(snapshots) + 1) * interval_rounds - 1
    if (greedy_actions := run["motes"]["greedy_actions"]) is None:
        return rounds, snapshots
    return (
        np.append(rounds, round_count + scenario.motes.greedy_rounds - 1),
        np.vstack([snapshots, np.array(greedy_actions, np.uint8)]),
    )


def _select_frame_rounds(
    snapshot_rounds: np.ndarray, faults: Sequence[FaultActivity], max_frame_count: int
) -> np.ndarray:
    """The first round of each fault, for up to half of the frames, and evenly spaced snapshots."""
    fault_rounds = list(dict.fromkeys(fault.event_rounds[0] for fault in faults))
    fault_rounds = fault_rounds[: max_frame_count // 2]
    stride = math.ceil(len(snapshot_rounds) / (max_frame_count - len(fault_rounds)))
    return np.union1d(snapshot_rounds[::-stride], np.array(fault_rounds, np.int64))


def _find_nearest(sorted_values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return np.searchsorted((sorted_values[1:] + sorted_values[:-1]) / 2, queries)


def _read_links(run: Run, mote_ids: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The linked pairs among `mote_ids`, and the status of the direction into each end."""
    if "links" not in run.tables:
        return np.zeros((0, 2), np.int64), np.zeros((0, 2), np.uint8)
    links = run.table("links")
    senders, receivers = (
        pc.index_in(links[column], mote_ids).fill_null(-1).to_numpy().astype(np.int64)
        for column in ("sender", "receiver")
    )
    low, high = np.minimum(senders, receivers), np.maximum(senders, receivers)
    is_drawn = low >= 0
    keys, pair_indices = np.unique((low * len(mote_ids) + high)[is_drawn], return_inverse=True)
    offered, delivered = (links[name].to_numpy()[is_drawn] for name in ("offered", "delivered"))
    ratios = (delivered / np.maximum(offered, 1)).clip(0, 1)
    levels = floor_status.FIRST_DELIVERY_LEVEL + np.rint(
        ratios * (floor_status.DELIVERY_LEVELS - 1)
    )
    status = np.full((len(keys), 2), floor_status.ABSENT, np.uint8)
    receiver_ends = (receivers == high)[is_drawn].astype(int)
    status[pair_indices, receiver_ends] = np.where(offered > 0, levels, floor_status.UNUSED)
    return np.column_stack(np.divmod(keys, len(mote_ids))), status
