import pytest

from actors.runtime.resources import Capacity, get_local_capacity


def read_capacity(root, membership, cgroup_files):
    for name, content in {"proc/self/cgroup": membership, **cgroup_files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return get_local_capacity(root)


def test_lowest_limit_of_the_enclosing_cgroups_applies(tmp_path):
    files = {
        "sys/fs/cgroup/job/memory.max": "1000000\n",
        "sys/fs/cgroup/job/cpu.max": "100000 100000\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
    }
    assert read_capacity(tmp_path, "0::/job/step\n", files) == Capacity(1, 1_000_000)


@pytest.mark.parametrize("controllers", ["cpu,cpuacct", "cpuacct,cpu"])
def test_cgroup_v1_limits_apply(tmp_path, controllers):
    files = {
        "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "2000000\n",
        "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "50000\n",
        "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
    }
    membership = f"4:memory:/job\n3:{controllers}:/job\n"
    assert read_capacity(tmp_path, membership, files) == Capacity(1, 2_000_000)
