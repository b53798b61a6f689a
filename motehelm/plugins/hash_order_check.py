"""Detect a result that depends on string hashes, which differ between processes.

The trial is repeated in a second process with another `PYTHONHASHSEED`. That process must import
the package again, so it starts only if a search of the user's source finds a set or a hash.
"""

import ast
import inspect
import io
import os
import pickle
import subprocess
import sys
import textwrap
from types import CodeType, FunctionType
from typing import Any

from cloudpickle import cloudpickle  # importing Ray's copy would import Ray

from actors.runtime.pickle_by_value import register_pickle_by_value
from motehelm.plugins.trial import TrialJob, run_trial
from motehelm_core.custom_classes import is_user_class, is_user_file
from motehelm_core.errors import InputError

_HASHING_NAMES = {"set", "frozenset", "hash", "keys"}  # `keys` views have set operators
_verified_code: set[frozenset[CodeType]] = set()  # what has passed in this process


class _DependencyCollector(cloudpickle.Pickler):
    """Finds the user's functions, and any set, among the objects that are pickled by value."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.functions: set[FunctionType] = set()
        self.has_set = False

    def persistent_id(self, value: Any) -> None:
        if isinstance(value, FunctionType) and is_user_file(value.__code__.co_filename):
            self.functions.add(value)
        elif isinstance(value, set | frozenset) and value:
            self.has_set = True


def depends_on_hash_order(job: TrialJob, classes: list[type], expected_digest: str) -> bool:
    """Whether a second process gives `job` a digest other than `expected_digest`."""
    dependencies = _DependencyCollector()
    try:
        with register_pickle_by_value(classes, cloudpickle):
            dependencies.dump([cls for cls in classes if any(map(is_user_class, cls.__mro__))])
            code = frozenset(function.__code__ for function in dependencies.functions)
            if code in _verified_code or not (
                dependencies.has_set or any(map(_may_use_hashes, dependencies.functions))
            ):
                return False
            pickled_job = cloudpickle.dumps(job)
    except TypeError, pickle.PicklingError:
        return False  # code that cannot be pickled never runs in another process
    if not _run_in_subprocess(pickled_job).endswith(expected_digest.encode()):
        return True
    _verified_code.add(code)
    return False


def _may_use_hashes(function: FunctionType) -> bool:
    """Also true if the source of `function` is unavailable."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
    except OSError, SyntaxError:
        return True
    return any(
        isinstance(node, ast.Set | ast.SetComp)
        or (isinstance(node, ast.Name) and node.id in _HASHING_NAMES)
        or (isinstance(node, ast.Attribute) and node.attr in _HASHING_NAMES)
        for node in ast.walk(tree)
    )


def _run_in_subprocess(pickled_job: bytes) -> bytes:
    """The standard output of the trial, which ends with its digest."""
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    process = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickled_job,
        capture_output=True,
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
    )
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"your class failed a short trial in a new process: {reason}")
    return process.stdout


if __name__ == "__main__":
    print(run_trial(pickle.load(sys.stdin.buffer)), end="")
