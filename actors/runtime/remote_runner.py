"""A job on Ray: a coordinator for each region, or one coordinator and its workers."""

import contextlib
import secrets
import signal
from collections import Counter
from collections.abc import Sequence
from typing import Any

import ray

from actors.job import Job, PartitionableJob
from actors.runtime.actor_group import ActorGroup, Future, get_result
from actors.runtime.errors import ActorLostError


class RemoteJobRunner:
    """The driver's `RunnerGroup` for the first `region_count` actors of `group`."""

    def __init__(self, job: Job, group: ActorGroup, ports: range | None, region_count: int) -> None:
        self._job, self._group, self._ports = job, group, ports
        self.region_count, self.owners = region_count, None
        if region_count > 1:
            assert isinstance(job, PartitionableJob)
            self.owners = job.partition_motes(region_count)
        self.kill_index: int | None = None  # the actor to kill during the next call
        self._auth_key = secrets.token_bytes(32)
        self._server_futures: list[Future] = []  # each completes when its worker stops serving
        self._pending_futures: list[Future] = []

    def restart_job(self) -> None:
        """Replace the lost actors, reconnect all actors, and build the job at its first step."""
        group, auth_key, regions = self._group, self._auth_key, range(self.region_count)
        self._close_connections()
        addresses = [
            group.call_actor(index, "start_listener", auth_key, self._ports) for index in regions
        ]
        actor_counts_by_node = Counter(actor.node_id for actor in group.actors)
        colocated_counts = [actor_counts_by_node[actor.node_id] for actor in group.actors]
        service, worker_counts = self._job.build_worker(), colocated_counts[self.region_count :]
        self._server_futures = [
            group.submit_call(
                1 + index, "run_server", service, addresses[0], auth_key, index, count
            )
            for index, count in enumerate(worker_counts)
        ]
        if self.owners is None:
            arguments = self._job, len(worker_counts), colocated_counts[0]
            self._wait_for_results([group.submit_call(0, "start_runner", *arguments)])
            return
        # One copy of the layout on each node, which its regions map into memory.
        mesh = ray.put(self._job), ray.put(self.owners), addresses, auth_key
        self._wait_for_results(
            [
                group.submit_call(index, "start_region", *mesh, index, colocated_counts[index])
                for index in regions
            ]
        )

    def _close_connections(self) -> None:
        """End all outstanding calls. An exception in a worker's code is raised here at the latest."""
        group = self._group
        group.ensure_actors_ready()
        self._pending_futures += [
            group.submit_call(index, "close_endpoint") for index in range(len(group.actors))
        ]
        for futures in (self._server_futures, self._pending_futures):
            while futures:
                futures.remove(completed_future := group.wait_for_any(futures))
                with contextlib.suppress(ActorLostError):
                    get_result(completed_future)

    def call_runners(
        self, method_name: str, *arguments: Any, regions: Sequence[int] | None = None
    ) -> list[Any]:
        self._group.postpone_heartbeats()
        futures = [
            self._group.submit_call(index, "call_runner", method_name, *arguments)
            for index in regions or range(self.region_count)
        ]
        if self.kill_index is not None:
            self._pending_futures += futures
            kill_index, self.kill_index = self.kill_index, None
            self._group.send_signal(kill_index, signal.SIGKILL)
        return self._wait_for_results(futures)

    def _wait_for_results(self, futures: list[Future]) -> list[Any]:
        self._pending_futures, results = list(futures), {}
        while self._pending_futures:
            future = self._group.wait_for_any([*self._pending_futures, *self._server_futures])
            results[future] = get_result(future)
            if future in self._server_futures:
                raise ActorLostError("a connection between actors was closed")
            self._pending_futures.remove(future)
        return [results[future] for future in futures]
