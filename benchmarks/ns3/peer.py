"""Build and run the ns-3 program."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.ns3.cases import Case

_SOURCE_FILE = Path(__file__).with_name("lr_wpan_peer.cc")
_LIBRARIES = ("ns3-core", "ns3-network", "ns3-spectrum", "ns3-lr-wpan")


@contextlib.contextmanager
def build_peer() -> Iterator[Path]:
    """Yield the path of the compiled program."""
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "lr_wpan_peer")
        library_flags = [f"-l{library}" for library in _LIBRARIES]
        subprocess.run(["g++", "-O2", _SOURCE_FILE, "-o", program, *library_flags], check=True)
        yield program


def run_peer(program: Path, case: Case, round_count: int) -> dict[str, Any]:
    """Return the counts `delivered`, `acknowledged` and `attempts`, and `cpu_s`."""
    links = case.list_links()
    sizes = len(case.destinations), len(links), round_count
    workload = case.backoff_s, case.payload_bytes, case.frames_per_round, case.retries
    rows = [(*sizes, *workload), case.destinations.tolist(), *links]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    return json.loads(subprocess.check_output([program], input=text, text=True))
