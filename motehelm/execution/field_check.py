"""Reject an unknown summary field before any run, by summarising a run of one step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from actors.control.control_job import ControlJob
from actors.job import Job
from actors.runtime.resources import get_local_capacity
from actors.sensed_corridor import calibration
from actors.simulation.mote_job import MoteJob
from motehelm.execution.memory_backend import MemoryBackend
from motehelm.execution.memory_estimate import estimate_memory
from motehelm.execution.pipeline import run_pipeline
from motehelm.results.summary import list_numeric_fields
from motehelm.scenario.resolution import ResolvedScenario
from motehelm_core.errors import InputError, suggest_choice

# Users' code can create fields under these prefixes at any time.
_CUSTOM_PREFIXES = ("counters.", "logs.", "control.measures.")
_LOG_STATISTICS = ("count", "mean", "last", "min", "max")
_MOTE_TRIAL_SETTINGS = {"rounds": 1, "greedy_rounds": 2}
_CONTROL_TRIAL_SETTINGS = {
    "budget_walker_steps": 1,
    "batch": 1,
    "max_actions": 1,
    "eval_episodes": 1,
    "forever_episodes": 0,
}


def check_summary_fields(
    option: str, names: Iterable[str], variants: Sequence[ResolvedScenario]
) -> None:
    """Raise InputError for a name that is not a numeric field of any variant's summary.

    A name is accepted if only the runs can show whether it exists.
    """
    has_custom_code = any(resolved.custom_classes for resolved in variants)
    pending = [name for name in names if not (has_custom_code and _is_custom_field(name))]
    known_fields: dict[str, None] = {}
    for resolved in _select_distinct_variants(variants) if pending else []:
        if (fields := _find_fields(resolved)) is None:
            return
        known_fields |= dict.fromkeys(fields)
        if not (pending := [name for name in pending if name not in known_fields]):
            return
    for name in pending:
        if name.startswith("logs.") and (has_custom_code or f"{name}.mean" in known_fields):
            advice = f"add one of {', '.join(_LOG_STATISTICS)}, as in {name}.mean"
        else:
            advice = suggest_choice(name, known_fields)
        raise InputError(f"{option}: the summary has no numeric field {name}; {advice}")


def _is_custom_field(name: str) -> bool:
    is_incomplete = name.startswith("logs.") and name.rpartition(".")[2] not in _LOG_STATISTICS
    return name.startswith(_CUSTOM_PREFIXES) and not is_incomplete


def _select_distinct_variants(variants: Sequence[ResolvedScenario]) -> Iterable[ResolvedScenario]:
    """One of each group of variants that differ only in numbers, and so have the same fields."""
    groups = {
        repr(_remove_numbers(resolved.scenario.model_dump())): resolved for resolved in variants
    }
    return groups.values()


def _remove_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _remove_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_remove_numbers(item) for item in value]
    return 0 if type(value) in (int, float) else value


def _find_fields(resolved: ResolvedScenario) -> list[str] | None:
    """None if the trial does not fit in this machine's memory, or fails: the runs report that."""
    seed = resolved.scenario.seed
    try:
        job = resolved.build_mote_job([seed]) if resolved.motes else None
        if estimate_memory(resolved.scenario, job).byte_count > get_local_capacity().memory_bytes:
            return None
        backend = _TrialBackend(job.sites[0].layout.ids if job else None)
        return list_numeric_fields(run_pipeline(resolved, seed, job, backend))
    except Exception:
        return None


class _TrialBackend(MemoryBackend):
    def run_stages(self, jobs: Mapping[str, Job]) -> None:
        super().run_stages({stage: _shorten_job(job) for stage, job in jobs.items()})


def _shorten_job(job: Job) -> Job:
    match job:
        case MoteJob():
            return replace(job, motes=job.motes.model_copy(update=_MOTE_TRIAL_SETTINGS))
        case ControlJob():
            return replace(job, control=job.control.model_copy(update=_CONTROL_TRIAL_SETTINGS))
        case calibration.CalibrationJob():
            return replace(job, action_count=calibration.BATCH_SIZE)
    return job
