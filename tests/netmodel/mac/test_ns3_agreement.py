"""CSMA-CA against the results that `benchmarks.ns3.comparison` recorded with ns-3.37."""

import json

import pytest

from benchmarks.ns3.cases import CASES, REFERENCE_FILE, Ratios, run_motehelm


@pytest.mark.parametrize("name", CASES)
def test_csma_ca_agrees_with_ns3(name):
    expected = Ratios(**json.loads(REFERENCE_FILE.read_text())[name])
    actual = run_motehelm(CASES[name], CASES[name].count_rounds(8000))
    assert actual.delivered == pytest.approx(expected.delivered, abs=0.02)
    assert actual.acknowledged == pytest.approx(expected.acknowledged, abs=0.02)
    assert actual.attempts == pytest.approx(expected.attempts, rel=0.05)
