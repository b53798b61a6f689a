"""The experiment of docs/faults.md, and its plot: python docs/studies/faults.py mote_locs.txt"""

from learners import COMMUNICATING_LEARNERS, COVERAGE
from matplotlib.axes import Axes
from study import IMAGES, Estimates, Settings, Study, format_percent, get_bounds, print_table

from motehelm.reporting.style import create_figure, save_figure

SHARE, SEEDS = "motes.optimum_share", 20
LAB = {"world.credit": "nearest", "network.range_m": 13.0}
LEARNERS = {
    "coverage": COVERAGE,
    "coverage, silenced": COVERAGE | {"motes.silenced": True},
    "shared rewards": COMMUNICATING_LEARNERS["distributed-reward, annealed"],
    "shared rewards, silenced": COMMUNICATING_LEARNERS["distributed-reward, annealed"]
    | {"motes.silenced": True},
    "dvf": COMMUNICATING_LEARNERS["dvf"],
}


def build_loss_settings(loss: float) -> Settings:
    return {"network.loss": loss}


def build_crash_settings(share: float) -> Settings:
    return {
        "faults": [{"kind": "crash", "name": "dead", "share": share, "at": 3000}] if share else []
    }


AXES = {
    "loss on each link": (build_loss_settings, [0.0, 0.3, 0.6, 0.9, 1.0]),
    "share of motes that die in round 3,000": (build_crash_settings, [0.0, 0.2, 0.4, 0.6, 0.8]),
}


def draw_curves(axes: Axes, values: list[float], curves: dict[str, list[Estimates]]) -> None:
    for name, points in curves.items():
        low, high = zip(*(get_bounds(point[SHARE]) for point in points), strict=True)
        axes.plot(values, [point[SHARE]["mean"] for point in points], "o-", ms=4, label=name)
        axes.fill_between(values, low, high, alpha=0.2, linewidth=0)
    axes.set_xticks(values)


def main() -> None:
    study, figure = Study("faults", [SHARE], on_intel_lab=True), create_figure(8.5, 3.3)
    panels = figure.subplots(1, len(AXES), sharey=True)
    for axes, (title, (build_settings, values)) in zip(panels, AXES.items(), strict=True):
        curves = {
            name: [
                study.run_sweep(
                    "building",
                    study.intel_lab_settings | LAB | overrides | build_settings(value),
                    SEEDS,
                )
                for value in values
            ]
            for name, overrides in LEARNERS.items()
        }
        rows = [
            [name, *(format_percent(p[SHARE]) for p in points)] for name, points in curves.items()
        ]
        print_table(title, ["learner", *(f"{value:.0%}" for value in values)], rows)
        draw_curves(axes, values, curves)
        axes.set_xlabel(title)
    panels[0].set_ylabel("share of the optimum of all 54 motes")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(
        *legend, loc="outside upper center", ncols=len(LEARNERS), frameon=False, fontsize=8
    )
    save_figure(figure, IMAGES / "faults.png", dpi=140)


if __name__ == "__main__":
    main()
