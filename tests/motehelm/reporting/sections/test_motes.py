import numpy as np
import pytest

from motehelm.reporting.sections import motes
from motehelm.reporting.sections.motes import build_mote_section, compute_fault_spans
from motehelm.scenario.validation import validate_scenario


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([(10, True), (10, True), (20, False), (30, False)], [(10, 30)]),
        ([(10, True), (20, False), (500, True)], [(10, 20), (500, 1000)]),
        ([(10, True), (20, False), (21, True), (40, False)], [(10, 40)]),
    ],
    ids=["until the last mote recovers", "until the run ends", "narrow gap is merged"],
)
def test_fault_spans_cover_the_active_rounds(events, expected):
    event_rounds, is_activation = map(np.array, zip(*events, strict=True))
    assert compute_fault_spans(event_rounds, is_activation, round_count=1000) == expected


def list_strip_tooltips(run):
    (panel,) = build_mote_section(run, validate_scenario(run.scenario)).items[0].panels
    strips = [mark for mark in panel.marks if mark.fields.get("x") == "start"]
    assert len({mark.style["y"]["signal"] for mark in strips}) == len(strips)
    return [[row["tooltip"] for row in mark.rows] for mark in strips]


def test_overlapping_faults_have_a_strip_each(run_inline):
    faults = [
        {"name": "a", "kind": "jam", "share": 0.3, "at": 10, "until": 30},
        {"name": "b", "kind": "duplicate", "at": 30},
        {"name": "c", "kind": "delay", "at": 40},
    ]
    assert list_strip_tooltips(run_inline(motes={"rounds": 50}, faults=faults)) == [
        ["fault a\nrounds 10 to 29"],
        ["fault b\nrounds 30 to 49"],
        ["fault c\nrounds 40 to 49"],
    ]


def test_last_strip_holds_the_surplus_faults(faulty_run, monkeypatch):
    monkeypatch.setattr(motes, "MAX_STRIPS", 1)
    assert list_strip_tooltips(faulty_run) == [["2 other faults\nrounds 5 to 19"]]
