"""Importing the package."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("package", ["actors", "controller", "netmodel"])
def test_import_names_the_file_that_shadows_a_package(package):
    Path(f"{package}.py").touch()
    Path("script.py").write_text("import motehelm")
    stderr = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stderr
    assert f"{package}.py shadows motehelm's package `{package}`" in stderr
