"""`inspect`: summarise a positions, links or trajectory file."""

from typing import Any

import numpy as np

import actors  # noqa: F401  (keys the kernel cache before the detector is imported)
from motehelm.trajectories.flow import compute_flow
from motehelm.trajectories.lane_order import compute_lane_order
from motehelm.trajectories.measured_files import Tracks, extract_tracks
from motehelm_core.delimited.table import Table
from motehelm_core.delimited.text import FilePath, make_file_error
from netmodel.files import LinksFile, PositionsFile, read_positions
from netmodel.files.cooja import CoojaSimulation
from netmodel.files.documents import read_document
from netmodel.files.kinds import detect_table_kind
from netmodel.files.links import extract_links
from netmodel.files.positions import extract_simulation_positions, extract_table_positions
from netmodel.topology.layout import Layout, MeasuredLinks

_OPTIONS_BY_KIND = {
    "positions": (),
    "links": ("channel", "positions"),
    "trajectories": ("fps", "unit"),
}


def inspect(
    path: FilePath,
    *,
    fps: float | None = None,
    unit: str | None = None,
    channel: int | None = None,
    positions: FilePath | None = None,
) -> dict[str, Any]:
    """Return a summary of the file at `path`, in JSON types. Invalid input raises InputError.

    `fps` and `unit` give the scale of trajectories that have no header. `channel` selects a channel of
    a link trace, and `positions` is the positions file for the motes of a links file.
    """
    document = read_document(path)
    if isinstance(document, CoojaSimulation):
        kind = "links" if document.edges else "positions"
    else:
        kind = detect_table_kind(document)
    options = {"fps": fps, "unit": unit, "channel": channel, "positions": positions}
    for option, value in options.items():
        if value is not None and option not in _OPTIONS_BY_KIND[kind]:
            hint = "; trajectories have a column `frame`" * (
                option in _OPTIONS_BY_KIND["trajectories"]
            )
            raise make_file_error(
                path, f"the file contains {kind}, so --{option} does not apply{hint}"
            )

    if kind == "links":
        layout = None if positions is None else read_positions(positions).layout
        if layout is None and isinstance(document, CoojaSimulation):
            layout = extract_simulation_positions(path, document).layout
        ids, positions_m = layout or (None, None)
        summary = _summarise_links(extract_links(path, document, ids, channel), positions_m)
    elif not isinstance(document, Table):
        summary = _summarise_positions(extract_simulation_positions(path, document))
    elif kind == "positions":
        summary = _summarise_positions(extract_table_positions(document))
    else:
        summary = _summarise_tracks(extract_tracks(document, fps, unit))
    return {"kind": kind, **summary}


def _summarise_positions(file: PositionsFile) -> dict[str, Any]:
    summary = {
        "motes": len(file.layout.ids),
        "links": _count_links_in_range(file.layout, file.medium.get("range_m")),
        "extent_m": _compute_extent(file.layout.positions_m),
        "skipped": file.skipped,
    }
    optional_fields = {"medium": file.medium, "unsupported_medium": file.unsupported_medium}
    return summary | {name: value for name, value in optional_fields.items() if value}


def _count_links_in_range(layout: Layout, range_m: float | None) -> int:
    if not range_m:
        return 0
    from netmodel.topology.graph import count_disc_links

    return count_disc_links(layout, range_m)


def _summarise_links(file: LinksFile, positions_m: np.ndarray | None) -> dict[str, Any]:
    links, mote_count, skipped = file.links, len(file.ids), file.skipped
    if links.quantity == "bit_error_rate":
        links = _select_usable_links(file)
        if dropped_count := len(file.links.value) - len(links.value):
            skipped = skipped | {"bit error rate too high": dropped_count}
    summary: dict[str, Any] = {
        "motes": mote_count,
        **_count_links(links, mote_count),
        "quantity": links.quantity,
        "values": _summarise_values(links.value),
        "skipped": skipped,
    }
    if links.quantity == "gain_db":
        summary["default_radio"] = _count_links(_select_usable_links(file), mote_count)
    if links.noise_dbm is not None:
        summary["noise_dbm"] = _summarise_values(links.noise_dbm[~np.isnan(links.noise_dbm)])
    if positions_m is not None:
        summary["extent_m"] = _compute_extent(positions_m)
        if links.quantity == "gain_db":
            summary["path_loss"] = _fit_path_loss(links, positions_m)
    return summary


def _count_links(links: MeasuredLinks, mote_count: int) -> dict[str, int]:
    sender, receiver = links.sender.astype(np.int64), links.receiver.astype(np.int64)
    is_two_way = np.isin(
        sender * mote_count + receiver, receiver * mote_count + sender, assume_unique=True
    )
    return {
        "links": len(sender),
        "one_way_links": int((~is_two_way).sum()),
        "motes_reaching_nobody": int((np.bincount(sender, minlength=mote_count) == 0).sum()),
    }


def _select_usable_links(file: LinksFile) -> MeasuredLinks:
    """Return the links that a run keeps with the default network settings."""
    from netmodel.settings import NetworkSettings
    from netmodel.topology.graph import build_topology, get_link_receivers

    links, mote_count = file.links, np.int64(len(file.ids))
    layout = Layout(file.ids, np.zeros((mote_count, 3)))
    graph = build_topology(NetworkSettings(), [layout], [0], links).graph
    is_usable = np.isin(
        links.sender * mote_count + links.receiver,
        graph.sender * mote_count + get_link_receivers(graph),
    )
    return links._replace(
        sender=links.sender[is_usable],
        receiver=links.receiver[is_usable],
        value=links.value[is_usable],
    )


def _fit_path_loss(links: MeasuredLinks, positions_m: np.ndarray) -> dict[str, float] | None:
    """Fit loss = PL0 + 10 n log10(d / 1 m) by least squares, or None if it is underdetermined."""
    distance_m = np.linalg.norm(positions_m[links.sender] - positions_m[links.receiver], axis=1)
    has_length = distance_m > 0
    distance_db, loss_db = 10 * np.log10(distance_m[has_length]), -links.value[has_length]
    if len(loss_db) < 3 or np.ptp(distance_db) < 1e-6:
        return None
    exponent, pl0_db = np.polyfit(distance_db, loss_db, 1)
    return {
        "pl0_db": _round_value(pl0_db),
        "exponent": _round_value(exponent),
        "sigma_db": _round_value(np.std(loss_db - pl0_db - exponent * distance_db, ddof=2)),
    }


def _summarise_tracks(tracks: Tracks) -> dict[str, Any]:
    # Imported here because the detector loads numba, which network files do not need.
    from motehelm.trajectories.behaviour_detection import WINDOW_S, detect_behaviours

    flow = compute_flow(tracks.walker, tracks.frame, tracks.positions_m)
    lane_order = compute_lane_order(flow)
    line_counts, block_counts = detect_behaviours(flow, tracks.fps).T
    return {
        "walkers": int(tracks.walker.max()) + 1,
        "frames": len(np.unique(tracks.frame)),
        "fps": float(tracks.fps),
        "unit": tracks.unit,
        "duration_s": _round_value(np.ptp(tracks.frame) / tracks.fps),
        "extent_m": _compute_extent(tracks.positions_m),
        "flow_axis": "xy"[flow.axis],
        "lane_order": _round_value(lane_order.value) if lane_order else None,
        "lane_order_shuffled": _round_value(lane_order.shuffled_value) if lane_order else None,
        "counterflow_frames": lane_order.frame_count if lane_order else 0,
        "detector": {
            "window_s": WINDOW_S,
            "windows": len(line_counts),
            "windows_with_lines": int(np.count_nonzero(line_counts)),
            "windows_with_blocks": int(np.count_nonzero(block_counts)),
            "mean_lines": _round_value(line_counts.mean()) if len(line_counts) else None,
            "mean_blocks": _round_value(block_counts.mean()) if len(block_counts) else None,
        },
        "skipped": tracks.skipped,
    }


def _compute_extent(positions_m: np.ndarray) -> dict[str, list[float]]:
    return {
        axis: [_round_value(column.min()), _round_value(column.max())]
        for axis, column in zip("xyz", positions_m.T, strict=False)
    }


def _summarise_values(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    minimum, median, maximum = np.quantile(values, [0, 0.5, 1])
    return {"min": float(minimum), "median": float(f"{median:.12g}"), "max": float(maximum)}


def _round_value(value: float) -> float:
    return round(float(value), 4)
