import numpy as np
import pytest
from pydantic import ValidationError

from controller.settings import ControlSettings
from controller.target import Target

FEATURES = ("lines", "blocks")


def test_target_is_a_set_that_excludes_s0():
    rows = np.array([[2, 0], [3, 0], [4, 0], [2, 1], [-1, -1]])
    listed, partial = (
        Target({"blocks": 0, "lines": (2, 3)}, FEATURES),
        Target({"blocks": 0}, FEATURES),
    )
    assert listed.contains_rows(rows).tolist() == [True, True, False, False, False]
    assert partial.contains_rows(rows).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("target", [{}, {"level": []}, {"level": -1}])
def test_empty_or_negative_target_is_rejected(target):
    with pytest.raises(ValidationError):
        ControlSettings(target=target)
