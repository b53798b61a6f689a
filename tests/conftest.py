import contextlib
import os
import socket
import subprocess
import sys
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from actors.rpc.connection import Connection
from actors.rpc.mesh import MeshCommunicator
from actors.runtime import cluster, driver
from actors.runtime.job_runner import JobRunner
from motehelm.execution import options as execution_options
from netmodel.regions.region import Region

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


_RAY_FIXTURES = {"ray_running", "command"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests marked `ray` run serially in one xdist worker. The others are grouped by module."""
    items.sort(key=lambda item: item.get_closest_marker("run_last") is not None)
    for item in items:
        if _RAY_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.ray)
        group_name = "ray" if item.get_closest_marker("ray") else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group_name))


@pytest.fixture(scope="session")
def real_data():
    """The directory of third-party data files, which is outside the checkout: they have no licence."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip(f"the third-party data directory {directory} does not exist")
    return directory


@pytest.fixture(scope="session")
def ray_running():
    """One private Ray for the session. Each run uses it as it would use a caller's Ray."""
    with cluster.connect_cluster("local"):
        yield


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """A function that starts the installed command, without the `ray_running` environment."""
    processes = []

    def start_command(*arguments, **options):
        executable = Path(sys.executable).with_name("motehelm")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("RAY_")
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = subprocess.Popen([executable, *map(str, arguments)], env=environment, **options)
        processes.append(process)
        return process

    yield start_command
    for process in processes:
        process.terminate()
        process.communicate()


class ThreadedRegions:
    """A `RunnerGroup` with a thread for each region, in place of an actor."""

    def __init__(self, job, region_count):
        self.region_count, self.owners = region_count, job.partition_motes(region_count)
        self._connections = connections = [{} for _ in range(region_count)]
        with socket.create_server(("127.0.0.1", 0)) as server:
            for first, second in combinations(range(region_count), 2):
                connections[first][second] = Connection(
                    socket.create_connection(server.getsockname())
                )
                connections[second][first] = Connection(server.accept()[0])

        def build_runner(index):
            region = Region(self.owners, MeshCommunicator(index, connections[index]))
            return JobRunner(job.bind_region(region), None)

        self._runners = self._map_regions(build_runner, range(region_count))

    def call_runners(self, method_name, *arguments, regions=None):
        return self._map_regions(
            lambda index: getattr(self._runners[index], method_name)(*arguments),
            regions or range(self.region_count),
        )

    def _map_regions(self, function, regions):
        with ThreadPoolExecutor(self.region_count) as pool:
            futures = [pool.submit(function, index) for index in regions]
            finished, blocked = wait(futures, timeout=600, return_when=FIRST_EXCEPTION)
            if blocked:
                for connections in self._connections:
                    for connection in connections.values():
                        connection.close()
        for future in finished:
            future.result()
        return [future.result() for future in futures]


@pytest.fixture(scope="session")
def use_regions():
    """A context manager in which an `inline` mote job runs as `region_count` regions, without Ray."""

    @contextlib.contextmanager
    def patch_inline_jobs(region_count):
        def run_job(job, store, cancel_event):
            assert job.partition_obstacle is None
            runners = ThreadedRegions(job, region_count)
            driver.restore_checkpoint(runners, store)
            return driver.run_time_slices(runners, store)

        with pytest.MonkeyPatch.context() as patch:
            if region_count > 1:
                patch.setattr(execution_options, "run_job_inline", run_job)
            yield

    return patch_inline_jobs
