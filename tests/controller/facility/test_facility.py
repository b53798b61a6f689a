"""JuPedSim as a controlled system: input checks, actions, measures, faults and outputs."""

import numpy as np
import pedpy
import pytest

import motehelm
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.arrays import concatenate_rows, select_rows


def format_box(x0, y0, x1, y1):
    return f"POLYGON (({x0} {y0}, {x1} {y0}, {x1} {y1}, {x0} {y1}, {x0} {y0}))"


DOOR = {"polygon": format_box(2, 0, 3, 2), "arrivals_per_s": 1.0, "metering_per_s": [0.25]}
HALL = {
    "control": {
        "system": "jupedsim", "objective": "reward", "episodes": 4, "eval_episodes": 2,
        "max_actions": 6, "batch": 2,
    },
    "jupedsim": {
        "floor_plan": format_box(0, 0, 8, 2), "entrances": {"door": DOOR}, "action_s": 4.0,
        "exits": {"west": format_box(0, 0, 0.5, 2), "east": format_box(7.5, 0, 8, 2)},
        "areas": {"lobby": format_box(-5, 0, 2, 2)}, "advised_speeds_m_per_s": [0.5],
    },
}  # fmt: skip
NARROW_GAP = "POLYGON ((0 0, 5 0, 5 1.7, 6 1.7, 6 0, 8 0, 8 2, 0 2, 0 0))"
TWO_ROOMS = "MULTIPOLYGON (((0 0, 5 0, 5 2, 0 2, 0 0)), ((6 0, 8 0, 8 2, 6 2, 6 0)))"


def build_system(overrides):
    raw_scenario = RawScenario.load(HALL).apply_overrides(overrides)
    return ResolvedScenario.from_raw(raw_scenario).control.build_system()


def simulate_episode(overrides=None, **action):
    """The measures of one episode under a constant action."""
    system = build_system(overrides)
    index = system.actions.index({"guidance": "off", "meter_door": "off", "speed": "off"} | action)
    batch, rows = system.reset(np.array([1], np.uint64)), []
    for _ in range(6):
        batch, outcome = system.step(batch, np.array([index]))
        rows.append(outcome.measures | {"band": outcome.true[:, 0], "steps": outcome.steps})
    return concatenate_rows(rows)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("floor_plan", "POLYGON ((0 0, 8 0", "floor_plan is not a WKT polygon"),
        ("floor_plan", "POLYGON ((0 0, 8 2, 8 0, 0 2, 0 0))", "Self-intersection"),
        ("floor_plan", "LINESTRING (0 0, 1 1)", "must be a polygon"),
        ("floor_plan", TWO_ROOMS, "2 disconnected parts"),
        ("floor_plan", NARROW_GAP, "exits.east is unreachable from the entrance door"),
        ("floor_plan", format_box(0, 0, 8000, 2000), "must be in metres"),
        ("floor_plan_file", "missing.wkt", "cannot read"),
        ("exits.east", format_box(9, 0, 10, 2), "exits.east is unreachable"),
        ("exits.east", format_box(2, 0, 4, 2), "overlaps the entrance door"),
        ("entrances.door.polygon", format_box(2, 0, 3, 0.1), "no room for a walker"),
        ("areas", {}, "jupedsim.areas is missing"),
        ("guidance", ["south"], "the exits are west, east"),
    ],
)
def test_invalid_facility_is_rejected(key, value, message):
    with pytest.raises(motehelm.InputError, match=message):
        build_system({f"jupedsim.{key}": value})


def test_fault_must_name_an_existing_exit():
    with pytest.raises(motehelm.InputError, match="there is no exit south"):
        build_system({"faults": [{"kind": "blocked-exit", "exit": "south"}]})


def test_guidance_and_speed_advice_apply_only_to_obedient_walkers():
    free, guided, slow = (
        simulate_episode(),
        simulate_episode(guidance="east"),
        simulate_episode(speed=0.5),
    )
    assert free["flow_east_per_s"].sum() == 0 < free["flow_west_per_s"].sum()
    assert guided["flow_west_per_s"].sum() == 0 < guided["flow_east_per_s"].sum()
    assert slow["person_seconds"].sum() > 1.5 * free["person_seconds"].sum()
    ignored = simulate_episode(
        {"faults": [{"kind": "disobey", "share": 1}]}, guidance="east", speed=0.5
    )
    assert ignored["person_seconds"].tolist() == free["person_seconds"].tolist()


def test_metering_conserves_walkers_and_counts_their_wait():
    free, metered = simulate_episode(), simulate_episode(meter_door=0.25)
    assert metered["arrivals"].tolist() == free["arrivals"].tolist()
    admitted = metered["departures"].cumsum() + metered["inside"]
    assert (admitted + metered["waiting"] == metered["arrivals"].cumsum()).all()
    assert admitted[-1] <= 6 < metered["waiting"][-1]
    assert metered["person_seconds"][-1] >= 4 * (metered["waiting"][-2] - 1)
    # With no queue, the person-seconds are the simulated walker-steps, up to rounding to steps.
    assert free["person_seconds"].sum() == pytest.approx(free["steps"].sum() * 0.05, rel=0.1)


def test_blocked_exit_fills_its_area_until_walkers_time_out():
    blocked = {"faults": [{"kind": "blocked-exit", "exit": "west"}]}
    measures = simulate_episode(blocked)
    assert measures["departures"].sum() == 0
    assert measures["band"][-1] == 2
    impatient = simulate_episode(blocked | {"jupedsim.blocked_timeout_s": 4})
    assert impatient["flow_west_per_s"].sum() == 0 < impatient["flow_east_per_s"].sum()


def test_surge_adds_arrivals_only_while_active():
    surge = simulate_episode({"faults": [{"kind": "surge", "factor": 5, "at": 2, "until": 4}]})
    difference = surge["arrivals"] - simulate_episode()["arrivals"]
    assert (difference > 0).tolist() == [False, False, True, True, False, False]


def test_episode_continues_identically_alone_in_another_instance():
    first, second = build_system({}), build_system({})
    batch, _ = first.step(first.reset(np.arange(3, dtype=np.uint64)), np.array([0, 4, 8]))
    expected, _ = first.step(batch, np.array([8, 0, 4]))
    actual, _ = second.step(select_rows(batch, np.array([2])), np.array([4]))
    assert expected["walker_count"][2] > 0
    np.testing.assert_equal(actual, select_rows(expected, np.array([2])))


def test_run_exports_and_replays_from_its_copy_of_the_floor_plan(tmp_path):
    path = tmp_path / "plan.wkt"
    path.write_text(format_box(0, 0, 8, 2) + "\r\n", encoding="utf-8-sig")
    overrides = {"jupedsim.floor_plan": None, "jupedsim.floor_plan_file": path}
    run = motehelm.run(HALL, set=overrides, placement="inline")
    path.unlink()
    data = pedpy.load_trajectory(trajectory_file=motehelm.export(run.folder, format="pedpy"))
    speeds = pedpy.compute_individual_speed(traj_data=data, frame_step=1)["speed"]
    assert data.frame_rate == 20
    assert 1 < speeds.max() <= 1.44 + 1e-3
    assert 'id="facility"' in motehelm.report(run.folder).read_text(encoding="utf-8")


def test_digest_does_not_depend_on_workers_or_kills(ray_running):
    overrides = {"faults": [{"kind": "blocked-exit", "fail_rate": 0.3, "repair_rate": 0.3}]}
    expected = motehelm.run(HALL, set=overrides, placement="inline")
    actual = motehelm.run(HALL, set=overrides, placement="packed", workers=2, chaos=1)
    assert actual["recoveries"] >= 1
    assert actual.digest == expected.digest
