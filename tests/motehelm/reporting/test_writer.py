import shutil

import pytest

import motehelm

CUSTOM_CLASSES_SOURCE = """
import pathlib
import motehelm

pathlib.Path(__file__).with_suffix(".imported").touch()


class LoggingLearner(motehelm.Learner):
    def act(self, mote):
        mote.log("$\\\\broken{$", mote.round)
        mote.log("never finite", float("nan"))
        return mote.round % 2


class EchoWorld(motehelm.World):
    def step(self, scene, actions):
        return actions, actions


class ConstantMethod(motehelm.Method):
    def act(self, turn):
        return 0


class LevelSystem(motehelm.System):
    features = ("level",)
    actions = ({"to": 0}, {"to": 1})

    def step(self, action):
        return [action["to"]]
"""


def test_figures_option_saves_each_chart_and_animation(faulty_run, parse_report):
    report = parse_report(faulty_run.folder, figures="PDF")
    expected = ["learning", "measures", "energy-by-state", "energy-by-mote", "fates"]
    assert report.chart_names == expected
    paths = list((faulty_run.folder / "figures").iterdir())
    assert {path.stem for path in paths} == {*expected, "floor"}
    assert all(path.read_bytes().startswith(b"%PDF") for path in paths)


def test_run_without_frames_or_recorded_rounds_has_a_report(run_inline, parse_report):
    run = run_inline(
        motes={"learner": "independent", "layout": "lattice", "count": 2, "rounds": 5},
        world={"kind": "climbing"},
        record={"every": 10, "actions_every": 10},
    )
    report = parse_report(run.folder, figures="png")
    assert "No round was recorded" in report.text
    assert "none was sent" in report.text
    assert report.animations["floor"]["footprintSides"] is None


@pytest.mark.parametrize("has_custom_system", [False, True])
def test_report_does_not_import_user_code(
    tmp_path, run_inline, parse_report, short_control, has_custom_system
):
    source_path, marker_path = tmp_path / "custom.py", tmp_path / "custom.imported"
    source_path.write_text(CUSTOM_CLASSES_SOURCE)
    control = short_control | {"method": f"{source_path}:ConstantMethod"}
    if has_custom_system:
        control |= {"system": f"{source_path}:LevelSystem", "target": {"level": 1}}
    run = run_inline(
        motes={"learner": f"{source_path}:LoggingLearner", "rounds": 10},
        world={"kind": f"{source_path}:EchoWorld"},
        control=control,
    )
    marker_path.unlink()
    source_path.write_text(CUSTOM_CLASSES_SOURCE + "# modified to invalidate the import cache")

    report = parse_report(run.folder)
    assert not marker_path.exists()
    assert "logs" in report.chart_names
    assert ("corridor" in report.animations) != has_custom_system
    assert ("the custom class LevelSystem" in report.text) == has_custom_system


def test_invalid_input_is_named_in_the_error(faulty_run, tmp_path):
    with pytest.raises(motehelm.InputError, match="--figures: unknown format 'jpg'"):
        motehelm.report(faulty_run.folder, figures="jpg")
    with pytest.raises(motehelm.InputError, match="not the directory of a run"):
        motehelm.report(tmp_path)
    directory = shutil.copytree(faulty_run.folder, tmp_path / "copy")
    (directory / "rounds.parquet").write_text("truncated")
    with pytest.raises(motehelm.InputError, match=r"rounds\.parquet is not a readable"):
        motehelm.report(directory)
