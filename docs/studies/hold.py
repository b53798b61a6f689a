"""The table of the objective `hold` in docs/choosing.md: python docs/studies/hold.py"""

from study import Study, format_percent, print_table

ON_TARGET = "control.time_on_target"
SEEDS = 5

HOLD = {"control.objective": "hold", "control.eval_episodes": 1, "control.forever_episodes": 24}
PLANNER = {
    "control.method": "planner",
    "control.episodes": 1_000_000,
    "control.budget_walker_steps": 100_000_000,
    "control.batch": 16,
}
RANDOM = {"control.method": "random"}
FAULTS = {
    "none": [],
    **{
        f"a shove before {p:.0%} of actions": [{"kind": "shove", "probability": p}]
        for p in (0.1, 0.5)
    },
    **{f"{1 - s:.0%} of walkers obey": [{"kind": "disobey", "share": s}] for s in (0.25, 0.5, 0.9)},
}


if __name__ == "__main__":
    study, rows = Study("hold", [ON_TARGET]), []
    for name, faults in FAULTS.items():  # The planner learns under the faults of its evaluation.
        estimates = [
            study.run_sweep("corridor-1", HOLD | method | {"faults": faults}, SEEDS)
            for method in (PLANNER, RANDOM)
        ]
        rows.append([name, *(format_percent(variant[ON_TARGET]) for variant in estimates)])
    print_table("Holding the target", ["fault", "planner", "random"], rows)
