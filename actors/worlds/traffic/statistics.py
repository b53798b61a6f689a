"""The packet counts of one region: by origin, by queue and by round."""

import numpy as np

from actors.worlds.traffic import packet_tracker as tracking
from actors.worlds.traffic.events import PACKET_KEY, get_origins
from actors.worlds.traffic.packet_tracker import DELIVERED, FIRST_CAUSE, GENERATED, Tracker
from motehelm_core.arrays import Columns, State
from netmodel.regions.region import Region

MEASURE_NAMES = (
    "reward",
    "packets_generated",
    "packets_delivered",
    "packets_dropped",
    "packet_rounds_queued",
    "latency_rounds_total",
    "hops_total",
)
_QUEUED_MEASURE = MEASURE_NAMES.index("packet_rounds_queued")
_CLEAN_UP_INTERVAL_ROUNDS = 64


def _build_measure_matrix() -> np.ndarray:
    """Maps a change of an origin's totals to the change of each measure."""
    unit = np.eye(tracking.TOTAL_COLUMN_COUNT)
    generated, delivered, dropped = unit[GENERATED], unit[DELIVERED], unit[FIRST_CAUSE:].sum(axis=0)
    queued = generated - delivered - dropped
    sums = unit[tracking.LATENCY_ROUNDS], unit[tracking.HOPS]
    return np.column_stack([delivered, generated, delivered, dropped, queued, *sums])


_MEASURE_MATRIX = _build_measure_matrix()


class PacketStatistics:
    """Per-mote arrays have a row for each owned mote. `add_round` is collective."""

    def __init__(self, region: Region, replica_count: int) -> None:
        owned_count = len(region.motes)
        self.region, self._replica_count = region, replica_count
        self._motes_per_replica = len(region.owners) // replica_count
        self._mote_replica = region.motes // self._motes_per_replica
        positions = np.zeros(len(region.owners), np.int64)
        positions[region.motes] = np.arange(owned_count)
        self.totals = np.zeros((owned_count, tracking.TOTAL_COLUMN_COUNT), np.int64)
        entries = np.zeros((0, tracking.ENTRY_COLUMN_COUNT), np.int64)
        index_cache = np.zeros(8 << owned_count.bit_length(), np.int64)
        self._tracker = Tracker(entries, np.zeros(1, np.int64), self.totals, positions, index_cache)
        self.queues = np.tile(np.array([0, 0, -1]), (owned_count, 1))
        self.recent_deliveries = np.zeros(owned_count)  # replaced in each round
        # By replica, the rounds until a battery was empty, or 0; and each origin's packets by then.
        self.first_empty_rounds = np.zeros(replica_count, np.int64)
        self.counts_at_first_empty = np.zeros((owned_count, 2), np.int64)  # generated, delivered
        self._queued_counts = np.zeros(replica_count)
        self._latency_counts = np.zeros((0, 3), np.int64)  # replica, latency and packet count
        self._new_deliveries: list[np.ndarray] = []  # origin and latency

    def add_round(self, round_index: int, events: np.ndarray, has_charge: np.ndarray) -> np.ndarray:
        """Apply the `events` that the owned motes reported, and return the round's measures."""
        positions = self._tracker.positions
        tracking.update_queue_statistics(self.queues, positions, events, self._motes_per_replica)
        has_empty_battery = np.zeros(self._replica_count, bool)
        if not self.first_empty_rounds.all() and not has_charge.all():
            has_empty_battery[self._mote_replica[~has_charge]] = True
        if self.region.is_partial:
            events, has_empty_battery[0] = self._route_events(events, bool(has_empty_battery[0]))
        self._reserve_entries(len(events))
        changes = np.zeros((self._replica_count, tracking.TOTAL_COLUMN_COUNT), np.int64)
        self.recent_deliveries = np.zeros(len(self.totals))
        deliveries = np.empty((len(events), 2), np.int64)
        delivery_count = tracking.apply_events(
            self._tracker, events, round_index, changes, self.recent_deliveries, deliveries
        )
        self._new_deliveries.append(deliveries[:delivery_count].copy())
        if has_empty_battery.any():
            self._record_first_empty(round_index + 1, has_empty_battery)
        if round_index % _CLEAN_UP_INTERVAL_ROUNDS == 0:
            tracking.remove_expired_entries(self._tracker, round_index)
            self._latency_counts, self._new_deliveries = self.count_latencies(), []
        measures = changes @ _MEASURE_MATRIX
        self._queued_counts += measures[:, _QUEUED_MEASURE]
        measures[:, _QUEUED_MEASURE] = self._queued_counts
        return measures

    def _route_events(self, events: np.ndarray, has_empty_battery: bool) -> tuple[np.ndarray, bool]:
        """Send each event to the region of its packet's origin, and share `has_empty_battery`."""
        communicator = self.region.communicator
        owners = self.region.owners[get_origins(events[:, PACKET_KEY])]
        is_foreign = owners != communicator.region_index
        foreign_events, owners = events[is_foreign], owners[is_foreign]
        received = communicator.exchange_values(
            {
                peer: (foreign_events[owners == peer], has_empty_battery)
                for peer in communicator.list_peers()
            }
        )
        peer_events, peer_flags = zip(*received.values(), strict=True)
        local_events = events.compress(~is_foreign, axis=0)
        return np.concatenate([local_events, *peer_events]), has_empty_battery or any(peer_flags)

    def _reserve_entries(self, added_count: int) -> None:
        entries, used_count = self._tracker.entries, self._tracker.entry_count.item()
        if used_count + added_count > len(entries):
            grown = np.empty((2 * (used_count + added_count), entries.shape[1]), np.int64)
            grown[:used_count] = entries[:used_count]
            self._tracker = self._tracker._replace(entries=grown)

    def _record_first_empty(self, round_count: int, has_empty_battery: np.ndarray) -> None:
        is_first = has_empty_battery & (self.first_empty_rounds == 0)
        if is_first.any():
            self.first_empty_rounds[is_first] = round_count
            motes = is_first[self._mote_replica]
            self.counts_at_first_empty[motes] = self.totals[motes][:, [GENERATED, DELIVERED]]

    def sum_queued_packets(self) -> np.ndarray:
        """Return, for each mote, the queued packets of its whole replica. It is collective."""
        return self.region.communicator.sum_arrays(self._queued_counts)[self._mote_replica]

    def count_latencies(self) -> np.ndarray:
        """Return rows of a replica, a latency and its packet count, in ascending order."""
        if not self._new_deliveries:
            return self._latency_counts
        origins, latencies = np.concatenate(self._new_deliveries).T
        rows = np.column_stack(
            [origins // self._motes_per_replica, latencies, np.ones_like(origins)]
        )
        return _merge_latency_counts(np.concatenate([self._latency_counts, rows]))

    def count_queued_packets(self) -> np.ndarray:
        """Return each origin's undelivered packets of which some mote holds a copy."""
        entries = self._get_entries()
        is_queued = (entries[:, tracking.COPY_COUNT] > 0) & (entries[:, tracking.ARRIVAL_HOPS] == 0)
        return np.bincount(self._get_origin_rows(entries[is_queued]), minlength=len(self.totals))

    def check_conservation(self, queue_lengths: np.ndarray) -> None:
        """Raise RuntimeError unless the counts add up, and match the motes' real queues."""
        totals = self.totals
        outcome_counts = totals[:, DELIVERED] + totals[:, FIRST_CAUSE:].sum(axis=1)
        copy_count = self._get_entries()[:, tracking.COPY_COUNT].sum()
        copy_count += totals[:, tracking.UNKNOWN_COPIES].sum()
        counts = [
            np.count_nonzero(totals[:, GENERATED] != outcome_counts + self.count_queued_packets()),
            copy_count,
            queue_lengths.sum(),
        ]
        error_count, copy_count, queued_count = self.region.communicator.sum_arrays(
            np.array(counts)
        )
        if error_count or copy_count != queued_count:
            raise RuntimeError(
                f"packets are not conserved: generated differs from delivered + dropped + queued at "
                f"{error_count} origins, and the queues hold {queued_count} copies of {copy_count}"
            )

    def build_snapshot(self) -> Columns:
        return {
            "next_hop": self.queues[:, tracking.NEXT_HOP].astype(np.int32),
            "queue_length": self.queues[:, tracking.QUEUE_LENGTH].astype(np.int32),
            "packets_forwarded": self.queues[:, tracking.FORWARDED_COUNT].copy(),
            "packets_generated": self.totals[:, GENERATED].copy(),
            "packets_delivered": self.totals[:, DELIVERED].copy(),
        }

    def _get_entries(self) -> np.ndarray:
        return self._tracker.entries[: self._tracker.entry_count.item()]

    def _get_origin_rows(self, entries: np.ndarray) -> np.ndarray:
        return self._tracker.positions[get_origins(entries[:, tracking.KEY])]

    def get_state(self) -> State:
        """A replica's latency counts add over regions, so its first owned mote holds them."""
        entries, latency_counts = self._get_entries(), self.count_latencies()
        origin_rows, mote_count = self._get_origin_rows(entries), len(self.totals)
        holder_rows = self._mote_replica.searchsorted(latency_counts[:, 0])
        return {
            "totals": self.totals.copy(),
            "queues": self.queues.copy(),
            "recent_deliveries": self.recent_deliveries,
            "counts_at_first_empty": self.counts_at_first_empty.copy(),
            "shared/first_empty_rounds": self.first_empty_rounds.copy(),
            "packets/counts": np.bincount(origin_rows, minlength=mote_count),
            "packets/entries": entries.take(origin_rows.argsort(stable=True), axis=0),
            "latencies/counts": np.bincount(holder_rows, minlength=mote_count),
            "latencies/rows": latency_counts,
        }

    def set_state(self, state: State) -> None:
        self.totals[:], self.queues[:] = state["totals"], state["queues"]
        self.recent_deliveries = state["recent_deliveries"].copy()
        self.counts_at_first_empty[:] = state["counts_at_first_empty"]
        self.first_empty_rounds[:] = state["shared/first_empty_rounds"]
        entries = state["packets/entries"]
        entries = entries[entries[:, tracking.KEY].argsort()]
        self._tracker = self._tracker._replace(
            entries=entries, entry_count=np.array([len(entries)])
        )
        self._latency_counts = _merge_latency_counts(state["latencies/rows"])
        self._new_deliveries = []
        self._queued_counts[:] = np.bincount(
            self._mote_replica, self.count_queued_packets(), self._replica_count
        )


def _merge_latency_counts(rows: np.ndarray) -> np.ndarray:
    """Sum the counts of the rows that have the same replica and latency."""
    keys, row_index = np.unique(rows[:, 0] << 32 | rows[:, 1], return_inverse=True)
    counts = np.bincount(row_index, rows[:, 2], len(keys)).astype(np.int64)
    return np.column_stack([keys >> 32, keys & (2**32 - 1), counts])
