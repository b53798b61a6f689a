"""The hooks of a world whose motes are the supervisor's sensors and actuators."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from actors.control.control_job import ControlJob
from actors.faults.settings import CrowdFaultSettings
from actors.job import Job
from actors.simulation.mote_job import MoteJob
from actors.worlds.base import ArrayWorld
from controller.corridor.system import Corridor
from controller.system import System
from motehelm_core.arrays import Columns
from motehelm_core.key_usage import KeyUse

type TableReader = Callable[[str], Columns]
"""Returns a run's table by name, with motes identified by id; empty if there is no such table."""


class StageInputs(NamedTuple):
    trained_motes: MoteJob  # with the tables that the motes learned
    crowd_faults: tuple[CrowdFaultSettings, ...]
    read_table: TableReader  # of the earlier stages


class CoupledWorld(ArrayWorld):
    """With a `[control]` table, the motes learn first and then `control_stages` run in order.

    These hooks are separate from `ArrayWorld` because they depend on the jobs, which depend on it.
    """

    @classmethod
    @abstractmethod
    def declare_control_keys(cls) -> list[KeyUse]:
        """The additional scenario keys read if there is a `[control]` table."""

    @classmethod
    @abstractmethod
    def check_control(cls, has_custom_system: bool) -> None:
        """Raise `InputError` if the supervisor cannot act through these motes."""

    @classmethod
    @abstractmethod
    def count_episode_rounds(cls, action_count: int) -> int:
        """The maximum number of rounds in an episode of `action_count` control actions."""

    @classmethod
    @abstractmethod
    def build_stage_job(cls, stage: str, control_job: ControlJob, inputs: StageInputs) -> Job:
        """The job of one of `control_stages`."""

    @classmethod
    @abstractmethod
    def build_evaluated_system(cls, inputs: StageInputs) -> tuple[System, Corridor]:
        """The system that a finished run evaluated, and the corridor in it, for replays."""
