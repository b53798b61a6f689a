"""The stages of one seed, run in this process and stored in memory."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from actors.job import Job, JobResult
from actors.runtime.job_runner import run_to_completion
from motehelm.results.result_types import TableReaders
from motehelm.storage import parquet
from motehelm_core.arrays import Columns, Tables


class MemoryBackend:
    """A StageBackend with no checkpoints."""

    def __init__(self, mote_ids: np.ndarray | None) -> None:
        self._mote_ids = mote_ids
        self._results: dict[str, JobResult] = {}
        self._tables: Tables = {}

    def add_result(self, stage: str, result: JobResult) -> None:
        self._results[stage] = result
        self._tables |= result.tables

    def run_stages(self, jobs: Mapping[str, Job]) -> None:
        for stage, job in jobs.items():
            (result,) = run_to_completion(job)
            self.add_result(stage, result)

    def read_result(self, stage: str) -> JobResult | None:
        return self._results.get(stage)

    def read_table(self, name: str) -> Columns:
        columns = self._tables.get(name, {})
        if self._mote_ids is not None and name == "q_tables":  # later stages expect ids
            return columns | {"mote": self._mote_ids[columns["mote"]]}
        return columns

    def read_batches(self, name: str) -> Iterator[pa.RecordBatch]:
        if columns := self._tables.get(name):
            yield from parquet.to_arrow(columns).to_batches()

    def get_table_readers(self) -> TableReaders:
        return {name: partial(self._build_arrow_table, name) for name in self._tables}

    def _build_arrow_table(self, name: str) -> pa.Table:
        """The table as a run directory would store it."""
        table = parquet.to_arrow(self._tables[name])
        if self._mote_ids is None:
            return table
        return parquet.replace_mote_indices(table, pa.array(self._mote_ids, pa.string()))
