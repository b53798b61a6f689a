"""What passes between the traffic world and the motes: arrivals in, and packet events out.

Events are instrumentation. Only the world reads them, so they cost no energy and affect no mote.
"""

from typing import NamedTuple

import numpy as np

from motehelm_core.jit import jit_inline

# A state has the number of new packets in its low bits, and their destination above them.
SEQUENCE_BITS = 8
MAX_NEW_PACKETS = 2**SEQUENCE_BITS - 1
SINK_STATE = 1 << SEQUENCE_BITS  # the initial state of a sink; that of any other mote is 0
_ORIGIN_BITS = 24

# A mote discards an older message, so the world may forget a packet this long after its last copy.
MAX_MESSAGE_AGE_ROUNDS = 100

# The columns of an event. MOTE, the origin within PACKET_KEY and a next hop are global indices.
KIND, MOTE, PACKET_KEY, VALUE = range(4)
COLUMN_COUNT = 4

GENERATED = 0  # the origin holds the first copy
RECEIVED = 1  # a relay holds a copy
ARRIVED = 2  # a copy reached the destination; VALUE is its hop count
FORWARDED = 3  # this and each later kind releases a copy; VALUE is the next hop that acknowledged

# The kind of a drop is FORWARDED plus its index here. A packet is `lost` if its last copy was
# acknowledged, but the receiver discarded the frame.
DROP_CAUSES = (
    "lost",
    "queue_full",
    "no_route",
    "retry_limit",
    "hop_limit",
    "mote_down",
    "black_hole",
)
QUEUE_FULL, NO_ROUTE, RETRY_LIMIT, HOP_LIMIT, MOTE_DOWN, BLACK_HOLE = range(
    FORWARDED + 1, FORWARDED + len(DROP_CAUSES)
)


class EventBuffer(NamedTuple):
    rows: np.ndarray  # int64, shape (capacity, COLUMN_COUNT)
    row_count: np.ndarray  # int64, shape (1,)

    @classmethod
    def create_empty(cls, capacity: int = 0) -> EventBuffer:
        return cls(np.empty((capacity, COLUMN_COUNT), np.int64), np.zeros(1, np.int64))

    def reserve_rows(self, added_count: int) -> EventBuffer:
        """Return this buffer or a larger copy, with space for `added_count` more events."""
        used_count = self.row_count.item()
        if used_count + added_count <= len(self.rows):
            return self
        rows = np.empty((2 * (used_count + added_count), COLUMN_COUNT), np.int64)
        rows[:used_count] = self.rows[:used_count]
        return self._replace(rows=rows)

    def drain_rows(self) -> np.ndarray:
        rows = self.rows[: self.row_count.item()].copy()
        self.row_count[0] = 0
        return rows


@jit_inline
def append_event(events: EventBuffer, kind: int, mote: int, packet_key: int, value: int) -> None:
    row = events.row_count[0]
    events.rows[row, KIND], events.rows[row, MOTE] = kind, mote
    events.rows[row, PACKET_KEY], events.rows[row, VALUE] = packet_key, value
    events.row_count[0] = row + 1


@jit_inline
def encode_packet_key(created_round: int, origin: int, sequence: int) -> int:
    """A packet's identity. Keys ascend with the round of creation."""
    return (int(np.int64(created_round)) << _ORIGIN_BITS | origin) << SEQUENCE_BITS | sequence


@jit_inline
def decode_packet_key(packet_key: int) -> tuple[int, int]:
    """Return the round of creation and the origin."""
    prefix = packet_key >> SEQUENCE_BITS
    return prefix >> _ORIGIN_BITS, prefix & (2**_ORIGIN_BITS - 1)


def get_origins(packet_keys: np.ndarray) -> np.ndarray:
    return packet_keys >> SEQUENCE_BITS & (2**_ORIGIN_BITS - 1)
