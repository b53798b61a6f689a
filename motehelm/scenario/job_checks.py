"""Checks that need a built job: the motes' sites and links, or a running custom class."""

import numpy as np

from actors.control.control_job import ControlJob
from actors.faults.schedule import select_motes
from actors.simulation.mote_job import MoteJob
from motehelm.plugins.determinism_check import check_determinism
from motehelm.plugins.loader import is_custom_name
from motehelm_core.errors import InputError, locate_errors
from netmodel.energy.battery import get_mains_mask
from netmodel.mac.access_plan import build_access_plan
from netmodel.topology.propagation import get_tx_powers_dbm

MAX_FULLY_CONNECTED_MOTES = 2000


def check_radio_faults(job: MoteJob) -> None:
    """Reject a fault that the learner gives no effect. A sweep skips this, to compare learners."""
    traits = job.traits
    for fault in job.faults:
        if reason := fault.get_implementation().explain_inapplicability(traits):
            raise InputError(f"faults.{fault.name}: it could never fire: {reason}")


def check_mote_job(job: MoteJob) -> None:
    """Validate the world, faults and learner against the job's sites, which may differ by seed."""
    for site, seed in zip(job.sites, job.seeds, strict=True):
        job.world_class.check_site(job.world, site)
        get_mains_mask(job.network, site.layout)
        for fault in job.faults:
            with locate_errors(f"faults.{fault.name}"):
                select_motes(fault, site.layout, seed)
    traits = job.traits
    for fault in job.faults:
        fault.check_settings(traits)
    check_radio_settings(job)
    if job.learner_class.needs_everyone:
        _check_fully_connected(job)
    check_custom_classes(
        job, job.motes.learner, job.world.kind, *dict.fromkeys(fault.kind for fault in job.faults)
    )


def check_custom_classes(job: MoteJob | ControlJob, *component_names: str) -> None:
    """Run the determinism check if any of `component_names` names a custom class."""
    if class_names := [name.rpartition(":")[2] for name in component_names if is_custom_name(name)]:
        check_determinism(job, " or ".join(class_names))


def check_radio_settings(job: MoteJob) -> None:
    for site in job.sites:
        get_tx_powers_dbm(job.network, site.layout)  # validates the powers and their mote ids
    usage = job.learner_class.get_radio_usage(job.motes)
    if usage.reads_send_results and job.network.hops > 1:
        raise InputError(
            f"motes.learner: {job.motes.learner} reads send results, but with network.hops = "
            f"{job.network.hops} messages are flooded, and never acknowledged"
        )
    if job.network.contention != "none":
        build_access_plan(job.network, usage)  # validates the backoff and the slots


def _check_fully_connected(job: MoteJob) -> None:
    requirement = f"motes.learner: {job.motes.learner} needs every mote in range of every other"
    mote_count, ids = job.mote_count, job.sites[0].layout.ids
    if mote_count > MAX_FULLY_CONNECTED_MOTES:
        raise InputError(f"{requirement}, so it takes at most {MAX_FULLY_CONNECTED_MOTES:,} motes")
    offsets, senders = job.build_network().neighbours
    if len(receivers := np.flatnonzero(np.diff(offsets) < mote_count - 1)):
        receiver = receivers[0]
        connected = np.append(senders[offsets[receiver] : offsets[receiver + 1]], receiver)
        sender = np.setdiff1d(np.arange(mote_count), connected % mote_count)[0]
        raise InputError(
            f"{requirement}, but mote {ids[receiver % mote_count]} has no link from mote "
            f"{ids[sender]}; raise network.range_m, or flood with network.hops"
        )
