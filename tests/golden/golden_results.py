"""Run a golden case, and reduce a result to the values that are pinned.

To rewrite expected results after an intended change, which the changelog must describe:

    python tests/golden/golden_results.py CASE...
"""

import hashlib
import json
import sys
import tempfile
import tomllib
from pathlib import Path

import motehelm

DIRECTORY = Path(__file__).parent
TIMING_FIELDS = ("mote_rounds_per_s", "walker_steps_per_s")


def load_cases():
    directories = {
        "{inputs}": DIRECTORY / "inputs",
        "{examples}": DIRECTORY.parents[1] / "examples",
    }
    text = (DIRECTORY / "cases.toml").read_text()
    for placeholder, directory in directories.items():
        text = text.replace(placeholder, str(directory.absolute()))
    return tomllib.loads(text)


def run_case(name, **options):
    settings = load_cases()[name]
    scenario = settings.pop("scenario")
    return motehelm.run(scenario, set=settings, **{"placement": "inline"} | options)


def flatten_summary(summary, prefix=""):
    for name, value in summary.items():
        if isinstance(value, dict):
            yield from flatten_summary(value, f"{prefix}{name}.")
        elif name not in TIMING_FIELDS:
            is_class_path = isinstance(value, str) and ".py:" in value
            yield f"{prefix}{name}", Path(value).name if is_class_path else value


def hash_column(column):
    def format_value(value):
        if isinstance(value, str) and ".py:" in value:
            return Path(value).name
        return f"{value:.9g}" if isinstance(value, float) else repr(value)

    text = ",".join(map(format_value, column.to_pylist()))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def get_pinned_values(run):
    """The summary without timings, and a hash of each column of each table."""
    values = dict(flatten_summary(run.summary))
    for name in run.tables:
        table = run.table(name)
        hashes = (f"{column}={hash_column(table[column])}" for column in table.column_names)
        values[f"table:{name}"] = f"{table.num_rows} rows: {' '.join(hashes)}"
    return values


def get_expected_path(name):
    return DIRECTORY / "expected" / f"{name}.json"


def write_expected(name):
    with tempfile.TemporaryDirectory() as output_directory:
        values = get_pinned_values(run_case(name, out=output_directory))
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
    get_expected_path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for case_name in sys.argv[1:]:
        write_expected(case_name)
