"""A learned table with one row for each source: first the mote itself, then each neighbour."""

import numpy as np

from actors.learners.round_data import GroupSpec
from motehelm_core.arrays import Columns, State


class SourceTable:
    """Exports `mote_columns` and `link_columns` as one table, and imports them in place.

    The column `source` is a mote's index in its replica. A column is 0 where it does not apply.
    Without `link_columns`, a mote has only its own row, and there is no column `source`.
    """

    def __init__(self, group_spec: GroupSpec, mote_columns: Columns, link_columns: Columns) -> None:
        self._replica_size = len(group_spec.mote_ids)
        self._has_links = bool(link_columns)
        link_offsets = group_spec.neighbours.offsets * self._has_links
        mote_index = np.arange(len(group_spec.rng_keys))
        self._row_counts = (np.diff(link_offsets) + 1).astype(np.int32)
        is_mote_row = np.zeros(self._row_counts.sum(), bool)
        is_mote_row[link_offsets[:-1] + mote_index] = True
        self._sources = np.empty(len(is_mote_row), np.int32)
        self._sources[is_mote_row] = group_spec.mote_indices % self._replica_size
        if self._has_links:
            self._sources[~is_mote_row] = group_spec.neighbours.sender % self._replica_size
        self._partitions = (is_mote_row, mote_columns), (~is_mote_row, link_columns)

    def get_state(self) -> State:
        table = {"counts": self._row_counts} | (
            {"source": self._sources} if self._has_links else {}
        )
        for row_mask, columns in self._partitions:
            for name, array in columns.items():
                zeros = np.zeros((len(row_mask), *array.shape[1:]), array.dtype)
                table.setdefault(name, zeros)[row_mask] = array
        return table

    def set_state(self, table: State) -> None:
        """Rows are matched by source, so `table` may come from a run with other neighbours."""
        sources = table["source"] if self._has_links else self._sources.repeat(table["counts"])
        _, local_rows, stored_rows = np.intersect1d(
            self._compute_row_keys(self._row_counts, self._sources),
            self._compute_row_keys(table["counts"], sources),
            return_indices=True,
        )
        for row_mask, columns in self._partitions:
            in_partition = row_mask[local_rows]
            array_index = (row_mask.cumsum() - 1)[local_rows[in_partition]]
            for name, array in columns.items():
                array[array_index] = table[name][stored_rows[in_partition]]

    def _compute_row_keys(self, row_counts: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Return a unique integer for each row's pair of mote and source."""
        return np.arange(len(row_counts)).repeat(row_counts) * self._replica_size + sources
