"""A `System` whose episodes stay in the simulators. Only actions and outcomes are transmitted."""

import math
from collections.abc import Sequence
from itertools import chain
from time import perf_counter

import numpy as np

from actors.rpc.client import RpcClient
from controller.system import Batch, Outcome, System, concatenate_outcomes
from motehelm_core.arrays import concatenate_rows, select_rows

type Assignment = list[list[int]]  # for each worker, the rows of a batch that it holds, in order

_UNASSIGNED = -1
_COST_SMOOTHING = 0.2  # the weight of the latest step in a worker's moving average


class Simulator:
    """The service in each worker. It holds some of the open episodes, addressed by local index."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._episodes: Batch = {}

    def get_episodes(self, local_indices: Sequence[int]) -> Batch:
        return select_rows(self._episodes, np.array(local_indices)) if local_indices else {}

    def replace_episodes(self, retained_indices: Sequence[int], new_episodes: Batch) -> None:
        """Retain only the episodes at `retained_indices`, and append `new_episodes`."""
        self._episodes = concatenate_rows([self.get_episodes(retained_indices), new_episodes])

    def step_episodes(
        self, retained_indices: Sequence[int], new_keys: Sequence[int], actions: Sequence[int]
    ) -> tuple[Outcome, float] | None:
        """Apply `actions` to the episodes at `retained_indices` and a new episode for each key.

        Return the outcome and the seconds per walker-step, or None if there is no episode.
        """
        start_time = perf_counter()
        new_episodes = self._system.reset(np.array(new_keys, np.uint64)) if new_keys else {}
        self.replace_episodes(retained_indices, new_episodes)
        if not actions:
            return None
        self._episodes, outcome = self._system.step(self._episodes, np.array(actions))
        return outcome, (perf_counter() - start_time) / max(1, sum(outcome.steps.tolist()))


class DistributedSystem:
    """Its batches hold references to episodes: the `key`, `worker_index` and `local_index`.

    A reference is valid until the next `step` or `scatter_episodes`. Cores and nodes differ in
    speed, so a faster worker is assigned more of the new episodes.
    """

    def __init__(self, system: System, client: RpcClient) -> None:
        self.features, self.actions = system.features, system.actions
        self._client = client
        self._relative_costs = [1.0] * len(client)  # time per walker-step, relative to the mean
        self._previous_episode_count = 0

    def reset(self, keys: np.ndarray) -> Batch:
        """A worker creates each episode in its first `step`."""
        unassigned = np.full(len(keys), _UNASSIGNED)
        return {"key": keys, "worker_index": unassigned, "local_index": unassigned}

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        if len(actions) < self._previous_episode_count and _UNASSIGNED not in batch["worker_index"]:
            batch = self._rebalance_episodes(batch)
        self._previous_episode_count = len(actions)
        retained, new_rows = self._group_rows_by_worker(batch)
        assignment = _assign_rows(retained, new_rows, self._relative_costs)
        local_indices, keys = batch["local_index"].tolist(), batch["key"].tolist()
        action_list = actions.tolist()
        responses = self._client.call_workers(
            (
                "step_episodes",
                [local_indices[row] for row in retained_rows],
                [keys[row] for row in rows[len(retained_rows) :]],
                [action_list[row] for row in rows],
            )
            for retained_rows, rows in zip(retained, assignment, strict=True)
        )
        results = {index: response for index, response in enumerate(responses) if response}
        self._update_costs({index: cost_s for index, (_, cost_s) in results.items()})
        order = _invert_assignment(assignment)
        true, seen, steps, measures = concatenate_outcomes(
            [outcome for outcome, _ in results.values()]
        )
        outcome = Outcome(true[order], seen[order], steps[order], select_rows(measures, order))
        return _build_references(batch["key"], assignment), outcome

    def gather_episodes(self, batch: Batch) -> Batch:
        """Fetch the episodes that `batch` references. Each must have been stepped or scattered."""
        assignment, _ = self._group_rows_by_worker(batch)
        episodes_by_worker = self._client.call_workers(
            ("get_episodes", batch["local_index"][rows].tolist()) for rows in assignment
        )
        return select_rows(concatenate_rows(episodes_by_worker), _invert_assignment(assignment))

    def scatter_episodes(self, episodes: Batch) -> Batch:
        """Replace all the workers' episodes with `episodes`, and return references to them."""
        keys = episodes["key"]
        retained: Assignment = [[]] * len(self._client)
        return self._move_episodes(self.reset(keys), retained, list(range(len(keys))), episodes)

    def _update_costs(self, costs_s: dict[int, float]) -> None:
        mean_cost_s = sum(costs_s.values()) / len(costs_s)
        for worker_index, cost_s in costs_s.items():
            error = cost_s / mean_cost_s - self._relative_costs[worker_index]
            self._relative_costs[worker_index] += _COST_SMOOTHING * error

    def _rebalance_episodes(self, batch: Batch) -> Batch:
        """Even out the workers' loads with the fewest moves, since a worker may cache episodes."""
        assignment, _ = self._group_rows_by_worker(batch)
        max_row_count = math.ceil(len(batch["key"]) / len(assignment))
        if not (surplus_rows := [row for rows in assignment for row in rows[max_row_count:]]):
            return batch
        episodes = self.gather_episodes(select_rows(batch, np.array(surplus_rows)))
        retained = [rows[:max_row_count] for rows in assignment]
        return self._move_episodes(batch, retained, surplus_rows, episodes)

    def _move_episodes(
        self, batch: Batch, retained: Assignment, moved_rows: list[int], moved_episodes: Batch
    ) -> Batch:
        """Leave each worker its `retained` rows, and distribute `moved_episodes` evenly."""
        assignment = _assign_rows(retained, moved_rows, [1.0] * len(retained))
        moved_index_by_row = np.zeros(len(batch["key"]), int)
        moved_index_by_row[moved_rows] = range(len(moved_rows))
        self._client.call_workers(
            (
                "replace_episodes",
                batch["local_index"][retained_rows].tolist(),
                select_rows(moved_episodes, moved_index_by_row[rows[len(retained_rows) :]]),
            )
            for retained_rows, rows in zip(retained, assignment, strict=True)
        )
        return _build_references(batch["key"], assignment)

    def _group_rows_by_worker(self, batch: Batch) -> tuple[Assignment, list[int]]:
        """Return the current assignment, and the unassigned rows."""
        groups: Assignment = [[] for _ in range(len(self._client) + 1)]
        for row, worker_index in enumerate(batch["worker_index"].tolist()):
            groups[worker_index].append(row)
        return groups[:_UNASSIGNED], groups[_UNASSIGNED]


def _assign_rows(retained: Assignment, new_rows: list[int], costs: list[float]) -> Assignment:
    """Append each of `new_rows` to the worker with the earliest estimated completion time."""
    assignment = [rows.copy() for rows in retained]
    worker_indices = range(len(assignment))
    for row in new_rows:
        worker_index = min(worker_indices, key=lambda index: len(assignment[index]) * costs[index])
        assignment[worker_index].append(row)
    return assignment


def _invert_assignment(assignment: Assignment) -> np.ndarray:
    """Return each row's index in the concatenation of the workers' rows."""
    return np.array(list(chain(*assignment))).argsort()


def _build_references(keys: np.ndarray, assignment: Assignment) -> Batch:
    worker_indices, local_indices = [0] * len(keys), [0] * len(keys)
    for worker_index, rows in enumerate(assignment):
        for local_index, row in enumerate(rows):
            worker_indices[row], local_indices[row] = worker_index, local_index
    return {
        "key": keys,
        "worker_index": np.array(worker_indices),
        "local_index": np.array(local_indices),
    }


def distribute_system(system: System, client: RpcClient | None) -> System:
    return system if client is None else DistributedSystem(system, client)


def gather_batch(system: System, batch: Batch) -> Batch:
    """Return the episodes of `batch`, whether or not `system` is distributed."""
    if batch and isinstance(system, DistributedSystem):
        return system.gather_episodes(batch)
    return batch


def scatter_batch(system: System, episodes: Batch) -> Batch:
    """The inverse of `gather_batch`."""
    if episodes and isinstance(system, DistributedSystem):
        return system.scatter_episodes(episodes)
    return episodes
