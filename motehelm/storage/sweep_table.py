"""A sweep's table, with a row for each run: an append-only log, and finally Parquet and CSV."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from motehelm.storage.atomic_files import write_atomically
from motehelm.storage.checksums import DamagedFileError, decode_record, encode_record

Row = dict[str, Any]
type RunKey = tuple[int, int]  # the variant's index, and the seed

RUN_LOG_FILE = "checkpoint/runs.jsonl"
CURVES_KEY = "curves"  # in a line of the run log, but not in the table
_ROW_GROUP_ROWS = 2**18
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def read_run_log(path: Path, *, require_checksum: bool = True) -> list[Row]:
    return [row for row, _ in _read_lines(path, require_checksum)]


def _read_lines(path: Path, require_checksum: bool) -> Iterator[tuple[Row, int]]:
    """Yield each row and the size of its line. A last line with no terminator is incomplete."""
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            row = decode_record(line, require_checksum=require_checksum)
            if row is None or not {"variant", "seed"} <= row.keys():
                raise DamagedFileError(
                    f"{path}, line {line_number},", "delete the line to run it again"
                )
            yield row, len(line)


class RunLog:
    """A sweep's run log: one checksummed line of JSON for each finished run.

    Only `append_rows` writes, so the log of a running sweep can be opened.
    """

    def __init__(self, directory: Path, *, require_checksum: bool = True) -> None:
        self._path = directory / RUN_LOG_FILE
        self.rows: dict[RunKey, Row] = {}  # without their curves
        self._curve_offsets: dict[RunKey, int] = {}  # of each line that has curves
        self._valid_bytes = 0
        if self._path.exists():
            for row, byte_count in _read_lines(self._path, require_checksum):
                self._add_row(row, byte_count)

    @property
    def has_curves(self) -> bool:
        return bool(self._curve_offsets)

    def _add_row(self, row: Row, byte_count: int) -> None:
        key = row["variant"], row["seed"]
        self.rows[key] = {name: value for name, value in row.items() if name != CURVES_KEY}
        if row.get(CURVES_KEY):
            self._curve_offsets[key] = self._valid_bytes
        self._valid_bytes += byte_count

    def append_rows(self, rows: Sequence[Row]) -> None:
        self._path.parent.mkdir(exist_ok=True)
        lines = [encode_record(row).encode() for row in rows]
        with self._path.open("ab") as file:
            file.truncate(self._valid_bytes)  # an incomplete line, after a crash
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        for row, line in zip(rows, lines, strict=True):
            self._add_row(row, len(line))

    def read_curves(self, keys: Iterable[RunKey]) -> Iterator[tuple[RunKey, Any]]:
        """Yield the curves of each of `keys` that has any."""
        with self._path.open("rb") as file:
            for key in keys:
                if key in self._curve_offsets:
                    file.seek(self._curve_offsets[key])
                    yield key, json.loads(file.readline())[CURVES_KEY]


def write_record_batches(path: Path, reader: pa.RecordBatchReader) -> None:
    """Write a Parquet table of many small batches, without holding them all in memory."""
    with (
        write_atomically(path) as temporary_path,
        pq.ParquetWriter(temporary_path, reader.schema) as writer,
    ):
        batches, row_count = [], 0
        for batch in reader:
            batches.append(batch)
            if (row_count := row_count + len(batch)) >= _ROW_GROUP_ROWS:
                writer.write_batch(pa.concat_batches(batches))
                batches, row_count = [], 0
        if row_count:
            writer.write_batch(pa.concat_batches(batches))


def write_run_table(directory: Path, rows: Sequence[Row]) -> None:
    """Write `rows` to runs.parquet and runs.csv."""
    with write_atomically(directory / "runs.parquet") as temporary_path:
        pq.write_table(build_arrow_table(rows), temporary_path)
    names = list_column_names(rows)
    with (
        write_atomically(directory / "runs.csv") as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(names)
        writer.writerows([_format_csv_cell(row.get(name)) for name in names] for row in rows)


def list_column_names(rows: Sequence[Row]) -> list[str]:
    return list({name: None for row in rows for name in row})


def build_arrow_table(rows: Sequence[Row]) -> pa.Table:
    names = list_column_names(rows)
    return pa.table({name: _build_column([row.get(name) for row in rows]) for name in names})


def _build_column(values: list[Any]) -> pa.Array:
    """A column with mixed types, dictionaries or non-numeric lists is stored as JSON strings."""
    types = {float if type(value) is int else type(value) for value in values if value is not None}
    list_items = (item for value in values if isinstance(value, list) for item in value)
    has_only_numeric_lists = all(isinstance(item, int | float) for item in list_items)
    if len(types) == 1 and dict not in types and has_only_numeric_lists:
        return pa.array(values)
    strings = [value if isinstance(value, str | None) else json.dumps(value) for value in values]
    return pa.array(strings, pa.string())


def _format_csv_cell(value: Any) -> Any:
    """Escape a string that a spreadsheet would evaluate as a formula."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value
