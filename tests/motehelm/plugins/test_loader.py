"""How custom classes are loaded, and how they reach actors and resumed runs."""

import importlib
import json
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

import motehelm
from actors.runtime import driver
from motehelm.storage.checkpoint_store import CheckpointStore

EXAMPLES = Path(__file__).parents[3] / "examples"
SHORT = {"motes.rounds": 60, "motes.greedy_rounds": 4}
LEARNER_SOURCE = """
import motehelm
import helper
from kit.sums import mean

class Rule(motehelm.Learner):
    def start(self, mote):
        self.q = [helper.INITIAL_VALUE] * mote.actions
    def act(self, mote):
        return mote.choose(self.q)
    def talk(self, mote):
        mote.send(mote.reward)
    def learn(self, mote):
        self.q[mote.action] += mean([mote.reward, *mote.heard.values()]) - self.q[mote.action]
        mote.log("first", helper.INITIAL_VALUE)
"""
TYPED_LEARNER_SOURCE = """
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NewType, TypedDict

import motehelm

if TYPE_CHECKING:
    from motehelm import Mote

type Tree = float | list[Tree]
type Row[T] = list[T]
Action = NewType("Action", int)

class Tally(TypedDict):
    values: Row[float]

@dataclass
class Rule(motehelm.Learner):
    spare: Tree = 0.0
    tallies: dict[int, Tally] = field(default_factory=dict)

    def row(self, mote: Mote, state: int) -> Row[float]:
        return self.tallies.setdefault(state, Tally(values=[0.0] * mote.actions))["values"]
    def act(self, mote: Mote) -> Action:
        return Action(ACTION)
    def learn(self, mote: Mote) -> None:
        self.row(mote, mote.previous_state)[mote.action] = mote.reward
"""


def write_learner(directory, name="rule.py", initial_value=0.0):
    (directory / "kit").mkdir(parents=True, exist_ok=True)
    (directory / "kit" / "sums.py").write_text("def mean(xs):\n    return sum(xs) / len(xs)\n")
    (directory / "helper.py").write_text(f"INITIAL_VALUE = {initial_value}\n")
    (directory / name).write_text(LEARNER_SOURCE)
    return f"{directory / name}:Rule"


def run_inline(learner, **options):
    return motehelm.run("room", learner=learner, set=SHORT, placement="inline", **options)


def get_first_logged_value(result):
    return result.table("logs")["value"][0].as_py()


def test_directories_may_have_sibling_modules_of_the_same_name(tmp_path):
    learners = [
        write_learner(tmp_path / name, initial_value=initial_value)
        for name, initial_value in (("a", 1), ("b", 2))
    ]
    assert [get_first_logged_value(run_inline(learner)) for learner in learners] == [1, 2]


def test_edited_sibling_module_is_reloaded(tmp_path):
    assert get_first_logged_value(run_inline(write_learner(tmp_path, initial_value=1))) == 1
    assert get_first_logged_value(run_inline(write_learner(tmp_path, initial_value=2.5))) == 2.5


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("class Rule: ...", "other.py:Rule", "there is no Python file"),
        ("class Rule: ...", "custom.py:Rul", "has no class Rul; .* Rule"),
        ("class Rule: ...", "custom.py", "name the class too"),
        (
            "x = 1\nimport absent",
            "custom.py:Rule",
            r"No module named 'absent' \(.*custom.py, line 2",
        ),
        ("def (", "custom.py:Rule", "SyntaxError.*line 1"),
        ("raise SystemExit(0)", "custom.py:Rule", "cannot be imported: SystemExit"),
    ],
)
def test_file_that_yields_no_class_is_reported(source, name, message):
    Path("custom.py").write_text(source)
    with pytest.raises(motehelm.InputError, match=message):
        run_inline(name)


def test_hash_order_check_handles_type_hints():
    learner = TYPED_LEARNER_SOURCE.replace("ACTION", "hash(str(mote.round)) % mote.actions")
    Path("typed.py").write_text(learner)
    with pytest.raises(motehelm.InputError, match="hash"):
        run_inline("typed.py:Rule")


def test_command_loads_a_file_named_like_a_project_package(tmp_path, command):
    learner = write_learner(tmp_path, "controller.py")
    settings = [f"--set={key}={value}" for key, value in SHORT.items()]
    arguments = (
        "run",
        "room",
        "--set=motes.learner=controller.py:Rule",
        "--placement=inline",
        "--json",
    )
    output, errors = command(*arguments, *settings).communicate()
    assert json.loads(output)["digest"] == run_inline(learner).digest, errors


def test_resume_is_exact_and_runs_only_code_that_is_named_again(tmp_path, monkeypatch):
    learner = write_learner(tmp_path)
    uninterrupted, save = run_inline(learner), CheckpointStore.save_checkpoint

    def save_and_interrupt(store, parts):
        save(store, parts := list(parts))
        if parts[0]["clock/shared/round"][0] == 25:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(driver, "TIME_SLICE_S", 0)
        patch.setattr(driver, "MAX_UNSAVED_BYTES", -1)
        patch.setattr(CheckpointStore, "save_checkpoint", save_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_inline(learner, out="interrupted")
    Path("rule.py").write_text(LEARNER_SOURCE + "open('ran', 'w').close()")
    with pytest.raises(motehelm.InputError, match=r"add --code FILE\.py:Rule"):
        motehelm.resume("interrupted", placement="inline")
    assert not Path("ran").exists()
    options = {"code": ["rule.py:Rule"], "allow_code_change": True, "placement": "inline"}
    resumed = motehelm.resume("interrupted", **options)
    assert resumed.digest == uninterrupted.digest
    assert resumed.table("logs") == uninterrupted.table("logs")


@pytest.mark.usefixtures("ray_running")
class TestOnRay:
    """The user's directories are on no worker's import path."""

    def test_file_and_sibling_modules_run_in_process_placement(self, tmp_path):
        pair = SHORT | {"motes.layout": "lattice", "motes.count": 2}
        learner = write_learner(tmp_path / "user", "controller.py")
        inline, remote = (
            motehelm.run("room", learner=learner, set=pair, placement=placement)
            for placement in ("inline", "process")
        )
        assert remote.digest == inline.digest
        assert remote.table("logs") == inline.table("logs")

    def test_notebook_class_is_pickled_with_modules_whose_files_are_deleted(
        self, tmp_path, monkeypatch
    ):
        write_learner(tmp_path / "user")
        notebook = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", notebook)
        monkeypatch.syspath_prepend(tmp_path / "user")
        for name in ("helper", "kit", "kit.sums"):
            module = importlib.import_module(name)
            monkeypatch.setitem(sys.modules, name, sys.modules.pop(name, module))
        exec(compile(LEARNER_SOURCE, "<cell 1>", "exec"), vars(notebook))
        sys.path.remove(str(tmp_path / "user"))
        shutil.rmtree(tmp_path / "user")
        settings = SHORT | {"motes.learner": notebook.Rule}
        study = motehelm.sweep("room", set=settings, seeds=1, workers=1)
        assert study.table()["digest"].to_pylist() == [run_inline(notebook.Rule).digest]

    def test_type_hints_with_undefined_names_are_pickled(self):
        Path("typed.py").write_text(
            TYPED_LEARNER_SOURCE.replace("ACTION", "mote.choose(self.row(mote, mote.state))")
        )
        study = motehelm.sweep("room", set=SHORT | {"motes.learner": "typed.py:Rule"}, seeds=1)
        assert study.table()["digest"].to_pylist() == [run_inline("typed.py:Rule").digest]

    def test_custom_learner_world_method_and_system_give_the_same_digest_when_packed(
        self, tmp_path
    ):
        pytest.importorskip("mesa")
        settings = SHORT | {
            "motes.learner": write_learner(tmp_path / "user"),
            "world.kind": f"{EXAMPLES}/heating.py:Heating",
            "control.method": f"{EXAMPLES}/bandit.py:Bandit",
            "control.episodes": 20,
            "control.eval_episodes": 10,
            "control.batch": 8,
        }
        inline, packed = (
            motehelm.run(EXAMPLES / "opinions.toml", set=settings, placement=placement, workers=1)
            for placement in ("inline", "packed")
        )
        assert inline.digest == packed.digest
