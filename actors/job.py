"""The interface between simulation logic and the runtime.

Each stage of a run is a job: one coordinator, and the workers that it calls.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from actors.rpc.client import RpcClient
from actors.rpc.server import Service
from motehelm_core.arrays import State, Tables
from motehelm_core.mote_state import MoteReader
from netmodel.regions.region import Region


class Progress(NamedTuple):
    phase: str
    completed_count: int
    total_count: int
    is_finished: bool


class JobResult(NamedTuple):
    """The result of one replica."""

    summary: dict[str, Any]  # sections of the run's summary
    tables: Tables
    digest: str


class Coordinator(Protocol):
    """The logic of the network-model actor or of the supervisor."""

    def step(self) -> None:
        """Run the smallest unit of work after which a checkpoint can be taken."""

    @property
    def is_done(self) -> bool: ...

    def get_progress(self) -> Progress: ...

    def drain_records(self) -> list[Tables]:
        """Return the rows recorded since the previous call, for each replica."""

    def get_state(self) -> State: ...

    def set_state(self, state: State) -> None: ...

    def finalise_results(self, busy_s: float) -> list[JobResult]:
        """Return the result of each replica. `busy_s` is the total duration of all steps."""


@runtime_checkable
class SplittableState(Protocol):
    """A coordinator whose state is too large to transfer at once."""

    def iter_state_parts(self) -> Iterator[State]:
        """Yield the state in parts, which `motehelm_core.mote_state` can split and merge."""


@runtime_checkable
class SnapshotSource(Protocol):
    """A coordinator that can report its result so far, for `status` and an unfinished report."""

    def take_snapshot(self, busy_s: float) -> JobResult:
        """The summary and tables of the only replica, with no digest. It changes no state."""


@runtime_checkable
class LargeTableSource(Protocol):
    """A coordinator with further result tables, which are too large to build at once."""

    mote_count: int  # of one replica

    def build_table_readers(self) -> list[dict[str, MoteReader]]:
        """Return each replica's readers by table name, after the last step.

        They are valid until `finalise_results`.
        """


class Job(Protocol):
    """The data needed to build a coordinator and its workers on any node, without file access."""

    @property
    def roles(self) -> tuple[str, str]:
        """The role names of the coordinator and of each worker, as listed in the summary."""

    def build_coordinator(self, client: RpcClient | None, /) -> Coordinator:
        """If `client` is None, the coordinator does the workers' work in its own process."""

    def build_worker(self) -> Service: ...


@runtime_checkable
class PartitionableJob(Protocol):
    """A job that can have one coordinator for each of several regions, and then has no workers."""

    def partition_motes(self, region_count: int) -> np.ndarray:
        """Return each mote's region index."""

    def bind_region(self, region: Region) -> Job:
        """Return the job of one region."""
