"""`resume` with custom classes: matching by name, and detection of changed code."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

import motehelm

SHORT_RUN = {"motes.rounds": 12, "motes.greedy_rounds": 2}
LEARNER_SOURCE = """
import motehelm
from constants import ACTION

def select_action(offset=0):
    return ACTION + offset

class Rule(motehelm.Learner):
    def act(self, mote):
        return select_action()
    def unused(self):
        import package.lazy
"""
CONSTANT_LEARNER_SOURCE = """
import motehelm

class Rule(motehelm.Learner):
    def act(self, mote):
        return {}
"""


def resume_inline(directory="out", **options):
    return motehelm.resume(directory, placement="inline", **options)


@pytest.fixture
def source_directory(tmp_path, monkeypatch):
    directory = tmp_path / "source"
    (directory / "package").mkdir(parents=True)
    (directory / "package/lazy.py").write_text("from . import sibling\n")
    (directory / "package/sibling.py").write_text("")
    (directory / "constants.py").write_text("ACTION = 1\n")
    (directory / "rule.py").write_text(LEARNER_SOURCE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield directory
    for name in ("rule", "constants"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize("file", ["rule.py", "constants.py", "package/sibling.py"])
def test_changed_source_file_requires_opt_in(
    source_directory, file, is_imported, create_interrupted_run, monkeypatch
):
    learner = f"{source_directory}/rule.py:Rule"
    if is_imported:
        monkeypatch.syspath_prepend(source_directory)
        learner = importlib.import_module("rule").Rule
    create_interrupted_run(learner=learner)
    path = source_directory / file
    path.write_text(path.read_text() + "EDITED = True\n")
    with pytest.raises(motehelm.InputError, match=f"^{path} changed.*--allow-code-change"):
        resume_inline(code=[learner])
    resume_inline(code=[learner], allow_code_change=True)
    assert motehelm.load("out")["changed_code"] == [str(path)]


def test_moved_code_is_not_a_change(source_directory, create_interrupted_run):
    create_interrupted_run(learner=f"{source_directory}/rule.py:Rule")
    shutil.move(source_directory, "moved")
    assert "changed_code" not in resume_inline(code=["moved/rule.py:Rule"])


def test_sweep_rejects_changed_code_only_once_a_run_has_finished(source_directory):
    learner = f"{source_directory}/rule.py:Rule"
    settings = SHORT_RUN | {"motes.learner": learner}
    motehelm.sweep("room", set=settings, seeds=1, placement="inline", out="out")
    Path("out/summary.json").unlink()
    (source_directory / "constants.py").write_text("ACTION = 2\n")
    with pytest.raises(motehelm.InputError, match=r"constants\.py changed"):
        resume_inline(code=[learner])
    Path("out/checkpoint/runs.jsonl").unlink()
    assert "changed_code" not in resume_inline(code=[learner])


@pytest.mark.parametrize(
    ("old", "new"), [("= 1", "= 2"), ("offset=0", "offset=1"), ("ACTION +", "ACTION *")]
)
def test_notebook_class_is_compared_by_definition(old, new, create_interrupted_run):
    def define_class(source):
        namespace = {"__name__": "notebook"}
        exec(source, namespace)
        return namespace["Rule"]

    source = LEARNER_SOURCE.replace("from constants import ACTION", "ACTION = 1")
    create_interrupted_run(learner=define_class(source))
    with pytest.raises(motehelm.InputError, match="class Rule changed"):
        resume_inline(code=[define_class(source.replace(old, new))])
    Path("saved.py").write_text(f"# The same class, in a file.\n{source}")
    assert "changed_code" not in resume_inline(code=["saved.py:Rule"])


def test_resume_distinguishes_two_classes_with_the_same_name():
    names = [f"v{action}.py:Rule" for action in (0, 2)]
    for action in (0, 2):
        Path(f"v{action}.py").write_text(CONSTANT_LEARNER_SOURCE.format(action))
    study = motehelm.sweep(
        "room", set=SHORT_RUN, seeds=2, placement="inline", vary={"motes.learner": names}
    )
    for file_name in ("summary.json", "checkpoint/runs.jsonl"):
        (study.folder / file_name).unlink()
    with pytest.raises(motehelm.InputError, match=r"v2\.py:Rule is a custom class"):
        motehelm.resume(study.folder, code=names[:1], placement="inline")
    assert (
        motehelm.resume(study.folder, code=names, placement="inline")["digest"] == study["digest"]
    )
