"""Run independent tasks on a group of actors. A task whose actor is lost is resubmitted."""

import signal
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from actors.job import Progress
from actors.runtime.actor_group import POLL_INTERVAL_S, ActorGroup, Future, get_result
from actors.runtime.chaos import KillSchedule
from actors.runtime.errors import ActorError, ActorLostError
from actors.runtime.node_assignment import get_cluster_capacity
from actors.runtime.recovery import RecoveryLoop
from actors.runtime.resources import Capacity

MAX_TASK_ATTEMPTS = 4  # the retry limit of one task, including its first attempt
CAPACITY_CHECK_INTERVAL_S = 2.0


def run_tasks(
    group: ActorGroup,
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    on_recovery: Callable[[], None],
    count_workers: Callable[[Capacity], int],
    kill_count: int = 0,
) -> Iterator[tuple[int, Any]]:
    """Yield `(index, function(tasks[index]))` in order of completion.

    The result of a task whose actor was lost `MAX_TASK_ATTEMPTS` times is an ActorError. If nodes
    join the cluster, `group` grows to `count_workers(capacity)` actors.
    """
    pool = _TaskPool(group, function, tasks, count_workers, kill_count)
    recovery = RecoveryLoop(group.ensure_actors_ready, on_recovery)
    for _ in tasks:
        yield recovery.run_operation(pool.wait_for_result)
        recovery.retry_budget.reset()


class _TaskPool:
    """The scheduling state, which stays valid when a method raises ActorLostError."""

    def __init__(
        self,
        group: ActorGroup,
        function: Callable[[Any], Any],
        tasks: Sequence[Any],
        count_workers: Callable[[Capacity], int],
        kill_count: int,
    ) -> None:
        self._group, self._function, self._tasks = group, function, tasks
        self._count_workers = count_workers
        self._capacity_check_time = time.monotonic() + CAPACITY_CHECK_INTERVAL_S
        self._kill_schedule = KillSchedule(kill_count, len(tasks), "tasks", len(group.actors))
        self._queued_tasks = deque(range(len(tasks)))
        self._running_tasks: dict[Future, tuple[int, int]] = {}  # (actor index, task index)
        self._failure_counts: Counter[int] = Counter()
        self._results: deque[tuple[int, Any]] = deque()

    def wait_for_result(self) -> tuple[int, Any]:
        while not self._results:
            self._submit_tasks()
            if self._queued_tasks and time.monotonic() >= self._capacity_check_time:
                self._grow_group()
            self._apply_kill_schedule()
            self._collect_result(self._group.wait_for_any(list(self._running_tasks)))
        return self._results.popleft()

    def _grow_group(self) -> None:
        self._capacity_check_time = time.monotonic() + CAPACITY_CHECK_INTERVAL_S
        actors = self._group.actors
        missing_count = self._count_workers(get_cluster_capacity()) - len(actors)
        if missing_count > 0:
            self._group.add_actors([actors[0].role] * min(missing_count, len(self._queued_tasks)))
            self._submit_tasks()

    def _submit_tasks(self) -> None:
        busy_actors = {actor_index for actor_index, _ in self._running_tasks.values()}
        for actor_index in range(len(self._group.actors)):
            if self._queued_tasks and actor_index not in busy_actors:
                task_index = self._queued_tasks.popleft()
                task = self._tasks[task_index]
                future = self._group.submit_call(actor_index, "run_task", self._function, task)
                self._running_tasks[future] = actor_index, task_index

    def _apply_kill_schedule(self) -> None:
        task_count = len(self._tasks)
        completed_count = task_count - len(self._queued_tasks) - len(self._running_tasks)
        progress = Progress("tasks", completed_count, task_count, not self._queued_tasks)
        if (kill_index := self._kill_schedule.pop_due_kill(progress)) is not None:
            self._group.send_signal(kill_index, signal.SIGKILL)

    def _collect_result(self, future: Future) -> None:
        self._group.advance_heartbeat_timer(POLL_INTERVAL_S)
        _, task_index = self._running_tasks.pop(future)
        try:
            self._results.append((task_index, get_result(future)))
        except ActorLostError as error:
            self._failure_counts[task_index] += 1
            if self._failure_counts[task_index] < MAX_TASK_ATTEMPTS:
                self._queued_tasks.appendleft(task_index)
            else:
                message = f"its process was lost {MAX_TASK_ATTEMPTS} times: {error}"
                self._results.append((task_index, ActorError(message)))
            # Raises ActorLostError, unless a heartbeat has already detected this loss.
            self._group.ensure_actors_ready()
