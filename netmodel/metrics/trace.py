"""The delivery trace: one row per delivery, recorded when its status is final."""

import numpy as np

from motehelm_core.arrays import Columns
from netmodel.delay_queue import MessageDeliveries
from netmodel.deliveries import STATUS_NAMES, LogicalTime

_STATUS_COLUMN = "fate"
_COLUMN_NAMES = ("replica", "round", "exchange", "sender", "receiver", "bytes", _STATUS_COLUMN)


class DeliveryTrace:
    """Buffers rows until they are drained. Mote indices are local to the replica."""

    def __init__(self, motes_per_replica: int) -> None:
        self._motes_per_replica = motes_per_replica
        self._chunks: list[np.ndarray] = []

    def record_batch(
        self, batch: MessageDeliveries, sender: np.ndarray, receiver: np.ndarray, time: LogicalTime
    ) -> None:
        """`sender` has each message's global index, and `receiver` each delivery's."""
        _, _, message_index, status = batch.deliveries
        replica, receiver = np.divmod(receiver, self._motes_per_replica)
        sender = sender[message_index] % self._motes_per_replica
        size = batch.size[message_index]
        columns = replica, time.round_index, time.exchange_index, sender, receiver, size, status
        self._chunks.append(np.array(np.broadcast_arrays(*columns), np.int64))

    def drain_rows(self) -> Columns:
        """Return the rows since the last call, by replica, round, exchange, receiver and sender."""
        table = np.hstack([np.empty((len(_COLUMN_NAMES), 0), np.int64), *self._chunks])
        self._chunks = []
        table = table[:, np.lexsort(table[[3, 4, 2, 1, 0]])]
        columns = dict(zip(_COLUMN_NAMES, table, strict=True))
        return columns | {_STATUS_COLUMN: np.array(STATUS_NAMES)[columns[_STATUS_COLUMN]]}
