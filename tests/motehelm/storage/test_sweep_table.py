"""A sweep's table as CSV."""

import csv

from motehelm.storage.sweep_table import write_run_table


def test_csv_escapes_a_string_that_looks_like_a_formula(tmp_path):
    write_run_table(tmp_path, [{"name": "=1+1", "value": -1.5}])
    assert list(csv.reader((tmp_path / "runs.csv").read_text().splitlines()))[1] == [
        "'=1+1",
        "-1.5",
    ]
