"""The schema of a scenario, composed of the settings of each package."""

from pydantic import BaseModel, Field

from actors.faults.registry import DiscriminatedFault
from actors.faults.settings import CrowdFaultSettings
from actors.motes.settings import MoteSettings
from actors.simulation.settings import RecordSettings
from actors.worlds.base import ArrayWorld
from actors.worlds.corridor.settings import SensingSettings
from actors.worlds.registry import WORLDS, get_world_class
from actors.worlds.settings import WorldSettings
from controller.corridor.settings import CorridorSettings
from controller.facility.settings import FacilitySettings
from controller.settings import ControlSettings
from motehelm_core.settings import Option, Settings
from netmodel.energy.harvest import HarvestSettings
from netmodel.settings import NetworkSettings

SCENARIO_FORMAT = 1
MAX_SEED = 2**63 - 1
OPTIONAL_KEYS = "optional_keys"  # the top-level list of a file's keys that need not be read

PATH_KEYS = (
    "motes.positions",
    "motes.tables",
    "network.links",
    "harvest.trace",
    "control.tables",
    "jupedsim.floor_plan_file",
)
CODE_KEYS = ("motes.learner", "world.kind", "control.method", "control.system")


class WorldSection(WorldSettings):
    """The world's settings, with the choices of `kind` taken from the registry."""

    kind: str = Field(WorldSettings().kind, description=f"{', '.join(WORLDS)}, or `file.py:Class`.")


class ControlSection(ControlSettings):
    """The controller's settings, and the keys that name classes and files to load for it."""

    system: str = Field("corridor", description="corridor, jupedsim, or a custom `file.py:Class`.")
    tables: str | None = Field(
        None, description="A run directory whose policy is evaluated, with no learning."
    )
    options: dict[str, Option] = Field({}, description="The settings of a custom method.")
    system_options: dict[str, Option] = Field({}, description="The settings of a custom system.")


class Scenario(Settings):
    """The motes run if there is a `[motes]` table, and the supervisor if there is a `[control]`."""

    format: int = Field(SCENARIO_FORMAT, ge=1, description="The version of this file's format.")
    seed: int = Field(0, ge=0, le=MAX_SEED, description="The seed of every random sample.")
    motes: MoteSettings | None = None
    world: WorldSection = WorldSection()
    network: NetworkSettings = NetworkSettings()
    harvest: HarvestSettings = HarvestSettings()
    sensing: SensingSettings = SensingSettings()
    record: RecordSettings = RecordSettings()
    control: ControlSection | None = None
    corridor: CorridorSettings = CorridorSettings()
    jupedsim: FacilitySettings = FacilitySettings()
    faults: tuple[DiscriminatedFault, ...] = ()

    @property
    def crowd_faults(self) -> tuple[CrowdFaultSettings, ...]:
        return tuple(fault for fault in self.faults if isinstance(fault, CrowdFaultSettings))

    @property
    def world_class(self) -> type[ArrayWorld]:
        """The class whose hooks describe `world.kind`. No user code is loaded for it."""
        return get_world_class(self.world.kind)

    @property
    def world_sections(self) -> tuple[str, ...]:
        """The tables that the world reads besides `[world]`; none if the motes do not run."""
        return self.world_class.extra_sections if self.motes else ()

    @property
    def controls_through_motes(self) -> bool:
        """Whether the motes are the supervisor's sensors and actuators."""
        return bool(self.motes and self.control and self.world_class.control_stages)

    @property
    def stages(self) -> list[list[str]]:
        """The names of the run's jobs, by stage. The jobs of one stage may run concurrently."""
        if self.controls_through_motes:
            return [[name] for name in ("motes", *self.world_class.control_stages)]
        return [[name for name in ("motes", "control") if getattr(self, name)]]


SECTIONS: dict[str, type[BaseModel]] = {
    "motes": MoteSettings,
    "world": WorldSection,
    "network": NetworkSettings,
    "harvest": HarvestSettings,
    "sensing": SensingSettings,
    "record": RecordSettings,
    "control": ControlSection,
    "corridor": CorridorSettings,
    "jupedsim": FacilitySettings,
}
SECTIONS_BY_JOB = {
    "motes": ("motes", "world", "network", "harvest", "sensing", "record"),
    "control": ("control", "corridor", "jupedsim"),
}
BUILT_IN_SYSTEMS = ("corridor", "jupedsim")  # Each reads the table of its name.


def get_changed_keys(scenario: Scenario) -> list[str]:
    """The dotted keys whose values differ from the schema's defaults."""
    tables = {name: getattr(scenario, name) for name in SECTIONS}
    tables |= {f"faults.{fault.name}": fault for fault in scenario.faults}
    return [
        f"{prefix}.{name}"
        for prefix, table in tables.items()
        if table is not None
        for name, field in type(table).model_fields.items()
        if not field.is_required() and getattr(table, name) != field.default
    ]
