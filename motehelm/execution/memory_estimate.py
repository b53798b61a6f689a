"""Estimates of a run's peak memory, by the setting that is responsible for it."""

import numpy as np

from actors.faults.schedule import select_motes
from actors.faults.settings import LinkFaultSettings, MoteFaultSettings
from actors.runtime.placement import MemoryEstimate, estimate_array_bytes
from actors.simulation.mote_job import MoteJob
from controller.facility.loading import inline_floor_plan, load_facility
from motehelm.scenario.schema import ControlSection, Scenario
from motehelm_core.errors import locate_errors
from netmodel.topology.graph import estimate_link_counts

_STATE_COPIES = 3  # the live arrays, a checkpoint's snapshot, and its serialised form
_DELAYED_DELIVERY_BYTES, _DELAYED_MESSAGE_BYTES = 35, 20
_WALKER_BYTES = 300  # peak during a step, without the sighting counters
_PAIR_BUFFER_BYTES = 700  # for each walker; the episodes of a batch share the buffer
_SENSED_MOTE_BYTES = 1500  # a mote's serialised state in one episode of a sensed corridor


def estimate_memory(scenario: Scenario, mote_job: MoteJob | None) -> MemoryEstimate:
    """The total for one seed, with the advice that applies to its largest component."""
    components, mote_count = [], 0
    if mote_job:
        mote_count = mote_job.mote_count
        components += [
            MemoryEstimate(estimate_array_bytes(mote_job)),
            _estimate_delays(mote_job),
            MemoryEstimate(*mote_job.world_class.estimate_memory(mote_job.world, mote_count)),
        ]
    if control := scenario.control:
        sensing_mote_count = mote_count if scenario.controls_through_motes else 0
        components.append(_estimate_control(control, scenario, sensing_mote_count))
    total_bytes = sum(component.byte_count for component in components)
    return MemoryEstimate(total_bytes, max(components).advice)


def _estimate_delays(job: MoteJob) -> MemoryEstimate:
    """The delay queue, if each mote broadcasts one short message in each exchange."""
    advice = "use fewer motes, a delay fault with fewer rounds"
    loads = [(fault, load) for fault in job.faults if any(load := fault.get_queue_load())]
    queued_rounds, duplication_factor = 0.0, 1.0
    if not any(load.delay_probability for _, load in loads):
        return MemoryEstimate(0, advice)
    for fault, load in loads:
        link_fraction = _estimate_link_fraction(fault, job)
        delay_rounds = min(load.delay_rounds, _count_active_rounds(fault, job))
        queued_rounds += link_fraction * load.delay_probability * delay_rounds
        duplication_factor += link_fraction * load.duplication_probability
    _, delivery_count = estimate_link_counts(job.network, job.sites[0].layout, job.measured_links)
    exchange_bytes = (
        delivery_count * duplication_factor * _DELAYED_DELIVERY_BYTES
        + job.mote_count * _DELAYED_MESSAGE_BYTES
    )
    exchange_count = min(queued_rounds, job.motes.rounds) * job.learner_class.get_exchange_count(
        job.motes
    )
    return MemoryEstimate(int(_STATE_COPIES * exchange_count * exchange_bytes), advice)


def _count_active_rounds(fault: MoteFaultSettings, job: MoteJob) -> int:
    return max(0, min(fault.until or job.motes.rounds, job.motes.rounds) - fault.at)


def _estimate_link_fraction(fault: MoteFaultSettings, job: MoteJob) -> float:
    """The fraction of links that `fault` affects while it is active."""
    with locate_errors(f"faults.{fault.name}"):
        mote_fraction = float(select_motes(fault, job.sites[0].layout, job.seeds[0]).mean())
    is_two_way = isinstance(fault, LinkFaultSettings) and fault.direction == "both"
    return 1 - (1 - mote_fraction) ** 2 if is_two_way else mote_fraction


def _estimate_control(
    control: ControlSection, scenario: Scenario, sensing_mote_count: int
) -> MemoryEstimate:
    """The open episodes. Of a user's system, only the action history has a known size."""
    episode_count = control.batch
    if control.method != "static":  # its episode count depends on the number of actions
        phase_lengths = control.episodes, control.eval_episodes, control.forever_episodes
        episode_count = min(episode_count, max(phase_lengths))
    if control.system == "jupedsim":
        facility = load_facility(inline_floor_plan(scenario.jupedsim), control.max_episode_actions)
        arrays = facility.reset(np.zeros(1, np.uint64)).values()
        byte_count = _STATE_COPIES * episode_count * sum(array.nbytes for array in arrays)
        return MemoryEstimate(byte_count, "use a smaller control.batch, a smaller floor plan")
    corridor = scenario.corridor
    if control.system != "corridor":
        history_bytes = _STATE_COPIES * 4 * control.max_episode_actions
        advice = "use a smaller control.batch, shorter episodes"
        return MemoryEstimate(episode_count * history_bytes, advice)
    # Each walker has a 2-byte sighting counter for the walkers on both sides, at peak density.
    mean_nearby_count = corridor.visibility_range_m * corridor.walkers / corridor.length_m
    nearby_count = min(corridor.walkers / 2, 1.3 * mean_nearby_count + 15)
    episode_bytes = corridor.walkers * (_WALKER_BYTES + 4 * nearby_count)
    episode_bytes += sensing_mote_count * _SENSED_MOTE_BYTES
    advice = "use a smaller control.batch, fewer corridor.walkers"
    buffer_bytes = corridor.walkers * _PAIR_BUFFER_BYTES
    return MemoryEstimate(int(episode_count * episode_bytes) + buffer_bytes, advice)
