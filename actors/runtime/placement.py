"""Choose the number of actors for a job, and check that they fit in memory."""

from typing import Literal, NamedTuple

from actors.learners.per_mote_adapter import PerMoteAdapter
from actors.runtime.resources import Capacity
from actors.simulation.mote_job import MoteJob
from motehelm_core.errors import InputError
from netmodel.regions.partition import MAX_REGION_COUNT
from netmodel.topology.graph import estimate_link_counts

Placement = Literal["auto", "process", "packed", "inline"]

MAX_AUTO_PROCESS_MOTES = 16
# Below these sizes, waiting for other actors costs more than a further one saves.
_MIN_MOTES_PER_REGION = 2500
_MIN_MOTES_PER_WORKER = 250  # also for a region of motes that each run Python code

# Peak sizes, including the copies made during a checkpoint.
_RAY_BYTES = 700 * 2**20
_PROCESS_BYTES = 140 * 2**20
# With contention: a receiver for each channel, a row for each attempt, and an edge for each signal.
_RECEIVER_BYTES, _ATTEMPT_BYTES, _EDGE_BYTES = 100, 160, 100
_MOTE_BYTES, _LINK_BYTES, _TABLE_COPY_COUNT = 600, 70, 3
_ESTIMATED_STATES_PER_MOTE = 64


class WorkerPlan(NamedTuple):
    placement: str
    worker_count: int
    region_count: int = 1

    @property
    def actor_count(self) -> int:
        return 0 if self.placement == "inline" else self.region_count + self.worker_count


class MemoryEstimate(NamedTuple):
    """The memory that a run's arrays need, and the settings that would reduce it most."""

    byte_count: int
    advice: str = "use fewer motes, a shorter network.range_m"


def plan_mote_workers(
    job: MoteJob, placement: Placement, requested_worker_count: int | None, capacity: Capacity
) -> WorkerPlan:
    mote_count = job.mote_count
    if placement == "auto":
        placement = "process" if mote_count <= MAX_AUTO_PROCESS_MOTES else "packed"
    if placement != "packed":
        return WorkerPlan(placement, mote_count if placement == "process" else 0)
    is_partitionable = job.partition_obstacle is None
    has_python_motes = issubclass(job.learner_class, PerMoteAdapter)
    min_motes = (
        _MIN_MOTES_PER_REGION
        if is_partitionable and not has_python_motes
        else _MIN_MOTES_PER_WORKER
    )
    default_count = max(1, min(capacity.core_count, mote_count // min_motes))
    if not is_partitionable:
        default_count = max(default_count, capacity.node_count)
    actor_count = min(mote_count, requested_worker_count or default_count)
    if is_partitionable:
        return WorkerPlan(placement, 0, min(actor_count, MAX_REGION_COUNT))
    return WorkerPlan(placement, actor_count)


def estimate_array_bytes(job: MoteJob) -> int:
    """Estimate the memory of one replica's arrays, summed over all processes."""
    link_count = max(estimate_link_counts(job.network, job.sites[0].layout, job.measured_links))
    row_count, key_length = min(job.motes.rounds, _ESTIMATED_STATES_PER_MOTE), 1
    if job.learner_class.listens_when_greedy and job.learner_class.needs_everyone:
        row_count, key_length = job.motes.rounds, job.mote_count
    row_bytes = 4 * (key_length + 3)
    table_bytes = _TABLE_COPY_COUNT * row_bytes * (row_count if job.motes.use_state else 1)
    simulation_count = 2 if job.has_baseline else 1
    mote_bytes, link_bytes, network = _MOTE_BYTES + table_bytes, _LINK_BYTES, job.network
    if network.contention != "none":
        frame_count = 2 * (network.retries + 1) if network.retries else 1  # with acknowledgements
        mote_bytes += network.channels * _RECEIVER_BYTES + frame_count * _ATTEMPT_BYTES
        link_bytes += _EDGE_BYTES
    return simulation_count * (job.mote_count * mote_bytes + link_count * link_bytes)


def check_memory_limit(
    estimate: MemoryEstimate, process_count: int, capacity: Capacity, advice: str
) -> None:
    """Raise InputError if `capacity` is exceeded. `advice` says how to reduce `process_count`."""
    overhead_bytes = _RAY_BYTES + process_count * _PROCESS_BYTES if process_count else 0
    required_bytes = estimate.byte_count + overhead_bytes
    if required_bytes <= capacity.memory_bytes:
        return
    if estimate.byte_count + _RAY_BYTES + 3 * _PROCESS_BYTES > capacity.memory_bytes:
        advice = f"{estimate.advice}, or a machine with more memory"
    process_clause = f" in {process_count:,} processes" if process_count else ""
    raise InputError(
        f"this run needs about {required_bytes / 1e9:,.1f} GB{process_clause}, "
        f"but the memory limit is {capacity.memory_bytes / 1e9:,.1f} GB; {advice}"
    )
