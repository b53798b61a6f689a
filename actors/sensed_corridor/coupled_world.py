"""The corridor world's hooks: its layout, labels, sink protocol and stages."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from actors.control.control_job import ControlJob
from actors.faults.crowd import apply_crowd_faults
from actors.job import Job
from actors.sensed_corridor.calibration import CalibrationJob
from actors.sensed_corridor.sink_protocol import SinkProtocol
from actors.sensed_corridor.system import SensedCorridor, build_sensed_corridor
from actors.worlds import layouts
from actors.worlds.base import Site
from actors.worlds.corridor.world import RandomControlCrowdWorld
from actors.worlds.coupled import CoupledWorld, StageInputs
from actors.worlds.settings import WorldSettings
from controller.corridor.system import Corridor
from controller.system import System
from motehelm_core.custom_classes import configure_class
from motehelm_core.errors import InputError, locate_errors
from motehelm_core.key_usage import KeyUse
from motehelm_core.settings import Settings

_INHERITED_LEARNER_ATTRIBUTES = (
    "default_settings",
    "needs_everyone",
    "updates_per_round",
    "reads_send_results",
    "reads_rssi",
)


class SensedCorridorWorld(RandomControlCrowdWorld, CoupledWorld):
    action_colours: ClassVar = {"lamp off": "#8a919c", "lamp on": "#f08c00"}
    extra_sections = ("sensing", "corridor")
    control_stages = ("calibration", "control")
    default_site_uses_spacing = True

    @classmethod
    def bind_sections(cls, sections: Mapping[str, Settings]) -> type[Self]:
        return configure_class(cls, sections)

    @classmethod
    def wrap_learner(cls, learner_class: type, settings: WorldSettings) -> type:
        attributes: dict[str, Any] = {"inner": learner_class, "sensing": cls.sensing}
        attributes |= {name: getattr(learner_class, name) for name in _INHERITED_LEARNER_ATTRIBUTES}
        attributes["command_count"] = len(Corridor(cls.corridor).actions)
        return configure_class(SinkProtocol, attributes)

    @classmethod
    def build_default_site(
        cls, mote_count: int | None, spacing_m: float, link_ids: np.ndarray | None
    ) -> Site:
        if mote_count is not None:
            raise InputError("motes.count: in the corridor, motes.spacing_m sets the count")
        corridor = cls.corridor
        with locate_errors("motes.spacing_m"):
            return layouts.build_corridor_grid(corridor.length_m, corridor.width_m, spacing_m)

    @classmethod
    def estimate_memory(cls, settings: WorldSettings, mote_count: int) -> tuple[int, str]:
        """The proximity matrices of the current and the previous round."""
        return 2 * mote_count * cls.corridor.walkers, "use fewer motes or corridor.walkers"

    @classmethod
    def declare_control_keys(cls) -> list[KeyUse]:
        return SensedCorridor.declare_keys()

    @classmethod
    def check_control(cls, has_custom_system: bool) -> None:
        if has_custom_system:
            raise InputError('control.system must be "corridor" if world.kind is "corridor"')
        cls.sensing.check_window(cls.corridor.window_steps)

    @classmethod
    def count_episode_rounds(cls, action_count: int) -> int:
        return action_count * cls.corridor.max_steps // cls.sensing.round_steps

    @classmethod
    def build_stage_job(cls, stage: str, control_job: ControlJob, inputs: StageInputs) -> Job:
        estimator = None if stage == "calibration" else inputs.read_table("estimator")
        build = partial(build_sensed_corridor, inputs.trained_motes, estimator, inputs.crowd_faults)
        if stage == "calibration":
            return CalibrationJob(cls.sensing.calibration_actions, build, control_job.seed)
        return replace(control_job, build_system=build)

    @classmethod
    def build_evaluated_system(cls, inputs: StageInputs) -> tuple[System, Corridor]:
        system = SensedCorridor(inputs.trained_motes, inputs.read_table("estimator"))
        return apply_crowd_faults(system, system.corridor, inputs.crowd_faults), system.corridor
