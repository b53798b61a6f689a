"""A reduced job that runs a custom class for a few steps."""

from dataclasses import replace

from actors.control.control_job import ControlJob
from actors.faults.kinds.custom import CustomFault
from actors.faults.schedule import select_motes
from actors.simulation.mote_job import MoteJob
from motehelm_core.digest import compute_digest
from netmodel.topology.layout import Layout

TRIAL_ROUNDS, MAX_TRIAL_MOTES = 12, 300
TRIAL_ACTIONS, TRIAL_EPISODES = 4, 2

type TrialJob = MoteJob | ControlJob


def build_trial_job(job: TrialJob) -> TrialJob:
    if isinstance(job, ControlJob):
        return replace(job, control=job.control.model_copy(update={"batch": TRIAL_EPISODES}))
    site = job.sites[0]
    job = replace(
        job,
        seeds=job.seeds[:1],
        sites=[site],
        faults=_select_trial_faults(job),
        records_details=False,
    )
    job = replace(job, record=job.record.model_copy(update={"fault_baseline": False}))
    if job.mote_count <= MAX_TRIAL_MOTES:
        return job
    layout = Layout(*(column[:MAX_TRIAL_MOTES] for column in site.layout))
    network_settings = job.network.model_dump(include={"range_m", "hardware", "hops"})
    return replace(
        job,
        sites=[site._replace(layout=layout)],
        network=type(job.network)(**network_settings),
        measured_links=None,
        initial_tables=None,
    )


def _select_trial_faults(job: MoteJob) -> tuple[CustomFault, ...]:
    """The user's faults, active from round 0 on those of their motes that the trial has."""
    layout, faults = job.sites[0].layout, []
    cleared_keys = ("area_m", "share", "exclude", "until", "fail_rate", "repair_rate")
    for fault in job.faults:
        if isinstance(fault, CustomFault):
            is_selected = select_motes(fault, layout, job.seeds[0])[:MAX_TRIAL_MOTES]
            if mote_ids := layout.ids[:MAX_TRIAL_MOTES][is_selected].tolist():
                update = dict.fromkeys(cleared_keys) | {"motes": mote_ids, "at": 0}
                faults.append(fault.model_copy(update=update))
    return tuple(faults)


def run_trial(job: TrialJob, restore_checkpoint: bool = False) -> str:
    """Return the digest of the final state. A checkpoint is saved and restored half way."""
    step_count = TRIAL_ROUNDS if isinstance(job, MoteJob) else TRIAL_ACTIONS
    coordinator = job.build_coordinator(None)
    for step in range(step_count):
        if restore_checkpoint and step == step_count // 2:
            state, coordinator = coordinator.get_state(), job.build_coordinator(None)
            coordinator.set_state(state)
        coordinator.step()
    return compute_digest(coordinator.get_state())
