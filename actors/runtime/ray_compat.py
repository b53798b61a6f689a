"""Every private name of Ray that the project uses. pyproject.toml bounds Ray's version for them.

Importing this module does not import Ray, which reads environment variables at import.
"""

import contextlib
import importlib
import pkgutil
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any
from unittest import mock

_START_API_SERVER = "ray._private.node.Node.start_api_server"
_UV_RUNTIME_ENV_FLAG = "ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"
_MULTI_NODE_FLAG = "ray._private.ray_constants.ENABLE_RAY_CLUSTER"
_PRINT_LOGS = "ray._private.worker.print_to_stdstream"
_ENSURE_TOKEN = "ray._private.worker.ensure_token_if_auth_enabled"
_FIND_ADDRESS = "ray._private.services.get_ray_address_from_environment"
_WRITE_ADDRESS_FILE = "ray._private.utils.write_ray_address"
_RESET_ADDRESS_FILE = "ray._common.utils.reset_ray_address"
_GLOBAL_WORKER = "ray._private.worker.global_worker"
_GCS_CLIENT = "ray._raylet.GcsClient"
_TOKEN_LOADER = "ray._raylet.AuthenticationTokenLoader"
_GET_CLUSTER_METADATA = "ray._common.usage.usage_lib.get_cluster_metadata"
_CHECK_VERSIONS = "ray._private.utils.check_version_info"
_GET_LOCAL_VERSIONS = "ray._private.utils.compute_version_info"
_FIND_LOCAL_NODE_IDS = "ray._private.services.find_node_ids"
_VENDORED_CLOUDPICKLE = "ray.cloudpickle.cloudpickle"

PRIVATE_NAMES = (
    _START_API_SERVER,
    _UV_RUNTIME_ENV_FLAG,
    _MULTI_NODE_FLAG,
    _PRINT_LOGS,
    _ENSURE_TOKEN,
    _FIND_ADDRESS,
    _WRITE_ADDRESS_FILE,
    _RESET_ADDRESS_FILE,
    _GLOBAL_WORKER,
    _GCS_CLIENT,
    _TOKEN_LOADER,
    _GET_CLUSTER_METADATA,
    _CHECK_VERSIONS,
    _GET_LOCAL_VERSIONS,
    _FIND_LOCAL_NODE_IDS,
    _VENDORED_CLOUDPICKLE,
)
TEMP_DIRECTORY_KEYWORD = "_temp_dir"  # of ray.init
SUBSCRIBER_ATTRIBUTES = ("gcs_error_subscriber", "gcs_log_subscriber")  # of the global worker
_UNSUBSCRIBE_TIMEOUT_S = 0.5

type Versions = tuple[str, str]  # of Ray and of Python


def import_ray() -> ModuleType:
    """Import Ray, and the private modules that `disable_external_requests` patches."""
    import ray
    import ray._private.node
    import ray._private.ray_constants

    return ray


@contextlib.contextmanager
def disable_external_requests(*, loopback_only: bool) -> Iterator[None]:
    """Patch the Ray in this process, which may have been imported without our environment."""
    with (
        mock.patch(_UV_RUNTIME_ENV_FLAG, False),
        # The API server sends the cloud metadata requests, and no option disables it.
        mock.patch(_START_API_SERVER, _do_nothing),
        mock.patch(_MULTI_NODE_FLAG, False) if loopback_only else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def suppress_raylet_warnings() -> Iterator[None]:
    """Ray prints them to standard output even with `log_to_driver=False`."""
    with mock.patch(_PRINT_LOGS, _do_nothing):
        yield


@contextlib.contextmanager
def disable_address_file() -> Iterator[None]:
    """Leave unchanged the file from which the user's other programs resolve address "auto"."""
    with mock.patch(_WRITE_ADDRESS_FILE, _do_nothing), mock.patch(_RESET_ADDRESS_FILE, _do_nothing):
        yield


def ensure_auth_token() -> None:
    """Create Ray's token file if it is missing. Raises RuntimeError if it cannot be written."""
    pkgutil.resolve_name(_ENSURE_TOKEN)()


def resolve_auto_address() -> str:
    """Return the address of the cluster on this machine. Raises ConnectionError if there is none."""
    return pkgutil.resolve_name(_FIND_ADDRESS)("auto", None)


class HeadClient:
    """Queries a head node without joining its cluster. Raises Ray's AuthenticationError."""

    def __init__(self, address: str) -> None:
        # The user may have corrected the token since an earlier attempt in this process.
        pkgutil.resolve_name(_TOKEN_LOADER).instance().reset_cache()
        pkgutil.resolve_name(_ENSURE_TOKEN)(create_token_if_missing=False)
        self._client = pkgutil.resolve_name(_GCS_CLIENT)(address=address)

    def find_version_mismatch(self) -> tuple[Versions, Versions] | None:
        """Return the cluster's versions and this process's, if Ray would reject the difference."""
        if metadata := pkgutil.resolve_name(_GET_CLUSTER_METADATA)(self._client):
            try:
                pkgutil.resolve_name(_CHECK_VERSIONS)(metadata, "this machine")
            except RuntimeError:
                cluster_versions = metadata["ray_version"], metadata["python_version"]
                return cluster_versions, pkgutil.resolve_name(_GET_LOCAL_VERSIONS)()
        return None

    def has_local_node(self, timeout_s: float) -> bool:
        """Whether a live node of the cluster runs on this machine, which a driver needs."""
        local_node_ids = pkgutil.resolve_name(_FIND_LOCAL_NODE_IDS)()
        return any(
            node.state == node.ALIVE and node.node_id.hex() in local_node_ids
            for node in self._client.get_all_node_info(timeout=timeout_s).values()
        )


def close_subscribers() -> None:
    """Call this before `ray.shutdown`, which would wait 30 s for each if the head node is lost."""
    worker = pkgutil.resolve_name(_GLOBAL_WORKER)
    if not worker.connected:
        return
    worker.threads_stopped.set()
    for name in SUBSCRIBER_ATTRIBUTES:
        if subscriber := getattr(worker, name, None):
            thread = threading.Thread(target=subscriber.close, daemon=True)
            thread.start()
            thread.join(_UNSUBSCRIBE_TIMEOUT_S)


def import_vendored_cloudpickle() -> ModuleType:
    return importlib.import_module(_VENDORED_CLOUDPICKLE)


def build_soft_affinity(node_id: str) -> Any:
    """Return a scheduling strategy that prefers `node_id`, unless it is dead or has no free CPU."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node_id, soft=True, _spill_on_unavailable=True)


def _do_nothing(*arguments: Any, **options: Any) -> None:
    pass
