"""The figures of docs/sensed-corridor.md, and its plot: python docs/studies/sensed_corridor.py"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from study import IMAGES, Estimates, Settings, Study, format_percent, print_table

from motehelm.reporting.style import COLOURS, create_figure, save_figure

SEEDS = 3
CONTROL = {"control.method": "planner", "control.episodes": 250, "control.eval_episodes": 150}
SENSED = CONTROL | {
    "motes.rounds": 200,
    "sensing.calibration_actions": 1440,
    "control.learn_on": "seen",
}
LOSSES, CRASH_COUNTS, SPACINGS_M = [0.0, 0.5, 0.7, 0.85, 1.0], [0, 3, 6, 9], [2.5, 3.5, 5.0, 7.0]
CRASH_ORDER = (1 + np.random.default_rng(0).permutation(12)).tolist()  # never the sink, mote 0

SUCCESS, ACCURACY = "control.success_rate", "control.seen_accuracy"
COMMANDED, COST = (
    "control.measures.walkers_told.per_action",
    "control.measures.energy_j.per_success",
)
HEADER = ["", "success, %", "estimate correct, %", "walkers commanded, %", "J per success"]


def draw_curves(
    axes: Axes, values: list[Any], points: list[Estimates], baselines: list[Estimates]
) -> None:
    for point, name, dashes in zip(
        baselines, ("fully observed", "random"), ("--", ":"), strict=True
    ):
        axes.axhline(
            100 * point[SUCCESS]["mean"], color=COLOURS["black"], ls=dashes, lw=1, label=name
        )
    for metric, name, colour in (
        (COMMANDED, "walkers commanded", "orange"),
        (ACCURACY, "estimate correct", "green"),
    ):
        means = [100 * point[metric]["mean"] for point in points]
        axes.plot(values, means, ".-", color=COLOURS[colour], lw=1, label=name)
    success = 100 * np.array([point[SUCCESS]["mean"] for point in points])
    bounds = 100 * np.array([point[SUCCESS]["interval"] for point in points]).T
    errors = np.abs(bounds - success)
    axes.errorbar(values, success, errors, fmt="o-", capsize=3, label="success, 95% interval")
    axes.set(xticks=values, ylim=(-3, 103))


def format_row(name: str, point: Estimates) -> list[str]:
    scales = {ACCURACY: 100, COMMANDED: 100, COST: 1}
    others = [
        f"{scale * point[m]['mean']:.0f}" if m in point else "" for m, scale in scales.items()
    ]
    return [name, format_percent(point[SUCCESS]), *others]


def compare_observers(study: Study) -> None:
    """The scenario as it is, beside the same controller with the whole crowd in view."""
    fully_observed = {"control.method": "planner", "control.episodes": 1000}
    runs = {
        "random": ("corridor-1", {"control.method": "random"}),
        "fully observed": ("corridor-1", fully_observed),
        "sensed, learned on the truth": ("sensed-corridor", {}),
        "sensed, learned on the estimate": ("sensed-corridor", {"control.learn_on": "seen"}),
    }
    evaluation_seeds = {"seed": 5}  # the first evaluation seed; lower ones are for tuning
    rows = [
        format_row(name, study.run_sweep(base, overrides | evaluation_seeds, 5))
        for name, (base, overrides) in runs.items()
    ]
    print_table("Perfect radio", HEADER, rows)


def compare_faults(study: Study) -> None:
    def sweep_sensed(settings: Settings) -> Estimates:
        return study.run_sweep("sensed-corridor", SENSED | settings, SEEDS)

    baselines = [
        study.run_sweep("corridor-1", CONTROL | changes, SEEDS)
        for changes in ({}, {"control.method": "random", "control.episodes": None})
    ]
    crashes = [
        {"kind": "crash", "name": "dead", "motes": CRASH_ORDER[:n]} for n in CRASH_COUNTS[1:]
    ]
    curves = {
        "loss on each link": (LOSSES, [{"network.loss": loss} for loss in LOSSES[1:]]),
        "dead motes, of 12": (CRASH_COUNTS, [{"faults": [crash]} for crash in crashes]),
        "mote spacing, m": (SPACINGS_M, [{"motes.spacing_m": m} for m in SPACINGS_M[1:]]),
    }
    rows = [format_row("fully observed", baselines[0]), format_row("random", baselines[1])]
    figure = create_figure(9.0, 3.2)
    panels = figure.subplots(1, len(curves), sharey=True)
    for axes, (name, (values, changes)) in zip(panels, curves.items(), strict=True):
        points = [sweep_sensed(settings) for settings in ({}, *changes)]
        draw_curves(axes, values, points, baselines)
        axes.set_xlabel(name)
        rows += [
            format_row(f"{name}: {v:g}", point) for v, point in zip(values, points, strict=True)
        ]
    print_table("Faults", HEADER, rows)
    panels[0].set_ylabel("%")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=5, frameon=False, fontsize=8)
    save_figure(figure, IMAGES / "sensed-success.png", dpi=140)


if __name__ == "__main__":
    study = Study("sensed-corridor", (SUCCESS, ACCURACY, COMMANDED, COST))
    compare_observers(study)
    compare_faults(study)
