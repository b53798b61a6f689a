"""The checkpoint writer and reader: a stage's state, its recorded rows and its result on disk."""

import contextlib
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from actors.job import JobResult, Progress
from motehelm.storage import checksums, parquet
from motehelm.storage.actor_list import ActorListFile
from motehelm.storage.atomic_files import write_text
from motehelm_core.arrays import Columns, State, Tables

HEADER_ARRAY = "journal"  # the stored name of the array that holds a checkpoint's header
_PART_SEPARATOR = ":"  # an array is stored as PART_INDEX:NAME


class StageFiles:
    """The paths and encoding of one stage's checkpoint, row segments and result."""

    def __init__(self, directory: Path, stage: str) -> None:
        self.directory, self._stage = directory, stage
        self.checkpoint = directory / "checkpoint" / f"{stage}.npz"
        self.result = directory / "checkpoint" / f"{stage}.json"
        self.segments = directory / "checkpoint" / f"{stage}-rows"
        self.mote_ids = self.segments / "mote-ids.arrow"  # for readers of an unfinished stage

    @property
    def remedy(self) -> str:
        paths = " and ".join(str(path) for path in (self.checkpoint, self.result) if path.exists())
        return f"delete {paths}, and resume repeats the {self._stage} stage with the same result"

    def list_segments(self) -> list[Path]:
        return sorted(self.segments.glob(f"*/{'[0-9]' * 9}.arrow"))

    def write_checkpoint(
        self,
        parts: Iterable[State],
        sequence_number: int,
        recovery_count: int,
        segment_checksums: dict[str, str],
    ) -> None:
        header = json.dumps([sequence_number, recovery_count, segment_checksums]).encode()
        arrays = (
            (f"{index}{_PART_SEPARATOR}{name}", array)
            for index, part in enumerate(parts)
            for name, array in part.items()
        )
        header_array = HEADER_ARRAY, np.frombuffer(header, "u1")
        checksums.write_archive(self.checkpoint, itertools.chain([header_array], arrays))

    def read_checkpoint(self) -> tuple[Iterator[State] | None, int, int, dict[str, str]]:
        """The arguments of the last `write_checkpoint`. The parts are read one at a time."""
        if not self.checkpoint.exists():
            return None, 0, 0, {}
        archive = checksums.open_archive(self.checkpoint, self.remedy)
        if not all(_PART_SEPARATOR in key for key in archive if key != HEADER_ARRAY):
            raise checksums.DamagedFileError(self.checkpoint, self.remedy)
        return _iter_parts(archive), *read_header(archive)

    def write_result(self, summary: Any, digest: str, table_paths: Sequence[Path]) -> None:
        files = {path.name: checksums.hash_file(path) for path in table_paths}
        record = {"summary": summary, "digest": digest, "files": files}
        write_text(self.result, checksums.encode_record(record))

    def read_result(self) -> dict[str, Any]:
        record = checksums.decode_record(self.result.read_bytes())
        if record is None:
            raise checksums.DamagedFileError(self.result, self.remedy)
        return record


def read_header(archive: np.lib.npyio.NpzFile) -> tuple[int, int, dict[str, str]]:
    """The sequence number, the recovery count and the checksum of each segment."""
    return tuple(json.loads(archive[HEADER_ARRAY].tobytes()))


def split_array_key(key: str) -> tuple[str, str]:
    """The part index and the name of a stored array."""
    part_index, _, name = key.partition(_PART_SEPARATOR)
    return part_index, name


def _iter_parts(archive: np.lib.npyio.NpzFile) -> Iterator[State]:
    with archive:
        keys = (key for key in archive if key != HEADER_ARRAY)
        for _, part_keys in itertools.groupby(keys, lambda key: split_array_key(key)[0]):
            yield {split_array_key(key)[1]: archive[key] for key in part_keys}


class CheckpointStore:
    """The driver's JobStore on disk, for one stage.

    Row segments are written first, and are valid only once a checkpoint lists their checksums.
    """

    def __init__(
        self,
        directory: Path,
        stage: str,
        actor_list: ActorListFile,
        report_progress: Callable[[Progress], None],
    ) -> None:
        self._directory, self._stage, self._actor_list = directory, stage, actor_list
        self._files = StageFiles(directory, stage)
        self._sequence_number = self._recovery_count = 0
        self._segment_checksums: dict[str, str] = {}
        self._table_paths: dict[str, Path] = {}
        self.report_progress = report_progress
        self.mote_ids: np.ndarray | None = None  # which replace mote indices in the tables

    def verify_files(self) -> None:
        """Raise DamagedFileError unless every file that this stage will read has its checksum."""
        files = self._files
        if files.result.exists():
            checksums.verify_files(self._directory, files.read_result()["files"], files.remedy)
        else:
            self.load_checkpoint()
            checksums.verify_files(files.segments, self._segment_checksums, files.remedy)

    def load_checkpoint(self) -> Iterator[State] | None:
        parts, self._sequence_number, stored_recovery_count, self._segment_checksums = (
            self._files.read_checkpoint()
        )
        self._recovery_count = max(self._recovery_count, stored_recovery_count)
        return parts

    def save_records(self, records: Tables) -> None:
        self._sequence_number += 1
        for name, columns in records.items():
            segment = f"{name}/{self._sequence_number:09}.arrow"
            parquet.write_segment(path := self._files.segments / segment, columns)
            self._segment_checksums[segment] = checksums.hash_file(path)

    def save_checkpoint(self, parts: Iterable[State]) -> None:
        if self.mote_ids is not None and not self._files.mote_ids.exists():
            parquet.write_segment(self._files.mote_ids, {"id": self.mote_ids})
        self._files.write_checkpoint(
            parts, self._sequence_number, self._recovery_count, self._segment_checksums
        )

    def save_table(self, name: str, blocks: Iterable[Path | Columns]) -> None:
        self._table_paths[name] = self._directory / f"{name}.parquet"
        parquet.write_table(self._table_paths[name], blocks, self.mote_ids)

    def report_actors(self, actors: list[dict[str, Any]]) -> None:
        self._actor_list.update_actors(self._stage, actors)

    def record_recovery(self) -> None:
        self._recovery_count += 1

    def write_result(self, result: JobResult) -> None:
        """Write the recorded tables and then the stage's result file, which marks it as finished."""
        files = self._files
        checksums.verify_files(files.segments, self._segment_checksums, files.remedy)
        table_segments: dict[str, list[Path]] = defaultdict(list)
        for segment in sorted(self._segment_checksums):
            table_segments[Path(segment).parent.name].append(files.segments / segment)
        for name, segments in table_segments.items():
            self.save_table(name, segments)
        summary = result.summary | {"recoveries": self._recovery_count}
        files.write_result(summary, result.digest, list(self._table_paths.values()))
        self._remove_segments()

    def read_result(self) -> JobResult | None:
        """The result without its tables, or None if the stage has not finished."""
        if not self._files.result.exists():
            return None
        record = self._files.read_result()
        return JobResult(tables={}, summary=record["summary"], digest=record["digest"])

    def _remove_segments(self) -> None:
        self._files.mote_ids.unlink(missing_ok=True)
        for path in self._files.list_segments():
            path.unlink()
        for directory in (*self._files.segments.glob("*/"), self._files.segments):
            with contextlib.suppress(OSError):  # not empty: the user added a file
                directory.rmdir()
