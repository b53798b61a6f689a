"""The figures in the Learners section of docs/choosing.md, and its plot.

python docs/studies/learners.py mote_locs.txt
"""

from functools import partial
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from study import IMAGES, Estimates, Settings, Study, format_percent, get_bounds, print_table

SHARE, FRAMES, BYTES_J = "motes.optimum_share", "network.frames_sent", "network.energy_j.bytes"
REWARD, OPTIMUM, ALL_HIGH = "motes.greedy_reward", "motes.optimum_reward", "motes.all_high_reward"
METRICS = (SHARE, FRAMES, BYTES_J, REWARD, OPTIMUM, ALL_HIGH, "motes.count", "motes.rounds")
SEEDS = 20

NEAREST = {"world.credit": "nearest"}
LOSSY = {"network.loss": 0.3}
SILENCED = {"motes.silenced": True}
CHANGE, GAIN = {"motes.send": "change"}, {"motes.send": "gain"}
COVERAGE, MAX_PLUS = {"motes.learner": "coverage"}, {"motes.learner": "max-plus"}
SEND_POLICIES = {"always": {}, "change": CHANGE, "gain": GAIN}

_ALL_IN_RANGE = {"network.range_m": 60.0}
_STATELESS = {"motes.use_state": False}
_ANNEALED = {
    "motes.discount": 0.0,
    "motes.step_size": 0.05,
    "motes.exploration": "boltzmann",
    "motes.explore_from": 0.06,
    "motes.explore_to": 0.002,
}
SILENT_LEARNERS = ("independent", "hysteretic")
LEARN_FROM_SHARES = ("max-plus", "global-reward", "optdrl")  # they ignore world.credit
COMMUNICATING_LEARNERS = {
    "robust-coverage": {"motes.learner": "robust-coverage"},
    "coverage": COVERAGE,
    "max-plus": MAX_PLUS,
    "dvf": {"motes.learner": "dvf"},
    "distributed-reward": {"motes.learner": "distributed-reward"},
    "distributed-reward, annealed": {
        "motes.learner": "distributed-reward",
        **_STATELESS,
        **_ANNEALED,
    },
    "global-reward, 60 m": {"motes.learner": "global-reward", **_ALL_IN_RANGE},
    "optdrl, 60 m": {"motes.learner": "optdrl", **_ALL_IN_RANGE},
    "optdrl, 60 m, stateless": {"motes.learner": "optdrl", **_ALL_IN_RANGE, **_STATELESS},
}


def get_layouts(study: Study) -> dict[str, Settings]:
    return {
        "Intel lab, 13 m": study.intel_lab_settings,
        "Intel lab, 6 m": study.intel_lab_settings | {"network.range_m": 6.0},
        **{f"random, {count} motes": {"motes.count": count} for count in (50, 100, 200)},
    }


def sweep_intel_lab(study: Study, settings: Settings) -> Estimates:
    credit = {} if settings.get("motes.learner") in LEARN_FROM_SHARES else NEAREST
    return study.run_sweep(
        "building", study.intel_lab_settings | COVERAGE | credit | settings, SEEDS // 2
    )


def format_share(estimates: Estimates) -> str:
    return format_percent(estimates[SHARE])


def format_frame_rate(estimates: Estimates) -> str:
    mote_rounds = estimates["motes.count"]["mean"] * estimates["motes.rounds"]["mean"]
    return f"{estimates[FRAMES]['mean'] / mote_rounds:.3f}"


def format_all_high(estimates: Estimates) -> str:
    return f"{100 * estimates[ALL_HIGH]['mean'] / estimates[OPTIMUM]['mean']:.0f}"


def compare_layouts(
    study: Study,
    title: str,
    columns: dict[str, Settings],
    seeds: int = SEEDS,
    with_frame_rate: bool = False,
) -> None:
    rows = []
    for name, layout in get_layouts(study).items():
        estimates = [
            study.run_sweep("building", layout | COVERAGE | settings, seeds)
            for settings in columns.values()
        ]
        cells = [
            f"{format_share(variant)}, {format_frame_rate(variant)}"
            if with_frame_rate
            else format_share(variant)
            for variant in estimates
        ]
        rows.append([name, *cells, format_all_high(estimates[0])])
    print_table(title, ["layout", *columns, "all HIGH"], rows)


def compare_learners(study: Study) -> None:
    run_sweep = partial(sweep_intel_lab, study)
    communicating = {
        name: {
            policy: run_sweep(learner | send_settings)
            for policy, send_settings in SEND_POLICIES.items()
        }
        for name, learner in COMMUNICATING_LEARNERS.items()
    }
    silent = {name: run_sweep({"motes.learner": name}) for name in SILENT_LEARNERS}
    rows = [
        [
            name,
            *(
                f"{format_share(variant)}, {format_frame_rate(variant)}, {variant[BYTES_J]['mean']:,.0f} J"
                for variant in by_policy.values()
            ),
            format_share(run_sweep(COMMUNICATING_LEARNERS[name] | SILENCED)),
        ]
        for name, by_policy in communicating.items()
    ]
    rows += [
        [name, f"{format_share(variant)}, radio off", "", "", ""]
        for name, variant in silent.items()
    ]
    print_table("Every learner", ["learner", *SEND_POLICIES, "silenced"], rows)
    draw_reward_against_energy(communicating, silent).savefig(IMAGES / "reward-energy.png", dpi=130)


def draw_reward_against_energy(
    communicating: dict[str, dict[str, Estimates]], silent: dict[str, Estimates]
) -> Figure:
    figure = Figure(figsize=(9.5, 5.2), layout="constrained")
    silent_axes, radio_axes = figure.subplots(1, 2, sharey=True, width_ratios=[1, 9])
    markers = dict(zip(SEND_POLICIES, "osx", strict=True))

    def draw_point(axes: Any, x: float, estimates: Estimates, colour: str, marker: str) -> None:
        axes.plot([x, x], get_bounds(estimates[REWARD]), color=colour, linewidth=1)
        hollow = {"markerfacecolor": "none", "markersize": 9} if marker == "s" else {}
        axes.plot(x, estimates[REWARD]["mean"], marker, color=colour, **hollow)

    for index, (name, by_policy) in enumerate(communicating.items()):
        path = sorted(
            (variant[BYTES_J]["mean"], variant[REWARD]["mean"]) for variant in by_policy.values()
        )
        radio_axes.plot(*zip(*path, strict=True), color=f"C{index}", linewidth=1.2, label=name)
        for policy, estimates in by_policy.items():
            draw_point(
                radio_axes, estimates[BYTES_J]["mean"], estimates, f"C{index}", markers[policy]
            )
    for index, (name, estimates) in enumerate(silent.items()):
        draw_point(silent_axes, index, estimates, f"C{len(communicating) + index}", "o")
        radio_axes.plot([], [], "o", color=f"C{len(communicating) + index}", label=name)

    best, worst = estimates[OPTIMUM]["mean"], estimates[ALL_HIGH]["mean"]
    for axes in silent_axes, radio_axes:
        axes.axhline(best, color="0.3", linestyle="--", linewidth=0.8)
        axes.grid(axis="y", color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    radio_axes.text(
        0.01, best + 0.2, f"optimum, {best:g}", transform=radio_axes.get_yaxis_transform()
    )
    silent_axes.set(
        xlim=(-1, 2), xticks=[0.5], xticklabels=["radio off"], ylabel="Team reward per round"
    )
    radio_axes.set(xscale="log", xlabel="Per-byte radio energy of the network in 6,000 rounds (J)")
    policies = [
        Line2D([], [], color="0.3", marker=mark, linestyle="", label=f"send = {policy}")
        for policy, mark in markers.items()
    ]
    policies[1].set_markerfacecolor("none")
    handles = radio_axes.get_legend_handles_labels()[0] + policies
    figure.legend(handles=handles, loc="outside right center", frameon=False)
    figure.suptitle(f"Intel lab, nearest credit, with 95% intervals; all HIGH earns {worst:g}")
    return figure


def compare_variations(study: Study) -> None:
    run_sweep = partial(sweep_intel_lab, study)
    dvf = {"motes.learner": "dvf", "network.model": "shadowing"}
    others = {
        "max-plus, 4 iterations": MAX_PLUS | {"motes.iterations": 4},
        "coverage, change, 30% loss": CHANGE | LOSSY,
        "coverage, gain, 30% loss": GAIN | LOSSY,
        "dvf under shadowing, equal weights": dvf,
        "dvf under shadowing, link-quality weights": dvf | {"motes.weights": "link-quality"},
    }
    estimates = {name: run_sweep(settings) for name, settings in others.items()}
    rows = [
        [name, format_share(variant), format_frame_rate(variant)]
        for name, variant in estimates.items()
    ]
    print_table("Variations", ["variation", "share", "frames"], rows)


def main() -> None:
    study = Study("learners", METRICS, on_intel_lab=True)
    credits = {"area": {}, "nearest": NEAREST}
    lossy = {f"{name}, 30% loss": credit | LOSSY for name, credit in credits.items()}
    compare_layouts(study, "Coverage", credits | lossy)
    policies = {
        name: NEAREST | policy for name, policy in (SEND_POLICIES | {"silenced": SILENCED}).items()
    }
    compare_layouts(study, "Coverage, choosing when to send", policies, with_frame_rate=True)
    compare_learners(study)
    compare_layouts(
        study, "Max-plus", {"no loss": MAX_PLUS, "30% loss": MAX_PLUS | LOSSY}, SEEDS // 2
    )
    compare_variations(study)


if __name__ == "__main__":
    main()
