"""The figures in docs/jupedsim.md: python docs/studies/station.py"""

from pathlib import Path

import numpy as np
from study import Settings, Study, print_table

import motehelm

TRAVEL_TIME = "control.mean_travel_time_s"
SEEDS = 5
ACTION_LABELS = [
    f"guidance {guidance}, metering {metering}"
    for guidance in ("off", "north+east", "east")
    for metering in ("off", "1 a second")
]
EXAMPLES = Path(__file__).parents[2] / "examples"
# Without incidents the episodes vary little, so fewer suffice.
CONDITIONS = {
    "incidents": {"control.eval_episodes": 20},
    "no incidents": {"faults": [], "control.eval_episodes": 4},
}


def build_methods() -> dict[str, Settings]:
    fixed = {"control.method": f"{EXAMPLES}/queue_rule.py:FixedSetting"}
    return {
        **{
            label: fixed | {"control.options.action": action}
            for action, label in enumerate(ACTION_LABELS)
        },
        "queue rule": {"control.method": f"{EXAMPLES}/queue_rule.py:QueueRule"},
        "Sarsa": {},
    }


def measure_travel_times(study: Study, settings: Settings) -> np.ndarray:
    """The mean travel time of each seed. All methods are evaluated on the same episodes."""
    sweep: motehelm.Study = study.load_or_run_sweep("station", settings, SEEDS)
    return sweep.table().sort_by("seed")[TRAVEL_TIME].to_numpy()


if __name__ == "__main__":
    study = Study("station", [TRAVEL_TIME])
    for condition, overrides in CONDITIONS.items():
        times_s = {
            name: measure_travel_times(study, method | overrides)
            for name, method in build_methods().items()
        }
        best_fixed_s = min((times_s[label] for label in ACTION_LABELS), key=np.mean)
        rows = [
            [
                name,
                f"{values.mean():.1f}",
                f"{values.mean() / best_fixed_s.mean() - 1:+.0%}",
                ", ".join(f"{change:+.0%}" for change in values / best_fixed_s - 1),
            ]
            for name, values in times_s.items()
        ]
        print_table(
            condition, ["method", "travel time, s", "against the best fixed", "by seed"], rows
        )
