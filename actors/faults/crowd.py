"""Applies crowd faults by wrapping the system that contains the crowd."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from actors.faults.schedule import compute_activity
from actors.faults.settings import CrowdFaultSettings, CrowdStep
from controller.corridor.system import Corridor
from controller.system import Batch, Outcome, System
from motehelm_core.rng import derive_keys, derive_stream_key, sample_uniforms

if TYPE_CHECKING:  # It needs the extra `jupedsim`.
    from controller.facility.system import Facility

# The indices of a fault's random substreams.
_SCHEDULE_STREAM, _FIRING_STREAM, _EFFECT_STREAM = range(3)


class FaultyCrowd:
    """Adds the measures `fault_NAME`. Samples are keyed by the fault's name and the episode."""

    def __init__(
        self, system: System, crowd: Corridor | Facility, faults: Sequence[CrowdFaultSettings]
    ) -> None:
        self.features, self.actions = system.features, system.actions
        self._system, self._crowd, self._faults = system, crowd, faults

    def reset(self, keys: np.ndarray) -> Batch:
        return self._system.reset(keys) | {
            "fault_time": np.zeros(len(keys), np.int64),
            "fault_on": np.zeros((len(keys), len(self._faults)), bool),
        }

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        batch = {name: values.copy() for name, values in batch.items()}
        action_index, is_active = batch.pop("fault_time"), batch.pop("fault_on")
        self._crowd.clear_faults(batch)
        fault_measures, steps = {}, []
        for fault_index, fault in enumerate(self._faults):
            keys = batch["key"] ^ derive_stream_key(0, f"fault/{fault.name}")
            has_fired = is_active[:, fault_index] = compute_activity(
                fault, derive_keys(keys, _SCHEDULE_STREAM), action_index, is_active[:, fault_index]
            )
            samples = sample_uniforms(derive_keys(keys, _FIRING_STREAM), action_index)
            has_fired = has_fired & (samples < fault.get_firing_probability())
            steps.append(CrowdStep(has_fired, derive_keys(keys, _EFFECT_STREAM), action_index))
            if isinstance(self._crowd, Corridor):
                fault.apply_to_crowd(steps[-1], self._crowd, batch)
            else:
                fault.apply_to_facility(steps[-1], self._crowd.settings, batch)
            fault_measures[f"fault_{fault.name}"] = has_fired.astype(float)
        batch, outcome = self._system.step(batch, actions)
        for fault, step in zip(self._faults, steps, strict=True):
            outcome = outcome._replace(seen=fault.apply_to_observations(step, outcome.seen))
        batch |= {"fault_time": action_index + 1, "fault_on": is_active}
        return batch, outcome._replace(measures=outcome.measures | fault_measures)


def apply_crowd_faults(
    system: System, crowd: Corridor | Facility, faults: Sequence[CrowdFaultSettings]
) -> System:
    """`system` is `crowd`, or contains it."""
    return FaultyCrowd(system, crowd, faults) if faults else system
