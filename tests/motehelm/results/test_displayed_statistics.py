"""The statistics that the terminal, the notebook display and the report show."""

import html
import json
import subprocess
import sys

import pytest
from scipy import stats

import motehelm
from motehelm.cli import output
from motehelm.results.formatting import format_comparison_rows, format_percent, format_value
from motehelm.results.result_types import Result
from motehelm.results.statistics import compare_variants

LIFETIME = "network.lifetime_rounds"


def run_sweep(vary, *metrics):
    settings = {"motes.rounds": 20, "motes.greedy_rounds": 2}
    return motehelm.sweep(
        "room", set=settings, vary=vary, seeds=2, metrics=metrics, placement="inline"
    )


@pytest.fixture
def render_displays(capsys):
    """Return the text of the terminal, the notebook display and the report."""

    def render_result(result):
        output.print_result(result)
        pages = result._repr_html_(), motehelm.report(result.folder).read_text()
        return capsys.readouterr().out, *map(html.unescape, pages)

    return render_result


def test_run_without_success_shows_wilson_interval_and_units(render_displays):
    control = {"method": "random", "eval_episodes": 3, "max_actions": 1, "target": {"lines": 13}}
    continuous = {"forever_episodes": 1, "forever_actions": 1}
    settings = {f"control.{key}": value for key, value in (control | continuous).items()}
    run = motehelm.run("corridor-1", set=settings, placement="inline")
    terminal, notebook, report = render_displays(run)
    for text in (terminal, notebook, report):
        assert "Wilson 95% interval 0.0% to 56.1%" in text
    assert "On target  0.0% of steps" in terminal
    assert "on average" not in terminal


def test_optimum_is_qualified_when_batteries_are_empty(capsys):
    settings = {"motes.rounds": 20, "motes.greedy_rounds": 2, "network.battery_j": 0.5}
    output.print_result(motehelm.run("room", set=settings, placement="inline"))
    assert "optimum with every mote working 6" in capsys.readouterr().out


def test_replay_does_not_show_an_unsettled_behaviour_as_a_negative_count(capsys):
    steps = {"action": [7], "true_lines": [2], "true_blocks": [1], "to_lines": [-1]}
    steps |= {"to_blocks": [-1], "walkers_told": [0.5], "energy_j": [3.0]}
    replay = {"steps": steps, "episode": 0, "success": True, "motes": 12, "placement": "inline"}
    output.print_result(Result(None, {"replay": replay}))
    assert "7 2 1 unsettled unsettled 0.5 3" in " ".join(capsys.readouterr().out.split())


def test_key_that_changes_only_energy_has_an_effect():
    vary = {"network.hardware": ["mica2", "telosb"], "record.every": [1, 2]}
    study = run_sweep(vary)
    assert len(set(study.table()["digest"].to_pylist())) == study["seeds"]
    assert study["no_effect"] == ["record.every"]


def test_stored_bootstrap_intervals_are_recomputed_for_display(render_displays):
    directory = run_sweep({"network.hardware": ["mica2", "telosb"]}, "motes.reward_total").folder
    summary = json.loads((directory / "summary.json").read_text())
    del summary["confidence"]
    summary["no_effect"] = ["network.hardware"]
    for entry in summary["comparison"]:
        del entry["missing"], entry["baseline"]
        entry |= {"method": "bootstrap", "interval": [12.34, 56.78]}
    (directory / "summary.json").write_text(json.dumps(summary))

    study = motehelm.load(directory)
    rewards = study.table()["motes.reward_total"].to_pylist()[:2]
    expected = stats.ttest_1samp(rewards, 0).confidence_interval()
    for text in render_displays(study):
        # A table rounds to the interval's width, and a notebook to four digits.
        assert f"{expected.high:.0f}]" in text or format_value(float(expected.high)) in text
        assert "recomputed from runs.parquet" in text
        assert "[12.34" not in text
        assert "<td>12.34" not in text
        assert "had no effect" not in text
    assert study.summary == motehelm.load(directory).summary == summary


def test_variant_without_a_value_is_listed_and_is_not_the_baseline(render_displays):
    study = run_sweep({"network.battery_j": [1000, 0.5, 0.50001]}, LIFETIME)
    entries = study["comparison"]
    assert [(entry["runs"], entry["baseline"]) for entry in entries] == [
        (0, False),
        (2, True),
        (2, False),
    ]
    terminal, notebook, report = render_displays(study)
    for text in (terminal, notebook, report):
        assert "the run ended before the event" in text
        assert "0.50001" in text
    assert "0 of 2" in terminal
    assert "no spread" in terminal


def test_counts_show_missing_runs_and_unpaired_seeds():
    variants = [
        [{"seed": seed, "x": value} for seed, value in enumerate(values)]
        for values in ([1, 2, None, 4], [None, 5, 6, 9])
    ]
    entries = compare_variants(variants, [{}, {}], ["x"])
    count_text, _, _, difference, _ = format_comparison_rows(entries)[1]
    assert (count_text, difference) == ("3 of 4, 2 paired", "4.0")


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (
            [[2472.5, 2472.7, 2472.6], [2472.3, 2472.45, 2472.402]],
            ["2,472.384", "[2,472.194, 2,472.574]", "-0.216", "[-0.289, -0.143]"],
        ),
        ([[2472.6], [2472.384]], ["2,472.38", "–", "-0.22", "–"]),
        ([[5000, 9000], [6000, 9500]], ["7,750", "[-14,486, 29,986]", "750", "[-2,427, 3,927]"]),
        ([[0.1 + 0.2] * 2, [0.3] * 2], ["0.3000", "no spread", "0.0000", "no spread"]),
        ([[1, 2], [None, None]], ["missing", "–", "missing", "–"]),
    ],
    ids=["narrow interval", "one seed", "wide interval", "rounding error", "no value"],
)
def test_digits_match_the_narrowest_interval(samples, expected):
    variants = [[{"seed": seed, "x": x} for seed, x in enumerate(values)] for values in samples]
    assert format_comparison_rows(compare_variants(variants, [{}, {}], ["x"]))[1][1:] == expected


class IdleLearner(motehelm.Learner):
    def act(self, mote):
        return 0


def test_null_metric_is_not_reported_as_unknown_or_replaced(render_displays):
    study = run_sweep({"motes.learner": [IdleLearner]}, LIFETIME, "counters.unused")
    assert list(study["unknown_metrics"]) == ["counters.unused"]
    assert study.table("comparison")["metric"].to_pylist() == [LIFETIME]
    for text in render_displays(study):
        assert f"{LIFETIME} is null in every run" in text
        assert "no run has a numeric field counters.unused" in text


@pytest.mark.parametrize(
    ("share", "expected"),
    [(0, "0.0%"), (1, "100.0%"), (1 / 3, "33.3%"), (0.0002, "0.02%"), (0.99996, "99.996%")],
)
def test_percentage_is_not_rounded_to_none_or_all(share, expected):
    assert format_percent(share) == expected


def test_run_modules_do_not_import_scipy_stats():
    code = "import sys, motehelm.commands.run_scenario, motehelm.cli.output; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "scipy.stats" not in modules
