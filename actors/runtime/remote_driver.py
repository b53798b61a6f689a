"""Run a job on Ray, and restart it from the last checkpoint whenever an actor is lost."""

import threading
from typing import NamedTuple

from actors.job import Job, JobResult, Progress
from actors.runtime.actor_group import ActorGroup
from actors.runtime.chaos import KillSchedule
from actors.runtime.driver import JobStore, restore_checkpoint, run_time_slices
from actors.runtime.recovery import RecoveryLoop
from actors.runtime.remote_runner import RemoteJobRunner


class RemoteOptions(NamedTuple):
    worker_count: int
    ports: range | None = None
    kill_count: int = 0
    seed: int = 0  # of the kill schedule
    region_count: int = 1  # more than 1 needs a `PartitionableJob`, and no workers


def run_job_remotely(
    job: Job, store: JobStore, cancel_event: threading.Event, options: RemoteOptions
) -> JobResult:
    """Ray must be running."""
    coordinator_role, worker_role = job.roles
    roles = [coordinator_role] * options.region_count + [worker_role] * options.worker_count
    kill_schedule = KillSchedule(options.kill_count, options.seed, coordinator_role, len(roles))
    with ActorGroup(roles, cancel_event, store.report_actors) as group:
        runner = RemoteJobRunner(job, group, options.ports, options.region_count)

        def restore_job() -> None:
            runner.restart_job()
            restore_checkpoint(runner, store)

        recovery = RecoveryLoop(restore=restore_job, on_recovery=store.record_recovery)

        def schedule_kill(progress: Progress) -> None:
            if runner.kill_index is None:
                runner.kill_index = kill_schedule.pop_due_kill(progress)
            if runner.kill_index is not None:
                recovery.retry_budget.reset()

        def run_attempt() -> JobResult:
            result = run_time_slices(runner, store, schedule_kill, recovery.retry_budget.reset)
            group.ensure_actors_ready()  # refreshes each actor's CPU time and peak memory
            actors = group.describe_actors()
            for actor, usage in zip(actors, runner.call_runners("get_step_usage"), strict=False):
                actor |= usage
            return result._replace(summary=result.summary | {"actors": actors})

        return recovery.run_operation(run_attempt)
