"""Identify the installed code. Nodes with different code would compute a wrong result together."""

import functools
import hashlib
from pathlib import Path

_PACKAGES = ("motehelm_core", "netmodel", "controller", "actors", "motehelm")
_INSTALLATION_DIRECTORY = Path(__file__).parents[2]


@functools.cache
def compute_source_digest(root: Path = _INSTALLATION_DIRECTORY) -> str:
    """Hash the packages' code and data tables. A version number is equal across many commits."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("[!.]*")):
            if path.suffix in (".py", ".toml"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
