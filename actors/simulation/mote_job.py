"""The mote stage of a run, as a job for the runtime."""

from dataclasses import dataclass, replace

import numpy as np

from actors.rpc.client import RpcClient
from actors.simulation.coordinator import MoteCoordinator
from actors.simulation.remote_mote_group import MoteGroupService
from actors.simulation.specification import SimulationSpec
from netmodel.regions.partition import partition_motes
from netmodel.regions.region import Region


@dataclass(frozen=True)
class MoteJob(SimulationSpec):
    """Implements `actors.job.Job` and `actors.job.PartitionableJob`."""

    roles = ("network", "mote")

    @property
    def partition_obstacle(self) -> str | None:
        """Why the job must run as one region, or None if it can have several."""
        if not self.world_class.is_partitionable:
            return "the world steps all motes together"
        if self.learner_class.needs_everyone:
            return "the learner needs messages from every mote"
        return None

    def partition_motes(self, region_count: int) -> np.ndarray:
        """Return each mote's region index."""
        return partition_motes(self.sites[0].layout, self.measured_links, region_count)

    def bind_region(self, region: Region) -> MoteJob:
        return replace(self, region=region)

    def build_coordinator(self, client: RpcClient | None) -> MoteCoordinator:
        return MoteCoordinator(self, client)

    def build_worker(self) -> MoteGroupService:
        return MoteGroupService(self.learner_class, self.motes)

    def warm_jit_cache(self) -> None:
        """Run one round in this process, so that the actors do not each compile the kernels."""
        simulation = replace(self, records_details=False).build_simulation()
        simulation.run_round(is_learning=True)
        simulation.set_state(simulation.get_state())
