"""The RPC server in each worker. A request is a batch of calls; the response is the last result."""

import contextlib
import os
from typing import Any

from actors.rpc.codec import EncodedMessage, MessageCodec
from actors.rpc.connection import Connection, ConnectionLostError

type Call = tuple[Any, ...]  # a method name, then its arguments
type Service = object  # the object whose methods are called


class RequestDispatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._codec = MessageCodec()

    def handle_request(self, request: EncodedMessage) -> bytes:
        for call in self._codec.decode_message(request):
            result = getattr(self._service, call[0])(*call[1:])
        return self._codec.encode_message(result)


def serve_requests(connection: Connection, service: Service) -> None:
    """Handle requests until `connection` closes."""
    # Under Linux's default policy, a woken worker preempts the coordinator before that has sent
    # the other workers' requests.
    with contextlib.suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    dispatcher = RequestDispatcher(service)
    with contextlib.suppress(ConnectionLostError):
        while True:
            connection.send_message(dispatcher.handle_request(connection.receive_message()))
