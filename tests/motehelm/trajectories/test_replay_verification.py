"""The comparison of replayed steps with recorded ones."""

import numpy as np
import pyarrow as pa
import pytest

from motehelm.trajectories.replay_verification import verify_replay
from motehelm_core.errors import InputError


@pytest.mark.parametrize(
    ("name", "values", "expected_step"),
    [("lines", [2, 0, 0], 1), ("lines", [2, 1], 2), ("unrecorded", [2, 1, 1], 0)],
)
def test_mismatch_names_the_column_and_the_first_step(name, values, expected_step):
    recorded_steps = pa.table({"lines": [2, 1, 1]})
    verify_replay(4, {"lines": np.array([2, 1, 1])}, recorded_steps)
    with pytest.raises(InputError, match=f"episode 4 .* in {name} at step {expected_step};"):
        verify_replay(4, {name: np.array(values)}, recorded_steps)
