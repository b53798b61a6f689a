import pytest

from actors.rpc.client import RpcClient
from actors.rpc.server import RequestDispatcher


class InProcessConnection:
    def __init__(self, service):
        self._dispatcher = RequestDispatcher(service)

    def send_message(self, request):
        self._response = self._dispatcher.handle_request(request)

    def receive_message(self):
        return self._response


@pytest.fixture(scope="session")
def build_local_client():
    """A function that builds an RpcClient for services in this process. Messages are encoded."""
    return lambda services: RpcClient([InProcessConnection(service) for service in services])
