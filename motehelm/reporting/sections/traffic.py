"""The traffic section: routes over time, delivery, latency, queues and batteries."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from motehelm.reporting.charts import binning
from motehelm.reporting.charts.bars import build_breakdown_panel
from motehelm.reporting.charts.lines import MAX_BIN_COUNT, Reference, Series, build_line_panel
from motehelm.reporting.charts.panel import Axis
from motehelm.reporting.content import Chart, Item, Section, Table
from motehelm.reporting.palette import COLOURS
from motehelm.reporting.sections.route_maps import build_route_chart
from motehelm.results.headlines import build_traffic_headlines
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario
from motehelm_core.arrays import Columns

_MAX_RANKED_MOTES = 20


def build_traffic_section(run: Run, scenario: Scenario) -> Section:
    motes, references = run.table("motes"), _build_references(run)
    items: list[Item] = []
    snapshot_charts: list[Chart] = []
    if "routes" in run.tables:
        routes = run.table("routes")
        snapshots = _reshape_snapshots(routes, len(motes))
        last_round = run["traffic"]["first_empty_rounds"] or run["motes"]["rounds"]
        items.append(
            build_route_chart(motes, routes, snapshots, last_round, scenario.network.battery_j)
        )
        is_sink = motes["is_sink"].to_numpy()
        snapshot_charts = list(_build_snapshot_charts(run, snapshots, is_sink, references))
    if "rounds" in run.tables:
        items += _build_round_charts(run.table("rounds"), references)
    items += [*snapshot_charts, _build_outcome_chart(run), _build_origin_table(motes)]
    return Section("Traffic", list(build_traffic_headlines(run)), items)


def _build_references(run: Run) -> list[Reference]:
    round_count = run["traffic"]["first_empty_rounds"]
    return [Reference("first empty battery", None, x=round_count)] if round_count else []


def _reshape_snapshots(routes: pa.Table, mote_count: int) -> Columns:
    """The numeric columns, by snapshot and mote."""
    names = set(routes.column_names) - {"mote", "next_hop"}
    return {name: routes[name].to_numpy().reshape(-1, mote_count) for name in names}


def _compute_ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _build_round_charts(table: pa.Table, references: list[Reference]) -> Iterator[Chart]:
    bin_starts = binning.compute_bin_starts(len(table), MAX_BIN_COUNT)
    means = {
        name: binning.compute_bin_means(table[name].to_numpy(), bin_starts)
        for name in table.column_names
    }
    x_texts = binning.format_bin_ranges(table["round"].to_numpy(), bin_starts)

    def build_series(label: str, values: np.ndarray) -> Series:
        return Series(label, means["round"], values, x_texts=x_texts)

    series = [
        build_series(name, means[f"packets_{name}"])
        for name in ("generated", "delivered", "dropped")
    ]
    panel = build_line_panel(series, "round", "packets per round", references)
    yield Chart("packets", "Packets", "A packet counts once.", [panel], is_half_width=True)
    series = [
        build_series(label, _compute_ratio(means[name], means["packets_delivered"]))
        for label, name in (("latency (rounds)", "latency_rounds_total"), ("hops", "hops_total"))
    ]
    panel = build_line_panel(series, "round", "mean per delivered packet", references)
    caption = "A hop takes at least one round, so the gap between the lines is time spent waiting."
    yield Chart("latency", "Latency", caption, [panel], is_half_width=True)


def _build_snapshot_charts(
    run: Run, snapshots: Columns, is_sink: np.ndarray, references: list[Reference]
) -> Iterator[Chart]:
    rounds, lengths = snapshots["round"][:, 0], snapshots["queue_length"][:, ~is_sink]
    series = [
        Series("longest", rounds, lengths.max(axis=1)),
        Series("mean", rounds, lengths.mean(axis=1)),
    ]
    panel = build_line_panel(series, "round", "packets in a queue", references)
    caption = "At the end of each recorded round."
    yield Chart("queues", "Queues", caption, [panel], is_half_width=True)
    has_battery = (
        np.isfinite(snapshots["battery_j"][0]) if "battery_j" in snapshots else is_sink[:0]
    )
    if has_battery.any():
        yield _build_battery_chart(run, rounds, snapshots["battery_j"][:, has_battery], references)
    energy_j = np.diff(snapshots["energy_j"][:, ~is_sink].sum(axis=1), prepend=0)
    delivered_counts = np.diff(snapshots["packets_delivered"].sum(axis=1), prepend=0)
    series = [Series("energy", rounds, _compute_ratio(energy_j, delivered_counts))]
    y_axis = Axis("energy per delivered packet (J)", "log")
    panel = build_line_panel(series, "round", y_axis, references)
    caption = "All the energy of the motes other than sinks, since the previous recorded round."
    yield Chart("energy-per-packet", "Energy per packet", caption, [panel], is_half_width=True)


def _build_battery_chart(
    run: Run, rounds: np.ndarray, battery_j: np.ndarray, references: list[Reference]
) -> Chart:
    lowest, low, median, high = np.quantile(np.maximum(battery_j, 0), [0, 0.1, 0.5, 0.9], axis=1)
    series = [
        Series("lowest", rounds, lowest),
        Series("median", rounds, median, low, high, "10th to 90th percentile"),
    ]
    bound = run["traffic"]["lifetime_bound_rounds"]
    if bound is not None and bound < 4 * run["motes"]["rounds"]:
        references = [*references, Reference("bound", None, COLOURS["green"], x=round(bound))]
    panel = build_line_panel(series, "round", "charge (J)", references)
    caption = "The band spans the 10th to 90th percentile of the motes that have a battery."
    return Chart("batteries", "Batteries", caption, [panel], is_half_width=True)


def _build_outcome_chart(run: Run) -> Chart:
    traffic = run["traffic"]
    counts = {"delivered": traffic["delivered"], "queued": traffic["queued"]}
    counts |= {f"dropped: {cause}": count for cause, count in traffic["dropped"].items() if count}
    colours = [COLOURS["green"], COLOURS["grey"], *[COLOURS["red"]] * (len(counts) - 2)]
    panel = build_breakdown_panel(counts, "packets", colours)
    caption = "Each generated packet has one outcome."
    return Chart("packet-outcomes", "Packet outcomes", caption, [panel], is_half_width=True)


def _build_origin_table(motes: pa.Table) -> Table:
    headers = {
        "mote": "origin",
        "packets_generated": "generated",
        "packets_delivered": "delivered",
        "packets_dropped": "dropped",
        "mean_latency_rounds": "latency (rounds)",
        "mean_hops": "hops",
        "packets_forwarded": "sent, with others' packets",
    }
    generated, delivered, latency = (
        motes[name].to_numpy()
        for name in ("packets_generated", "packets_delivered", "mean_latency_rounds")
    )
    order = np.lexsort([-latency, _compute_ratio(delivered, generated)])[:_MAX_RANKED_MOTES]
    rows = motes.select(list(headers)).take(order[generated[order] > 0]).to_pylist()
    cells = [[None if value != value else value for value in row.values()] for row in rows]
    caption = "The origins with the lowest share of their packets delivered."
    return Table("Worst-served motes", caption, list(headers.values()), cells)
