"""Detect the loss of the cluster's head node.

Without its head, Ray's calls block for minutes, and then Ray aborts the process.
"""

import contextlib
import ipaddress
import os
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait

from actors.runtime.errors import ClusterError

PROBE_INTERVAL_S = 2.0
MAX_FAILED_PROBES = 4  # a count, so that no timeout expires while the driver is suspended
_POLL_INTERVAL_S = 0.25

# The monitors of the open `connect_cluster` blocks. A process has one connection to Ray.
_active_monitors: list[_HeadMonitor] = []


def probe_head_node(address: str, timeout_s: float) -> bool:
    """Return whether `address` is loopback. Raise OSError unless a head node responds there."""
    host, _, port = address.rpartition(":")
    with socket.create_connection((host.strip("[]"), int(port)), timeout_s) as sock:
        is_loopback = ipaddress.ip_address(sock.getpeername()[0]).is_loopback
        # Ray's head is an HTTP/2 server, so its first frame has type SETTINGS (4).
        sock.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        if sock.recv(9)[3:4] != b"\x04" and os.environ.get("RAY_USE_TLS", "0") == "0":
            raise ConnectionError("the server does not use HTTP/2")
        return is_loopback


class _HeadMonitor:
    def __init__(self, address: str) -> None:
        self.failure_message: str | None = None
        self.stop_event = threading.Event()
        threading.Thread(target=self._run_probes, args=(address,), daemon=True).start()

    def _run_probes(self, address: str) -> None:
        failure_count = 0
        while not self.stop_event.wait(PROBE_INTERVAL_S):
            try:
                probe_head_node(address, PROBE_INTERVAL_S)
                failure_count = 0
            except OSError as error:
                failure_count += 1
                if failure_count == MAX_FAILED_PROBES:
                    self.failure_message = f"the head node {address} stopped responding ({error})"
                    return


@contextlib.contextmanager
def monitor_head_node(address: str) -> Iterator[None]:
    """Probe `address` in the background, for `check_head_node` and `call_head_node`."""
    monitor = _HeadMonitor(address)
    _active_monitors.append(monitor)
    try:
        yield
    finally:
        _active_monitors.remove(monitor)
        monitor.stop_event.set()


def check_head_node() -> None:
    """Raise ClusterError if the head node is lost."""
    for monitor in list(_active_monitors):
        if monitor.failure_message:
            raise ClusterError(monitor.failure_message)


def call_head_node[T](function: Callable[[], T]) -> T:
    """Call a function of Ray that blocks on the head node, and abandon it if that is lost."""
    future: Future[T] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    # An executor's threads are joined at exit, which an abandoned call would block.
    threading.Thread(target=run_function, daemon=True).start()
    while not wait([future], _POLL_INTERVAL_S).done:
        check_head_node()
    return future.result()
