"""The arrays that pass between the motes and the network model."""

from typing import Any, NamedTuple

import msgpack
import numpy as np

BROADCAST = -1
ANY_SLOT = -1


def decode_payload(payload: bytes | bytearray) -> Any:
    """Decode msgpack as a receiver does: arrays become tuples, so they can be map keys."""
    return msgpack.unpackb(payload, use_list=False, strict_map_key=False)


class SendOptions(NamedTuple):
    """What a sender chooses for each message. In an `Outbox`, a column may be None."""

    power_dbm: Any = None  # float64; NaN is the mote's default power
    slot: Any = None  # int32; ANY_SLOT is a random slot
    channel: Any = None  # int32; the default is 0

    def fill_defaults(self, message_count: int) -> SendOptions:
        """Return options in which each column is an array of its type."""
        return SendOptions(
            *(
                np.full(message_count, default if column is None else column, dtype)
                for column, (default, dtype) in zip(self, _DEFAULT_OPTIONS, strict=True)
            )
        )

    def select_rows(self, rows: np.ndarray) -> SendOptions:
        return SendOptions(*(column[rows] for column in self))


_DEFAULT_OPTIONS = (np.nan, np.float64), (ANY_SLOT, np.int32), (0, np.int32)


class SendResults(NamedTuple):
    """What the MAC reports to the sender of each message of one exchange."""

    is_acknowledged: np.ndarray  # bool: every fragment was; false for a broadcast
    attempt_count: np.ndarray  # int32 transmissions of its most repeated fragment; may be 0


class RadioUsage(NamedTuple):
    """How the motes use the network."""

    exchange_count: int = 1  # in a round
    reads_send_results: bool = False
    reads_rssi: bool = False

    def requests_acks(self, max_retries: int) -> bool:
        """Whether unicasts are acknowledged."""
        return max_retries > 0 or self.reads_send_results


class MessageBatch(NamedTuple):
    """The messages of one exchange, ordered by sender and then by send order."""

    sender: np.ndarray  # int32 mote index
    destination: np.ndarray  # int32 mote index, or BROADCAST
    size: np.ndarray  # int32 payload size in bytes
    data: np.ndarray  # uint8, the concatenated msgpack payloads
    options: SendOptions | None = None


class NeighbourGraph(NamedTuple):
    """Incoming links in CSR form. Mote i has the link indices [offsets[i], offsets[i + 1])."""

    offsets: np.ndarray  # int64, of length mote count + 1
    sender: np.ndarray  # int32 per link, ascending for each receiver


class Inbox(NamedTuple):
    """The successful deliveries of one exchange, ordered by receiver, sender and descending age.

    Deliveries of one message share its payload, so that it is decoded only once.
    """

    link_index: np.ndarray  # int32 per delivery: index into the NeighbourGraph
    message_index: np.ndarray  # int32 per delivery: index into the arrays below
    age_rounds: np.ndarray  # int32 per message: rounds since it was sent
    size: np.ndarray  # int32 per message
    data: np.ndarray  # uint8, the concatenated payloads
    # These two are given only if `RadioUsage` asks for them.
    rssi_dbm: np.ndarray | None = None  # float32 per delivery; NaN if the links have no powers
    send_results: SendResults | None = None  # per message sent
