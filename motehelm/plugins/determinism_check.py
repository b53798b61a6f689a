"""Check in a short trial that a custom class runs, and that one seed gives one result."""

from typing import Any

import numpy as np

from actors.control.control_job import ControlJob
from actors.motes.mailbox import UnknownMoteError
from actors.simulation.mote_job import MoteJob
from controller.custom_system import BatchSystemAdapter
from motehelm.plugins.array_learner_check import check_array_learner
from motehelm.plugins.hash_order_check import depends_on_hash_order
from motehelm.plugins.loader import is_custom_name
from motehelm.plugins.shared_state import (
    find_changed_names,
    snapshot_class_attributes,
    snapshot_global_generators,
    snapshot_global_variables,
)
from motehelm.plugins.trial import (
    TRIAL_ACTIONS,
    TRIAL_EPISODES,
    TrialJob,
    build_trial_job,
    run_trial,
)
from motehelm_core.arrays import select_rows
from motehelm_core.custom_classes import format_user_error
from motehelm_core.digest import compute_digest
from motehelm_core.errors import InputError
from motehelm_core.rng import derive_episode_keys

_SEEDING_ADVICE = (
    "use mote.random(), self.sample_uniforms(), scene.random(), turn.chance or a system's seed, "
    "or a generator in self that is seeded from one of them"
)


def check_determinism(job: TrialJob, class_name: str) -> None:
    """Raise `InputError` if the custom classes of `job`, called `class_name`, fail the trial."""
    trial, classes = build_trial_job(job), _get_component_classes(job)
    generators, attributes = snapshot_global_generators(classes), snapshot_class_attributes(classes)
    try:
        digest, repeated_digest = run_trial(trial), run_trial(trial)
        resumed_digest = run_trial(trial, restore_checkpoint=True)
        is_batch_dependent = isinstance(trial, ControlJob) and _depends_on_batch(trial)
        changed_globals = _find_changed_globals(trial, classes) if digest != repeated_digest else []
    except (Exception, SystemExit) as error:
        mote_ids = job.sites[0].layout.ids if isinstance(job, MoteJob) else ()
        if isinstance(error, UnknownMoteError) and error.args[0] in mote_ids:
            return  # inconclusive: the class addresses a mote that the trial omits
        raise InputError(
            f"{class_name} failed a short trial: {format_user_error(error)}"
        ) from error
    if names := find_changed_names(generators, snapshot_global_generators(classes)):
        raise InputError(
            f"{class_name} takes an unseeded sample from {names[0]}; {_SEEDING_ADVICE}"
        )
    if names := find_changed_names(attributes, snapshot_class_attributes(classes)):
        raise InputError(
            f"{names[0]} is a class attribute that changes, so the instances in one process "
            "share it; make it an attribute of self, in start or __init__"
        )
    if changed_globals:
        raise InputError(
            f"{class_name} keeps state in the global {changed_globals[0]}; keep it in self"
        )
    if digest != repeated_digest:
        raise InputError(
            f"{class_name} gave two results for one seed: it uses an unseeded generator, reads the "
            f"clock, or keeps state outside self; {_SEEDING_ADVICE}"
        )
    if is_batch_dependent:
        raise InputError(
            f"{class_name} gave another outcome for an episode when it was stepped alone, so "
            "results would depend on --workers; derive each episode from its own key and its rows "
            "of the batch, and keep no state in self"
        )
    if isinstance(trial, MoteJob):
        check_array_learner(trial, class_name)
    if digest != resumed_digest:
        raise InputError(
            f"{class_name} behaves differently after a checkpoint: keep its state in attributes of "
            "self, with no two references to one list or dict, and iterate over sets with sorted()"
        )
    if depends_on_hash_order(trial, classes, digest):
        raise InputError(
            f"{class_name} gave another result in a new process, where string hashes differ: "
            "iterate over a set of strings with sorted(), and do not call hash() on a string"
        )


def _get_component_classes(job: TrialJob) -> list[type]:
    """The job's learner, world and custom faults, or its method and system, without their adapters."""
    if isinstance(job, MoteJob):
        learner_class = getattr(job.learner_class, "inner", job.learner_class)
        components: list[Any] = [learner_class, job.world_class]
        components += [type(f.get_implementation()) for f in job.faults if is_custom_name(f.kind)]
    else:
        components = [job.method_class, job.build_system()]
    unwrapped = (getattr(component, "custom_class", component) for component in components)
    return [cls for cls in unwrapped if isinstance(cls, type)]


def _find_changed_globals(trial: TrialJob, classes: list[type]) -> list[str]:
    """This runs only after a failure, because a notebook's globals can be large."""
    before = snapshot_global_variables(classes)
    run_trial(trial)
    return find_changed_names(before, snapshot_global_variables(classes))


def _depends_on_batch(job: ControlJob) -> bool:
    """Whether an episode of a custom batch system depends on the other episodes of its batch."""
    if not isinstance(job.build_system(), BatchSystemAdapter):
        return False
    keys = derive_episode_keys(job.seed, 0, np.arange(TRIAL_EPISODES))
    return _hash_last_episode(job, keys) != _hash_last_episode(job, keys[-1:])


def _hash_last_episode(job: ControlJob, keys: np.ndarray) -> str:
    system, rows = job.build_system(), []
    batch = system.reset(keys)
    for step in range(TRIAL_ACTIONS):
        batch, outcome = system.step(batch, np.full(len(keys), step % len(system.actions)))
        columns = {"true": outcome.true, "seen": outcome.seen, "steps": outcome.steps}
        rows.append(select_rows(columns | outcome.measures, slice(-1, None)))
    return compute_digest(*rows)
