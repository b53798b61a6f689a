import pytest

import motehelm
from motehelm.reporting.sections.traffic import build_traffic_section
from motehelm.scenario.validation import validate_scenario


def build_items(scenario, settings):
    run = motehelm.run(scenario, set={"motes.greedy_rounds": 2} | settings, placement="inline")
    section = build_traffic_section(run, validate_scenario(run.scenario))
    return run, {item.title: item for item in section.items}


def test_route_maps_end_at_the_first_empty_battery():
    settings = {"motes.count": 12, "motes.rounds": 200, "network.battery_j": 0.015}
    run, items = build_items("collection", settings)
    panels = items["Routes over time"].panels
    assert panels[-1].legend_title == f"after {run['traffic']['first_empty_rounds']} rounds"
    lines, points = (mark.rows for mark in panels[-1].marks)
    assert len(points) == 12
    assert lines
    assert {(line["x2"], line["y2"]) for line in lines} <= {(row["x"], row["y"]) for row in points}
    assert {"Queues", "Latency", "Batteries", "Energy per packet"} <= items.keys()


@pytest.mark.parametrize("round_count", [0, 1, 30])
def test_section_of_a_short_run_without_sinks_or_batteries(round_count):
    _, items = build_items("routing-grid", {"motes.rounds": round_count})
    assert "Batteries" not in items
    assert ("Queues" in items) == (round_count > 0)
