import importlib
import pickle
import sys
from types import ModuleType

import pytest

from actors.runtime import ray_compat
from actors.runtime.pickle_by_value import register_pickle_by_value

SOURCE = """
from typing import NewType
Metres = NewType("Metres", float)
type Pair = tuple[int, int]
class Rule:
    def describe(self, argument: UndefinedName = None):
        return Metres.__supertype__, Pair.__value__
"""


@pytest.fixture(params=["installed", "vendored"])
def cloudpickle(request):
    if request.param == "vendored":
        return ray_compat.import_vendored_cloudpickle()
    return importlib.import_module("cloudpickle.cloudpickle")


def test_private_names_exist(cloudpickle):
    assert callable(cloudpickle._function_getstate)
    assert callable(cloudpickle.Pickler.dispatch_table.update)


def test_class_with_type_hints_loads_without_its_module(cloudpickle, monkeypatch, tmp_path):
    module = ModuleType("custom_rule")
    module.__file__ = str(tmp_path / "custom_rule.py")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module.__name__, module)
        exec(compile(SOURCE, module.__file__, "exec"), vars(module))
        with register_pickle_by_value([module.Rule], cloudpickle):
            data = cloudpickle.dumps(module.Rule)
    assert pickle.loads(data)().describe() == (float, tuple[int, int])
