"""The summary's section `traffic`, and the traffic columns of the table `motes`."""

import math
from typing import Any

import numpy as np

from actors.worlds.traffic import packet_tracker as tracking
from actors.worlds.traffic.events import DROP_CAUSES
from actors.worlds.traffic.packet_tracker import DELIVERED, FIRST_CAUSE, GENERATED
from actors.worlds.traffic.statistics import PacketStatistics
from actors.worlds.traffic.topology_analysis import TopologyAnalysis
from motehelm_core.arrays import Columns


def summarise_packets(
    statistics: PacketStatistics,
    replica: int,
    motes: slice,
    energy_j: np.ndarray,
    analysis: TopologyAnalysis,
) -> dict[str, Any]:
    """`motes` are the replica's rows, and `energy_j` is by row. The result is valid in region 0."""
    region, totals = statistics.region, statistics.totals[motes]
    counts = np.append(totals.sum(axis=0), statistics.count_queued_packets()[motes].sum())
    *sums, queued_count = region.communicator.sum_arrays(counts).tolist()
    latency_counts = statistics.count_latencies()
    latency_counts = latency_counts[latency_counts[:, 0] == replica, 1:]
    latency_counts = np.concatenate(region.communicator.gather_values(latency_counts))
    total_energy_j = math.fsum(region.gather_column(energy_j))
    lifetime_rounds = statistics.first_empty_rounds[replica].item() or None
    lifetime_counts = totals[:, [GENERATED, DELIVERED]]
    if lifetime_rounds:
        lifetime_counts = statistics.counts_at_first_empty[motes]
    lifetime_counts = region.gather_column(lifetime_counts)
    routable_count = routable_ratio = None
    if analysis.is_routable is not None:
        routable_count = int(analysis.is_routable.sum())
        generated_count, delivered_count = (
            lifetime_counts[analysis.is_routable].sum(axis=0).tolist()
        )
        routable_ratio = _compute_ratio(delivered_count, generated_count)
    return {
        "generated": sums[GENERATED],
        "delivered": sums[DELIVERED],
        "dropped": dict(zip(DROP_CAUSES, sums[FIRST_CAUSE:], strict=True)),
        "queued": queued_count,
        "duplicates": sums[tracking.ARRIVALS] - sums[DELIVERED],
        "delivery_ratio": _compute_ratio(sums[DELIVERED], sums[GENERATED]),
        "latency_rounds": {
            "mean": _compute_ratio(sums[tracking.LATENCY_ROUNDS], sums[DELIVERED]),
            "p95": _compute_p95(*latency_counts.T),
        },
        "mean_hops": _compute_ratio(sums[tracking.HOPS], sums[DELIVERED]),
        "energy_per_packet_j": _compute_ratio(total_energy_j, sums[DELIVERED]),
        "routable_motes": routable_count,
        "routable_delivery_ratio": routable_ratio,
        "first_empty_rounds": lifetime_rounds,
        "lifetime_bound_rounds": analysis.lifetime_bound_rounds,
        "lifetime_bound_share": _compute_ratio(lifetime_rounds, analysis.lifetime_bound_rounds),
    }


def _compute_ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None


def _compute_p95(latencies: np.ndarray, packet_counts: np.ndarray) -> int | None:
    """The lowest latency that at least 95% of the packets do not exceed."""
    if not len(latencies):
        return None
    return int(np.quantile(latencies, 0.95, weights=packet_counts, method="inverted_cdf"))


def build_mote_columns(statistics: PacketStatistics, motes: slice, energy_j: np.ndarray) -> Columns:
    """The packet counts are by origin, except `packets_forwarded`. A mean of none is NaN."""
    totals, queues = statistics.totals[motes], statistics.queues[motes]
    delivered_counts = np.where(totals[:, DELIVERED] > 0, totals[:, DELIVERED], np.nan)
    return {
        "packets_generated": totals[:, GENERATED].copy(),
        "packets_delivered": totals[:, DELIVERED].copy(),
        "packets_dropped": totals[:, FIRST_CAUSE:].sum(axis=1),
        "packets_queued": statistics.count_queued_packets()[motes],
        "packets_forwarded": queues[:, tracking.FORWARDED_COUNT].copy(),
        "mean_latency_rounds": totals[:, tracking.LATENCY_ROUNDS] / delivered_counts,
        "mean_hops": totals[:, tracking.HOPS] / delivered_counts,
        "energy_per_packet_j": energy_j[motes] / delivered_counts,
    }
