import numpy as np

from motehelm.reporting.animations import corridor
from motehelm.trajectories.evaluation_episodes import EvaluationEpisodes


def test_large_corridor_is_limited_in_length_and_actions(
    run_inline, parse_report, short_control, monkeypatch
):
    run = run_inline(control=short_control)
    monkeypatch.setattr(corridor, "MAX_VISIBLE_WALKERS", 20)
    monkeypatch.setattr(corridor, "MAX_WALKER_STEPS", run.table("steps")["walker_steps"][0].as_py())
    report = parse_report(run.folder, figures="svg")
    assert "the first 7 m of 14 m" in report.text
    (episode,) = report.animations["corridor"]["episodes"]
    assert episode["title"].endswith("(the first 1 shown)")

    monkeypatch.setattr(corridor, "MAX_WALKER_STEPS", 1)
    assert (
        "one action exceeds the report's limit of 1 walker-steps" in parse_report(run.folder).text
    )


def test_sensed_corridor_is_replayed_with_its_motes(run_inline, parse_report, short_control):
    run = run_inline(
        base="sensed-corridor",
        motes={"rounds": 20},
        control=short_control,
        sensing={"calibration_actions": 8},
        faults=[{"name": "late", "kind": "crash", "motes": [2, 3], "at": 22}],
    )
    report = parse_report(run.folder, figures="png")
    animations = report.animations
    # It fires on two motes in each of two episodes.
    assert "fault learning rounds evaluation episodes late 0 4 " in report.text
    assert len(animations["corridor"]["motePositionsM"]) == 13
    assert animations["floor"]["actionLabels"] == ["lamp off", "lamp on"]


def test_each_action_ends_on_a_frame_at_any_stride(run_inline, short_control):
    episodes = EvaluationEpisodes(run_inline(control=short_control))
    step_counts = (
        episodes.get_steps(0)["walker_steps"].to_numpy() // episodes.corridor.settings.walkers
    )
    dense, sparse = (episodes.replay_episode(0, stride, None, True) for stride in (1, 100_003))
    assert sparse.step.tolist() == [0, *step_counts.cumsum()]
    for field in ("position_m", "kind", "completed_actions"):
        assert np.array_equal(getattr(sparse, field)[1:], getattr(dense, field)[sparse.step[1:]])
