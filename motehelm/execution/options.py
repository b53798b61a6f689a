"""The options that select where jobs run. None of them changes a result."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

from actors.job import Job, JobResult
from actors.runtime import cluster
from actors.runtime.autoscaling import MAX_DEFAULT_CORE_REQUEST
from actors.runtime.driver import JobStore, run_job_inline
from actors.runtime.placement import Placement, WorkerPlan
from actors.runtime.resources import Capacity, get_local_capacity
from motehelm_core.errors import InputError, suggest_choice

MAX_WORKERS = 10_000
_MAX_PORT = 2**16 - 1


@dataclass(frozen=True)
class ExecutionOptions:
    placement: Placement = "auto"
    workers: int | None = None
    address: str | None = None
    ports: str | None = None  # FIRST-LAST
    kill_count: int = 0  # actor processes that --chaos kills in each job

    def __post_init__(self) -> None:
        if self.placement not in get_args(Placement):
            suggestion = suggest_choice(str(self.placement), get_args(Placement))
            raise InputError(f"--placement: unknown value {self.placement}; {suggestion}")
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers: expected 1 to {MAX_WORKERS:,}, got {self.workers}")
        if self.is_inline and self.address is not None:
            raise InputError("--address has no effect with --placement inline, which uses no Ray")
        if self.kill_count < 0:
            raise InputError(f"chaos: expected a kill count of at least 0, got {self.kill_count}")
        if self.kill_count and self.is_inline:
            raise InputError("--chaos kills actors, and --placement inline has none")
        self.parse_port_range()

    @property
    def is_inline(self) -> bool:
        return self.placement == "inline"

    def parse_port_range(self) -> range | None:
        if self.ports is None:
            return None
        low, _, high = self.ports.partition("-")
        if not (low.isdecimal() and high.isdecimal() and 0 < int(low) <= int(high) <= _MAX_PORT):
            raise InputError(f"--ports: expected a range such as 20000-20100, got {self.ports}")
        return range(int(low), int(high) + 1)

    def get_local_capacity(self) -> Capacity | None:
        """This machine's capacity, or None if the jobs will run on an existing cluster."""
        if self.is_inline or cluster.starts_private_cluster(self.address):
            return get_local_capacity()
        return None

    @contextlib.contextmanager
    def connect_cluster(
        self, custom_classes: Iterable[type], useful_core_count: int = 1
    ) -> Iterator[Capacity]:
        """Start or join Ray, unless the placement is inline. Workers can load `custom_classes`.

        `useful_core_count` is the most cores that the command can use, for an autoscaler.
        """
        if self.is_inline:
            yield get_local_capacity()
            return
        core_demand = min(useful_core_count, self.workers or MAX_DEFAULT_CORE_REQUEST)
        with cluster.connect_cluster(self.address, core_demand) as capacity:
            from actors.runtime.pickle_by_value import register_pickle_by_value

            with register_pickle_by_value(custom_classes):
                yield capacity

    def run_job(
        self, job: Job, store: JobStore, cancel_event: threading.Event, plan: WorkerPlan, seed: int
    ) -> JobResult:
        """Run `job` to completion, inside `connect_cluster`. `seed` schedules the kills."""
        if self.is_inline:
            return run_job_inline(job, store, cancel_event)
        # This import loads Ray, which an inline run does not need.
        from actors.runtime.remote_driver import RemoteOptions, run_job_remotely

        options = RemoteOptions(
            plan.worker_count,
            self.parse_port_range(),
            int(self.kill_count),
            seed,
            plan.region_count,
        )
        return run_job_remotely(job, store, cancel_event, options)
