"""Capacity and waiting, with Ray's node table replaced."""

import os
import threading
from unittest.mock import Mock, call

import pytest

from actors.runtime import autoscaling, ray_compat, task_pool
from actors.runtime.actor_group import ActorGroup
from actors.runtime.node_assignment import get_cluster_capacity
from actors.runtime.resources import Capacity


def build_node(node_id, is_alive=True, **resources):
    return {
        "NodeID": node_id,
        "NodeManagerAddress": node_id,
        "Alive": is_alive,
        "Resources": resources,
    }


HEAD = build_node("head", memory=1000)


@pytest.fixture
def list_nodes(monkeypatch):
    monkeypatch.setattr(ray_compat.import_ray(), "nodes", mock := Mock())
    return mock


@pytest.fixture
def request_cores(monkeypatch):
    monkeypatch.setattr(autoscaling, "_request_cores", mock := Mock())
    monkeypatch.setattr(autoscaling, "_POLL_INTERVAL_S", 0.001)
    monkeypatch.setattr(autoscaling, "JOIN_TIMEOUT_S", 0.005)
    return mock


def test_capacity_counts_only_nodes_that_can_hold_actors(list_nodes):
    list_nodes.return_value = [
        HEAD,
        build_node("worker", CPU=4, memory=20, object_store_memory=3),
        build_node("dead", is_alive=False, CPU=8, memory=400),
    ]
    assert get_cluster_capacity() == Capacity(4, 23, 1)


def test_wait_outlasts_the_join_timeout_only_for_the_first_node(list_nodes, request_cores, caplog):
    nodes = [HEAD, build_node("first", CPU=2), build_node("second", CPU=2)]
    list_nodes.side_effect = [nodes[:1]] * 20 + [nodes[:2]] * 3 + [nodes] * 20
    with autoscaling.provision_cores(8):
        assert get_cluster_capacity().core_count == 4
        assert request_cores.mock_calls == [call(8)]
    assert request_cores.mock_calls == [call(8), call(0)]
    assert "waiting for nodes" in caplog.text


def test_interrupted_wait_withdraws_the_request(list_nodes, request_cores):
    list_nodes.side_effect = [[HEAD], KeyboardInterrupt]
    with pytest.raises(KeyboardInterrupt), autoscaling.provision_cores(8):
        pytest.fail("the wait ended without a node")
    assert request_cores.mock_calls == [call(8), call(0)]


def test_cluster_with_cpus_gets_no_request(list_nodes, request_cores):
    list_nodes.return_value = [build_node("worker", CPU=1)]
    with autoscaling.provision_cores(8):
        request_cores.assert_not_called()


def test_task_pool_grows_with_the_capacity(ray_running, monkeypatch):
    monkeypatch.setattr(task_pool, "CAPACITY_CHECK_INTERVAL_S", 0)
    count_workers = Mock(side_effect=[1, *[2] * 10])
    with ActorGroup(["simulator"], threading.Event(), Mock()) as group:
        results = dict(
            task_pool.run_tasks(group, lambda _: os.getpid(), range(6), Mock(), count_workers)
        )
        assert set(results.values()) == {actor["pid"] for actor in group.describe_actors()}
    assert (len(results), len(set(results.values()))) == (6, 2)
