"""Convert a region's messages and link faults to local indices, and add those of its ghosts."""

from collections.abc import Sequence

import numpy as np

from netmodel.delay_queue import MessageDeliveries
from netmodel.deliveries import ELSEWHERE, NO_LINK
from netmodel.link_fault_selection import LinkFault
from netmodel.messages import BROADCAST, MessageBatch, SendOptions
from netmodel.metrics.counters import NetworkCounters
from netmodel.regions.halo import Halo


def share_messages(
    halo: Halo, messages: MessageBatch, takes_options: bool
) -> tuple[MessageBatch, np.ndarray]:
    """Return the local motes' messages with local indices, and each one's global destination.

    Exactly one region accounts for a unicast: the destination's, if the sender is local there.
    Otherwise there is no link, and the sender's region addresses the message to the sender, with
    which there is no link either. In every other region the destination is ELSEWHERE.
    """
    if not halo.is_partial:
        return messages, messages.destination
    # Every region must send the same columns, whether or not its own motes chose any option.
    options = messages.options or SendOptions()
    option_columns = options.fill_defaults(len(messages.size)) if takes_options else ()
    sender, global_destination, *columns, size, data = halo.share_payload_rows(
        halo.convert_to_local(messages.sender),
        messages.destination,
        *option_columns,
        messages.size,
        messages.data,
    )
    destination = global_destination
    (unicasts,) = (global_destination != BROADCAST).nonzero()
    if len(unicasts):
        senders, receivers = sender[unicasts], global_destination[unicasts]
        owners = halo.region.owners[receivers]
        is_unreachable = halo.is_owned[senders] & ~halo.is_copied_by(senders, owners)
        destination = global_destination.copy()
        destination[unicasts] = np.where(
            owners == halo.communicator.region_index,
            halo.convert_to_local(receivers),
            np.where(is_unreachable, senders, ELSEWHERE),
        )
    shared_options = SendOptions(*columns) if takes_options else None
    return MessageBatch(sender, destination, size, data, shared_options), global_destination


def share_link_faults(halo: Halo, faults: Sequence[LinkFault]) -> list[LinkFault]:
    """Return the faults that are active on a local mote, with local indices in `motes`.

    Every region passes the same faults, with the positions of its own motes.
    """
    if halo.is_partial and faults:
        positions = np.concatenate([fault.motes for fault in faults])
        fault_index = np.arange(len(faults)).repeat([len(fault.motes) for fault in faults])
        order = positions.argsort(stable=True)
        owned_motes = halo.convert_to_local(halo.region.motes[positions[order]])
        motes, fault_index = halo.share_rows(owned_motes, fault_index[order])
        bounds = np.bincount(fault_index, minlength=len(faults)).cumsum()[:-1]
        groups = np.split(motes[fault_index.argsort(stable=True)].astype(np.int64), bounds)
        faults = [fault._replace(motes=group) for fault, group in zip(faults, groups, strict=True)]
    return [fault for fault in faults if len(fault.motes)]


class ForeignDrops:
    """Unicasts that were dropped with no link to a mote of another region, which counts them.

    That region need not be adjacent, so the counts are buffered and not sent within a round.
    """

    def __init__(self, halo: Halo, counters: NetworkCounters) -> None:
        self._halo, self._counters = halo, counters
        self._drops = [np.zeros((2, 0), np.int32)]  # rows: status, global index of the receiver

    def find_rows(self, batch: MessageDeliveries, global_destination: np.ndarray) -> np.ndarray:
        """Return the rows of `batch.deliveries` that belong to other regions."""
        link_index, _, message_index, _ = batch.deliveries
        if not len(link_index) or link_index[-1] != NO_LINK:
            return link_index[:0]
        (rows,) = (link_index == NO_LINK).nonzero()
        owners = self._halo.region.owners[global_destination[message_index[rows]]]
        return rows[owners != self._halo.communicator.region_index]

    def add_drops(self, status: np.ndarray, receiver: np.ndarray) -> None:
        self._drops.append(np.array([status, receiver], np.int32))
        self._counters.offered -= len(status)

    def flush_counts(self) -> None:
        """Send the buffered drops to their regions, and count those received. It is collective."""
        halo, drops = self._halo, np.hstack(self._drops)
        del self._drops[1:]
        owners = halo.region.owners[drops[1]]
        sent = {peer: drops[:, owners == peer] for peer in halo.communicator.list_peers()}
        for status, receiver in halo.communicator.exchange_values(sent).values():
            np.add.at(self._counters.status_counts, (status, halo.convert_to_local(receiver)), 1)
            self._counters.offered += len(status)
