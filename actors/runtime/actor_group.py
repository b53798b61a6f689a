"""Start actors, monitor them with heartbeats, and replace those that die or stop responding."""

import contextlib
import logging
import re
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import psutil
import ray
from ray.exceptions import ActorDiedError, ActorUnavailableError, RayError, RayTaskError

from actors.rpc.connection import ConnectionLostError, PortUnavailableError
from actors.rpc.link_monitor import LinkFailure
from actors.runtime import ray_compat
from actors.runtime.errors import ActorError, ActorLostError, ClusterError, RunCancelledError
from actors.runtime.head_monitor import call_head_node, check_head_node
from actors.runtime.link_failures import LinkFailurePolicy
from actors.runtime.node_assignment import ANY_NODE, NodeAssigner, get_live_nodes
from actors.runtime.source_digest import compute_source_digest
from actors.runtime.worker_actor import ProcessInfo, WorkerActor

type Future = Any  # a ray.ObjectRef

# These intervals count the polls that time out, not wall-clock time, so that no timeout expires
# while the driver itself is suspended.
POLL_INTERVAL_S = 0.25
HEARTBEAT_INTERVAL_S = 2.0
HEARTBEAT_TIMEOUT_S = 14.0
STOPPED_HEARTBEAT_TIMEOUT_S = 2.0  # for a local process in the stopped state (SIGSTOP)
STARTUP_TIMEOUT_S = 16.0

NODE_EXCLUSION_S = 70.0  # wall-clock time; Ray marks an unresponsive node dead after about 60 s

# Ray ignores node affinity if num_cpus is 0, and leaves an actor pending if no node has its CPUs.
_RemoteWorkerActor = ray.remote(num_cpus=0.001, max_concurrency=4, enable_task_events=False)(
    WorkerActor
)
_logger = logging.getLogger(__name__)


class _ActorUnreachableError(ActorLostError):
    """Raised when Ray reports `ActorUnavailableError`; the node may be down."""


@dataclass
class ActorRecord:
    role: str
    handle: Any = None
    node_id: str = ANY_NODE  # the requested node, until the first heartbeat gives the actual one
    process_info: ProcessInfo | None = None
    pending_heartbeat: Future | None = None
    heartbeat_wait_s: float = 0.0
    observed_cpu_s: float = 0.0  # the process's CPU time when the driver last saw it increase

    def start_actor(self, node_id: str) -> None:
        """Ray selects another node if `node_id` is dead or other jobs reserve all its cores."""
        strategy = "SPREAD" if node_id == ANY_NODE else ray_compat.build_soft_affinity(node_id)
        actor_class = _RemoteWorkerActor.options(scheduling_strategy=strategy)
        arguments = ray.util.get_node_ip_address(), compute_source_digest()
        self.handle = call_head_node(lambda: actor_class.remote(*arguments))
        self.node_id = node_id

    def find_local_process(self) -> psutil.Process | None:
        """Return the actor's process if it runs on this machine."""
        with contextlib.suppress(psutil.Error):
            if self.process_info:
                process = psutil.Process(self.process_info.pid)
                if process.create_time() == self.process_info.create_time:
                    return process
        return None

    def is_unresponsive(self) -> bool:
        """Whether the heartbeat timeout has expired. CPU use by a local process restarts it."""
        with contextlib.suppress(psutil.Error):
            is_overdue = self.heartbeat_wait_s >= STOPPED_HEARTBEAT_TIMEOUT_S
            if is_overdue and (process := self.find_local_process()):
                if process.status() == psutil.STATUS_STOPPED:
                    return True
                cpu_s = sum(process.cpu_times()[:2])
                if cpu_s > self.observed_cpu_s + 1:
                    self.observed_cpu_s, self.heartbeat_wait_s = cpu_s, 0.0
        return self.heartbeat_wait_s >= HEARTBEAT_TIMEOUT_S

    def terminate_actor(self) -> None:
        if (handle := self.handle) is not None:
            with contextlib.suppress(ClusterError):  # the actor ends with its cluster
                check_head_node()
                call_head_node(lambda: ray.kill(handle))
        if process := self.find_local_process():  # a stopped process cannot handle ray.kill
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        self.handle = self.process_info = self.pending_heartbeat = None
        self.heartbeat_wait_s = self.observed_cpu_s = 0.0


class ActorGroup:
    """One actor for each of `roles`. `on_change` receives `describe_actors()` after each change.

    A method that waits raises ActorLostError if any actor is lost meanwhile, ClusterError if
    the head node is, and RunCancelledError once `cancel_event` is set.
    """

    def __init__(
        self,
        roles: Sequence[str],
        cancel_event: threading.Event,
        on_change: Callable[[list[dict[str, Any]]], None],
    ) -> None:
        self.actors = [ActorRecord(role) for role in roles]
        self._cancel_event = cancel_event
        self._on_change = on_change
        self._heartbeat_timer_s = self._startup_timer_s = 0.0
        self._startup_timeout_s = STARTUP_TIMEOUT_S
        self._exclusion_deadlines: dict[str, float] = {}  # by node id
        self._link_policy = LinkFailurePolicy()
        self._link_failures: list[LinkFailure] = []  # reported by heartbeats, and not yet handled

    def __enter__(self) -> ActorGroup:
        return self

    def __exit__(self, *exception_info: object) -> None:
        for actor in self.actors:
            actor.terminate_actor()

    def ensure_actors_ready(self) -> None:
        """Start the missing actors, and wait for a heartbeat from every actor."""
        if missing_actors := [actor for actor in self.actors if actor.handle is None]:
            assigner = self._build_node_assigner()
            for actor in missing_actors:
                actor.start_actor(assigner.assign_node(actor.role))
            self._startup_timer_s = 0.0
        self._request_heartbeats()
        while heartbeats := self._get_pending_heartbeats():
            self._poll_futures(list(heartbeats))
        self._handle_link_failures()

    def add_actors(self, roles: Sequence[str]) -> None:
        self.actors += map(ActorRecord, roles)
        self.ensure_actors_ready()

    def submit_call(self, actor_index: int, method_name: str, *arguments: Any) -> Future:
        return getattr(self.actors[actor_index].handle, method_name).remote(*arguments)

    def wait_for_any(self, futures: Sequence[Future]) -> Future:
        """Return the first of `futures` to complete."""
        while not (completed_futures := self._poll_futures(futures)):
            pass
        return completed_futures[0]

    def call_actor(self, actor_index: int, method_name: str, *arguments: Any) -> Any:
        future = self.submit_call(actor_index, method_name, *arguments)
        return get_result(self.wait_for_any([future]))

    def send_signal(self, actor_index: int, signal_number: int) -> None:
        """Kill or stop an actor on any node. Raises ActorLostError once the loss is detected."""
        self.call_actor(actor_index, "raise_signal", signal_number)

    def advance_heartbeat_timer(self, duration_s: float) -> None:
        """Count time outside polls, so that a series of short calls does not suppress heartbeats."""
        self._heartbeat_timer_s += duration_s

    def postpone_heartbeats(self) -> None:
        """Skip heartbeats while work that involves every actor is making progress."""
        self._heartbeat_timer_s = HEARTBEAT_INTERVAL_S / 2

    def describe_actors(self) -> list[dict[str, Any]]:
        """Return the role, location and resource usage of each live actor."""
        return [
            {"role": actor.role, **actor.process_info.to_summary()}
            for actor in self.actors
            if actor.process_info
        ]

    def _build_node_assigner(self) -> NodeAssigner:
        assignments = [
            (actor.role, actor.node_id) for actor in self.actors if actor.handle is not None
        ]
        excluded_nodes = {
            node_id
            for node_id, deadline in self._exclusion_deadlines.items()
            if time.monotonic() < deadline
        }
        if not (nodes := get_live_nodes()):
            _logger.warning("No node of the cluster has CPUs. Waiting for one to join.")
        core_counts = {
            node_id: node.core_count
            for node_id, node in nodes.items()
            if node.host not in self._link_policy.excluded_hosts
        }
        return NodeAssigner(core_counts, assignments, excluded_nodes)

    def _handle_link_failures(self) -> None:
        """Terminate the actors at one end of each failed link, and raise ActorLostError if so.

        Every actor has just sent a heartbeat. So a host without actors was lost, not its link.
        """
        actor_hosts = [
            actor.process_info and actor.process_info.ip_address for actor in self.actors
        ]
        failures = [failure for failure in self._link_failures if failure.hosts <= set(actor_hosts)]
        self._link_failures = []
        if not failures:
            return
        self._link_policy.exclude_hosts(failures, {node.host for node in get_live_nodes().values()})
        excluded_hosts = self._link_policy.excluded_hosts
        _logger.warning(f"{failures[0]}. Continuing without {', '.join(sorted(excluded_hosts))}.")
        for actor, host in zip(self.actors, actor_hosts, strict=True):
            if host in excluded_hosts:
                actor.terminate_actor()
        self._on_change(self.describe_actors())
        raise ActorLostError(str(failures[0]))

    def _exclude_node(self, node_id: str) -> None:
        self._exclusion_deadlines[node_id] = time.monotonic() + NODE_EXCLUSION_S

    def _poll_futures(self, futures: Sequence[Future]) -> list[Future]:
        completed_futures, _ = ray.wait(list(futures), timeout=POLL_INTERVAL_S)
        if self._cancel_event.is_set():
            raise RunCancelledError
        check_head_node()
        elapsed_s = 0.0 if completed_futures else POLL_INTERVAL_S
        self._heartbeat_timer_s += elapsed_s
        self._startup_timer_s += elapsed_s
        self._check_heartbeats(elapsed_s)
        if self._heartbeat_timer_s >= HEARTBEAT_INTERVAL_S:
            self._request_heartbeats()
        return completed_futures

    def _request_heartbeats(self) -> None:
        self._heartbeat_timer_s = 0.0
        for actor in self.actors:
            if actor.handle is not None and actor.pending_heartbeat is None:
                actor.pending_heartbeat = actor.handle.get_process_info.remote()

    def _get_pending_heartbeats(self) -> dict[Future, ActorRecord]:
        return {
            actor.pending_heartbeat: actor
            for actor in self.actors
            if actor.pending_heartbeat is not None
        }

    def _check_heartbeats(self, elapsed_s: float) -> None:
        """Terminate the actors that died or timed out, and raise ActorLostError if there are any."""
        if not (heartbeats := self._get_pending_heartbeats()):
            return
        completed_futures, _ = ray.wait(list(heartbeats), num_returns=len(heartbeats), timeout=0)
        lost_actors, has_new_actor = [], False
        for future in completed_futures:
            actor = heartbeats.pop(future)
            try:
                process_info = get_result(future)
            except ActorLostError as error:
                lost_actors.append(actor)
                if isinstance(error, _ActorUnreachableError):
                    self._exclude_node(actor.node_id)
            else:
                has_new_actor |= actor.process_info is None
                self._record_heartbeat(actor, process_info)
        for actor in heartbeats.values():
            if self._check_timeout(actor, elapsed_s):
                lost_actors.append(actor)
                self._exclude_node(actor.node_id)
        if any(actor.process_info is None for actor in lost_actors):
            self._startup_timeout_s += STARTUP_TIMEOUT_S  # linear backoff for slow clusters
        for actor in lost_actors:
            actor.terminate_actor()
        if has_new_actor or lost_actors:
            self._on_change(self.describe_actors())
        if lost_actors:
            roles = ", ".join(sorted({actor.role for actor in lost_actors}))
            raise ActorLostError(f"a {roles} actor died or exceeded its heartbeat timeout")

    def _record_heartbeat(self, actor: ActorRecord, process_info: ProcessInfo) -> None:
        if actor.process_info is None:
            self._startup_timer_s, actor.node_id = 0.0, process_info.node_id
        actor.process_info = process_info
        self._link_failures += process_info.link_failures
        actor.pending_heartbeat, actor.heartbeat_wait_s = None, 0.0
        self._exclusion_deadlines.pop(process_info.node_id, None)

    def _check_timeout(self, actor: ActorRecord, elapsed_s: float) -> bool:
        """Add `elapsed_s` to the wait for a pending heartbeat, and return whether it timed out."""
        if actor.process_info is None:
            return self._startup_timer_s >= self._startup_timeout_s
        actor.heartbeat_wait_s += elapsed_s
        return actor.is_unresponsive()


def get_result(future: Future) -> Any:
    """Return the result of a completed call, or raise ActorLostError or ActorError."""
    try:
        return ray.get(future)
    except RayTaskError as error:
        if isinstance(error.cause, ConnectionLostError):
            message = str(error.cause) or "a connection between actors was closed"
            raise ActorLostError(message) from None
        if isinstance(error.cause, PortUnavailableError):
            raise ClusterError(f"--ports: {error.cause}; give a wider range") from None
        # Ray's first line describes the actor; the traceback follows.
        _, _, traceback_text = str(error).partition("\n")
        raise ActorError(f"Traceback, in an actor:\n{traceback_text}") from None
    except ActorUnavailableError as error:
        raise _ActorUnreachableError(f"an actor is unreachable: {error}") from None
    except RayError as error:
        if isinstance(error, ActorDiedError) and error.actor_init_failed:
            raise ClusterError(_describe_start_failure(str(error))) from None
        raise ActorLostError(f"an actor died: {error}") from None


def _describe_start_failure(ray_message: str) -> str:
    """Reduce Ray's message, which has the actor's address and then a traceback, to one line."""
    match = re.search(r"\bip=([^,)]+)", ray_message)
    cause = ray_message.strip().splitlines()[-1]
    return (
        f"cannot start an actor on {match[1] if match else 'a node'} ({cause}); "
        "install the same version of motehelm on every node"
    )
