import socket
import sys
import threading
import time

import numpy as np
import pytest

from actors.rpc import link_monitor
from actors.rpc.client import RpcClient
from actors.rpc.codec import MessageCodec
from actors.rpc.connection import ConnectionLostError, Listener, open_connection, register_worker
from actors.rpc.server import serve_requests

AUTH_KEY = b"k" * 32


class DoublingService:
    def __init__(self):
        self.labels = []

    def append_label(self, label):
        self.labels.append(label)

    def double_values(self, values):
        values *= 2
        return values, self.labels


def start_worker(listener, worker_index):
    def run_worker():
        connection = open_connection(listener.address, busy_poll=worker_index == 0)
        register_worker(connection, AUTH_KEY, worker_index)
        serve_requests(connection, DoublingService())

    threading.Thread(target=run_worker, daemon=True).start()


def test_listener_rejects_unauthenticated_clients_without_blocking_workers():
    listener = Listener("127.0.0.1", None, AUTH_KEY)
    with (
        socket.create_connection(listener.address),  # sends nothing
        socket.create_connection(listener.address) as http_client,
    ):
        http_client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        with pytest.raises(ConnectionLostError):
            register_worker(open_connection(listener.address), b"wrong key", 0)
        start_worker(listener, 1)
        start_worker(listener, 0)
        client = RpcClient(listener.wait_for_workers(2))
        client.enqueue_calls([("append_label", "first"), ("append_label", "second")])
        results = client.call_workers(
            [("double_values", np.arange(3)), ("double_values", np.ones((2, 2), np.float32))]
        )
    assert [(values.tolist(), labels) for values, labels in results] == [
        ([0, 2, 4], ("first",)),
        ([[2, 2], [2, 2]], ("second",)),
    ]
    listener.close()
    with pytest.raises(ConnectionLostError):
        client.call_workers([("double_values", np.arange(3))])


def test_listener_binds_a_free_port_in_the_range_or_raises():
    first_listener = Listener("127.0.0.1", None, AUTH_KEY)
    used_port = first_listener.address[1]
    second_listener = Listener("127.0.0.1", range(used_port, used_port + 20), AUTH_KEY)
    assert used_port < second_listener.address[1] < used_port + 20
    with pytest.raises(OSError, match=f"no port from {used_port} to {used_port} is free"):
        Listener("127.0.0.1", range(used_port, used_port + 1), AUTH_KEY)
    first_listener.close()
    second_listener.close()


@pytest.mark.parametrize("busy_poll", [False, True])
def test_consecutive_messages_of_any_size_are_framed_correctly(busy_poll):
    listener = Listener("127.0.0.1", None, AUTH_KEY)
    start_worker(listener, 0)
    client = RpcClient(listener.wait_for_workers(1, busy_poll))
    # The range covers the sizes around that of the first read, 100,000 bytes.
    for value_count in (3, 2_000_000, 0, *range(12_490, 12_502)):
        ((values, _),) = client.call_workers([("double_values", np.arange(value_count))])
        assert np.array_equal(values, 2 * np.arange(value_count))
    listener.close()


@pytest.mark.parametrize("sent_byte_count", [3, 30, 200_000])
def test_truncated_message_raises_connection_lost(sent_byte_count):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connection = open_connection(server.getsockname())

        def send_truncated_message():
            with server.accept()[0] as sock:
                sock.sendall(MessageCodec().encode_message(np.arange(100_000))[:sent_byte_count])

        threading.Thread(target=send_truncated_message).start()
        with pytest.raises(ConnectionLostError):
            connection.receive_message()


@pytest.mark.skipif(sys.platform != "linux", reason="needs the address 127.0.0.2")
def test_peers_that_postpone_reading_large_messages_are_not_a_link_failure(monkeypatch):
    monkeypatch.setattr(link_monitor, "LINK_TIMEOUT_S", 0.5)
    listener = Listener("127.0.0.2", None, AUTH_KEY)  # another host than the client's 127.0.0.1
    register_worker(client_end := open_connection(listener.address), AUTH_KEY, 0)
    ends = client_end, *listener.wait_for_workers(1)
    assert all(end._keepalive_connection for end in ends)
    message = MessageCodec().encode_message(bytes(32 * 2**20))  # larger than the socket buffers
    for end in ends:
        threading.Thread(target=end.send_message, args=(message,), daemon=True).start()
    time.sleep(3)  # exceeds the timeout and the keepalive interval
    assert all(end.receive_message() == message for end in ends)
    assert link_monitor.drain_link_failures() == []
    listener.close()


def test_refused_connection_names_both_ends_and_is_not_a_link_failure():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        expected = (
            f"127.0.0.1 cannot connect to 127.0.0.1, port {sock.getsockname()[1]} .* firewall"
        )
        with pytest.raises(ConnectionLostError, match=expected):
            open_connection(sock.getsockname())
    assert link_monitor.drain_link_failures() == []
