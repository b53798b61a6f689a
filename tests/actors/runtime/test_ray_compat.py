"""The private names exist in the installed Ray. These tests import Ray but do not start it."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

from actors.runtime import ray_compat

REPOSITORY_ROOT = Path(__file__).parents[3]
SOURCE_DIRECTORIES = ("motehelm_core", "netmodel", "controller", "actors", "motehelm", "benchmarks")


def find_modules_matching(pattern):
    return [
        path.relative_to(REPOSITORY_ROOT).as_posix()
        for directory in SOURCE_DIRECTORIES
        for path in (REPOSITORY_ROOT / directory).rglob("*.py")
        if re.search(pattern, path.read_text())
    ]


@pytest.mark.parametrize("name", ray_compat.PRIVATE_NAMES)
def test_private_name_exists(name):
    assert pkgutil.resolve_name(name) is not None


def test_ray_init_reads_the_temp_directory_keyword():
    source = inspect.getsource(ray_compat.import_ray().init)
    assert f'"{ray_compat.TEMP_DIRECTORY_KEYWORD}"' in source


@pytest.mark.parametrize("name", [*ray_compat.SUBSCRIBER_ATTRIBUTES, "threads_stopped"])
def test_ray_disconnect_uses_the_worker_attribute(name):
    assert f"worker.{name}." in inspect.getsource(
        pkgutil.resolve_name("ray._private.worker.disconnect")
    )


def test_soft_affinity_spills_to_other_nodes():
    node_id = ray_compat.import_ray().NodeID.from_random().hex()
    strategy = ray_compat.build_soft_affinity(node_id)
    assert (strategy.node_id, strategy.soft, strategy._spill_on_unavailable) == (
        node_id,
        True,
        True,
    )


def test_only_ray_compat_uses_private_ray_modules():
    assert find_modules_matching(r"\bray\._") == ["actors/runtime/ray_compat.py"]


def test_only_the_cluster_module_starts_ray():
    assert find_modules_matching(r"\bray\.init\(|cluster_utils") == ["actors/runtime/cluster.py"]
