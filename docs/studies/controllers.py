"""The figures in the Controllers section of docs/choosing.md: python docs/studies/controllers.py"""

from study import Estimates, Settings, Study, format_percent, print_table

SUCCESS, ACTIONS = "control.success_rate", "control.mean_actions"
LEARNING_STEPS = "control.learning_walker_steps"
SEEDS = 5

PLANNER = {"control.method": "planner", "control.episodes": 1_000_000}
RANDOM = {"control.method": "random"}
SARSA_VARIANTS = {
    "ε = 0.1": {},  # the best ε on both problems in `motehelm reproduce corridor`
    "ε = 0.1, λ = 0.5": {"control.trace_decay": 0.5},
    "Boltzmann": {"control.policy": "boltzmann"},
}
PILLAR = {"corridor.obstacles": [{"x_m": 7.0, "y_m": 2.5, "radius_m": 0.8}]}


def format_cells(estimates: Estimates) -> list[str]:
    walker_steps = f"{estimates[LEARNING_STEPS]['mean'] / 1e6:,.0f}"
    return [format_percent(estimates[SUCCESS]), f"{estimates[ACTIONS]['mean']:.1f}", walker_steps]


def compare_methods(study: Study, problem: int) -> None:
    def run_sweep(settings: Settings) -> Estimates:
        return study.run_sweep(
            f"corridor-{problem}", settings | {"control.eval_episodes": 1000}, SEEDS
        )

    estimates = {
        f"Sarsa, {name}": run_sweep(overrides) for name, overrides in SARSA_VARIANTS.items()
    }
    best_sarsa = max(estimates.values(), key=lambda variant: variant[SUCCESS]["mean"])
    walker_steps = best_sarsa[LEARNING_STEPS]["mean"]
    for name, share in (("a fifth of the best Sarsa's", 0.2), ("the best Sarsa's", 1)):
        budget = {"control.budget_walker_steps": int(share * walker_steps)}
        estimates[f"planner, on {name} budget"] = run_sweep(PLANNER | budget)
    header = ["method", "success, %", "actions", "million walker-steps to learn"]
    print_table(
        f"Problem {problem}",
        header,
        [[name, *format_cells(variant)] for name, variant in estimates.items()],
    )


def compare_obstacles(study: Study) -> None:
    planner = PLANNER | {"control.budget_walker_steps": 100_000_000}
    rows = [
        [
            name,
            *(
                format_percent(study.run_sweep("corridor-1", method | overrides, SEEDS)[SUCCESS])
                for method in (planner, RANDOM)
            ),
        ]
        for name, overrides in (
            ("25, with no pillar", {}),
            ("50, with or without a pillar", PILLAR),
        )
    ]
    print_table("Obstacles", ["actions", "planner", "random"], rows)


if __name__ == "__main__":
    study = Study("controllers", (SUCCESS, ACTIONS, LEARNING_STEPS))
    compare_methods(study, 2)
    compare_methods(study, 1)
    compare_obstacles(study)
