"""Run and Study: loading, tables and the notebook representation."""

from pathlib import Path

import pytest

import motehelm

SHORT_RUN = {"motes.rounds": 20, "motes.greedy_rounds": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("results") / "<b>"
    return motehelm.run("room", set=SHORT_RUN, placement="inline", out=out)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    vary, out = {"network.loss": [0.2, 0.5]}, tmp_path_factory.mktemp("results")
    return motehelm.sweep(
        "room",
        set=SHORT_RUN,
        vary=vary,
        seeds=3,
        metrics=["network.delivered"],
        placement="inline",
        out=out,
    )


def test_load_returns_the_result_that_wrote_the_directory(run, study):
    for result in (run, study):
        loaded = motehelm.load(result.folder)
        assert (type(loaded), dict(loaded)) == (type(result), dict(result))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_every_table_converts_to_a_data_frame(run, study, library):
    module = pytest.importorskip(library)
    for table in (result.table(name) for result in (run, study) for name in result.tables):
        frame = table.to_pandas() if library == "pandas" else module.DataFrame(table)
        assert frame.shape == table.shape


def test_comparison_has_columns_for_varied_keys_and_interval_bounds(study):
    first, second = study.table("comparison").to_pylist()[:2]
    assert (first["network.loss"], second["network.loss"]) == (0.2, 0.5)
    assert [first["low"], first["high"]] == study["comparison"][0]["interval"]
    assert first["difference_low"] is None
    assert second["difference_low"] <= second["difference"] <= second["difference_high"]


def test_notebook_html_lists_fields_and_escapes_names(run, study):
    html = run._repr_html_()
    assert "<td>motes.rounds</td><td>20</td>" in html
    assert "motes.greedy_actions" in html
    assert "<b>" not in html
    assert "<th>network.loss</th>" in study._repr_html_()


def test_notebook_html_reports_omitted_rows_and_failed_runs(study):
    summary = dict(study) | {"comparison": study["comparison"][:1] * 300, "failed": [{}]}
    html = motehelm.Study(study.folder, summary)._repr_html_()
    assert "first 200 of 300 rows" in html
    assert "1 of 6 runs failed" in html


def test_unknown_table_and_invalid_directory_are_rejected(run):
    with pytest.raises(motehelm.InputError, match="did you mean rounds"):
        run.table("round")
    with pytest.raises(motehelm.InputError, match="not the directory of a run"):
        motehelm.load(Path.cwd())
