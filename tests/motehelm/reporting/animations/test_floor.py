import numpy as np
import pytest

from motehelm.reporting.animations import floor_timeline
from motehelm.reporting.animations.floor import build_floor_animation
from motehelm.reporting.animations.floor_status import CUT, DEGRADED, DOWN, FAULTY, HEALTHY, UNUSED
from motehelm.reporting.animations.static_figures import draw_floor
from motehelm.reporting.style import create_figure
from motehelm.results.floor_plan import read_floor_plan
from motehelm.scenario.validation import validate_scenario


def read_timeline(run):
    return floor_timeline.read_floor_timeline(run, validate_scenario(run.scenario))


def build_floor_data(run):
    return build_floor_animation(run, validate_scenario(run.scenario)).data


def list_links(timeline, frame, status):
    """The (sender, receiver) ids of the directions that have `status`."""
    ids = np.array(timeline.mote_ids.to_pylist())[timeline.links]
    links, ends = (timeline.link_states[timeline.link_state_indices[frame]] == status).nonzero()
    return set(zip(ids[links, 1 - ends].tolist(), ids[links, ends].tolist(), strict=True))


def test_timeline_shows_crashes_partitions_and_depleted_batteries(faulty_run):
    timeline = read_timeline(faulty_run)
    health = timeline.health
    assert timeline.frame_rounds.tolist() == [*range(40), 239]
    assert np.flatnonzero(health[:, 1] == DOWN).tolist() == list(range(5, 15))
    assert health[12].tolist() == [HEALTHY, DOWN, FAULTY, FAULTY, HEALTHY]
    cut_counts = [len(list_links(timeline, frame, CUT)) for frame in range(41)]
    assert cut_counts == [0] * 10 + [12] * 10 + [0] * 21
    assert (health[:, 0] == DOWN).argmax() == faulty_run["network"]["first_death_rounds"]
    assert health[-1].tolist() == [DOWN, HEALTHY, DOWN, DOWN, DOWN]
    assert not timeline.actions[health == DOWN].any()
    assert len(timeline.links) == 10


def test_timeline_shows_the_restart_of_a_harvesting_mote(run_inline, tmp_path):
    (tmp_path / "sun.csv").write_text("0\n0.2\n")
    harvest = {"trace": str(tmp_path / "sun.csv"), "step_s": 30}
    run = run_inline(motes={"rounds": 40}, network={"battery_j": 0.5}, harvest=harvest)
    is_down = read_timeline(run).health[:40] == DOWN
    assert (40 - is_down.sum(axis=0)).tolist() == run.table("motes")["rounds_charged"].to_pylist()
    assert (is_down[:-1] > is_down[1:]).any()


def test_static_figure_covers_the_worlds_bright_cells(run_inline):
    run = run_inline(base="field", motes={"layout": "random", "count": 12, "rounds": 3})
    timeline, axes = read_timeline(run), create_figure(3, 3).subplots()
    draw_floor(axes, build_floor_data(run), 3)

    expected = read_floor_plan(run).compute_bright_mask(timeline.actions[-1])
    cell_centres = np.indices(expected.shape)[::-1].reshape(2, -1).T + 0.5
    is_covered = [path.contains_points(cell_centres) for path in axes.collections[0].get_paths()]
    assert 0 < expected.mean() < 1
    assert np.array_equal(np.any(is_covered, axis=0), expected.ravel())


def test_large_network_is_cropped_with_a_notice(run_inline, parse_report, monkeypatch):
    monkeypatch.setattr(floor_timeline, "MAX_MOTES", 25)
    monkeypatch.setattr(floor_timeline, "MAX_LINKS", 20)
    run = run_inline(base="field", motes={"count": 81, "rounds": 3})
    timeline = read_timeline(run)
    assert np.ptp(timeline.positions, axis=0).tolist() == [16, 16]
    assert np.ptp(timeline.positions[timeline.links.ravel()], axis=0).tolist() == [8, 8]
    assert "Only the 25 motes and 20 pairs" in parse_report(run.folder).text


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "crash", "share": 0.6, "fail_rate": 0.2, "repair_rate": 0.0001},
        {"kind": "pause", "fail_rate": 0.2, "repair_rate": 0.2},
        {"kind": "jam", "share": 0.5, "at": 19, "fail_rate": 0.2, "repair_rate": 0.01},
    ],
)
def test_greedy_frame_has_the_status_that_a_longer_run_records(run_inline, fault):
    ended_fault = {"kind": "stuck-sensor", "at": 10, "until": 39}
    short_run, long_run = (
        run_inline(
            base="field",
            motes={"count": 25, "rounds": round_count, "greedy_rounds": 20},
            faults=[fault, ended_fault],
        )
        for round_count in (20, 40)
    )
    is_active = {}
    for event in long_run.table("faults").to_pylist():
        if event["kind"] == fault["kind"]:
            is_active[event["mote"]] = event["on"]
    timeline = read_timeline(short_run)
    shown_ids = timeline.mote_ids.filter(timeline.health[-1] != HEALTHY).to_pylist()
    assert set(shown_ids) == {mote for mote, is_on in is_active.items() if is_on}
    assert 0 < len(shown_ids) < 25


def test_fault_between_snapshots_has_a_frame_and_lists_its_motes(run_inline):
    run = run_inline(
        motes={"rounds": 60},
        record={"actions_every": 30},
        faults=[{"name": "brief", "kind": "crash", "motes": [2], "at": 35, "until": 38}],
    )
    data = build_floor_data(run)
    description = "from round 35 to 37, on 1 mote: 2"
    assert data["faults"] == [{"name": "brief", "description": description, "frame": 1}]
    assert data["health"][1].tolist() == [HEALTHY, DOWN, HEALTHY, HEALTHY, HEALTHY]
    assert data["actions"][1, 1] == 0
    assert data["frameCaptions"][1].startswith("Round 35, with the actions of round 29 · ")


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "partition", "direction": "in"},
        {"kind": "partition", "direction": "out"},
        {"kind": "partition"},
        {"kind": "loss", "direction": "out"},
        {"kind": "loss"},
        {"kind": "jam"},
        {"kind": "loss", "exclude": [1]},
        {"kind": "partition", "exclude": [1]},
    ],
)
def test_cut_links_are_those_that_dropped_every_delivery(run_inline, fault):
    run = run_inline(
        motes={"rounds": 3}, record={"trace": True}, faults=[fault | {"motes": [2, 3]}]
    )
    trace = run.table("trace").to_pylist()
    expected = {(row["sender"], row["receiver"]) for row in trace if row["fate"] != "delivered"}
    assert 0 < len(expected) < 20
    assert list_links(read_timeline(run), 1, CUT) == expected


def test_degraded_and_unused_links_do_not_look_healthy(run_inline):
    fault = {"kind": "loss", "motes": [1], "direction": "in", "probability": 0.5, "at": 2}
    timeline = read_timeline(run_inline(motes={"rounds": 3}, faults=[fault]))
    assert not list_links(timeline, 1, DEGRADED)
    assert list_links(timeline, 2, DEGRADED) == {(sender, "1") for sender in "2345"}
    silent_run = run_inline(motes={"rounds": 3, "learner": "independent"})
    assert len(list_links(read_timeline(silent_run), 0, UNUSED)) == 20
