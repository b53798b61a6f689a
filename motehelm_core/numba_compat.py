"""Every private name of numba that the project uses. `pyproject.toml` bounds numba's version."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

from numba import config
from numba.core.caching import Cache, CacheImpl, UserWideCacheLocator
from numba.core.registry import cpu_target

NO_REFERENCE_COUNTING = {"_nrt": False}
"""The option of `njit` that compiles without numba's runtime, and so without allocation."""


def install_cache_locator(get_subdirectory: Callable[[str], str | None]) -> None:
    """Cache a source file's kernels in `get_subdirectory(file)` of numba's cache directory.

    A file for which that is None keeps numba's default behaviour. If the directory is read-only
    or full, kernels are compiled without caching.
    """

    class Locator(UserWideCacheLocator):
        def get_cache_path(self) -> str:
            root = config.CACHE_DIR or os.path.dirname(super().get_cache_path())
            return os.path.join(root, str(get_subdirectory(self._py_file)))

        def ensure_cache_path(self) -> None:
            # On an OSError numba would try the next locator, whose cache may be stale.
            with contextlib.suppress(OSError):
                super().ensure_cache_path()

        @classmethod
        def from_function(cls, py_func: Callable[..., Any], py_file: str) -> Any:
            return super().from_function(py_func, py_file) if get_subdirectory(py_file) else None

    default_guard = Cache._guard_against_spurious_io_errors

    def guard_cache_io(cache: Any) -> contextlib.AbstractContextManager[None]:
        if isinstance(cache._impl.locator, Locator):
            return contextlib.suppress(OSError)
        return default_guard(cache)

    CacheImpl._locator_classes.insert(0, Locator)
    Cache._guard_against_spurious_io_errors = guard_cache_io


def initialise_numba() -> None:
    """Do the initialisation that numba otherwise defers until it loads its first kernel."""
    cpu_target.target_context.refresh()
