"""Boyan and Littman's delivery times on their irregular grid, by load."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from motehelm.execution.batch_executor import RunRecord
from motehelm.reporting.style import create_figure
from motehelm.reproduction.paper import (
    Paper,
    RecordsByVariant,
    ResultTable,
    Variants,
    average_field,
    collect_field,
)
from motehelm.results.intervals import INTERVAL_LABEL, compute_t_interval
from motehelm.scenario.resolution import ResolvedScenario

_MOTE_COUNT = 36
_LOADS = (0.5, 1.0, 1.5, 2.0, 2.25, 2.5, 3.0, 3.5)  # packets per round, in the whole network
_SHORTEST_PATH, _Q_ROUTING, _SILENCED = "shortest path", "Q-routing", "Q-routing, silenced"
# The paper has only plots. These are from the authors' simulator: the median of 19 trials' mean
# delivery time from t = 10,000 to 20,000. At saturation they follow from its limit of 1,000 packets.
_SIMULATOR_TIMES = {
    _SHORTEST_PATH: (5.0, 5.3, 5.7, 7.4, 24.5, 438, 440, 442),
    _Q_ROUTING: (5.6, 6.4, 6.7, 6.7, 7.1, 7.4, 8.6, 11.1),
}
_ROWS: list[tuple[str, float, float | None]] = [
    *(
        (router, load, time)
        for router, times in _SIMULATOR_TIMES.items()
        for load, time in zip(_LOADS, times, strict=True)
    ),
    (_SILENCED, _LOADS[0], None),
]
_SETTINGS: dict[str, dict[str, Any]] = {
    _SHORTEST_PATH: {"motes.learner": "min-hop"},
    _Q_ROUTING: {"motes.learner": "q-routing"},
    _SILENCED: {"motes.learner": "q-routing", "motes.silenced": True},
}
_SATURATED_PACKET_COUNT = 500  # half of the network's limit
_CURVE_BIN_COUNT = 100
_CURVE_LOADS = (0.5, 2.5)


def _format_variant(router: str, load: float) -> str:
    return f"{router}, load {load:g}"


def _build_variants() -> Variants:
    return {
        _format_variant(router, load): (
            "routing-grid",
            _SETTINGS[router] | {"world.packet_rate": load / _MOTE_COUNT},
        )
        for router, load, _ in _ROWS
    }


def _compute_mean_time(rounds: dict[str, np.ndarray], rows: np.ndarray) -> float:
    delivered_count = rounds["packets_delivered"][rows].sum()
    return (
        rounds["latency_rounds_total"][rows].sum() / delivered_count if delivered_count else np.nan
    )


def _reduce_record(record: RunRecord) -> RunRecord:
    """Add the delivery time and backlog of the second half of the run, and keep a binned curve."""
    if not (rounds := record.tables["rounds"]):
        return record._replace(tables={"curve": {"round": np.zeros(0), "time": np.zeros(0)}})
    rows = np.arange(len(rounds["round"]))
    late_rows = rows[len(rows) // 2 :]
    time = _compute_mean_time(rounds, late_rows)
    fields = {
        "late_delivery_rounds": None if np.isnan(time) else float(time),
        "late_queued": float(rounds["packet_rounds_queued"][late_rows].mean()),
    }
    bins = np.array_split(rows, min(len(rows), _CURVE_BIN_COUNT))
    curve = {
        "round": np.array([rounds["round"][rows[-1]] + 1 for rows in bins]),
        "time": np.array([_compute_mean_time(rounds, rows) for rows in bins]),
    }
    return record._replace(summary=record.summary | fields, tables={"curve": curve})


def _compute_median_time(records: list[RunRecord]) -> float | None:
    times = collect_field(records, "late_delivery_rounds")
    return float(np.median(times)) if len(times) else None


def _build_tables(records_by_variant: RecordsByVariant) -> list[ResultTable]:
    rows = []
    for router, load, published in _ROWS:
        records = records_by_variant[_format_variant(router, load)]
        times = collect_field(records, "late_delivery_rounds")
        time, mean = _compute_median_time(records), average_field(records, "late_delivery_rounds")
        queued_count = average_field(records, "late_queued")
        difference = f"{time / published - 1:+.1%}" if time and published else None
        if queued_count is not None and queued_count > _SATURATED_PACKET_COUNT:
            difference = "saturated"
        interval = compute_t_interval(times) if len(times) else None
        rows.append([router, load, published, time, difference, mean, interval, queued_count])
    header = [
        "",
        "load",
        "their simulator",
        "our median",
        "off by",
        "our mean",
        INTERVAL_LABEL,
        "packets queued",
    ]
    return [ResultTable("Mean delivery time in the second half of the run", header, rows, 1)]


def _draw_figures(
    records_by_variant: RecordsByVariant, scenarios: dict[str, ResolvedScenario]
) -> dict[str, Figure]:
    return {
        "time-by-load.png": _draw_times_by_load(records_by_variant),
        "learning-curves.png": _draw_learning_curves(records_by_variant),
    }


def _draw_times_by_load(records_by_variant: RecordsByVariant) -> Figure:
    figure = create_figure(5.5, 3.4)
    axes = figure.subplots()
    for router, published in _SIMULATOR_TIMES.items():
        variants = (records_by_variant[_format_variant(router, load)] for load in _LOADS)
        times = np.array([_compute_median_time(runs) for runs in variants], float)
        (line,) = axes.plot(_LOADS, times, "o-", markersize=4, label=f"{router}: ours")
        label = f"{router}: their simulator"
        axes.plot(_LOADS, published, "x:", color=line.get_color(), label=label)
    axes.set(xlabel="load (packets per round)", ylabel="mean delivery time (rounds)", yscale="log")
    axes.legend(frameon=False, fontsize=8)
    return figure


def _draw_learning_curves(records_by_variant: RecordsByVariant) -> Figure:
    figure = create_figure(8, 3)
    for load, axes in zip(_CURVE_LOADS, figure.subplots(1, len(_CURVE_LOADS)), strict=True):
        for router in _SIMULATOR_TIMES:
            curves = [
                run.tables["curve"] for run in records_by_variant[_format_variant(router, load)]
            ]
            times = np.median([curve["time"] for curve in curves], axis=0)
            axes.plot(curves[0]["round"], times, label=router)
        axes.set(xlabel="round", ylabel="delivery time (rounds)", yscale="log")
        axes.set_title(f"load {load:g}, median of {len(curves)} seeds", size=10)
    axes.legend(frameon=False, fontsize=8)
    return figure


PAPER = Paper(
    'Boyan and Littman, "Packet Routing in Dynamically Changing Networks: A Reinforcement '
    'Learning Approach"',
    20,
    _build_variants(),
    ("rounds",),
    _reduce_record,
    _build_tables,
    _draw_figures,
)
