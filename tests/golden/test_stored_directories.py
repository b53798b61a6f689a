"""Output directories that earlier versions wrote. One named after a golden case ran that case."""

import json
import runpy
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import motehelm

DIRECTORY = Path(__file__).parent


def parametrize_stored(state):
    paths = sorted(DIRECTORY.glob(f"stored/*/{state}/*"))
    return pytest.mark.parametrize("stored", paths, ids=lambda p: f"{p.parts[-3]}/{p.name}")


@pytest.fixture(scope="module")
def custom_learner():
    return runpy.run_path(str(DIRECTORY / "inputs" / "custom_learner.py"))["InboxLearner"]


@parametrize_stored("finished")
def test_finished_directory_opens_with_its_stored_values(stored, tmp_path):
    directory = shutil.copytree(stored, tmp_path / "stored")
    result = motehelm.load(directory)
    assert result.summary == json.loads((stored / "summary.json").read_text())
    for path in stored.glob("*.parquet"):
        assert result.table(path.stem).equals(pq.read_table(path))
    assert motehelm.resume(directory, placement="inline").summary == result.summary
    motehelm.report(directory)
    assert (directory / "report.html").is_file()


@parametrize_stored("interrupted")
def test_interrupted_directory_resumes_to_the_uninterrupted_result(
    stored, tmp_path, custom_learner
):
    directory = shutil.copytree(stored, tmp_path / "stored")
    resumed = motehelm.resume(
        directory, code=[custom_learner], allow_code_change=True, placement="inline"
    )
    if stored.name == "sweep":
        assert resumed["digest"] == motehelm.load(stored.parents[1] / "finished/sweep")["digest"]
        return
    learner = custom_learner if "custom" in stored.name else None
    fresh = motehelm.run(stored / "scenario.toml", learner=learner, placement="inline")
    assert resumed.digest == fresh.digest
    assert resumed.tables == fresh.tables
    assert all(resumed.table(name).equals(fresh.table(name)) for name in fresh.tables)
