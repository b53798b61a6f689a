"""Interrupts, cleanup, read-only directories and addresses. Only the test marked `ray` starts it."""

import builtins
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from actors.runtime import cluster
from motehelm_core.errors import InputError
from motehelm_core.interrupts import handle_interrupts


@pytest.fixture(autouse=True)
def _install_default_handlers():
    signal_numbers = (signal.SIGINT, signal.SIGTERM)
    handlers = {
        signal_number: signal.signal(signal_number, signal.default_int_handler)
        for signal_number in signal_numbers
    }
    yield
    for signal_number, handler in handlers.items():
        signal.signal(signal_number, handler)


def start_idle_process(directory):
    return subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=directory)


def test_cleanup_kills_only_processes_with_this_runs_marker():
    with cluster._create_session_directory() as directory:
        with cluster._mark_new_processes(directory):
            marked = start_idle_process(".")
        with cluster._mark_new_processes("another run"):
            other_run = start_idle_process(directory)
        unmarked = start_idle_process(directory)
    for process in (marked, other_run, unmarked):
        process.communicate()
    assert (marked.returncode, other_run.returncode, unmarked.returncode) == (-signal.SIGKILL, 0, 0)


def test_interrupt_during_ray_import_restores_the_environment(monkeypatch):
    import_module, environment = builtins.__import__, dict(os.environ)

    def interrupt_import(name, *arguments, **options):
        if name == "ray":
            signal.raise_signal(signal.SIGINT)
        return import_module(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", interrupt_import)
    with pytest.raises(KeyboardInterrupt), cluster._configure_ray(loopback_only=True):
        pytest.fail("the interrupt was lost")
    assert all(os.environ.get(name) == environment.get(name) for name in cluster._BASE_ENVIRONMENT)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_during_cleanup_leaves_no_directory(signal_number, monkeypatch):
    monkeypatch.setattr(
        cluster, "_kill_marked_processes", lambda _: signal.raise_signal(signal_number)
    )
    with pytest.raises(KeyboardInterrupt), cluster._create_session_directory() as directory:
        Path(directory, "session").touch()
    assert not Path(directory).exists()


def test_second_interrupt_does_not_abort_a_commands_cleanup():
    def interrupt_twice():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            signal.raise_signal(signal.SIGINT)
            Path("cleaned").touch()

    with pytest.raises(KeyboardInterrupt), handle_interrupts():
        interrupt_twice()
    assert Path("cleaned").exists()


@pytest.fixture
def unwritable_environment():
    """No directory can be created below a regular file, even by root."""
    Path("file").touch()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    return inherited | dict.fromkeys(names, str(Path("file").absolute()))


def run_python(source, environment):
    arguments = [sys.executable, "-c", source]
    process = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_kernel_runs_without_a_writable_cache(unwritable_environment):
    source = """
import actors, numpy
from motehelm_core.rng import derive_key
print(derive_key(numpy.uint64(1), numpy.uint64(2)), derive_key.stats.cache_path)
"""
    value, cache_path = run_python(source, unwritable_environment).split()
    assert int(value) > 0
    assert cache_path.startswith(unwritable_environment["HOME"])


@pytest.mark.ray
def test_private_ray_starts_without_a_writable_home_and_marks_its_processes(unwritable_environment):
    source = """
import json, psutil
from actors.runtime import cluster
with cluster.connect_cluster("local"):
    import ray
    ray.get(ray.remote(lambda: None).remote())
    children = [p for p in psutil.Process().children(recursive=True) if p.status() != "zombie"]
    print(json.dumps([p.environ().get(cluster._MARKER_VARIABLE) for p in children]))
"""
    (directory,) = set(json.loads(run_python(source, unwritable_environment)))
    assert Path(directory).name.startswith("motehelm-")
    assert not Path(directory).exists()


@pytest.fixture
def _without_running_ray(monkeypatch):
    monkeypatch.setattr(cluster, "_is_ray_initialised", lambda: False)


@pytest.mark.usefixtures("_without_running_ray")
@pytest.mark.parametrize("value", ["", "local", "http://127.0.0.1:8265", "https://127.0.0.1"])
def test_ray_address_that_names_no_head_node_selects_a_private_ray(value, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", value)
    assert cluster.starts_private_cluster(None)
    assert not cluster.starts_private_cluster("127.0.0.1:6379")


@pytest.mark.usefixtures("_without_running_ray")
def test_invalid_ray_address_error_names_the_variable_and_the_override(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:10001")
    expected = r"^RAY_ADDRESS=ray://127.0.0.1:10001 \(--address local overrides it\): .*HOST:PORT"
    with pytest.raises(InputError, match=expected), cluster.connect_cluster():
        pytest.fail("the address was accepted")
    assert cluster.starts_private_cluster("local")
