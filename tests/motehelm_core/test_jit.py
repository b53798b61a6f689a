import subprocess
import sys
from pathlib import Path

from numba.core.caching import Cache, CacheImpl

from motehelm_core import numba_compat
from motehelm_core.jit_cache import hash_sources
from motehelm_core.packages import PACKAGE_NAMES, PACKAGE_ROOT


def test_cache_key_depends_on_transitive_imports_only(tmp_path):
    sources = {
        "top": "from netmodel import (\n    middle,\n)\n",
        "middle": "from motehelm_core.bottom import f\n",
        "bottom": "f = 1\n",
        "unrelated": "g = 1\n",
    }

    def compute_key(**changes):
        for name, text in (sources | changes).items():
            directory = tmp_path / ("motehelm_core" if name == "bottom" else "netmodel")
            directory.mkdir(exist_ok=True)
            (directory / f"{name}.py").write_text(text)
        return hash_sources(tmp_path / "netmodel/top.py", tmp_path)

    assert compute_key() == compute_key(unrelated="g = 2\n") != compute_key(bottom="f = 2\n")


def test_kernel_uses_the_keyed_cache_when_its_module_is_imported_first():
    program = "from motehelm_core.rng import derive_key; print(derive_key.stats.cache_path)"
    cache_path = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    source_hash = hash_sources(PACKAGE_ROOT / "motehelm_core/rng.py", PACKAGE_ROOT)
    assert Path(cache_path).parts[-2:] == ("motehelm", f"rng-{source_hash}")


def test_no_module_bypasses_the_shared_decorators():
    paths = (path for name in PACKAGE_NAMES for path in (PACKAGE_ROOT / name).rglob("*.py"))
    assert [path.name for path in paths if "cache=True" in path.read_text()] == ["jit.py"]


def test_private_numba_names_exist():
    from numba.core.cpu import CPUTargetOptions

    numba_compat.initialise_numba()
    assert isinstance(CacheImpl._locator_classes, list)
    assert callable(Cache._guard_against_spurious_io_errors)
    assert all(hasattr(CPUTargetOptions, name) for name in numba_compat.NO_REFERENCE_COUNTING)
