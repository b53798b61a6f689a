"""Construction of the link graph. The link models are in `propagation`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import cKDTree

from motehelm_core.ranges import find_item_rows
from netmodel.messages import NeighbourGraph
from netmodel.regions.halo import NOT_LOCAL, Halo, find_nearby_motes
from netmodel.regions.region import Region
from netmodel.settings import NetworkSettings
from netmodel.topology import propagation
from netmodel.topology.layout import Layout, MeasuredLinks
from netmodel.topology.propagation import LinkBatch, MotePairs

_RANGE_TOLERANCE = 1 + 1e-9  # includes a mote exactly at the range, despite rounding
_CHUNK_SIZE = 20_000  # receivers per neighbour search, to bound memory
_SAMPLE_SIZE = 256  # receivers from which link counts are estimated


class Topology(NamedTuple):
    """The one-hop links of all replicas, or those between the local motes of one region."""

    graph: NeighbourGraph
    success_probability: np.ndarray  # float64 per link; empty if all are 1
    is_per_byte: bool  # whether `success_probability` applies to each byte or to the frame
    received_dbm: np.ndarray  # float32 per link, at the sender's default power; may be empty

    def select_owned_links(self, halo: Halo) -> Topology:
        graph, links = select_owned_links(self.graph, halo)
        probability, received_dbm = _select_links(
            self.success_probability, self.received_dbm, links
        )
        return Topology(graph, probability, self.is_per_byte, received_dbm)


def _select_links(
    probability: np.ndarray, received_dbm: np.ndarray, links: np.ndarray | slice
) -> list[np.ndarray]:
    """Index both columns, either of which is empty if the link model does not have it."""
    return [column[links] if len(column) else column for column in (probability, received_dbm)]


def build_halo(
    settings: NetworkSettings, layout: Layout, measured: MeasuredLinks | None, region: Region
) -> Halo:
    """The halo with every mote that can reach an owned mote within `settings.hops`."""
    if not region.is_partial:
        return Halo(region)
    if measured is None:
        radius_m = _compute_search_radius_m(settings, layout, settings.contention != "none")
        margin_m = settings.hops * radius_m * _RANGE_TOLERANCE**2
        return Halo(region, find_nearby_motes(layout.positions_m, region.motes, margin_m))
    is_local = np.zeros(len(layout.ids), bool)
    is_local[region.motes] = True
    for _ in range(settings.hops):
        is_local[measured.sender[is_local[measured.receiver]]] = True
    return Halo(region, np.flatnonzero(is_local))


def build_topology(
    settings: NetworkSettings,
    layouts: Sequence[Layout],
    seeds: Sequence[int],
    measured: MeasuredLinks | None,
    halo: Halo | None = None,
    includes_interferers: bool = False,
) -> Topology:
    """Return the links from `measured`, or else from `settings.model`.

    `includes_interferers` adds the pairs whose signals interfere, but cannot be decoded.
    """
    halo = halo if halo and halo.is_partial else None
    mote_count = len(halo.global_index if halo else layouts[0].ids)
    if measured is not None:
        measured_links = [
            [propagation.compute_measured_links(settings, layout, measured, includes_interferers)]
            for layout in layouts
        ]
        return _merge_replicas(
            measured_links, mote_count, measured.quantity == "bit_error_rate", halo
        )
    if settings.links is not None:
        raise ValueError(f"network.links is {settings.links!r}, but measured is None")
    model_links = [
        _iter_model_links(settings, layout, seed, halo, includes_interferers)
        for layout, seed in zip(layouts, seeds, strict=True)
    ]
    return _merge_replicas(model_links, mote_count, settings.model == "shadowing", halo)


def select_owned_links(
    graph: NeighbourGraph, halo: Halo
) -> tuple[NeighbourGraph, np.ndarray | slice]:
    """Return the graph of the links into owned motes, and their indices in `graph`."""
    if not halo.is_partial:
        return graph, slice(None)
    in_degree = np.diff(graph.offsets)
    links = find_item_rows(in_degree, halo.owned)
    return NeighbourGraph(_compute_offsets(in_degree * halo.is_owned), graph.sender[links]), links


def build_multi_hop_graph(graph: NeighbourGraph, hop_limit: int) -> NeighbourGraph:
    """Return a graph with a link for each pair joined by a path of at most `hop_limit` links."""
    mote_count = len(graph.offsets) - 1
    adjacency = csr_array(
        (np.ones(len(graph.sender), bool), graph.sender, graph.offsets), (mote_count, mote_count)
    )
    reachable = frontier = adjacency
    for _ in range(hop_limit - 1):
        frontier = (frontier @ adjacency) > reachable
        if frontier.nnz == 0:
            break
        reachable = reachable + frontier
    reachable.sort_indices()
    receiver = get_link_receivers(NeighbourGraph(reachable.indptr, reachable.indices))
    is_distinct = receiver != reachable.indices
    offsets = _compute_offsets(np.bincount(receiver[is_distinct], minlength=mote_count))
    return NeighbourGraph(offsets, reachable.indices[is_distinct].astype(np.int32))


def get_link_receivers(graph: NeighbourGraph) -> np.ndarray:
    """Return the receiver of each link."""
    return np.repeat(np.arange(len(graph.offsets) - 1, dtype=np.int32), np.diff(graph.offsets))


def count_disc_links(layout: Layout, range_m: float) -> int:
    """Return the directed link count of the disc model, without building the graph."""
    tree = _build_tree(layout.positions_m)
    return int(tree.count_neighbors(tree, range_m * _RANGE_TOLERANCE)) - len(layout.ids)


def estimate_link_counts(
    settings: NetworkSettings, layout: Layout, measured: MeasuredLinks | None = None
) -> tuple[int, int]:
    """Estimate one replica's one-hop and multi-hop link counts from a sample of receivers.

    The multi-hop count is that of the pairs within `hops` times the range, an overestimate.
    For measured links it is assumed to grow with `hops` squared, as on a plane.
    """
    mote_count = len(layout.ids)
    if measured is not None:
        link_count = len(measured.sender)
        return link_count, min(link_count * settings.hops**2, mote_count * (mote_count - 1))
    rng = np.random.default_rng(0)
    sample = np.sort(rng.choice(mote_count, min(mote_count, _SAMPLE_SIZE), replace=False))
    tree = _build_tree(layout.positions_m)

    def estimate_pair_count(radius_m: float) -> int:
        neighbour_counts = tree.query_ball_point(
            layout.positions_m[sample], radius_m * _RANGE_TOLERANCE, return_length=True
        )
        return round((neighbour_counts.mean() - 1) * mote_count)

    range_m = settings.range_m
    if settings.model == "shadowing":
        power_dbm = propagation.get_tx_powers_dbm(settings, layout)
        range_m = propagation.compute_effective_range_m(settings, power_dbm)
    return estimate_pair_count(range_m), estimate_pair_count(range_m * settings.hops)


def _compute_search_radius_m(
    settings: NetworkSettings, layout: Layout, includes_interferers: bool
) -> float:
    """Return an upper bound on the length of a link."""
    if settings.model == "disc":
        return (includes_interferers and settings.interference_range_m) or settings.range_m
    power_dbm = propagation.get_tx_powers_dbm(settings, layout)
    return propagation.compute_max_range_m(settings, power_dbm, includes_interferers)


def _iter_model_links(
    settings: NetworkSettings,
    layout: Layout,
    seed: int,
    halo: Halo | None,
    includes_interferers: bool,
) -> Iterator[LinkBatch]:
    """Yield the links between the local motes of `halo`, or all motes, with global indices."""
    positions_m = halo.select_values(layout.positions_m) if halo else layout.positions_m
    power_dbm = propagation.get_tx_powers_dbm(settings, layout)
    for pairs in _iter_pairs(
        positions_m, _compute_search_radius_m(settings, layout, includes_interferers)
    ):
        if halo:
            sender, receiver = map(halo.convert_to_global, pairs[:2])
            pairs = pairs._replace(sender=sender, receiver=receiver)
        if settings.model == "disc":
            yield propagation.compute_disc_links(settings, pairs)
        else:
            yield propagation.compute_shadowing_links(
                settings, pairs, power_dbm, seed, includes_interferers
            )


def _build_tree(positions_m: np.ndarray) -> cKDTree:
    return cKDTree(positions_m, balanced_tree=False, compact_nodes=False)


def _iter_pairs(positions_m: np.ndarray, radius_m: float) -> Iterator[MotePairs]:
    """Yield the ordered pairs within `radius_m`, in chunks of consecutive receivers."""
    tree = _build_tree(positions_m)
    for start in range(0, len(positions_m), _CHUNK_SIZE):
        chunk_tree = _build_tree(positions_m[start : start + _CHUNK_SIZE])
        pairs = chunk_tree.sparse_distance_matrix(
            tree, radius_m * _RANGE_TOLERANCE, output_type="ndarray"
        )
        sender, receiver = pairs["j"], start + pairs["i"]
        is_distinct = sender != receiver
        yield MotePairs(sender[is_distinct], receiver[is_distinct], pairs["v"][is_distinct])


def _compute_offsets(in_degree: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(in_degree)]).astype(np.int64)


def _merge_replicas(
    replicas: Sequence[Iterable[LinkBatch]],
    motes_per_replica: int,
    is_per_byte: bool,
    halo: Halo | None,
) -> Topology:
    """Build one graph. The batches of a replica must cover ascending ranges of receivers."""
    senders, probabilities, powers_dbm = [], [], []
    in_degree = np.zeros((len(replicas), motes_per_replica), np.int64)
    for replica, batches in enumerate(replicas):
        for sender, receiver, probability, received_dbm in batches:
            if halo:
                sender, receiver = halo.convert_to_local(sender), halo.convert_to_local(receiver)
                is_local = (sender != NOT_LOCAL) & (receiver != NOT_LOCAL)
                sender, receiver = sender[is_local], receiver[is_local]
                probability, received_dbm = _select_links(probability, received_dbm, is_local)
            order = np.argsort(receiver.astype(np.int64) * motes_per_replica + sender)
            senders.append((sender[order] + replica * motes_per_replica).astype(np.int32))
            probability, received_dbm = _select_links(probability, received_dbm, order)
            probabilities.append(probability)
            powers_dbm.append(received_dbm)
            np.add.at(in_degree[replica], receiver, 1)
    graph = NeighbourGraph(_compute_offsets(in_degree.ravel()), np.concatenate(senders))
    return Topology(graph, np.concatenate(probabilities), is_per_byte, np.concatenate(powers_dbm))
