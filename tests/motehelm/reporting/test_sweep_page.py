"""In Chromium, what the page of a sweep shows equals its tables, for every baseline."""

import pytest
from playwright.sync_api import expect

import motehelm
from motehelm.reporting.sections.comparison import describe_significance
from motehelm.results.formatting import format_comparison_rows, format_value
from motehelm.results.statistics import compare_variants

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def page(open_report, metric_study):
    return open_report(metric_study)


def find_table(page, metric):
    return page.locator("article", has=page.get_by_role("heading", name=f"{metric}: values"))


def read_rows(table):
    """The cells of each row, without its radio button and its rank."""
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].slice(1, -1).map(cell => cell.textContent))"
    )


def parse_numbers(cell):
    """The numbers in a cell, or its text if it has other content."""
    try:
        return [float(part.replace(",", "")) for part in cell.strip("[]").split(", ")]
    except ValueError:
        return cell


def assert_every_baseline_matches(page, study):
    entries_by_metric, runs = study.group_comparison_by_metric(), study.table("runs").to_pylist()
    labels = [entry["settings"] for entry in next(iter(entries_by_metric.values()))]
    variants = [[row for row in runs if row["variant"] == index] for index in range(len(labels))]
    for baseline in reversed(range(len(labels))):
        page.get_by_role("radio").nth(baseline).check()
        for metric in entries_by_metric:
            entries = compare_variants(variants, labels, [metric], baseline)
            shown_rows = read_rows(find_table(page, metric))
            for entry, expected, shown in zip(
                entries, format_comparison_rows(entries), shown_rows, strict=True
            ):
                runs_text, _, _, difference, interval, significance = shown[-6:]
                assert (runs_text, significance) == (expected[-5], describe_significance(entry))
                if "difference" in entry:
                    tolerance = 0.51 * 10 ** -len(difference.partition(".")[2])
                    assert parse_numbers(difference) == pytest.approx(
                        [entry["difference"]], abs=tolerance
                    )
                else:
                    assert difference == expected[-2]
                if entry.get("difference_interval"):
                    assert parse_numbers(interval) == pytest.approx(
                        entry["difference_interval"], abs=tolerance
                    )
                else:
                    assert interval == expected[-1]


def test_tables_and_tooltips_show_the_stored_comparison(page, metric_study):
    for metric, entries in metric_study.group_comparison_by_metric().items():
        assert [row[:-1] for row in read_rows(find_table(page, metric))] == format_comparison_rows(
            entries
        )
    *_, runs, mean, interval, _, _, _ = read_rows(find_table(page, "sparse"))[4]
    page.locator("[data-chart=sparse] .mark-symbol path").nth(3).hover()
    expected = f"optdrl, 0.3\nmean: {mean}\n95% interval: {interval}\nruns: {runs}"
    assert page.locator(".tooltip").text_content() == expected


def test_curves_show_each_variants_mean_and_interval(page, metric_study):
    rows = [
        row
        for row in metric_study.table("mean_curves").to_pylist()
        if row["curve"] == "rounds.reward"
    ]
    chart = page.locator("[data-chart=learning]")
    shown = chart.locator(".role-mark.mark-symbol path").evaluate_all(
        "paths => paths.map(({ __data__: { datum } }) => [datum.x, datum.y, datum.low, datum.high])"
    )
    assert shown == [[row["x"], row["mean"], row["low"], row["high"]] for row in rows]
    assert chart.locator(".mark-area").count() == 6
    chart.locator(".panel").press("ArrowRight")
    mean, low, high = (format_value(rows[0][name]) for name in ("mean", "low", "high"))
    expect(page.locator(".tooltip")).to_contain_text(f"{mean}\n95% interval: {low} to {high}")


def test_any_row_can_be_the_baseline(page, metric_study):
    assert_every_baseline_matches(page, metric_study)
    page.get_by_role("radio").nth(3).check()
    chart = page.locator("[data-chart='network.energy_j.bytes-difference']")
    expect(chart.locator(".role-mark.mark-text text").nth(3)).to_have_text(
        "baseline", timeout=60_000
    )
    chart.locator(".mark-symbol path").first.hover()
    difference = read_rows(find_table(page, "network.energy_j.bytes"))[0][-3]
    expect(page.locator(".tooltip")).to_contain_text(f"dvf, 0\ndifference: {difference}\n")


def test_success_rate_intervals_match_for_any_baseline(open_report, short_control, tmp_path):
    study = motehelm.sweep(
        {"control": short_control | {"eval_episodes": 4}},
        seeds=3,
        vary={"control.max_actions": [1, 6]},
        metrics=["control.success_rate"],
        placement="inline",
        out=tmp_path,
    )
    assert_every_baseline_matches(open_report(study), study)


def test_rows_sort_by_number_with_missing_values_last(page):
    table = find_table(page, "sparse")
    for is_descending in (False, True):
        table.get_by_role("button", name="mean").click()
        *means, last = (parse_numbers(row[3]) for row in read_rows(table))
        assert (means, last) == (sorted(means, reverse=is_descending), "missing")
