import pytest
from pydantic import ValidationError

from controller.corridor.settings import CorridorSettings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"walkers": 5000}, "too full"),
        ({"width_m": 0.4}, "too full"),
        ({"walkers": 1, "length_m": 1}, "both periodic directions"),
        ({"obstacles": [{"x_m": 99, "y_m": 1}]}, "outside the corridor"),
        ({"max_steps": 150}, "could settle"),
        ({"cm": [0.1] * 200, "cs": [0.1] * 200}, "actions"),
        ({"cm": []}, "at least 1"),
        ({"cs": [float("nan")]}, "finite"),
        ({"walkers": 2000, "length_m": 1000, "detector": "clustering"}, "at most 1000"),
    ],
)
def test_invalid_settings_are_rejected_with_the_cause(settings, message):
    with pytest.raises(ValidationError, match=message):
        CorridorSettings(**settings)
