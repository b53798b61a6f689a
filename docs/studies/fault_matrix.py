"""Every learner and router under every fault kind: python docs/studies/fault_matrix.py"""

import sys
from typing import NamedTuple

from study import Settings, Study, get_bounds, print_table

from actors.faults.registry import FAULT_KINDS
from actors.faults.settings import MoteFaultSettings
from actors.learners.registry import BUILT_IN_LEARNERS, ROUTER_CLASSES
from motehelm_core.errors import InputError

SEEDS, FIRST_SEED = 8, 100

_SOME = {"share": 0.2}
FAULTS: dict[str, Settings] = {
    "`crash`": {"kind": "crash", **_SOME},
    "`pause`": {"kind": "pause", **_SOME},
    "`stuck-lamp`": {"kind": "stuck-lamp", **_SOME},
    "`stuck-sensor`": {"kind": "stuck-sensor", **_SOME},
    "`noisy-sensor`, 1% of bits": {"kind": "noisy-sensor", "probability": 0.01, "reward_sigma": 0},
    "`noisy-sensor`, σ = 0.05": {"kind": "noisy-sensor", "probability": 0, "reward_sigma": 0.05},
    **{
        f"`lie`, `{mode}`": {"kind": "lie", "mode": mode, **_SOME}
        for mode in ("constant", "random", "invert", "stale")
    },
    "`partition`": {"kind": "partition", **_SOME},
    "`jam`": {"kind": "jam", **_SOME},
    "`loss`, 50%": {"kind": "loss", "probability": 0.5},
    "`delay`, 50% by 3 rounds": {"kind": "delay", "probability": 0.5, "rounds": 3},
    "`duplicate`, 50%": {"kind": "duplicate", "probability": 0.5},
    "`corrupt`, 2%": {"kind": "corrupt", "probability": 0.02},
    "`black-hole`": {"kind": "black-hole", **_SOME},
    "`false-route-cost`": {"kind": "false-route-cost", **_SOME},
}


class Task(NamedTuple):
    scenario: str
    metric: str
    mote_count: int
    round_count: int
    settings: Settings
    share_settings: Settings  # added to each fault that selects a share of the motes


LIGHTING = Task("building", "motes.optimum_share", 20, 2000, {"motes.explore_rounds": 2000}, {})
ROUTING = Task(
    "collection", "traffic.delivery_ratio", 50, 400, {"network.battery_j": None}, {"exclude": [1]}
)
SLOTTED = {"network.contention": "slotted", "network.slots": 128, "network.retries": 0}
ALL_IN_RANGE = {"network.range_m": 60.0}


def check_fault_kinds() -> None:
    kinds = {kind for kind, model in FAULT_KINDS.items() if issubclass(model, MoteFaultSettings)}
    if missing_kinds := kinds - {fault["kind"] for fault in FAULTS.values()}:
        raise SystemExit(f"FAULTS has no row for {', '.join(sorted(missing_kinds))}")


def measure_cell(studies: dict[str, Study], learner_name: str, fault: Settings | None) -> str:
    """Return the mean and the radius of its interval, in percent, or a dash if it is rejected."""
    task = ROUTING if learner_name in ROUTER_CLASSES else LIGHTING
    settings = task.settings | {"seed": FIRST_SEED, "motes.learner": learner_name}
    settings |= {"motes.count": task.mote_count, "motes.rounds": task.round_count}
    if BUILT_IN_LEARNERS[learner_name].needs_everyone:
        settings |= ALL_IN_RANGE
    if learner_name == "aloha-q":
        settings |= SLOTTED
    if fault is not None:
        fault = fault | {"at": task.round_count // 4}
        fault |= task.share_settings if "share" in fault else {}
        settings |= {"faults": [fault], "record.fault_baseline": False}
    try:
        estimate = studies[task.metric].run_sweep(task.scenario, settings, SEEDS)[task.metric]
    except InputError as error:
        if fault is None:
            raise
        print(f"{learner_name}, {fault['kind']}: {error}", file=sys.stderr)
        return "–"
    radius = max(abs(bound - estimate["mean"]) for bound in get_bounds(estimate))
    return f"{round(100 * estimate['mean'])}±{100 * radius:.0f}".replace("-", "−")


def main() -> None:
    check_fault_kinds()
    studies = {task.metric: Study("fault-matrix", [task.metric]) for task in (LIGHTING, ROUTING)}
    rows = [
        [label, *(measure_cell(studies, name, fault) for name in BUILT_IN_LEARNERS)]
        for label, fault in {"none": None, **FAULTS}.items()
    ]
    print_table("Every learner and router under every fault", ["fault", *BUILT_IN_LEARNERS], rows)


if __name__ == "__main__":
    main()
