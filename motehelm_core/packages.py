"""The project's top-level packages, and where they are installed."""

from pathlib import Path

PACKAGE_NAMES = ("motehelm", "actors", "netmodel", "controller", "motehelm_core")
PACKAGE_ROOT = Path(__file__).parents[1]
