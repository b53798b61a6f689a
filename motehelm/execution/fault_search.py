"""Random fault schedules, with which `shrink` searches for a failure."""

from typing import Any

import numpy as np

from actors.faults.registry import FAULT_KINDS
from actors.faults.settings import CrowdFaultSettings, MoteFaultSettings
from motehelm.execution.fault_minimisation import FaultSchedule
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.errors import InputError
from motehelm_core.rng import derive_stream_key

_MAX_SAMPLED_FAULTS = 6
_MAX_MOTES_PER_FAULT = 3
_FINITE_DURATION_PROBABILITY = 0.6


def sample_fault_schedule(resolved: ResolvedScenario, attempt: int) -> FaultSchedule:
    """Random faults of the kinds that apply to `resolved`, determined by its seed and `attempt`."""
    scenario = resolved.scenario
    generator = np.random.default_rng(derive_stream_key(scenario.seed, f"search/{attempt}"))
    durations: dict[str, int] = {}  # for each applicable kind, the run's rounds or actions
    mote_ids = []
    if resolved.motes:
        job = resolved.build_mote_job([scenario.seed])
        mote_ids = job.sites[0].layout.ids.tolist()
        traits = job.traits if len(mote_ids) > 1 else job.traits._replace(sends_messages=False)
        for kind, model in FAULT_KINDS.items():
            default = model.model_construct(kind=kind)
            if isinstance(default, MoteFaultSettings) and not default.explain_inapplicability(
                traits
            ):
                durations[kind] = job.motes.rounds
    if scenario.control:
        for kind, model in FAULT_KINDS.items():
            if issubclass(model, CrowdFaultSettings) and scenario.control.system in model.systems:
                durations[kind] = scenario.control.max_actions
    if not durations:
        raise InputError("--search: no fault applies to a scenario without motes or a corridor")
    faults = []
    for index in range(generator.integers(1, _MAX_SAMPLED_FAULTS + 1)):
        kind = str(generator.choice(list(durations)))
        start = int(generator.integers(durations[kind]))
        fault: dict[str, Any] = {"kind": kind, "name": f"drawn-{attempt}-{index}", "at": start}
        if generator.random() < _FINITE_DURATION_PROBABILITY:
            fault["until"] = int(generator.integers(start, durations[kind])) + 1
        if issubclass(FAULT_KINDS[kind], MoteFaultSettings):
            max_mote_count = min(_MAX_MOTES_PER_FAULT, max(1, len(mote_ids) - 1))
            mote_count = generator.integers(max_mote_count) + 1
            mote_indices = sorted(generator.choice(len(mote_ids), mote_count, replace=False))
            fault["motes"] = [mote_ids[mote_index] for mote_index in mote_indices]
        faults.append(fault | FAULT_KINDS[kind].sample_fields(generator, "until" in fault))
    return faults
