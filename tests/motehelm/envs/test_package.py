import subprocess
import sys

import pytest

pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")


def run_python(code):
    return subprocess.run(
        [sys.executable, "-W", "error", "-c", code], capture_output=True, text=True
    )


def test_gymnasium_resolves_the_module_and_id():
    process = run_python(
        "import gymnasium; gymnasium.make('motehelm.envs:motehelm/Corridor-v0').reset()"
    )
    assert process.returncode == 0, process.stderr


def test_missing_extra_error_names_the_install_command():
    process = run_python("import sys; sys.modules['pettingzoo'] = None; import motehelm.envs")
    assert "pip install '.[ecosystem]'" in process.stderr
