"""Detect a network failure between two hosts, however long either process computes.

The socket that carries messages cannot do that. TCP keepalive is inactive while it has unsent data,
and TCP_USER_TIMEOUT also expires if the peer only postpones reading. So a connection between two
hosts has a second, idle socket, whose keepalive probes the peer's kernel answers.
"""

import errno
import socket
from queue import SimpleQueue
from typing import NamedTuple

LINK_TIMEOUT_S = 10
_KEEPALIVE_INTERVAL_S = 2
_UNREACHABLE_ERRNOS = (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN)


class LinkFailure(NamedTuple):
    """Packets do not pass between `client_host` and `port` of `listener_host`."""

    client_host: str
    listener_host: str
    port: int
    was_connected: bool

    @property
    def hosts(self) -> frozenset[str]:
        return frozenset((self.client_host, self.listener_host))

    def __str__(self) -> str:
        failure = "lost its connection to" if self.was_connected else "cannot connect to"
        return f"{self.client_host} {failure} {self.listener_host}, port {self.port}"


# Process-wide, so that the heartbeat reports a failure whichever call it interrupts, if any.
_unreported_failures: SimpleQueue[LinkFailure] = SimpleQueue()


def record_link_failure(error: OSError, failure: LinkFailure) -> None:
    """Record `failure` if the network caused `error`. A reset or a refusal is the peer's response."""
    if isinstance(error, TimeoutError) or error.errno in _UNREACHABLE_ERRNOS:
        _unreported_failures.put(failure)


def drain_link_failures() -> list[LinkFailure]:
    """Return the failures that this process has recorded since the previous call."""
    return [_unreported_failures.get() for _ in range(_unreported_failures.qsize())]


def enable_keepalive(sock: socket.socket) -> None:
    """Make a read of `sock` raise after `LINK_TIMEOUT_S` with no response from the peer's kernel.

    These options need Linux, as does a Ray cluster of several hosts.
    """
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_INTERVAL_S)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _KEEPALIVE_INTERVAL_S)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(1000 * LINK_TIMEOUT_S))
