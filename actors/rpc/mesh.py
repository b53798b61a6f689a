"""The connections between all regions of a run, as a `Communicator`."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

from actors.rpc.codec import MessageCodec
from actors.rpc.connection import Connection
from netmodel.regions.communicator import Communicator


class MeshCommunicator(Communicator):
    """`connections` has one entry for each other region, by region index."""

    def __init__(self, region_index: int, connections: Mapping[int, Connection]) -> None:
        self.region_index, self.region_count = region_index, len(connections) + 1
        self._connections = connections
        self._codec = MessageCodec()
        self._send_pool = ThreadPoolExecutor(len(connections))

    def exchange_values(self, values: Mapping[int, Any]) -> dict[int, Any]:
        # Both ends send first, so a thread sends whatever does not fit the socket's buffer.
        pending_sends = []
        for peer, value in values.items():
            connection, message = self._connections[peer], self._codec.encode_message((value,))
            self.bytes_sent += len(message)
            if remainder := connection.send_prefix(message):
                pending_sends.append(self._send_pool.submit(connection.send_message, remainder))
        start_time = perf_counter()
        messages = {peer: self._connections[peer].receive_message() for peer in values}
        for pending_send in pending_sends:
            pending_send.result()
        self.wait_time_s += perf_counter() - start_time
        return {peer: self._codec.decode_message(message)[0] for peer, message in messages.items()}
