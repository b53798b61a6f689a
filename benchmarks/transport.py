"""One process per mote: direct connections, compared with the same rounds over Ray calls."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import ray

from actors.job import Progress
from actors.rpc.client import RpcClient
from actors.rpc.server import RequestDispatcher, Service
from actors.runtime.remote_driver import RemoteOptions, run_job_remotely
from actors.simulation.mote_job import MoteJob
from benchmarks.measurement import Measurement, measure_duration_s, measure_medians
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.arrays import State

DIRECT_MOTE_ROUNDS = 50_000
RAY_CALL_MOTE_ROUNDS = 4000
WARM_UP_ROUNDS = 5

_RemoteDispatcher = ray.remote(num_cpus=0.001, enable_task_events=False)(RequestDispatcher)


class _RayConnection:
    """Sends each request as one asynchronous Ray call, in bytes, which Ray serialises fastest."""

    def __init__(self, service: Service) -> None:
        self.actor = _RemoteDispatcher.remote(service)

    def send_message(self, request: bytes) -> None:
        self._response = self.actor.handle_request.remote(request)

    def receive_message(self) -> bytes:
        return ray.get(self._response)


class _TimingStore:
    """A `JobStore` that records only the time of each progress report after the warm-up."""

    def __init__(self) -> None:
        self.times_by_round: dict[int, float] = {}

    def report_progress(self, progress: Progress) -> None:
        if progress.completed_count >= WARM_UP_ROUNDS:
            self.times_by_round[progress.completed_count] = time.perf_counter()

    def _do_nothing(self, *arguments: Any) -> None:
        pass

    def save_checkpoint(self, parts: Iterable[State]) -> None:
        deque(parts, maxlen=0)

    load_checkpoint = save_records = save_table = report_actors = record_recovery = _do_nothing


def _build_job(mote_count: int, mote_rounds: int) -> MoteJob:
    overrides = {
        "motes.count": mote_count,
        "motes.rounds": mote_rounds // mote_count,
        "motes.greedy_rounds": 2,
    }
    raw_scenario = RawScenario.load("field").apply_overrides(overrides)
    return ResolvedScenario.from_raw(raw_scenario).build_mote_job([0])


def measure_direct_rate(mote_count: int) -> float:
    """Return rounds per second of wall-clock time, including the pauses for checkpoints."""
    job, store = _build_job(mote_count, DIRECT_MOTE_ROUNDS), _TimingStore()
    job.warm_jit_cache()
    run_job_remotely(job, store, threading.Event(), RemoteOptions(worker_count=mote_count))
    times = store.times_by_round
    start_round, stop_round = min(times), max(times)
    return (stop_round - start_round) / (times[stop_round] - times[start_round])


def measure_ray_call_rate(mote_count: int) -> float:
    job = _build_job(mote_count, RAY_CALL_MOTE_ROUNDS)
    connections = [_RayConnection(job.build_worker()) for _ in range(mote_count)]
    simulation = job.build_coordinator(RpcClient(connections))
    for _ in range(WARM_UP_ROUNDS):
        simulation.step()
    round_count = job.motes.rounds - WARM_UP_ROUNDS
    duration_s = measure_duration_s(lambda: [simulation.step() for _ in range(round_count)])
    for connection in connections:
        ray.kill(connection.actor)
    return round_count / duration_s


def benchmark_transport() -> Iterator[Measurement]:
    for mote_count in (5, 25):
        direct_rate, ray_call_rate = measure_medians(
            partial(measure_direct_rate, mote_count), partial(measure_ray_call_rate, mote_count)
        )
        workload = f"one process per mote, {mote_count} motes"
        yield Measurement(workload, "rounds/s", direct_rate, "Ray calls", ray_call_rate)
