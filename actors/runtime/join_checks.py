"""Checks before joining a cluster, for the errors that Ray reports after a minute or as a traceback."""

import time

from actors.runtime import ray_compat
from actors.runtime.head_monitor import probe_head_node
from motehelm_core.errors import InputError

CONNECT_TIMEOUT_S = 5
_LOCAL_NODE_ATTEMPTS = 3  # a node that has just started may not have registered yet
_RETRY_INTERVAL_S = 0.5


def check_head_address(address: str) -> bool:
    """Return whether `address` is loopback. Raise InputError unless a head node responds there."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError("give the head node as HOST:PORT, or auto")
    try:
        return probe_head_node(address, CONNECT_TIMEOUT_S)
    except (OSError, UnicodeError) as error:  # UnicodeError: the host name is invalid
        raise InputError(f"no Ray cluster responds ({error})") from None


def check_membership(address: str) -> None:
    """Raise InputError unless this process has the cluster's token, versions and a local node."""
    from ray.exceptions import AuthenticationError

    try:
        client = ray_compat.HeadClient(address)
        versions = client.find_version_mismatch()
    except AuthenticationError:
        raise InputError(
            "the authentication token is missing or is not the cluster's; copy the output of "
            "`ray get-auth-token` on the head node to ~/.ray/auth_token, or to the file that "
            "RAY_AUTH_TOKEN_PATH names (RAY_AUTH_MODE must also equal the cluster's)"
        ) from None
    if versions:
        cluster_versions, local_versions = (f"Ray {ray} on Python {py}" for ray, py in versions)
        raise InputError(
            f"the cluster runs {cluster_versions}, but this command runs {local_versions}; "
            "install the same versions on every node"
        )
    for _ in range(_LOCAL_NODE_ATTEMPTS):
        if client.has_local_node(CONNECT_TIMEOUT_S):
            return
        time.sleep(_RETRY_INTERVAL_S)
    raise InputError(
        "the head node responds, but this machine is not a node of the cluster; join it with "
        f"`ray start --address {address} --num-cpus 0`, or submit the command with `ray job submit`"
    )
