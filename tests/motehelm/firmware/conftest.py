import ctypes
import subprocess
from itertools import count

import pytest

from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario

STRICT_FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
_library_indices = count()


@pytest.fixture(scope="session")
def strict_flags():
    return STRICT_FLAGS


@pytest.fixture
def compile_library(tmp_path):
    """A function that links a header and some C code, without the C library, and loads them."""

    def compile_source(header_path, source):
        path = tmp_path / f"policy{next(_library_indices)}.so"
        arguments = ["-include", header_path, "-shared", "-fPIC", "-nostdlib", "-o", path]
        arguments += ["-fno-stack-protector", "-Wl,--no-undefined", "-x", "c", "-"]
        subprocess.run(["cc", *STRICT_FLAGS, *arguments], input=source, text=True, check=True)
        return ctypes.CDLL(str(path))

    return compile_source


@pytest.fixture(scope="session")
def build_simulation():
    def build_mote_simulation(scenario, overrides):
        raw_scenario = RawScenario.load(scenario).apply_overrides(overrides)
        return ResolvedScenario.from_raw(raw_scenario).build_mote_job([0]).build_simulation()

    return build_mote_simulation
