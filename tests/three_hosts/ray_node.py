"""Run one Ray node on a test host: ray_node.py HOST HEAD_ADDRESS CORE_COUNT TEMP_DIRECTORY."""

import signal
import sys
from pathlib import Path
from unittest import mock

from actors.runtime import cluster, ray_compat


def run_node(host, head_address, core_count, temp_directory):
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert len(routes) == 1, "the node must have no route except to the other test hosts"
    with cluster._configure_ray(loopback_only=False), ray_compat.disable_address_file():
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        is_head = int(core_count) == 0
        parameters = RayParams(
            node_ip_address=host,
            temp_dir=temp_directory,
            no_monitor=True,
            include_log_monitor=False,
            **cluster._build_node_options(int(core_count)),
        )
        if is_head:
            parameters.update(gcs_server_port=int(head_address.rpartition(":")[2]))
        else:
            parameters.update(gcs_address=head_address)
        # Ray would look up its address again, by the route to a public one.
        with mock.patch("ray._private.services.get_node_ip_address", return_value=host):
            node = Node(parameters, head=is_head)
        print(node.node_id, flush=True)
        signal.pause()


if __name__ == "__main__":
    run_node(*sys.argv[1:])
