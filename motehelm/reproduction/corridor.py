"""Klein, Bourjot and Chevrier's Table 1, and their Figures 6 and 7."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from controller.metrics import EVALUATION
from controller.system import UNSETTLED, format_action
from motehelm.reporting.style import COLOURS, create_figure
from motehelm.reproduction.paper import (
    Paper,
    RecordsByVariant,
    ResultTable,
    Variants,
    average_field,
    collect_field,
)
from motehelm.results.formatting import format_percent
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.arrays import Columns, concatenate_rows

# By problem, method and ε: the paper's success in percent, its radius, and its mean actions.
_PUBLISHED = {
    (1, "random", None): (68.7, 4.4, 15.0),
    (1, "static", None): (89.0, 3.0, 11.8),
    (1, "sarsa", 0.1): (89.6, 2.9, 10.6),
    (1, "sarsa", 0.2): (91.3, 2.7, 7.4),
    (1, "sarsa", 0.3): (93.2, 2.4, 7.8),
    (1, "sarsa", 0.4): (94.2, 2.2, 8.2),
    (1, "sarsa", 0.5): (93.3, 2.4, 9.7),
    (2, "random", None): (23.0, 3.1, 15.5),
    (2, "static", None): (48.0, 3.7, 7.1),
    (2, "sarsa", 0.1): (66.6, 3.5, 11.4),
    (2, "sarsa", 0.3): (60.8, 3.6, 12.8),
}
_GRAPH_NODE_COUNT = 7
_MIN_EDGE_PROBABILITY = 0.1


def _format_variant_name(problem: int, method: str, epsilon: float | None = None) -> str:
    return f"problem {problem}, {method}" + (f", ε = {epsilon}" if epsilon else "")


def _build_variants() -> Variants:
    """The long runs come first, so that the workers finish at about the same time."""
    variants = {}
    for problem, method, epsilon in sorted(
        _PUBLISHED, key=lambda row: (row[1] != "sarsa", -row[0])
    ):
        settings = {"control.method": method, "control.epsilon": epsilon}
        if method == "random":
            settings["corridor.compare_detectors"] = True
        variants[_format_variant_name(problem, method, epsilon)] = (f"corridor-{problem}", settings)
    return variants


def _build_tables(records_by_variant: RecordsByVariant) -> list[ResultTable]:
    rows = []
    for row, published in _PUBLISHED.items():
        records = records_by_variant[_format_variant_name(*row)]
        success = 100 * collect_field(records, "control.success_rate")
        radius = 100 * collect_field(records, "control.radius")
        seed_range = f"{success.min():.1f} to {success.max():.1f}" if len(records) > 1 else None
        measured = [round(float(values.mean()), 1) for values in (success, radius)]
        rows.append(
            [
                _format_variant_name(*row),
                *published,
                *measured,
                average_field(records, "control.mean_actions"),
                seed_range,
            ]
        )
    header = [
        "",
        "paper: success %",
        "±",
        "actions",
        "ours: success %",
        "±",
        "actions",
        "range over seeds",
    ]
    agreement = [
        [
            name,
            average_field(records_by_variant[name], "control.measures.detectors_agree.per_action"),
        ]
        for name in (_format_variant_name(1, "random"), _format_variant_name(2, "random"))
    ]
    return [
        ResultTable(
            "Table 1: as means over the seeds; ± is the 90% radius of one seed, "
            "and actions are those of successful episodes",
            header,
            rows,
            1,
        ),
        ResultTable(
            "The two detectors", ["", "share of actions after which they agree"], agreement, 1
        ),
    ]


def _draw_figures(
    records_by_variant: RecordsByVariant, scenarios: dict[str, ResolvedScenario]
) -> dict[str, Figure]:
    random_name, sarsa_name = (
        _format_variant_name(1, "random"),
        _format_variant_name(1, "sarsa", 0.4),
    )
    actions = scenarios[random_name].build_control_job(0).build_system().actions
    steps = concatenate_rows([record.tables["steps"] for record in records_by_variant[random_name]])
    episodes = concatenate_rows(
        [record.tables["episodes"] for record in records_by_variant[sarsa_name]]
    )
    return {
        "figure-6-behaviours.png": _draw_transition_graphs(steps, actions),
        "figure-7-actions.png": _draw_action_histogram(episodes, sarsa_name),
    }


def _draw_transition_graphs(steps: Columns, actions: list[dict[str, Any]]) -> Figure:
    """One graph for each of three actions: two corners of the grid, and its middle."""
    before, after = (
        list(
            zip(steps[f"{prefix}_lines"].tolist(), steps[f"{prefix}_blocks"].tolist(), strict=True)
        )
        for prefix in ("from", "to")
    )
    nodes = sorted(behaviour for behaviour, _ in Counter(after).most_common(_GRAPH_NODE_COUNT))
    figure = create_figure(10.5, 4)
    figure.suptitle(
        "Transitions between the most frequent behaviours (lines, blocks) under random control. "
        "A node's outline width shows its self-transition probability.",
        size=10,
    )
    grid_size = round(len(actions) ** 0.5)
    drawn_actions = (grid_size - 1, len(actions) // 2, len(actions) - grid_size)
    for axes, action in zip(figure.subplots(1, len(drawn_actions)), drawn_actions, strict=True):
        rows = (steps["action"] == action).nonzero()[0]
        _draw_graph(axes, nodes, Counter((before[row], after[row]) for row in rows))
        axes.set_title(format_action(actions[action]), size=9)
    return figure


def _draw_graph(axes: Axes, nodes: list[tuple[int, int]], edge_counts: Counter[Any]) -> None:
    angles = 2 * np.pi * np.arange(len(nodes)) / len(nodes)
    positions = dict(zip(nodes, np.column_stack([np.sin(angles), np.cos(angles)]), strict=True))
    for source, start in positions.items():
        total = max(1, sum(count for (node, _), count in edge_counts.items() if node == source))
        for destination, end in positions.items():
            probability = edge_counts[source, destination] / total
            if destination != source and probability >= _MIN_EDGE_PROBABILITY:
                _draw_edge(axes, start, end, probability)
        x, y = start
        axes.scatter(
            x,
            y,
            s=850,
            color="white",
            edgecolors=COLOURS["black"],
            linewidths=0.5 + 5 * edge_counts[source, source] / total,
            zorder=3,
        )
        label = "s0" if source[0] == UNSETTLED else f"{source[0]}, {source[1]}"
        axes.text(x, y, label, size=8, ha="center", va="center", zorder=4)
    axes.set(xlim=(-1.25, 1.25), ylim=(-1.2, 1.25), aspect="equal")
    axes.set_axis_off()


def _draw_edge(axes: Axes, start: Any, end: Any, probability: float) -> None:
    arrow_style = {
        "arrowstyle": "-|>",
        "connectionstyle": "arc3,rad=0.12",
        "shrinkA": 17,
        "shrinkB": 19,
        "color": COLOURS["blue"],
        "linewidth": 4 * probability,
        "alpha": 0.75,
    }
    axes.annotate("", end, start, arrowprops=arrow_style)
    x, y = 0.68 * start + 0.32 * end
    label = f"{probability:.0%}"
    axes.text(x, y, label, size=6.5, ha="center", va="center", backgroundcolor="#fffc")


def _draw_action_histogram(episodes: Columns, variant_name: str) -> Figure:
    is_evaluation = episodes["phase"] == EVALUATION
    action_counts = episodes["actions"][is_evaluation & episodes["success"]]
    histogram = np.bincount(action_counts, minlength=episodes["actions"].max() + 1)
    percentages = 100 * histogram / is_evaluation.sum()
    failure_rate = 1 - len(action_counts) / is_evaluation.sum()
    figure = create_figure(6, 3)
    axes = figure.subplots()
    axes.bar(np.arange(1, len(percentages)), percentages[1:])
    axes.set(xlabel="actions needed to reach the target", ylabel="% of episodes")
    axes.set_title(f"{variant_name}; {format_percent(failure_rate)} fail", size=10)
    return figure


PAPER = Paper(
    "Klein, Bourjot and Chevrier, \"Contribution to the Control of a MAS's Global Behaviour: "
    'Reinforcement Learning Tools", ESAW 2008',
    1,
    _build_variants(),
    ("episodes", "steps"),
    lambda record: record,
    _build_tables,
    _draw_figures,
)
