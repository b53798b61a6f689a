"""The motes' learned tables at the end of a run, read block by block to bound memory."""

from collections.abc import Iterator

import numpy as np

from motehelm_core.arrays import Columns
from motehelm_core.mote_state import MoteReader
from netmodel.regions.region import Region

_COUNTS = "counts"  # each mote's number of rows


class GatheredTables:
    """The tables of the global range `motes`, gathered in region 0 one column at a time.

    `row_count` and `byte_count` are complete once every iterator in `columns` is exhausted.
    """

    def __init__(self, region: Region, read_tables: MoteReader, motes: slice) -> None:
        self._region, self._read_tables, self._motes = region, read_tables, motes
        self.row_count = self.byte_count = 0
        self.columns = {name: self._iter_column(name) for name in read_tables(slice(0, 0))}

    def _iter_column(self, name: str) -> Iterator[np.ndarray]:
        def read_column(positions: slice) -> Columns:
            tables = self._read_tables(positions)
            return {_COUNTS: tables[_COUNTS], name: tables[name]}

        for block in self._region.gather_blocks(read_column, self._motes):
            column = block[name]
            if name == _COUNTS:
                self.row_count += int(column.sum())
            elif column.dtype.kind == "S":  # without the padding
                self.byte_count += int(np.strings.str_len(column).sum())
            else:
                self.byte_count += column.nbytes
            yield column


def read_table_rows(
    region: Region, read_tables: MoteReader, replica_start: int, motes: slice
) -> Columns:
    """The rows of `q_tables` for the owned ones of `motes`, which are indices in one replica."""
    positions = region.find_positions(
        slice(replica_start + motes.start, replica_start + motes.stop)
    )
    tables = dict(read_tables(positions))
    row_motes = (region.motes[positions] - np.int32(replica_start)).repeat(tables.pop(_COUNTS))
    return {"mote": row_motes, **tables}
