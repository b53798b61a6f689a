"""Cache keys for compiled kernels.

numba detects a change to the file that defines a kernel, but not to a file whose kernels it
calls. So each module's cache directory is named by a hash of its source and of every project
module that it imports.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from motehelm_core.packages import PACKAGE_NAMES, PACKAGE_ROOT

_IMPORT = re.compile(rf"^from ((?:{'|'.join(PACKAGE_NAMES)})[\w.]*) import (\([^)]*\)|.*)", re.M)


def hash_sources(module_path: Path, root: Path) -> str:
    """Hash a module and every module under `root` that it imports, transitively."""
    sources: dict[Path, str] = {}
    pending = [module_path]
    while pending:
        path = pending.pop()
        if path in sources or not path.is_file():
            continue
        sources[path] = path.read_text(encoding="utf-8")
        for module_name, names in _IMPORT.findall(sources[path]):
            origin = root.joinpath(*module_name.split("."))
            pending.append(origin.with_suffix(".py"))
            pending.extend(origin / f"{name}.py" for name in re.findall(r"\w+", names))
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:16]


@cache
def get_cache_subdirectory(source_file: str) -> str | None:
    """The cache directory of a project module, relative to numba's; None for any other file."""
    path = Path(source_file)
    if not any(path.is_relative_to(PACKAGE_ROOT / name) for name in PACKAGE_NAMES):
        return None
    return f"motehelm/{path.stem}-{hash_sources(path, PACKAGE_ROOT)}"
