"""The summary, tables and digest of one replica, derived from the network's counters."""

import hashlib
from typing import Any

import numpy as np

from motehelm_core.arrays import Columns
from motehelm_core.mote_state import MoteReader, iter_blocks
from netmodel.deliveries import STATUS_NAMES, DeliveryStatus
from netmodel.energy.battery import EnergyBalance
from netmodel.energy.meter import EnergyMeter
from netmodel.energy.states import BYTES_J, CPU_J, RADIO_J
from netmodel.messages import NeighbourGraph
from netmodel.metrics.counters import NetworkCounters
from netmodel.regions.halo import Halo
from netmodel.topology.graph import get_link_receivers


class ReplicaMetrics:
    """A view of one replica's counters. Mote indices in its output are local to the replica.

    In a partitioned network the methods are collective. A table has the rows of the owned motes,
    and the totals and the digest are valid in region 0.
    """

    def __init__(
        self,
        counters: NetworkCounters,
        meter: EnergyMeter,
        graph: NeighbourGraph,
        halo: Halo,
        replica: int,
    ) -> None:
        self._counters, self._meter, self._graph, self._replica = counters, meter, graph, replica
        self._halo, self._region = halo, halo.region
        mote_count = len(halo.global_index) // len(counters.offered)
        self._local_motes = local = slice(replica * mote_count, (replica + 1) * mote_count)
        self._motes: Any = halo.owned if halo.is_partial else local
        self._links = slice(graph.offsets[local.start], graph.offsets[local.stop])

    def count_links(self) -> int:
        return self._sum_counts(np.array([self._links.stop - self._links.start]))

    def _sum_counts(self, counts: np.ndarray) -> Any:
        """Sum the last axis over all regions, and return Python integers."""
        return self._region.communicator.sum_arrays(counts.sum(axis=-1, keepdims=True))[
            ..., 0
        ].tolist()

    def _sum_floats(self, values: np.ndarray) -> float:
        """Sum in global mote order, so that rounding does not depend on the partition."""
        return float(self._region.gather_column(values).sum())

    def compute_totals(self, stop_rounds: np.ndarray | None) -> dict[str, Any]:
        """Return the summary. `stop_rounds` is as for `Network.compute_totals`."""
        counters, motes = self._counters, self._motes
        delivered, *dropped = self._sum_counts(counters.status_counts[:, motes])
        return {
            "links": self.count_links(),
            "frames_sent": self._sum_counts(counters.frames.sent[motes]),
            "bytes_sent": self._sum_counts(counters.usage.bytes_sent[motes]),
            "offered": self._sum_counts(counters.offered[[self._replica]]),
            "delivered": delivered,
            "dropped": dict(zip(STATUS_NAMES[1:], dropped, strict=True)),
            "energy_j": self._sum_energy(),
            **self._summarise_deaths(stop_rounds),
        }

    def _compute_balance(self) -> EnergyBalance:
        return self._meter.batteries.compute_balance(self._motes, self._counters.round_count.item())

    def _sum_energy(self) -> dict[str, float]:
        energy, balance = self._meter.compute_energy(self._motes), self._compute_balance()
        columns = {
            "radio": energy.radio_j,
            "cpu": energy.cpu_j,
            "bytes": energy.bytes_j,
            "initial": balance.initial_j,
            "harvested": balance.harvested_j,
            "mains": balance.mains_j,
            "overflowed": balance.overflowed_j,
            "remaining": balance.remaining_j,
        }
        return {name: self._sum_floats(column) for name, column in columns.items()}

    def _summarise_deaths(self, stop_rounds: np.ndarray | None) -> dict[str, int | None]:
        """A mote dies when its battery first empties or at its entry in `stop_rounds`.

        The network's lifetime ends when half of the motes that are not mains-powered have died.
        """
        batteries, motes = self._meter.batteries, self._motes
        outage_counts, death_rounds = batteries.get_outages(self._counters.usage.rounds_charged)
        is_dead = ~batteries.has_charge
        if stop_rounds is not None:
            stop_rounds = self._halo.pad_values(stop_rounds)
            death_rounds = np.minimum(death_rounds, stop_rounds)
            is_dead |= np.isfinite(stop_rounds)
        death_rounds = self._region.gather_column(death_rounds[motes])
        is_mains_powered = self._region.gather_column(batteries.is_mains_powered[motes])
        lifetimes = np.sort(death_rounds[~is_mains_powered])
        return {
            "dead_motes": self._sum_counts(is_dead[motes]),
            "battery_outages": self._sum_counts(outage_counts[motes]),
            "first_death_rounds": _convert_round(death_rounds.min(initial=np.inf)),
            "lifetime_rounds": _convert_round(lifetimes[(len(lifetimes) - 1) // 2])
            if len(lifetimes)
            else None,
        }

    def build_mote_table(self) -> Columns:
        """Return a row per mote. `offered` and `delivered` count deliveries to that mote."""
        counters, meter, motes = self._counters, self._meter, self._motes
        status_counts, energy = counters.status_counts[:, motes], meter.compute_energy(motes)
        return {
            "mote": self._halo.global_index[motes] - np.int64(self._local_motes.start),
            "frames_sent": counters.frames.sent[motes].copy(),
            "bytes_sent": counters.usage.bytes_sent[motes].copy(),
            "bytes_received": counters.usage.bytes_received[motes].copy(),
            "offered": status_counts.sum(axis=0),
            "delivered": status_counts[DeliveryStatus.DELIVERED].copy(),
            RADIO_J: energy.radio_j,
            CPU_J: energy.cpu_j,
            BYTES_J: energy.bytes_j,
            **meter.compute_state_times(motes),
            "dead_s": meter.compute_dead_time_s(motes),
            "rounds_up": counters.usage.rounds_up[motes].copy(),
            "rounds_charged": counters.usage.rounds_charged[motes].copy(),
            "charged": meter.batteries.has_charge[motes].copy(),
            **self._build_harvest_columns(),
        }

    def _build_harvest_columns(self) -> Columns:
        if self._meter.batteries.harvest is None:
            return {}
        balance = self._compute_balance()
        return {
            "harvested_j": balance.harvested_j,
            "overflowed_j": balance.overflowed_j,
            "remaining_j": balance.remaining_j,
        }

    def build_link_reader(self) -> MoteReader:
        """Return a reader of the link table, by the receiver's index in the replica.

        It has a row per one-hop link, and is valid until the next round. `offered` and `delivered`
        count frames.

        `energy_j` apportions a sender's transmit energy among its links by frames offered, and a
        receiver's receive energy by frames delivered.
        """
        frames, halo, motes = self._counters.frames, self._halo, self._local_motes
        offsets = self._graph.offsets[motes.start : motes.stop + 1]
        broadcast_counts = halo.share_values(frames.broadcast[motes].copy())
        energy = self._meter.compute_energy(motes)
        transmit_j, receive_j = halo.share_values(energy.transmit_j), energy.receive_j
        mote_indices = halo.global_index[: len(transmit_j)]

        def count_offered(links: slice) -> tuple[np.ndarray, np.ndarray]:
            sender = self._graph.sender[links] - np.int32(motes.start)
            return sender, broadcast_counts[sender] + frames.unicast[links]

        offered_totals = np.zeros(len(transmit_j), np.int64)
        for block in iter_blocks(len(transmit_j)):
            np.add.at(
                offered_totals, *count_offered(slice(offsets[block.start], offsets[block.stop]))
            )
        halo.sum_values(offered_totals)

        def read_links(receivers: slice) -> Columns:
            start, stop = mote_indices.searchsorted(
                np.array([receivers.start, receivers.stop], np.int32)
            )
            links = slice(offsets[start], offsets[stop])
            (sender, offered), delivered = count_offered(links), frames.received[links].copy()
            position = get_link_receivers(NeighbourGraph(offsets[start : stop + 1], sender))
            delivered_totals = np.bincount(position, delivered)[position]
            receiver = position + np.int32(start)
            return {
                "sender": halo.convert_to_global(sender),
                "receiver": halo.convert_to_global(receiver),
                "offered": offered,
                "delivered": delivered,
                "energy_j": transmit_j[sender] * offered / np.maximum(offered_totals[sender], 1)
                + receive_j[receiver] * delivered / np.maximum(delivered_totals, 1),
            }

        return read_links

    def compute_digest(self) -> bytes:
        """Return the SHA-256 of the counters. Their order is part of every published digest.

        A counter that 0.1.0 lacks is hashed only if it is nonzero, so it changes no other digest.
        """
        usage, frames = self._counters.usage, self._counters.frames
        status_counts, base_count = self._counters.status_counts, DeliveryStatus.RUN_ENDED + 1
        mote_counters = (
            usage.rounds_charged,
            usage.rounds_up,
            usage.bytes_sent,
            usage.bytes_received,
            usage.cpu_us,
            *status_counts[:base_count],
            frames.sent,
            frames.broadcast,
        )
        in_degree = np.diff(self._graph.offsets)[self._motes] if self._halo.is_partial else None
        columns: list[Any] = [(counter[self._motes], None) for counter in mote_counters]
        columns += [
            (counter[self._links], in_degree) for counter in (frames.unicast, frames.received)
        ]
        digest = hashlib.sha256()

        def hash_column(column: np.ndarray, row_counts: np.ndarray | None = None) -> None:
            for block in self._region.gather_rows(column, row_counts):
                digest.update(block.astype("<i8", copy=False).data)

        for column, row_counts in columns:
            hash_column(column, row_counts)
        optional_counters = {
            **dict(zip(STATUS_NAMES[base_count:], status_counts[base_count:], strict=True)),
            "window_sleep_us": usage.window_sleep_us,
        }
        for name, counter in sorted(optional_counters.items()):
            if self._sum_counts(counter[self._motes] != 0):
                digest.update(name.encode())
                hash_column(counter[self._motes])
        return digest.digest()


def _convert_round(round_count: float) -> int | None:
    return int(round_count) if np.isfinite(round_count) else None
