"""The RPC client, with which a coordinator calls methods of its workers."""

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import Any

from actors.rpc.codec import MessageCodec
from actors.rpc.connection import Connection
from actors.rpc.server import Call


class RpcClient:
    """Holds one connection for each worker. Calls without a result are batched into the next request."""

    def __init__(self, connections: Sequence[Connection]) -> None:
        self._connections = connections
        self._codec = MessageCodec()
        self._queued_calls: list[Iterable[Call]] = []
        self.wait_time_s = 0.0  # total time spent waiting for responses

    def __len__(self) -> int:
        return len(self._connections)

    def enqueue_calls(self, calls: Iterable[Call]) -> None:
        """Queue one call for each worker, to run before the next `call_workers` call.

        `calls` is consumed lazily, so its arrays must not change until then.
        """
        self._queued_calls.append(calls)

    def call_workers(self, calls: Iterable[Call]) -> list[Any]:
        """Send `calls[i]` to worker i, and return the results. The workers run concurrently.

        `calls` may cover only the first workers, unless calls are queued.
        """
        requests = zip(*self._queued_calls, calls, strict=False)
        self._queued_calls = []
        pending_connections = []
        for connection, request in zip(self._connections, requests, strict=False):
            connection.send_message(self._codec.encode_message(request))
            pending_connections.append(connection)
        start_time = perf_counter()
        responses = [connection.receive_message() for connection in pending_connections]
        self.wait_time_s += perf_counter() - start_time
        return list(map(self._codec.decode_message, responses))
