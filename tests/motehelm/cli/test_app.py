"""The command's imports, output and exit status."""

import subprocess
import sys
from pathlib import Path

HELP_SCRIPT = """
import atexit, sys
from motehelm.cli.app import main
atexit.register(lambda: print(sorted({"ray", "numba", "numpy"} & set(sys.modules))))
main()
"""


def test_help_imports_neither_ray_nor_numba():
    arguments = [sys.executable, "-c", HELP_SCRIPT, "--help"]
    stdout = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert "Run one scenario." in stdout
    assert stdout.splitlines()[-1] == "[]"


def test_run_prints_the_summary_and_the_floor_plan(command):
    stdout, _ = command("run", "room", "--placement", "inline").communicate()
    assert "6 a round when greedy (optimum 6" in stdout
    assert "████HI████████HI████" in stdout
    assert "████████()██████████" in stdout


def test_invalid_input_prints_one_message_and_exits_with_status_2(command):
    process = command("run", "room", "--set", "network.los=0.1")
    assert process.communicate() == (
        "",
        "error: network.los is not a setting; did you mean network.loss?\n",
    )
    assert process.returncode == 2
    assert not Path("runs").exists()
