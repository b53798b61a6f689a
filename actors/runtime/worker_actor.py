"""The only Ray actor class. An instance runs a coordinator, a worker or independent tasks."""

import resource
import signal
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import psutil
import ray

from actors.job import Job, PartitionableJob
from actors.rpc.client import RpcClient
from actors.rpc.connection import Address, Connection, Listener, open_connection, register_worker
from actors.rpc.link_monitor import LinkFailure, drain_link_failures
from actors.rpc.mesh import MeshCommunicator
from actors.rpc.server import Service, serve_requests
from actors.runtime.job_runner import JobRunner
from actors.runtime.resources import get_local_capacity
from actors.runtime.source_digest import compute_source_digest
from motehelm_core.numba_compat import initialise_numba
from netmodel.regions.region import Region

MAX_BUSY_POLLING_ACTORS_PER_CORE = 2


class ProcessInfo(NamedTuple):
    pid: int
    create_time: float  # with `pid`, identifies the process even if the pid is reused
    node_id: str
    ip_address: str
    cpu_s: float
    peak_memory_mb: float
    link_failures: list[LinkFailure]  # since the previous heartbeat

    def to_summary(self) -> dict[str, Any]:
        """Return the fields under their public names in the summary's `actors` list."""
        return {
            "pid": self.pid,
            "born": self.create_time,
            "node": self.node_id,
            "address": self.ip_address,
            "cpu_s": self.cpu_s,
            "peak_memory_mb": self.peak_memory_mb,
        }


class WorkerActor:
    """Its methods run in threads, so it handles heartbeats and `close_endpoint` while it works.

    `colocated_count` is the number of the job's actors on this actor's node.
    """

    def __init__(self, driver_host: str, driver_source_digest: str) -> None:
        is_remote = ray.util.get_node_ip_address() != driver_host
        if is_remote and (digest := compute_source_digest()) != driver_source_digest:
            raise ImportError(f"the source digest is {digest}, expected {driver_source_digest}")
        self._endpoint: Connection | Listener | None = None
        self._runner: JobRunner | None = None
        self._outgoing_connections: list[Connection] = []  # to other regions

    def get_process_info(self) -> ProcessInfo:
        """The heartbeat call."""
        process = psutil.Process()
        max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return ProcessInfo(
            pid=process.pid,
            create_time=process.create_time(),
            node_id=ray.get_runtime_context().get_node_id(),
            ip_address=ray.util.get_node_ip_address(),
            cpu_s=sum(process.cpu_times()[:2]),
            peak_memory_mb=max_rss / (2**20 if sys.platform == "darwin" else 2**10),
            link_failures=drain_link_failures(),
        )

    def start_listener(self, auth_key: bytes, ports: range | None) -> Address:
        self._runner = None
        self._endpoint = Listener(ray.util.get_node_ip_address(), ports, auth_key)
        return self._endpoint.address

    def start_runner(self, job: Job, worker_count: int, colocated_count: int) -> None:
        assert isinstance(self._endpoint, Listener)
        initialise_numba()
        connections = self._endpoint.wait_for_workers(worker_count, _can_busy_poll(colocated_count))
        self._runner = JobRunner(job, RpcClient(connections) if connections else None)

    def start_region(
        self,
        job: PartitionableJob,
        owners: np.ndarray,
        addresses: list[Address],
        auth_key: bytes,
        region_index: int,
        colocated_count: int,
    ) -> None:
        """Connect to the regions with lower indices, accept the others, and build the region."""
        assert isinstance(self._endpoint, Listener)
        busy_poll = colocated_count <= get_local_capacity().core_count
        self._outgoing_connections = outgoing = []
        for peer, address in enumerate(addresses[:region_index]):
            outgoing.append(open_connection(address, busy_poll))
            register_worker(outgoing[-1], auth_key, region_index - peer - 1)
        incoming = self._endpoint.wait_for_workers(len(addresses) - region_index - 1, busy_poll)
        connections = dict(enumerate(outgoing)) | dict(enumerate(incoming, region_index + 1))
        communicator = MeshCommunicator(region_index, connections)
        region_job = job.bind_region(Region(owners, communicator))
        self._runner = JobRunner(region_job, None, communicator=communicator)

    def call_runner(self, method_name: str, *arguments: Any) -> Any:
        return getattr(self._runner, method_name)(*arguments)

    def run_server(
        self,
        service: Service,
        address: Address,
        auth_key: bytes,
        worker_index: int,
        colocated_count: int,
    ) -> None:
        """Connect to the coordinator at `address`, and serve it until the connection closes."""
        self._endpoint = connection = open_connection(address, _can_busy_poll(colocated_count))
        try:
            initialise_numba()  # concurrently with the coordinator, not in the first request
            register_worker(connection, auth_key, worker_index)
            serve_requests(connection, service)
        finally:
            connection.close()

    def close_endpoint(self) -> None:
        if self._endpoint is not None:
            self._endpoint.close()
        for connection in self._outgoing_connections:
            connection.close()

    def run_task(self, function: Callable[[Any], Any], task: Any) -> Any:
        return function(task)

    def raise_signal(self, signal_number: int) -> None:
        # Targets this thread; otherwise the call could return before the process stops.
        signal.raise_signal(signal_number)


def _can_busy_poll(colocated_count: int) -> bool:
    return colocated_count <= MAX_BUSY_POLLING_ACTORS_PER_CORE * get_local_capacity().core_count
