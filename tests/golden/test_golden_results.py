"""Results are pinned to literal values, so that no change alters one unnoticed."""

import json

import pytest
from golden_results import get_expected_path, get_pinned_values, load_cases, run_case


@pytest.mark.parametrize("name", load_cases())
def test_result_equals_golden_values(name):
    expected = json.loads(get_expected_path(name).read_text())
    actual = get_pinned_values(run_case(name))
    # A summary may gain fields. Every pinned field must keep its value.
    pinned = {key: actual.get(key, "missing") for key in expected}
    assert pinned == {
        key: pytest.approx(value, rel=1e-9) if isinstance(value, float) else value
        for key, value in expected.items()
    }
