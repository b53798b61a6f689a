"""The command joins a three-node Ray cluster on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import motehelm

pytestmark = [pytest.mark.ray, pytest.mark.run_last]

# A separate process hosts the cluster, so that it is independent of the `ray_running` fixture.
# It kills each node whose id it reads from standard input.
CLUSTER_SCRIPT = """
import sys
from actors.runtime.cluster import start_local_cluster
with start_local_cluster(3) as cluster:
    nodes = {node.node_id: node for node in cluster.worker_nodes}
    print(cluster.address, *nodes, flush=True)
    for line in sys.stdin:
        cluster.kill_node(nodes[line.strip()])
"""
REPLACEMENT_SCRIPT = """
import contextlib, signal, sys, threading
from actors.runtime.cluster import connect_cluster
with connect_cluster(sys.argv[1]):
    import ray
    from actors.runtime.actor_group import ActorGroup
    from actors.runtime.errors import ActorLostError

    def create_group():
        roles = ["network", "mote", "mote", "mote"]
        return ActorGroup(roles, threading.Event(), lambda actors: None)

    def print_mote_node_count(label):
        group.ensure_actors_ready()
        actors = group.describe_actors()
        print(label, len({actor["node"] for actor in actors if actor["role"] == "mote"}))

    with create_group() as group:
        print_mote_node_count("started")
        for _ in range(2):
            group.actors[1].terminate_actor()
            print_mote_node_count("killed")
        with contextlib.suppress(ActorLostError):
            group.send_signal(1, signal.SIGSTOP)
        print_mote_node_count("stopped")
        group.actors[1].terminate_actor()
        print_mote_node_count("excluded")
    ray.get(ray.util.placement_group([{"CPU": 1}]).ready(), timeout=60)
    with create_group() as group:
        print_mote_node_count("reserved")
"""
LEARNER_SOURCE = """
import motehelm
class RandomLearner(motehelm.Learner):
    def act(self, mote):
        return int(3 * mote.random())
"""


class ClusterProcess(NamedTuple):
    process: subprocess.Popen
    address: str
    worker_node_ids: list[str]


def start_script(source, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", source, *arguments], env=environment, **pipes)


@pytest.fixture(scope="module")
def cluster():
    process = start_script(CLUSTER_SCRIPT)
    address, *worker_node_ids = process.stdout.readline().split()
    yield ClusterProcess(process, address, worker_node_ids)
    process.communicate()


def wait_for_summary(process):
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return json.loads(stdout)


def count_nodes(summary, role):
    return len({actor["node"] for actor in summary["actors"] if actor["role"] == role})


def test_concurrent_runs_each_use_every_node(cluster, command):
    Path("positions.txt").write_text("a 0 0\nb 3 1\nc 6 0\nd 9 2\n")
    Path("learner.py").write_text(LEARNER_SOURCE)
    Path("custom.toml").write_text(
        '[motes]\nrounds = 200\npositions = "positions.txt"\nlearner = "learner.py:RandomLearner"'
    )
    Path("stages.toml").write_text(
        'base = "demo"\nmotes.rounds = 200\ncontrol = {episodes = 20, eval_episodes = 9}'
    )
    options = ["--json", "--address", cluster.address]
    processes = [
        command("run", "custom.toml", "--placement", "process", *options),
        command(
            "run",
            "stages.toml",
            "--workers",
            3,
            "--placement",
            "packed",
            "--ports",
            "29100-29199",
            *options,
        ),
    ]
    custom_summary, stages_summary = map(wait_for_summary, processes)
    assert count_nodes(custom_summary, "mote") == 3
    assert count_nodes(stages_summary, "network") == count_nodes(stages_summary, "simulator") == 3
    assert custom_summary["digest"] == motehelm.run("custom.toml", placement="inline").digest
    assert stages_summary["digest"] == motehelm.run("stages.toml", placement="inline").digest


def test_replacement_actor_uses_the_same_node_unless_it_is_excluded_or_reserved(cluster):
    stdout, _ = start_script(REPLACEMENT_SCRIPT, cluster.address).communicate()
    assert stdout.splitlines() == [
        "started 3",
        "killed 3",
        "killed 3",
        "stopped 2",
        "excluded 2",
        "reserved 2",
    ]


def test_run_recovers_from_node_failure(cluster, command):
    Path("field.toml").write_text('base = "field"\nmotes = {count = 300, rounds = 6000}')
    process = command(
        "run", "field.toml", "--workers", 3, "--json", "--address", cluster.address, "--out", "out"
    )
    while not Path("out/checkpoint/motes.npz").exists() and process.poll() is None:
        time.sleep(0.02)
    killed_node_id = cluster.worker_node_ids[0]
    print(killed_node_id, file=cluster.process.stdin, flush=True)
    summary = wait_for_summary(process)
    assert summary["recoveries"] >= 1
    assert killed_node_id not in {actor["node"] for actor in summary["actors"]}
    assert summary["digest"] == motehelm.run("field.toml", placement="inline").digest


def test_address_with_a_closed_port_is_rejected(command):
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{sock.getsockname()[1]}"
        process = command("run", "room", "--address", address, "--out", "out")
        _, stderr = process.communicate()
    assert process.returncode == 2
    assert f"--address {address}: no Ray cluster responds" in stderr
    assert not Path("out").exists()
