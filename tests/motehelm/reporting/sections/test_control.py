import pytest


@pytest.mark.parametrize("method", ["static", "sarsa", "planner"])
def test_each_learning_method_has_a_curve_and_a_policy(
    run_inline, parse_report, short_control, method
):
    budget = {"trials_per_action": 1} if method == "static" else {"episodes": 4}
    report = parse_report(run_inline(control=short_control | {"method": method} | budget).folder)
    assert "control-learning" in report.chart_names
    assert ("policy" in report.chart_names) == (method == "sarsa")
    assert "unsettled cm=" in report.text
