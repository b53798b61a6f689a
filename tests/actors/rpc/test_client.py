import numpy as np


class RecordingService:
    def __init__(self):
        self.arrays = []

    def store_array(self, values):
        self.arrays.append(values)

    def sum_arrays(self):
        return sum(values.sum() for values in self.arrays)


def test_queued_calls_run_once_and_before_the_next_call(build_local_client):
    services = [RecordingService(), RecordingService()]
    client = build_local_client(services)
    client.enqueue_calls([("store_array", np.array([1, 2])), ("store_array", np.array([10]))])
    assert [service.arrays for service in services] == [[], []]
    for _ in range(2):
        assert client.call_workers([("sum_arrays",)] * 2) == [3, 10]


def test_call_can_address_only_the_first_workers(build_local_client):
    services = [RecordingService(), RecordingService()]
    assert build_local_client(services).call_workers([("store_array", np.array([1]))]) == [None]
    assert [len(service.arrays) for service in services] == [1, 0]


def test_later_requests_do_not_overwrite_array_arguments(build_local_client):
    service = RecordingService()
    client = build_local_client([service])
    for value in range(3):
        client.call_workers([("store_array", np.array([value]))])
    assert np.concatenate(service.arrays).tolist() == [0, 1, 2]
