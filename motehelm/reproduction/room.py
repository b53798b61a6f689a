"""Tham and Renaud's Tables 1 and 2, their convergence times, and Figures 3 to 5."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from actors.worlds.lighting.world import ALL_BRIGHT, HIGH, OFF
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
from motehelm.results.intervals import INTERVAL_LABEL, compute_exact_interval
from motehelm.scenario.resolution import ResolvedScenario

_LEARNERS = {"independent": "independent", "DVF": "dvf", "OptDRL": "optdrl"}
_OPTIMUM, _ALL_HIGH = [OFF, *[HIGH] * 4], [HIGH] * 5
_DVF_SETTINGS = {
    "step_size": 0.1,
    "discount": 0.9,
    "schedule": "exponential",
    "explore_to": 0.1,
    "explore_rounds": 4605,
}
# Each row's settings, and its convergence round in the paper.
_ROWS: dict[str, tuple[dict[str, Any], int | None]] = {
    "independent": ({"learner": "independent"}, None),
    "DVF": ({"learner": "dvf"}, 4400),
    "OptDRL": ({"learner": "optdrl"}, 1200),
    "OptDRL on the other two's settings": ({"learner": "optdrl", **_DVF_SETTINGS}, None),
    "DVF, not its own neighbour": ({"learner": "dvf", "count_self": False}, None),
    "DVF, silenced": ({"learner": "dvf", "silenced": True}, None),
}
_TABLE_1 = {
    "communication (J)": ("network.energy_j.radio", (0, 1648.4, 1681.0)),
    "  of which bytes (J)": ("network.energy_j.bytes", (None, None, None)),
    "computation (J)": ("network.energy_j.cpu", (954.9, 971.7, 1187.8)),
    "lights LOW": ("motes.lights_low", (2404, 3014, 1393)),
    "lights HIGH": ("motes.lights_high", (12721, 12192, 12123)),
    "cells bright": ("motes.cells_bright", (318323, 317674, 321766)),
    "reward": ("motes.reward_total", (17429, 17466, 19078)),
}
_NOMINAL_TABLE_SIZES = {"independent": "2^25 × 3", "DVF": "2^25 × 4", "OptDRL": "2^100 × 4"}


def _build_variants() -> Variants:
    rows = {name: {**settings, "watch_state": ALL_BRIGHT} for name, (settings, _) in _ROWS.items()}
    rows |= {
        f"{name}, 4,000 rounds": {"learner": learner, "rounds": 4000}
        for name, learner in _LEARNERS.items()
    }
    return {
        name: ("room", {f"motes.{key}": value for key, value in settings.items()})
        for name, settings in rows.items()
    }


def _reduce_record(record: RunRecord) -> RunRecord:
    """Keep the Q-values in "all bright" by round, mote and action; add the convergence round."""
    if not (logs := record.tables["logs"]):
        return record
    rounds = np.unique(logs["round"]) + 1
    values = logs["value"].reshape(len(rounds), record.summary["motes"]["count"], -1)
    has_policy = values.shape[2] > 3
    greedy_actions = values[..., 3] - 1 if has_policy else values.argmax(axis=2)
    is_suboptimal = np.array([policy != _OPTIMUM for policy in greedy_actions.tolist()])
    convergence_round = (
        None if is_suboptimal[-1] else int(rounds[is_suboptimal.nonzero()[0].max(initial=-1) + 1])
    )
    return record._replace(
        summary=record.summary | {"optimal_since": convergence_round},
        tables={"q_values": {"round": rounds, "q": values[..., :3].astype(np.float32)}},
    )


def _build_tables(records_by_variant: RecordsByVariant) -> list[ResultTable]:
    builders = _build_cost_table, _build_memory_table, _build_convergence_table
    return [build_table(records_by_variant) for build_table in builders]


def _build_cost_table(records_by_variant: RecordsByVariant) -> ResultTable:
    rows = []
    for quantity, (field_name, published_values) in _TABLE_1.items():
        row: list[Any] = [quantity]
        for learner, published in zip(_LEARNERS, published_values, strict=True):
            records = records_by_variant[f"{learner}, 4,000 rounds"]
            measured = float(collect_field(records, field_name).mean())
            row += [published, measured, f"{measured / published - 1:+.1%}" if published else None]
        rows.append(row)
    header = ["", *(title for name in _LEARNERS for title in (f"{name}: paper", "ours", "off by"))]
    return ResultTable("Table 1: the first 4,000 rounds, as means over the seeds", header, rows, 1)


def _build_memory_table(records_by_variant: RecordsByVariant) -> ResultTable:
    rows: list[list[Any]] = []
    for name, nominal_size in _NOMINAL_TABLE_SIZES.items():
        records = records_by_variant[name]
        mote_counts = collect_field(records, "motes.count")
        sizes = [
            float((collect_field(records, field_name) / mote_counts).mean())
            for field_name in ("motes.table_rows", "motes.table_bytes")
        ]
        rows.append([name, nominal_size, *sizes])
    header = ["", "nominal values", "rows used", "bytes used"]
    return ResultTable("Table 2: memory of one mote", header, rows, 2)


def _build_convergence_table(records_by_variant: RecordsByVariant) -> ResultTable:
    rows = [
        [name, *_summarise_convergence(records_by_variant[name]), published_round]
        for name, (_, published_round) in _ROWS.items()
    ]
    header = [
        "",
        "share optimal",
        INTERVAL_LABEL,
        "share all HIGH",
        "median round of convergence",
        "paper",
    ]
    return ResultTable("After 6,000 rounds", header, rows, 1)


def _summarise_convergence(records: list[RunRecord]) -> list[Any]:
    optimal = collect_field(records, "motes.optimal")
    optimal_share = average_field(records, "motes.optimal")
    all_high_share = np.mean(
        [record.summary["motes"]["greedy_actions"] == _ALL_HIGH for record in records]
    )
    convergence_rounds = collect_field(records, "optimal_since")
    # A run that never converges counts as later than any that does.
    median = np.median(
        np.append(convergence_rounds, np.full(len(records) - len(convergence_rounds), np.inf))
    )
    interval = (
        None if optimal_share is None else compute_exact_interval(optimal_share, len(optimal))
    )
    return [
        optimal_share,
        interval,
        float(all_high_share),
        int(median) if np.isfinite(median) else None,
    ]


def _draw_figures(
    records_by_variant: RecordsByVariant, scenarios: dict[str, ResolvedScenario]
) -> dict[str, Figure]:
    return {
        f"figure-{number}-{learner}.png": _draw_q_values(name, records_by_variant[name])
        for number, (name, learner) in enumerate(_LEARNERS.items(), 3)
    }


def _draw_q_values(name: str, records: list[RunRecord]) -> Figure:
    rounds = records[0].tables["q_values"]["round"]
    q_values = np.array([record.tables["q_values"]["q"] for record in records])
    lower, median, upper = np.quantile(q_values, [0.25, 0.5, 0.75], axis=0)
    figure = create_figure(8, 3)
    figure.suptitle(
        f'{name}: Q-values in "all bright" (median and quartiles of {len(q_values)} seeds)', size=10
    )
    mote_labels = ("M1, in the middle", "M2, in a corner")
    for mote, axes in enumerate(figure.subplots(1, len(mote_labels))):
        for action, label in enumerate(("off", "LOW", "HIGH")):
            axes.plot(rounds, median[:, mote, action], label=label, linewidth=1.3)
            axes.fill_between(
                rounds, lower[:, mote, action], upper[:, mote, action], alpha=0.2, linewidth=0
            )
        axes.set(xlabel="round", ylabel=f"Q of {mote_labels[mote]}")
    axes.legend(frameon=False, fontsize=8)
    return figure


PAPER = Paper(
    'Tham and Renaud, "Multi-Agent Systems on Sensor Networks: A Distributed Reinforcement '
    'Learning Approach"',
    100,
    _build_variants(),
    ("logs",),
    _reduce_record,
    _build_tables,
    _draw_figures,
)
