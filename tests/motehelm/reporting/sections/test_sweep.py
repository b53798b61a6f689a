import numpy as np
import pytest

import motehelm
from motehelm.reporting.sections import comparison, curves
from motehelm.reporting.sections.metric_charts import build_metric_charts
from motehelm.reporting.sections.sweep import build_sweep_sections
from motehelm.results.statistics import compare_variants


@pytest.mark.parametrize(
    ("vary", "expected_text"),
    [
        ({}, "95% interval (Clopper-Pearson)"),
        ({"network.range_m": [1, 8], "motes.learner": ["dvf", "optdrl"]}, "Failed runs"),
        ({"network.loss": [0.001, 0.01, 0.1, 0.90001], "motes.discount": [0, 1 / 2]}, "0.90001"),
        ({"network.loss": np.arange(9) / 10, "world.gain": range(1, 9)}, "by each setting"),
    ],
    ids=["one variant", "forest plot with failures", "line chart", "extremes"],
)
def test_sweep_report_compares_variants(parse_report, vary, expected_text):
    study = motehelm.sweep(
        "room",
        seeds=2,
        vary=vary,
        set={"motes.rounds": 2, "motes.greedy_rounds": 2},
        metrics=["motes.optimal", "network.lifetime_rounds"],
        placement="inline",
    )
    report = parse_report(study.folder)
    assert report.chart_names[0] == "motes.optimal"
    assert expected_text in report.text
    assert "network.lifetime_rounds is null in every run" in report.text


def get_items_by_title(study):
    return {item.title: item for section in build_sweep_sections(study) for item in section.items}


@pytest.mark.parametrize(("side", "expected_count"), [(7, 49), (9, 20)])
def test_chart_of_many_variants_names_them(side, expected_count):
    labels = [{"a": a, "b": b} for a in range(side) for b in range(side)]
    variants = [[{"seed": 0, "x": index}] for index in range(len(labels))]
    chart = next(build_metric_charts(compare_variants(variants, labels, ["x"]), set()))
    names = chart.panels[0].y_axis.categories
    assert len(names) == expected_count
    assert {"0, 0", f"{side - 1}, {side - 1}"} <= set(names)


def test_variant_without_a_value_is_shown_as_missing(metric_study):
    items = get_items_by_title(metric_study)
    table, (panel,) = items["sparse: values"], items["sparse"].panels
    assert table.rows[0][:4] == ["dvf", "0", "0 of 4", "missing"]
    assert "baseline starts as dvf, 0.3" in table.caption
    assert (panel.y_axis.categories[0], panel.marks[0].rows[0]["note"]) == ("dvf, 0", "missing")


def test_best_mean_is_marked_or_else_both_extremes(metric_study):
    items = get_items_by_title(metric_study)
    for metric, expected in (
        ("network.energy_j.bytes", {"best": ["dvf", "0.6"]}),
        ("sparse", {"lowest": ["dvf", "0.6"], "highest": ["optdrl", "0"]}),
    ):
        assert {row[-1]: row[:2] for row in items[f"{metric}: values"].rows if row[-1]} == expected


def test_fixed_settings_exclude_the_varied_ones(metric_study):
    settings = dict(get_items_by_title(metric_study)["Fixed settings"].rows)
    assert (settings["motes.rounds"], settings["world.kind"]) == ("30", "lighting")
    assert not {"seed", "motes.learner", "network.loss"} & settings.keys()


def test_limits_are_stated(metric_study, monkeypatch):
    monkeypatch.setattr(curves, "MAX_CURVE_VARIANTS", 2)
    monkeypatch.setattr(comparison, "MAX_EMBEDDED_VALUES", 10)
    items = get_items_by_title(metric_study)
    assert "These are 2 of 6 variants" in items["Learning"].caption
    assert len(items["Learning"].panels[0].legend) == 2
    assert "use motehelm compare" in items["sparse: values"].caption
    assert items["sparse: values"].comparison is None
