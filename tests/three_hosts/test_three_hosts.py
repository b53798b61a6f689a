"""The command on a Ray cluster of three hosts, with real network faults.

The tests share the cluster. The first ones need it to have only a head, and the last ones destroy it.
"""

import contextlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from namespace_hosts import HEAD_ADDRESS, create_hosts

import motehelm
from actors.runtime import source_digest

pytestmark = [pytest.mark.ray, pytest.mark.run_last]

PORTS = "20000-20100"
PORT_MATCHES = f"tcp dport {PORTS}", f"tcp sport {PORTS}"
HANG_TIMEOUT_S = (
    150  # Ray alone takes over 200 s to report a lost head, and never reports a cut link
)
# The run is slow until its fault is in place, so that the test does not depend on the machine's speed.
LEARNER_SOURCE = """
import os, time, motehelm
class Sharing(motehelm.Learner):
    def act(self, mote):
        if mote.round >= 50 and os.path.exists({throttle_path!r}):
            time.sleep(0.05)
        return int(sum(mote.heard.values()) + 3 * mote.random()) % mote.actions
    def talk(self, mote):
        mote.send(mote.reward + mote.action)
"""
SCENARIO = 'base = "room"\nmotes = {rounds = 200, learner = "learner.py:Sharing"}'
THROTTLE_FILE = Path("throttle")
OTHER_PYTHON_SCRIPT = """
import platform, ray._private.utils
from motehelm.cli.app import main
ray._private.utils.compute_version_info = lambda: (ray.__version__, f"{platform.python_version()}9")
main()
"""
REQUEST_SCRIPT = """
import json, sys
from ray._raylet import GcsClient
from ray._private.ray_constants import AUTOSCALER_RESOURCE_REQUEST_CHANNEL as KEY
requests = json.loads(GcsClient(address=sys.argv[1]).internal_kv_get(KEY, None))
print(sum(request["CPU"] for request in requests))
"""


@pytest.fixture(scope="module")
def hosts():
    """The first host runs the head node, which has no CPUs."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("network namespaces need Linux and root")
    if not all(map(shutil.which, ("ip", "nft", "unshare", "nsenter"))):
        assert "CI" not in os.environ, ".ci/run must install iproute2, nftables and util-linux"
        pytest.skip("needs iproute2, nftables and util-linux")
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]).returncode:
        pytest.skip("this container may not create namespaces")
    with create_hosts(3) as hosts:
        assert hosts[0].start_ray_node(0).stdout.readline()
        yield hosts


def start_worker_nodes(hosts):
    for process in [host.start_ray_node(1) for host in hosts if not host.has_worker_node]:
        assert process.stdout.readline()


@pytest.fixture
def cluster(hosts):
    start_worker_nodes(hosts)
    return hosts


@pytest.fixture(autouse=True)
def _write_scenario(_use_empty_working_directory):
    throttle_path = str(THROTTLE_FILE.absolute())
    Path("learner.py").write_text(LEARNER_SOURCE.format(throttle_path=throttle_path))
    Path("scenario.toml").write_text(SCENARIO)


@pytest.fixture
def expected_digest():
    return motehelm.run("scenario.toml", placement="inline").digest


def start_run(host, **options):
    THROTTLE_FILE.touch()
    return host.start_command(
        *("run", "scenario.toml"),
        *("--placement", "packed", "--workers", 3, "--out", "out", "--json"),
        *("--address", HEAD_ADDRESS, "--ports", PORTS),
        **options,
    )


def wait_for_checkpoint(process):
    """Return the (role, host) of each actor."""
    deadline = time.monotonic() + HANG_TIMEOUT_S
    while not any(Path("out/checkpoint").glob("*.npz")):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    actors = json.loads(Path("out/actors.json").read_text())
    return {(actor["role"], actor["address"]) for actor in actors}


def wait_for_exit(process, expected_status):
    """Return standard output, and standard error without the progress lines."""
    THROTTLE_FILE.unlink(missing_ok=True)
    stdout, stderr = process.communicate(timeout=HANG_TIMEOUT_S)
    assert process.returncode == expected_status, stderr
    return stdout, re.sub(r"(?m)^\[\d+:\d\d:\d\d\] .*\n", "", stderr)


def wait_for_resumable_error(process):
    """Return the last line of standard error."""
    _, stderr = wait_for_exit(process, 1)
    *warnings, error = stderr.splitlines()
    assert all("Continuing without" in warning for warning in warnings), stderr
    directory = Path("out").absolute()
    assert error.endswith(f"motehelm resume {directory} --address {HEAD_ADDRESS} --ports {PORTS}")
    assert not Path("out/actors.json").exists()
    return error


def count_requested_cores(host):
    process = host.start_process(sys.executable, "-c", REQUEST_SCRIPT, HEAD_ADDRESS)
    return int(wait_for_exit(process, 0)[0])


@contextlib.contextmanager
def block_ports(hosts):
    with contextlib.ExitStack() as stack:
        for host in hosts:
            stack.enter_context(host.drop_packets(*PORT_MATCHES))
        yield


def test_host_outside_the_cluster_is_rejected_with_both_fixes(hosts):
    (error,) = wait_for_exit(start_run(hosts[1]), 2)[1].splitlines()
    assert "this machine is not a node of the cluster" in error
    assert f"ray start --address {HEAD_ADDRESS} --num-cpus 0" in error
    assert "ray job submit" in error
    assert not Path("out").exists()


def test_wrong_token_is_rejected_in_one_line(hosts):
    process = start_run(hosts[0], variables={"RAY_AUTH_TOKEN": "0" * 64})
    (error,) = wait_for_exit(process, 2)[1].splitlines()
    assert "authentication token is missing or is not the cluster's" in error
    assert not Path("out").exists()


def test_other_python_patch_version_is_rejected_in_one_line(hosts):
    arguments = "run", "room", "--address", HEAD_ADDRESS, "--out", "out"
    process = hosts[0].start_process(sys.executable, "-c", OTHER_PYTHON_SCRIPT, *arguments)
    (error,) = wait_for_exit(process, 2)[1].splitlines()
    assert f"on Python {platform.python_version()}, but this command runs" in error
    assert f"on Python {platform.python_version()}9;" in error
    assert not Path("out").exists()


def test_sweep_requests_cores_and_uses_the_nodes_that_join(hosts):
    options = "--seeds=3", "--set=motes.rounds=20", "--address", HEAD_ADDRESS, "--json"
    process = hosts[0].start_command("sweep", "room", *options, "--out", "out")
    message = next(line for line in process.stderr if not line.startswith("["))
    assert "Requesting 3 from its autoscaler, and waiting" in message
    assert count_requested_cores(hosts[0]) == 3
    start_worker_nodes(hosts)
    actor_hosts = set()
    while process.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            actors = json.loads(Path("out/actors.json").read_text())
            actor_hosts |= {actor["address"] for actor in actors}
        time.sleep(0.02)
    summary = json.loads(wait_for_exit(process, 0)[0])
    assert (summary["runs"], summary["failed"], summary["recoveries"]) == (3, [], 0)
    assert actor_hosts == {host.address for host in hosts}
    assert count_requested_cores(hosts[0]) == 0


def test_node_with_different_code_is_rejected(cluster):
    path = Path(source_digest.__file__)
    Path("edited.py").write_text(path.read_text() + "# edited\n")
    cluster[2].run_shell(f"mount --bind edited.py '{path}'")  # visible on this host only
    try:
        error = wait_for_resumable_error(start_run(cluster[0]))
    finally:
        cluster[2].run_shell(f"umount --lazy '{path}'")
    assert f"cannot start an actor on {cluster[2].address} " in error
    assert "source digest" in error


def test_ports_blocked_from_the_start_give_an_error(cluster):
    with block_ports(cluster):
        error = wait_for_resumable_error(start_run(cluster[0]))
    assert error.count("10.99.0.") == 3  # both ends, and the head in the resume command
    assert "cannot connect to" in error
    assert "port 200" in error
    assert "firewall" in error


def test_ports_blocked_during_a_run_give_an_error(cluster):
    wait_for_checkpoint(process := start_run(cluster[0]))
    with block_ports(cluster):
        error = wait_for_resumable_error(process)
    assert error.count("10.99.0.") == 3
    assert "firewall" in error


def test_run_avoids_a_blocked_link(cluster, expected_digest):
    actors = wait_for_checkpoint(process := start_run(cluster[0]))
    assert actors == {("network", host.address) for host in cluster}
    _, second, third = cluster
    with second.drop_packets(f"ip saddr {third.address}", f"ip daddr {third.address}"):
        stdout, stderr = wait_for_exit(process, 0)
    summary = json.loads(stdout)
    assert (summary["digest"], summary["motes"]["regions"]) == (expected_digest, 3)
    assert summary["recoveries"] >= 1
    assert second.address in stderr
    assert third.address in stderr
    assert not {second.address, third.address} <= {actor["address"] for actor in summary["actors"]}


def test_run_recovers_from_a_partitioned_host(cluster, expected_digest):
    actors = wait_for_checkpoint(process := start_run(cluster[0]))
    assert ("network", cluster[2].address) in actors
    with cluster[2].drop_packets("ip protocol tcp"):
        summary = json.loads(wait_for_exit(process, 0)[0])
    assert summary["digest"] == expected_digest
    assert summary["recoveries"] >= 1
    assert cluster[2].address not in {actor["address"] for actor in summary["actors"]}


def test_lost_head_gives_the_resume_command(cluster, expected_digest):
    wait_for_checkpoint(process := start_run(cluster[1]))
    cluster[0].power_off()
    assert f"the head node {HEAD_ADDRESS} stopped responding" in wait_for_resumable_error(process)
    resumed_run = motehelm.resume("out", code=["learner.py:Sharing"], placement="inline")
    assert resumed_run.digest == expected_digest
