"""The table of `robust-coverage` in docs/choosing.md: python docs/studies/robustness.py mote_locs.txt"""

from study import Settings, Study, format_percent, print_table

SHARE, SEEDS = "motes.optimum_share", 20
FIRST_SEED = 100  # the learner was developed on seeds below 6 and from 1,000
LIE_MODES = ("constant", "random", "invert", "stale")
NO_FAULT, LOSS, ALL_FAULTS = "no fault", "30% loss", "those five faults together"
LATE_LIE = "20% of motes lying, `random`, from round 3,000"
RANDOM_LAYOUT_CONDITIONS = (NO_FAULT, LOSS, ALL_FAULTS, LATE_LIE)  # its runs take twice as long


def build_faults(strength: float) -> dict[str, Settings]:
    """Five faults by their labels. `strength` scales every probability, share, duration and σ."""
    late_share, late_rounds = 0.5 * strength, int(3 * strength + 0.5)
    corrupt_share, down_share, down_rounds = 0.02 * strength, 0.3 * strength, int(500 * strength)
    sigma, flip_probability = 0.02 * strength, 0.002 * strength
    down_window = {"at": 3000, "until": 3000 + down_rounds}
    return {
        f"{late_share:.0%} of messages {late_rounds} rounds late": (
            {"kind": "delay", "probability": late_share, "rounds": late_rounds}
        ),
        f"{corrupt_share:.0%} of messages corrupted": (
            {"kind": "corrupt", "probability": corrupt_share}
        ),
        f"{down_share:.0%} of motes down for {down_rounds} rounds, and wiped": (
            {"kind": "crash", "share": down_share, **down_window, "keep_tables": False}
        ),
        f"reward noise, σ = {sigma:g}": (
            {"kind": "noisy-sensor", "probability": 0, "reward_sigma": sigma}
        ),
        f"{flip_probability:.1%} of sensed bits flipped": (
            {"kind": "noisy-sensor", "probability": flip_probability, "reward_sigma": 0}
        ),
    }


def build_fault_settings(*faults: Settings) -> Settings:
    return {"faults": list(faults), "record.fault_baseline": False}


def build_conditions() -> dict[str, Settings]:
    faults, stronger_faults = build_faults(1.0), build_faults(1.5)
    lies = {
        f"20% of motes lying, `{mode}`": {"kind": "lie", "share": 0.2, "mode": mode}
        for mode in LIE_MODES
    }
    lies[LATE_LIE] = {"kind": "lie", "share": 0.2, "mode": "random", "at": 3000}
    return {
        NO_FAULT: {},
        LOSS: {"network.loss": 0.3},
        **{label: build_fault_settings(fault) for label, fault in faults.items()},
        ALL_FAULTS: build_fault_settings(*faults.values()),
        **{label: build_fault_settings(fault) for label, fault in (stronger_faults | lies).items()},
    }


def build_columns(study: Study) -> dict[str, Settings]:
    return {
        f"{name}, {credit}": layout | {"world.credit": credit, "seed": FIRST_SEED}
        for name, layout in (("Intel lab", study.intel_lab_settings), ("random, 100 motes", {}))
        for credit in ("area", "nearest")
    }


def main() -> None:
    study = Study("robustness", [SHARE], on_intel_lab=True)
    columns, rows = build_columns(study), []
    for label, condition in build_conditions().items():
        cells = [
            format_percent(study.run_sweep("building", column | condition, SEEDS)[SHARE])
            if "motes.positions" in column or label in RANDOM_LAYOUT_CONDITIONS
            else ""
            for column in columns.values()
        ]
        rows.append([label, *cells])
    print_table("Robust coverage", ["condition", *columns], rows)


if __name__ == "__main__":
    main()
