"""Read a stage's last checkpoint while its command may still be writing. Nothing is changed."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from actors.runtime.snapshot import SNAPSHOT_HEADER, SNAPSHOT_PREFIX, decode_snapshot_header
from motehelm.storage import checksums, parquet
from motehelm.storage.checkpoint_store import StageFiles, read_header, split_array_key
from motehelm.storage.progress_file import StageProgress

_OMITTED_TABLES = ("trace",)  # it can be larger than the memory


class StageSnapshot(NamedTuple):
    progress: StageProgress
    summary: dict[str, Any]  # the stage's sections, so far
    tables: dict[str, pa.Table]
    saved_time: float  # in seconds since the epoch


def read_snapshot(files: StageFiles, recent_row_count: int | None = None) -> StageSnapshot | None:
    """None if the stage has finished, or has no checkpoint with a snapshot.

    With `recent_row_count`, it reads only the recorded tables, and only enough of their last
    segments to have that many rows. Mote indices are then not replaced with ids.
    """
    try:
        if files.result.exists() or not files.checkpoint.exists():
            return None
        return _read_checkpoint(files, recent_row_count)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        if files.result.exists():  # it has just finished, and removed its segments
            return None
        if isinstance(error, checksums.DamagedFileError | PermissionError):
            raise
        raise checksums.DamagedFileError(files.checkpoint, files.remedy) from None


def _read_checkpoint(files: StageFiles, recent_row_count: int | None) -> StageSnapshot | None:
    """The state arrays are not read. ZIP's checksums verify the arrays that are."""
    with files.checkpoint.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        keys = {key: split_array_key(key)[1] for key in archive}
        header_key = next((key for key, name in keys.items() if name == SNAPSHOT_HEADER), None)
        if header_key is None:
            return None
        progress, summary = decode_snapshot_header(archive[header_key])
        *_, segment_checksums = read_header(archive)
        tables = dict(_read_recorded_tables(files, segment_checksums, recent_row_count))
        if recent_row_count is None:
            tables |= _read_snapshot_tables(archive, keys)
        saved_time = os.fstat(file.fileno()).st_mtime
    if recent_row_count is None and files.mote_ids.exists():
        ids = parquet.read_segment(files.mote_ids)["id"].combine_chunks()
        tables = {name: parquet.replace_mote_indices(table, ids) for name, table in tables.items()}
    return StageSnapshot(StageProgress(*progress[:3]), summary, tables, saved_time)


def _read_recorded_tables(
    files: StageFiles, segment_checksums: dict[str, str], recent_row_count: int | None
) -> Iterator[tuple[str, pa.Table]]:
    segments_by_table = defaultdict(list)
    for segment in sorted(segment_checksums, reverse=True):
        segments_by_table[Path(segment).parent.name].append(segment)
    for name, segments in segments_by_table.items():
        if name in _OMITTED_TABLES:
            continue
        tables, row_count = [], 0
        for segment in segments:
            checksums.verify_files(
                files.segments, {segment: segment_checksums[segment]}, files.remedy
            )
            tables.append(parquet.read_segment(files.segments / segment))
            row_count += len(tables[-1])
            if recent_row_count is not None and row_count >= recent_row_count:
                break
        yield name, pa.concat_tables(reversed(tables))


def _read_snapshot_tables(
    archive: np.lib.npyio.NpzFile, keys: dict[str, str]
) -> dict[str, pa.Table]:
    """`keys` maps each key of `archive` to the name of its array."""
    blocks: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for key, name in keys.items():
        if name.startswith(SNAPSHOT_PREFIX) and name != SNAPSHOT_HEADER:
            table_name, _, column = name.removeprefix(SNAPSHOT_PREFIX).partition("/")
            blocks[table_name][column].append(archive[key])
    return {
        name: parquet.to_arrow({column: np.concatenate(arrays) for column, arrays in table.items()})
        for name, table in blocks.items()
    }
