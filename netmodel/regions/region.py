"""The motes that one region owns, and the gathering of results in global mote order."""

from collections.abc import Iterator

import numpy as np

from motehelm_core.arrays import State
from motehelm_core.mote_state import (
    MOTE_INDICES,
    MoteReader,
    iter_blocks,
    merge_parts,
    select_motes,
)
from netmodel.regions.communicator import Communicator


class Region:
    """`owners` has the index of the region that owns each mote.

    A partitioned network has one replica. The `gather_` methods are collective, and give their
    result to region 0.
    """

    def __init__(self, owners: np.ndarray, communicator: Communicator) -> None:
        self.owners, self.communicator = owners, communicator
        self.is_partial = communicator.region_count > 1
        self.is_root = communicator.region_index == 0
        self.motes = np.flatnonzero(owners == communicator.region_index).astype(np.int32)

    @classmethod
    def build_whole(cls, mote_count: int) -> Region:
        """The only region of a network that is not partitioned, including all its replicas."""
        return cls(np.zeros(mote_count, np.uint8), Communicator())

    def select_values(self, values: np.ndarray) -> np.ndarray:
        """The entries of the owned motes, from an array with an entry for every mote."""
        return values[self.motes] if self.is_partial else values

    def find_positions(self, motes: slice) -> slice:
        """The positions in `self.motes` of a range of global indices."""
        start, stop = self.motes.searchsorted(np.array([motes.start, motes.stop], np.int32))
        return slice(int(start), int(stop))

    def gather_blocks(self, read_state: MoteReader, motes: slice) -> Iterator[State]:
        """Yield the state of the global range `motes` in blocks. Each region must exhaust this.

        `read_state` takes positions in `self.motes`.
        """
        for block in iter_blocks(motes.stop - motes.start):
            block = slice(motes.start + block.start, motes.start + block.stop)
            if not self.is_partial:
                yield read_state(block)
                continue
            positions = self.find_positions(block)
            part = read_state(positions) | {MOTE_INDICES: self.motes[positions]}
            if parts := self.communicator.gather_at_root(part):
                yield merge_parts([part for part in parts if len(part[MOTE_INDICES])])

    def gather_rows(
        self, values: np.ndarray, row_counts: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Yield one replica's `values` in blocks. An owned mote has one row, or `row_counts`."""
        if not self.is_partial:
            yield values
            return
        state = {"values": values} | ({} if row_counts is None else {"counts": row_counts})
        blocks = self.gather_blocks(
            lambda positions: select_motes(state, positions), slice(0, len(self.owners))
        )
        yield from (block["values"] for block in blocks)

    def gather_column(self, values: np.ndarray) -> np.ndarray:
        """One replica's `values`, by mote index. Other regions than region 0 get no rows."""
        return np.concatenate([values[:0], *self.gather_rows(values)])
