"""Test hosts in Linux namespaces, on a bridge that has no link to this machine's network."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

HEAD_ADDRESS = "10.99.0.1:6379"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


class Namespace:
    """New network, PID and mount namespaces. Their processes end with `close`, or with pytest."""

    def __init__(self, environment):
        self._environment = environment
        self._processes = []
        # When `cat`, which has PID 1, reads the end of its input, the kernel kills all the others.
        arguments = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "cat"]
        self._unshare = subprocess.Popen(arguments, **PIPES)
        print("ready", file=self._unshare.stdin, flush=True)
        assert self._unshare.stdout.readline() == "ready\n"
        self.pid = psutil.Process(self._unshare.pid).children()[0].pid

    def start_process(self, *arguments, variables=None, stderr=subprocess.PIPE):
        prefix = ["nsenter", "--target", self.pid, "--net", "--pid", "--mount"]
        process = subprocess.Popen(
            list(map(str, [*prefix, "env", "--chdir", Path.cwd(), *arguments])),
            env=self._environment | (variables or {}),
            stderr=stderr,
            **PIPES,
        )
        self._processes.append(process)
        return process

    def run_shell(self, script):
        process = self.start_process("sh", "-ec", script)
        _, stderr = process.communicate()
        assert process.returncode == 0, stderr

    def close(self):
        if self._unshare.returncode is None:
            self._unshare.communicate()
        while self._processes:
            with self._processes.pop():  # closes the pipes and waits
                pass


class Host(Namespace):
    def __init__(self, index, switch, environment):
        super().__init__(environment)
        self.address = f"10.99.0.{index}"
        self._temp_directory = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp")
        self.has_worker_node = False
        # The PID is valid only outside the switch's PID namespace.
        in_switch = ["nsenter", "--target", str(switch.pid), "--net", "ip", "link"]
        peer = ["peer", "name", "eth0", "netns", str(self.pid)]
        subprocess.run([*in_switch, "add", f"port{index}", "type", "veth", *peer], check=True)
        switch.run_shell(f"ip link set port{index} master switch up")
        self.run_shell(
            f"ip address add {self.address}/24 dev eth0; ip link set eth0 up; ip link set lo up"
        )

    def start_ray_node(self, core_count):
        """The node with 0 cores is the head. The process prints a line when the node is up."""
        self.has_worker_node |= core_count > 0
        script = Path(__file__).with_name("ray_node.py")
        arguments = self.address, HEAD_ADDRESS, core_count, self._temp_directory.name
        return self.start_process(sys.executable, script, *arguments, stderr=None)

    def start_command(self, *arguments, **options):
        return self.start_process(Path(sys.executable).with_name("motehelm"), *arguments, **options)

    @contextlib.contextmanager
    def drop_packets(self, *matches):
        """Silently drop the packets on eth0, in both directions, that match an nftables expression."""
        script = "nft add table ip faults"
        for hook, interface in (("input", "iifname"), ("output", "oifname")):
            script += (
                f"; nft 'add chain ip faults {hook} {{ type filter hook {hook} priority 0; }}'"
            )
            for match in matches:
                script += f"; nft add rule ip faults {hook} {interface} eth0 {match} drop"
        self.run_shell(script)
        try:
            yield
        finally:
            self.run_shell("nft delete table ip faults")

    def power_off(self):
        self.run_shell("ip link set eth0 down")  # so that no peer receives a reset
        self.close()

    def close(self):
        super().close()
        self._temp_directory.cleanup()


@contextlib.contextmanager
def create_hosts(host_count):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    environment["RAY_worker_niceness"] = "0"  # or other load on this machine causes timeouts
    with contextlib.ExitStack() as stack:
        switch = stack.enter_context(contextlib.closing(Namespace(environment)))
        switch.run_shell("ip link add name switch up type bridge")
        yield [
            stack.enter_context(contextlib.closing(Host(index, switch, environment)))
            for index in range(1, host_count + 1)
        ]
