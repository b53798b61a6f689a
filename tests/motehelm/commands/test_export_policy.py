import json
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

import motehelm
from motehelm.cli.app import app
from netmodel.energy.hardware import load_built_in_profiles

ROOT = Path(__file__).parents[3]


def run_room(settings=None, **options):
    settings = {"motes.rounds": 50, "motes.greedy_rounds": 2} | (settings or {})
    return motehelm.run("room", set=settings, placement="inline", **options).folder


def invoke_export(directory, *arguments):
    result = CliRunner().invoke(app, ["export", str(directory), "--format", "c", *arguments])
    assert result.exit_code == 0, result.exception
    return result.stdout


def test_command_prints_the_sizes_against_the_hardware():
    directory = run_room({"network.hardware": "telosb"})
    content = json.loads(invoke_export(directory, "--json", "--mote", "4", "--mote", "2"))
    assert [mote["mote"] for mote in content["motes"]] == ["2", "4"]
    assert {path.name for path in (directory / "policy-c").iterdir()} == {"mote-2.h", "mote-4.h"}
    output = invoke_export(directory)
    assert f"{content['motes'][0]['flash_bytes']} of 49,152" in output
    assert "0 of 10,240" in output
    assert "All fit the telosb hardware" in output


@pytest.mark.parametrize("key", ["flash_bytes", "ram_bytes"])
def test_command_reports_policies_that_do_not_fit(key):
    assert "5 of the policies cannot fit" in invoke_export(
        run_room({f"network.hardware.{key}": 99})
    )


def test_hardware_without_memory_sizes_is_not_compared():
    profile = load_built_in_profiles()["mica2"]
    hardware = profile.model_dump(mode="json", exclude={"flash_bytes", "ram_bytes"})
    directory = run_room({"network.hardware": hardware})
    assert {mote.fits for mote in motehelm.export(directory, format="c").motes} == {None}
    assert "give its profile flash_bytes" in invoke_export(directory)


def test_ids_stay_text_in_the_code_and_the_file_names(tmp_path):
    ids = ["007", "a", "../up", '"; */ #error\\', "??/", "é9日本", "$pages%s", "1e3"]
    rows = ('"' + mote_id.replace('"', '""') + f'",{x},2' for x, mote_id in enumerate(ids, 1))
    (tmp_path / "motes.csv").write_text("\n".join(["id,x,y", *rows]), "utf-8")
    settings = {"motes.positions": "motes.csv", "motes.learner": "coverage", "network.range_m": 20}
    result = motehelm.export(run_room(settings), format="c")
    assert sorted(mote.mote for mote in result.motes) == sorted(ids)
    assert {mote.path.parent for mote in result.motes} == {result.directory}
    assert len({path.name.lower() for path in result.directory.iterdir()}) == len(ids)
    assert (result.directory / "mote-007.h").exists()
    (tmp_path / "main.c").write_text("""#include <stdio.h>
        int main(void) {
            const char *ids[] = MOTEHELM_NEIGHBOUR_IDS;
            puts(MOTEHELM_MOTE_ID);
            for (const char **id = ids; *id; id++) puts(*id);
        }""")
    for mote in result.motes:
        subprocess.run(["cc", "-std=c99", "-Werror", "-include", mote.path, "main.c"], check=True)
        local_id, *neighbour_ids = subprocess.check_output("./a.out").decode().splitlines()
        assert local_id == mote.mote
        assert sorted([local_id, *neighbour_ids]) == sorted(ids)


def test_custom_learner_is_rejected_without_loading_its_file(tmp_path):
    source = Path(shutil.copy(ROOT / "examples" / "neighbourly.py", tmp_path))
    directory = run_room({"motes.learner": f"{source}:Neighbourly"})
    source.unlink()
    with pytest.raises(motehelm.InputError, match=r"Neighbourly cannot be exported to C.* dvf"):
        motehelm.export(directory, format="c")
    assert not (directory / "policy-c").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"format": "rust"}, "--format: there is no rust"),
        ({"format": "c", "episode": 0}, "--episode has no effect"),
        ({"motes": "1"}, "--mote needs --format c"),
        ({"format": "c", "motes": ["1", "01"]}, "has no mote 01"),
        ({}, "--format c exports its motes"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.export(run_room(), **arguments)


def test_unwritable_directory_is_an_input_error():
    directory = run_room()
    (directory / "policy-c").touch()
    with pytest.raises(motehelm.InputError, match="cannot write"):
        motehelm.export(directory, format="c")


def test_directory_of_the_released_version_is_exported(tmp_path):
    stored = ROOT / "tests" / "golden" / "stored" / "format-1" / "finished"
    directory = shutil.copytree(stored / "sensed-corridor", tmp_path / "run")
    result = motehelm.export(directory, format="c")
    assert len(result.motes) == motehelm.load(directory)["motes"]["count"]
    assert all(mote.fits and mote.flash_bytes > 0 for mote in result.motes)
    for name, message in [("sweep", "is a sweep"), ("method-planner", "has no motes")]:
        with pytest.raises(motehelm.InputError, match=message):
            motehelm.export(shutil.copytree(stored / name, tmp_path / name), format="c")
