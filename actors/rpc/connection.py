"""Authenticated TCP connections between a coordinator and its workers.

A Ray call has about 1 ms of overhead, so rounds and control steps use these connections instead.
"""

import contextlib
import errno
import multiprocessing.connection
import os
import select
import socket
import threading
import time
from multiprocessing import AuthenticationError
from multiprocessing.connection import answer_challenge, deliver_challenge
from queue import SimpleQueue

from actors.rpc.codec import HEADER, EncodedMessage, MessageCodec
from actors.rpc.link_monitor import LinkFailure, enable_keepalive, record_link_failure

Address = tuple[str, int]

CONNECT_TIMEOUT_S = 8
HANDSHAKE_TIMEOUT_S = 30
BUSY_POLL_TIMEOUT_S = 0.001
_FIRST_READ_BYTES = 100_000


class ConnectionLostError(Exception):
    """The connection could not be opened or authenticated, either end closed it, or its link failed."""


class PortUnavailableError(OSError):
    """A `Listener` can bind none of its ports."""


class Connection:
    """Transmits encoded messages. One thread may send while another receives.

    With `busy_poll`, `receive_message` polls briefly before it blocks, because waking an idle core takes
    longer than most calls. Disable it on a node with many more actors than cores.
    """

    def __init__(self, sock: socket.socket, busy_poll: bool = False) -> None:
        sock.setblocking(True)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.busy_poll = busy_poll
        self._socket = sock
        self._keepalive_connection: Connection | None = None
        self._was_last_wait_short = True
        self._surplus = b""  # bytes read after the end of the last message
        self._poller = select.poll()
        self._poller.register(sock, select.POLLIN)

    def authenticate_peer(self, auth_key: bytes, *, is_listener: bool) -> None:
        """Run a mutual challenge-response handshake with `auth_key`."""
        steps = [deliver_challenge, answer_challenge]
        try:
            with multiprocessing.connection.Connection(self._socket.dup().detach()) as channel:
                for step in steps if is_listener else reversed(steps):
                    step(channel, auth_key)
        except (AuthenticationError, AssertionError, EOFError, OSError) as error:
            raise ConnectionLostError from error

    def get_addresses(self) -> tuple[Address, Address]:
        """Return the local address and the peer's."""
        try:
            return self._socket.getsockname()[:2], self._socket.getpeername()[:2]
        except OSError as error:
            raise ConnectionLostError from error

    def monitor_link(self, keepalive_connection: Connection, failure: LinkFailure) -> None:
        """Record `failure` and close this connection if the idle `keepalive_connection` times out."""
        self._keepalive_connection = keepalive_connection
        keepalive_socket, message_socket = keepalive_connection._socket, self._socket

        def wait_for_failure() -> None:
            try:
                keepalive_socket.recv(1)  # returns when either end closes it
            except OSError as error:
                record_link_failure(error, failure)
                _shut_down(message_socket)

        threading.Thread(target=wait_for_failure, daemon=True).start()

    def enable_keepalive(self) -> None:
        enable_keepalive(self._socket)

    def send_message(self, message: bytes) -> None:
        try:
            self._socket.sendall(message)
        except OSError as error:
            raise ConnectionLostError from error

    def send_prefix(self, message: bytes) -> bytes:
        """Send as much of `message` as is possible without blocking, and return the rest."""
        try:
            return message[self._socket.send(message, socket.MSG_DONTWAIT) :]
        except BlockingIOError:
            return message
        except OSError as error:
            raise ConnectionLostError from error

    def receive_message(self) -> EncodedMessage:
        if self._surplus or not self.busy_poll:
            return self._read_message()
        deadline = time.perf_counter() + BUSY_POLL_TIMEOUT_S
        if self._was_last_wait_short:
            while not self._poller.poll(0) and time.perf_counter() < deadline:
                os.sched_yield()
        message = self._read_message()
        self._was_last_wait_short = time.perf_counter() < deadline
        return message

    def _read_message(self) -> EncodedMessage:
        try:
            prefix: EncodedMessage = self._surplus or self._socket.recv(_FIRST_READ_BYTES)
            if len(prefix) < HEADER.size:
                prefix = self._read_until(prefix, HEADER.size)
            size = HEADER.unpack_from(prefix)[0]
            self._surplus = bytes(prefix[size:])
            return prefix[:size] if len(prefix) >= size else self._read_until(prefix, size)
        except OSError as error:
            raise ConnectionLostError from error

    def _read_until(self, prefix: EncodedMessage, size: int) -> bytearray:
        """Return `prefix`, extended from the socket to at least `size` bytes."""
        buffer, offset = bytearray(max(size, len(prefix))), len(prefix)
        buffer[:offset] = prefix
        while offset < size:
            if not (byte_count := self._socket.recv_into(memoryview(buffer)[offset:])):
                raise ConnectionLostError
            offset += byte_count
        return buffer

    def close(self) -> None:
        """Shut the connection down, from any thread. A blocked call raises ConnectionLostError."""
        _shut_down(self._socket)
        if self._keepalive_connection:
            self._keepalive_connection.close()

    def __del__(self) -> None:
        if self._keepalive_connection:
            self._keepalive_connection.close()
        self._socket.close()


def open_connection(address: Address, busy_poll: bool = False) -> Connection:
    try:
        return Connection(socket.create_connection(address, CONNECT_TIMEOUT_S), busy_poll)
    except OSError as error:
        failure = LinkFailure(_find_source_host(address), *address, was_connected=False)
        record_link_failure(error, failure)
        raise ConnectionLostError(f"{failure} ({error}); check the firewall") from error


def _find_source_host(address: Address) -> str:
    """Return the local address of the route to `address`. Connecting by UDP sends no packet."""
    with socket.socket(_get_address_family(address[0]), socket.SOCK_DGRAM) as sock:
        sock.connect_ex(address)
        return sock.getsockname()[0]


def register_worker(connection: Connection, auth_key: bytes, worker_index: int) -> None:
    """Run the worker's side of the handshake with a `Listener`."""
    (local_host, _), listener_address = connection.get_addresses()
    if local_host != listener_address[0]:
        keepalive_connection = open_connection(listener_address)
        keepalive_connection.enable_keepalive()
        _send_registration(keepalive_connection, auth_key, worker_index, is_keepalive=True)
        keepalive_connection.receive_message()  # the listener has stored it
        failure = LinkFailure(local_host, *listener_address, was_connected=True)
        connection.monitor_link(keepalive_connection, failure)
    _send_registration(connection, auth_key, worker_index, is_keepalive=False)


def _send_registration(
    connection: Connection, auth_key: bytes, worker_index: int, *, is_keepalive: bool
) -> None:
    connection.authenticate_peer(auth_key, is_listener=False)
    connection.send_message(MessageCodec().encode_message((worker_index, is_keepalive)))


class Listener:
    """Accepts workers' connections. Each handshake has a thread, so an idle client blocks no other."""

    def __init__(self, host: str, ports: range | None, auth_key: bytes) -> None:
        self._socket = _create_server_socket(host, ports)
        self._auth_key = auth_key
        self._connections: list[Connection] = []
        self._keepalive_connections: dict[int, Connection] = {}  # by worker index
        self._registrations: SimpleQueue[tuple[int, Connection] | None] = SimpleQueue()
        self.address: Address = (host, self._socket.getsockname()[1])
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self) -> None:
        with self._socket, contextlib.suppress(OSError):  # raised once the socket is shut down
            while True:
                sock, _ = self._socket.accept()
                threading.Thread(target=self._run_handshake, args=(sock,), daemon=True).start()

    def _run_handshake(self, sock: socket.socket) -> None:
        connection = Connection(sock)
        timer = threading.Timer(HANDSHAKE_TIMEOUT_S, connection.close)
        timer.daemon = True
        timer.start()
        try:
            connection.authenticate_peer(self._auth_key, is_listener=True)
            self._connections.append(connection)
            self._receive_registration(connection)
        except ConnectionLostError:
            connection.close()
        finally:
            timer.cancel()

    def _receive_registration(self, connection: Connection) -> None:
        worker_index, is_keepalive = MessageCodec().decode_message(connection.receive_message())
        if is_keepalive:
            connection.enable_keepalive()
            self._keepalive_connections[worker_index] = connection
            connection.send_message(MessageCodec().encode_message(None))
            return
        if keepalive_connection := self._keepalive_connections.pop(worker_index, None):
            _, (client_host, _) = connection.get_addresses()
            failure = LinkFailure(client_host, *self.address, was_connected=True)
            connection.monitor_link(keepalive_connection, failure)
        self._registrations.put((worker_index, connection))

    def wait_for_workers(self, worker_count: int, busy_poll: bool = False) -> list[Connection]:
        """Return the connections in order of worker index, and stop listening."""
        connections: dict[int, Connection] = {}
        while len(connections) < worker_count:
            if (registration := self._registrations.get()) is None:
                raise ConnectionLostError
            worker_index, connection = registration
            connection.busy_poll = busy_poll
            connections[worker_index] = connection
        _shut_down(self._socket)
        return [connections[index] for index in range(worker_count)]

    def close(self) -> None:
        """Stop listening and close all accepted connections, from any thread."""
        self._registrations.put(None)
        _shut_down(self._socket)
        for connection in self._connections:
            connection.close()


def _get_address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _create_server_socket(host: str, ports: range | None) -> socket.socket:
    family = _get_address_family(host)
    if ports is None:
        return socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN)
    for port in ports:
        try:
            return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise
    raise PortUnavailableError(f"no port from {ports[0]} to {ports[-1]} is free on {host}")


def _shut_down(sock: socket.socket) -> None:
    with contextlib.suppress(OSError):  # already shut down
        sock.shutdown(socket.SHUT_RDWR)
