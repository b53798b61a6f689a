"""The only module that starts or joins Ray.

With its defaults, Ray queries cloud metadata addresses, determines its own address by connecting to
a public one, and listens on the LAN. A Ray started by this module uses only loopback.
"""

import contextlib
import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import psutil

from actors.runtime import ray_compat
from actors.runtime.autoscaling import provision_cores
from actors.runtime.head_monitor import monitor_head_node
from actors.runtime.join_checks import check_head_address, check_membership
from actors.runtime.node_assignment import get_cluster_capacity
from actors.runtime.resources import Capacity, get_local_capacity
from motehelm_core.errors import InputError, locate_errors
from motehelm_core.interrupts import defer_interrupts

_OBJECT_STORE_BYTES = 256 * 2**20
# The limit on socket paths leaves 43 characters for Ray's directory, which is created in this one.
_MAX_TEMP_ROOT_LENGTH = 20
_BASE_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
}
_LOOPBACK_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Each actor computes in one thread; a BLAS thread pool in each would oversubscribe the cores.
_SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_MARKER_VARIABLE = "MOTEHELM_RAY_DIRECTORY"


class LocalCluster(NamedTuple):
    address: str
    worker_nodes: list[Any]  # all nodes except the head
    ray_cluster: Any

    def kill_node(self, node: Any) -> None:
        self.ray_cluster.remove_node(node, allow_graceful=False)


def starts_private_cluster(address: str | None) -> bool:
    """Whether `connect_cluster(address)` would start Ray."""
    return not _is_ray_initialised() and (address or _get_default_address()) == "local"


def _get_default_address() -> str:
    """In a Ray job, RAY_ADDRESS is the head's address. A URL is meant for `ray job submit`."""
    address = os.environ.get("RAY_ADDRESS", "")
    return "local" if not address or address.startswith(("http://", "https://")) else address


@contextlib.contextmanager
def connect_cluster(address: str | None = None, core_demand: int = 1) -> Iterator[Capacity]:
    """Use the caller's Ray if it is initialised, else join `address`, else start a private Ray.

    A cluster that has no CPUs yet is asked for `core_demand` of them.
    """
    if starts_private_cluster(address):
        with _start_private_cluster():
            yield get_local_capacity()
        return
    with (
        _monitor_connected_head() if _is_ray_initialised() else _join_cluster(address),
        provision_cores(core_demand),
    ):
        yield get_cluster_capacity()


@contextlib.contextmanager
def start_local_cluster(node_count: int) -> Iterator[LocalCluster]:
    """Start `node_count` one-core Ray nodes on loopback, to test multi-node runs."""
    with (
        _create_session_directory() as directory,
        _configure_ray(loopback_only=True),
        ray_compat.disable_address_file(),
    ):
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=False)
        try:
            with _mark_new_processes(directory), contextlib.chdir(directory):
                cluster.add_node(temp_dir=directory, **_build_node_options(1))
                worker_nodes = [
                    cluster.add_node(**_build_node_options(1)) for _ in range(node_count - 1)
                ]
            yield LocalCluster(cluster.address, worker_nodes, cluster)
        finally:
            with defer_interrupts():
                cluster.shutdown()


def _is_ray_initialised() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def _monitor_connected_head() -> contextlib.AbstractContextManager[None]:
    import ray

    if ray.util.client.ray.is_connected():  # a Ray Client has no direct route to the head
        return contextlib.nullcontext()
    return monitor_head_node(ray.get_runtime_context().gcs_address)


@contextlib.contextmanager
def _start_private_cluster() -> Iterator[None]:
    with (
        _create_session_directory() as directory,
        _configure_ray(loopback_only=True) as ray,
        _set_environment(_create_auth_token()),
    ):
        options = _build_node_options(get_local_capacity().core_count)
        options[ray_compat.TEMP_DIRECTORY_KEYWORD] = directory
        with _initialise_driver(ray, directory, address="local", **options):
            yield


@contextlib.contextmanager
def _join_cluster(address: str | None) -> Iterator[None]:
    """Join `address`, or else the cluster that RAY_ADDRESS names."""
    source = (
        f"--address {address}"
        if address
        else f"RAY_ADDRESS={_get_default_address()} (--address local overrides it)"
    )
    with contextlib.ExitStack() as stack:
        with locate_errors(source):
            head_address = _resolve_address(address or _get_default_address())
            is_loopback = check_head_address(head_address)
            ray = stack.enter_context(_configure_ray(loopback_only=is_loopback))
            with _suppress_native_stderr():
                check_membership(head_address)
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="motehelm-"))
        stack.enter_context(_initialise_driver(ray, directory, address=head_address))
        yield


def _resolve_address(address: str) -> str:
    if address != "auto":
        return address
    if (default_address := _get_default_address()) not in ("auto", "local"):
        return default_address
    with _configure_ray(loopback_only=False), _set_environment({"RAY_ADDRESS": ""}):
        try:
            return ray_compat.resolve_auto_address()
        except ConnectionError:
            raise InputError("no Ray cluster runs on this machine") from None


@contextlib.contextmanager
def _configure_ray(*, loopback_only: bool) -> Iterator[ModuleType]:
    """Set the environment for Ray's child processes, and patch the Ray in this process."""
    variables = dict(_BASE_ENVIRONMENT)
    if loopback_only:
        variables |= _LOOPBACK_ENVIRONMENT | _SINGLE_THREAD_ENVIRONMENT
    with _set_environment(_BASE_ENVIRONMENT), defer_interrupts():
        ray = ray_compat.import_ray()
    with (
        _set_environment(variables),
        ray_compat.disable_external_requests(loopback_only=loopback_only),
    ):
        yield ray


@contextlib.contextmanager
def _initialise_driver(ray: ModuleType, directory: str, **options: Any) -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    is_private = options["address"] == "local"
    with ray_compat.suppress_raylet_warnings():
        try:
            with (
                _mark_new_processes(directory) if is_private else contextlib.nullcontext(),
                # Workers put the driver's working directory first on sys.path, where a user's
                # controller.py would shadow our package.
                contextlib.chdir(directory),
            ):
                ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
            if is_main_thread and sigterm_handler is not None:
                signal.signal(signal.SIGTERM, sigterm_handler)
            with _monitor_connected_head():
                yield
        finally:
            with defer_interrupts():
                ray_compat.close_subscribers()
                ray.shutdown()


def _build_node_options(core_count: int) -> dict[str, Any]:
    return {
        "num_cpus": core_count,
        "num_gpus": 0,
        "resources": {"TPU": 0},
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
    }


def _create_auth_token() -> dict[str, str]:
    """Create Ray's authentication token if there is none. Return the variables that supply it."""
    try:
        with _suppress_native_stderr():
            ray_compat.ensure_auth_token()
    except RuntimeError:  # the home directory is read-only
        return {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    return {}


@contextlib.contextmanager
def _suppress_native_stderr() -> Iterator[None]:
    """Until `ray.init`, Ray's C++ code logs to standard error."""
    with open(os.devnull, "w") as devnull, open(os.dup(2), "w") as stderr:
        try:
            os.dup2(devnull.fileno(), 2)
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


@contextlib.contextmanager
def _set_environment(variables: dict[str, str]) -> Iterator[None]:
    previous_values = {name: os.environ.get(name) for name in variables}
    try:
        os.environ.update(variables)
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _create_session_directory() -> Iterator[str]:
    """A temporary directory for Ray. On exit, the processes with its marker are killed."""
    is_root_short = len(tempfile.gettempdir()) <= _MAX_TEMP_ROOT_LENGTH
    directory = tempfile.TemporaryDirectory(
        prefix="motehelm-", dir=None if is_root_short else "/tmp", ignore_cleanup_errors=True
    )
    try:
        yield directory.name
    finally:
        with defer_interrupts():
            _kill_marked_processes(directory.name)
            directory.cleanup()


@contextlib.contextmanager
def _mark_new_processes(directory: str) -> Iterator[None]:
    """Give processes started in the block, and their descendants, the marker of `directory`."""
    # Without SPT_NOENV, Ray's process titles overwrite the environment that psutil reads.
    with defer_interrupts(), _set_environment({_MARKER_VARIABLE: directory, "SPT_NOENV": "1"}):
        yield


def _kill_marked_processes(directory: str) -> None:
    """Ray's agents and workers outlive its shutdown by up to a minute."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_MARKER_VARIABLE) == directory:
                process.kill()
