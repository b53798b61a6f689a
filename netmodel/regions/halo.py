"""A region's halo: ghost copies of the other regions' motes that can affect its own."""

from functools import cached_property

import numpy as np

from motehelm_core.ranges import expand_ranges, find_item_rows
from netmodel.regions.region import Region

NOT_LOCAL = -1


class Halo:
    """Numbers the owned and ghost motes with local indices, in ascending global order.

    `required_motes` has the global indices of the ghosts, and may include owned motes. The
    constructor and the methods that share or sum are collective among adjacent regions. If the
    region is the whole network, local indices are global, and nothing is exchanged.
    """

    def __init__(self, region: Region, required_motes: np.ndarray | None = None) -> None:
        self.region, self.communicator = region, region.communicator
        self.is_partial = region.is_partial
        self.global_index = region.motes  # int32 by local index
        if required_motes is not None:
            is_local = np.zeros(len(region.owners), bool)
            is_local[required_motes] = is_local[region.motes] = True
            self.global_index = np.flatnonzero(is_local).astype(np.int32)
        owners = region.owners[self.global_index]
        self.is_owned = owners == self.communicator.region_index
        owned = np.flatnonzero(self.is_owned)
        is_range = owned[-1] - owned[0] == len(owned) - 1
        self.owned: np.ndarray | slice = slice(owned[0], owned[-1] + 1) if is_range else owned

        imports = {peer: np.flatnonzero(owners == peer) for peer in self.communicator.list_peers()}
        requests = self.communicator.exchange_values(
            {peer: self.global_index[ghosts] for peer, ghosts in imports.items()}
        )
        peers = [peer for peer in imports if len(imports[peer]) or len(requests[peer])]
        # By adjacent region: the local indices of its motes, and of the motes that it copies.
        self._imports = {peer: imports[peer].astype(np.int32) for peer in peers}
        self._exports = {peer: self.convert_to_local(requests[peer]) for peer in peers}

    @cached_property
    def _local_index(self) -> np.ndarray:
        local_index = np.full(len(self.region.owners), NOT_LOCAL, np.int32)
        local_index[self.global_index] = np.arange(len(self.global_index))
        return local_index

    @cached_property
    def is_exported(self) -> np.ndarray:
        """By local index, whether the mote is owned and is a ghost in another region."""
        is_exported = np.zeros(len(self.global_index), bool)
        for exports in self._exports.values():
            is_exported[exports] = True
        return is_exported

    def convert_to_local(self, motes: np.ndarray) -> np.ndarray:
        """The local index of each global index in `motes`, or NOT_LOCAL."""
        return self._local_index.take(motes) if self.is_partial else motes

    def convert_to_global(self, motes: np.ndarray) -> np.ndarray:
        return self.global_index.take(motes) if self.is_partial else motes

    def select_values(self, values: np.ndarray) -> np.ndarray:
        """The entries of the local motes, from an array with an entry for every mote."""
        return values[self.global_index] if self.is_partial else values

    def pad_values(self, owned_values: np.ndarray) -> np.ndarray:
        """An array by local index, with `owned_values` and zeros for the ghosts."""
        if not self.is_partial:
            return owned_values
        values = np.zeros((len(self.global_index), *owned_values.shape[1:]), owned_values.dtype)
        values[self.owned] = owned_values
        return values

    def is_copied_by(self, motes: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """For each pair of an owned mote and a region, whether the mote is a ghost there."""
        is_copied = np.zeros(len(motes), bool)
        for peer, exports in self._exports.items():
            (rows,) = (regions == peer).nonzero()
            is_copied[rows] = np.isin(motes[rows], exports)
        return is_copied

    def share_values(self, values: np.ndarray) -> np.ndarray:
        """Overwrite the ghosts' entries of `values` with their owners', and return `values`."""
        if self._exports:
            sent = {peer: values[exports] for peer, exports in self._exports.items()}
            for peer, received in self.communicator.exchange_values(sent).items():
                values[self._imports[peer]] = received
        return values

    def sum_values(self, values: np.ndarray) -> np.ndarray:
        """Replace each entry of `values` with its sum over every copy of the mote."""
        sent = {peer: values[ghosts] for peer, ghosts in self._imports.items()}
        for peer, received in self.communicator.exchange_values(sent).items():
            values[self._exports[peer]] += received
        return self.share_values(values)

    def share_rows(self, motes: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Merge rows of owned motes with the ghosts' rows. `motes` is ascending, int32 and local.

        Return the merged `motes` and `columns`. The rows of one mote keep their order.
        """
        return self._share_table((motes, *columns), has_payloads=False)

    def share_payload_rows(self, motes: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """As `share_rows`. The last two `columns` are payload sizes and concatenated payloads."""
        return self._share_table((motes, *columns), has_payloads=True)

    def _share_table(
        self, table: tuple[np.ndarray, ...], has_payloads: bool
    ) -> tuple[np.ndarray, ...]:
        if not self._exports:
            return table
        motes, sent = table[0], {}
        for peer, exports in self._exports.items():
            starts = motes.searchsorted(exports)
            counts = motes.searchsorted(exports, "right") - starts
            rows = _select_rows(table, expand_ranges(starts, counts), has_payloads)
            sent[peer] = counts.astype(np.int32), *rows[1:]
        pieces = [table]
        for peer, (counts, *columns) in self.communicator.exchange_values(sent).items():
            if len(ghosts := self._imports[peer].repeat(counts)):
                pieces.append((ghosts, *columns))
        if len(pieces) == 1:
            return table
        pieces.sort(key=lambda piece: piece[0][:1].tolist())
        merged = tuple(map(np.concatenate, zip(*pieces, strict=True)))
        if (merged[0][:-1] <= merged[0][1:]).all():
            return merged
        return _select_rows(merged, merged[0].argsort(stable=True), has_payloads)

    def share_packet_rows(
        self, motes: np.ndarray, packet_index: np.ndarray, packet_sender: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `share_rows`, for a column of indices into shared packets with `packet_sender`.

        A packet whose sender is not local gets the index NOT_LOCAL.
        """
        if not self._exports:
            return motes, packet_index
        sender = packet_sender[packet_index]
        ordinal = (packet_index - packet_sender.searchsorted(sender)).astype(np.int32)
        motes, sender, ordinal = self.share_rows(motes, self.convert_to_global(sender), ordinal)
        sender = self.convert_to_local(sender)
        packet_index = (packet_sender.searchsorted(sender) + ordinal).astype(np.int32)
        return motes, np.where(sender == NOT_LOCAL, NOT_LOCAL, packet_index)


def _select_rows(
    table: tuple[np.ndarray, ...], rows: np.ndarray, has_payloads: bool
) -> tuple[np.ndarray, ...]:
    if not has_payloads:
        return tuple(column[rows] for column in table)
    *columns, data = table
    return *(column[rows] for column in columns), data[find_item_rows(columns[-1], rows)]


def find_nearby_motes(positions_m: np.ndarray, motes: np.ndarray, margin_m: float) -> np.ndarray:
    """The indices of the motes in the bounding box of `motes`, enlarged by `margin_m`."""
    is_nearby = np.ones(len(positions_m), bool)
    for coordinates_m in positions_m.T:
        owned_m = coordinates_m[motes]
        is_nearby &= coordinates_m >= owned_m.min() - margin_m
        is_nearby &= coordinates_m <= owned_m.max() + margin_m
    return np.flatnonzero(is_nearby)
