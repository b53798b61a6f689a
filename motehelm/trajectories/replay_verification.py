"""Check that a stored run can be replayed, and that a replay matches the recorded steps."""

import numpy as np
import pyarrow as pa

from motehelm.compatibility.corrections import Correction, describe_corrections
from motehelm.plugins.loader import is_custom_name
from motehelm.results.result_types import Run
from motehelm.storage.run_directory import SCENARIO_FILE
from motehelm_core.arrays import Columns
from motehelm_core.errors import InputError


def require_builtin_component(key: str, name: str) -> None:
    """Reject a replay if `name`, the value of the scenario key `key`, is a custom class."""
    if is_custom_name(name):
        raise InputError(
            f"{key} is the custom class {name.rpartition(':')[2]}, "
            "and opening a run directory never runs your code"
        )


def require_same_model(run: Run, corrections: list[Correction]) -> None:
    """Reject a replay that `corrections` would make differ from the stored run."""
    if corrections:
        raise InputError(
            f"{run.folder} cannot be replayed: {describe_corrections(corrections)}; "
            f"for a new run, use: motehelm run {run.folder / SCENARIO_FILE}"
        )


def verify_replay(episode: int, replayed_steps: Columns, recorded_steps: pa.Table) -> None:
    """Raise InputError unless each column of `replayed_steps` equals that of `recorded_steps`."""
    for name, replayed in replayed_steps.items():
        is_recorded = name in recorded_steps.column_names
        recorded = recorded_steps[name].to_numpy() if is_recorded else np.empty(0)
        if not np.array_equal(replayed, recorded):
            common_length = min(len(replayed), len(recorded))
            mismatches = np.flatnonzero(replayed[:common_length] != recorded[:common_length])
            step = mismatches[0] if len(mismatches) else common_length
            raise InputError(
                f"episode {episode} differs from its record in {name} at step {step}; "
                "the run directory was edited, or another version of motehelm wrote it"
            )
