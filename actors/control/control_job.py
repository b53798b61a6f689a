"""The control stage of a run: a supervisor, and the simulators that step its episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from actors.control.distributed_system import (
    Simulator,
    distribute_system,
    gather_batch,
    scatter_batch,
)
from actors.faults.crowd import apply_crowd_faults
from actors.faults.settings import CrowdFaultSettings
from actors.job import JobResult, Progress
from actors.rpc.client import RpcClient
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from controller.facility.loading import load_facility
from controller.facility.settings import FacilitySettings
from controller.settings import ControlSettings
from controller.supervisor import Supervisor
from controller.system import System
from motehelm_core.arrays import Columns, State, Tables
from motehelm_core.digest import compute_digest


@dataclass(frozen=True)
class ControlJob:
    control: ControlSettings
    build_system: Callable[[], System]
    seed: int
    policy: Columns | None = None  # another run's policy, for a warm start
    method_class: type | None = None  # a custom control method

    roles = ("supervisor", "simulator")

    def build_coordinator(self, client: RpcClient | None) -> ControlCoordinator:
        return ControlCoordinator(self, client)

    def build_worker(self) -> Simulator:
        return Simulator(self.build_system())


def build_corridor(settings: CorridorSettings, faults: tuple[CrowdFaultSettings, ...]) -> System:
    corridor = Corridor(settings)
    return apply_crowd_faults(corridor, corridor, faults)


def build_facility(
    settings: FacilitySettings, max_actions: int, faults: tuple[CrowdFaultSettings, ...]
) -> System:
    facility = load_facility(settings, max_actions)
    return apply_crowd_faults(facility, facility, faults)


class ControlCoordinator:
    """Adapts `Supervisor` to the `Coordinator` protocol."""

    def __init__(self, job: ControlJob, client: RpcClient | None) -> None:
        system = distribute_system(job.build_system(), client)
        self._supervisor = Supervisor(
            job.control, system, job.seed, policy=job.policy, method=job.method_class
        )

    def step(self) -> None:
        self._supervisor.step_episodes()

    @property
    def is_done(self) -> bool:
        return self._supervisor.is_done

    def get_progress(self) -> Progress:
        return Progress(*self._supervisor.get_progress(), self.is_done)

    def drain_records(self) -> list[Tables]:
        return [self._supervisor.drain_records()]

    def get_state(self) -> State:
        return self._supervisor.get_state(partial(gather_batch, self._supervisor.system))

    def set_state(self, state: State) -> None:
        self._supervisor.set_state(state, partial(scatter_batch, self._supervisor.system))

    def take_snapshot(self, busy_s: float) -> JobResult:
        summary = self._supervisor.get_summary()
        summary["walker_steps_per_s"] = summary["walker_steps"] / busy_s
        return JobResult({"control": summary}, {}, "")

    def finalise_results(self, busy_s: float) -> list[JobResult]:
        tables = {"policy": self._supervisor.export_policy()}
        digest = compute_digest(self._supervisor.compute_fingerprint())
        return [JobResult(self.take_snapshot(busy_s).summary, tables, digest)]
