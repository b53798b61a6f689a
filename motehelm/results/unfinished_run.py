"""The summary and tables of a run that has no summary.json, from the checkpoints of its stages."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from motehelm.scenario.stored_runs import read_stored_scenario
from motehelm.storage import parquet
from motehelm.storage.checkpoint_store import StageFiles
from motehelm.storage.manifest import DIRECTORY_FORMAT, Manifest
from motehelm.storage.stage_snapshot import StageSnapshot, read_snapshot
from motehelm_core.errors import InputError

_FINAL_SECTIONS = ("faults", "actors", "recoveries")  # they are combined over all stages


class UnfinishedRun:
    """`recent_row_count` is as in `read_snapshot`."""

    def __init__(
        self, directory: Path, manifest: Manifest, recent_row_count: int | None = None
    ) -> None:
        if manifest["format"] < DIRECTORY_FORMAT:
            raise InputError(
                f"{directory} is an unfinished run of motehelm 0.1.0, whose checkpoints have no "
                f"results; finish it with: motehelm resume {directory}"
            )
        scenario = read_stored_scenario(directory)
        self.stages = [stage for group in scenario.stages for stage in group]
        self.summary: dict[str, Any] = {
            "format": DIRECTORY_FORMAT,
            "seed": scenario.seed,
            "digest": None,
        }
        self.table_readers: dict[str, Callable[[], pa.Table]] = {}
        self.snapshots: dict[str, StageSnapshot | None] = {}  # of each unfinished stage
        for stage in self.stages:
            self._add_stage(stage, StageFiles(directory, stage), recent_row_count)
        self.summary = {
            name: value for name, value in self.summary.items() if name not in _FINAL_SECTIONS
        }

    def _add_stage(self, stage: str, files: StageFiles, recent_row_count: int | None) -> None:
        if snapshot := read_snapshot(files, recent_row_count):
            self.snapshots[stage] = snapshot
            self.summary |= snapshot.summary
            self.table_readers |= {name: table.slice for name, table in snapshot.tables.items()}
        elif files.result.exists():
            record = files.read_result()
            self.summary |= record["summary"]
            paths = (files.directory / name for name in record["files"])
            self.table_readers |= {path.stem: partial(parquet.read_table, path) for path in paths}
        else:
            self.snapshots[stage] = None
