"""The effect of each crowd fault, checked in a run's table `steps`."""

import motehelm


def run_corridor(*faults, **settings):
    control = {"method": "random", "eval_episodes": 6, "max_actions": 4, "target": {"lines": 13}}
    run = motehelm.run(
        {"control": control, "faults": list(faults)}, set=settings, placement="inline"
    )
    return run, run.table("steps").to_pandas().sort_values(["episode", "step"], ignore_index=True)


def test_disobeying_crowd_is_independent_of_the_actions():
    disobey = {"kind": "disobey", "share": 1.0}
    overrides = [{"corridor.cs": [cs]} for cs in (0.02, 0.4)]
    assert run_corridor(disobey, **overrides[0])[1].progress_m.equals(
        run_corridor(disobey, **overrides[1])[1].progress_m
    )
    assert not run_corridor(**overrides[0])[1].progress_m.equals(
        run_corridor(**overrides[1])[1].progress_m
    )


def test_shove_changes_the_crowd_from_its_action_onwards():
    run, shoved_steps = run_corridor({"kind": "shove", "name": "shove", "at": 2, "until": 3})
    assert (shoved_steps.progress_m != run_corridor()[1].progress_m).tolist() == (
        shoved_steps.step >= 2
    ).tolist()
    assert run["faults"]["shove"]["fired"] == 6


def test_misread_changes_the_observed_behaviour_by_one():
    _, steps = run_corridor({"kind": "misread"})
    assert steps.true_lines.equals(run_corridor()[1].true_lines)
    error = abs(steps.to_lines - steps.true_lines) + abs(steps.to_blocks - steps.true_blocks)
    assert error.tolist() == (steps.true_lines >= 0).astype(int).tolist()
