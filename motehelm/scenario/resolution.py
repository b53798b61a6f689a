"""A scenario that is ready to run: its files are read, its classes loaded, and its keys checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from actors.control.control_job import ControlJob
from actors.faults.settings import MoteFaultSettings
from actors.job import Job
from actors.simulation.mote_job import MoteJob
from actors.worlds.coupled import CoupledWorld, StageInputs, TableReader
from motehelm.scenario.component_resolver import ComponentResolver
from motehelm.scenario.control_resolution import resolve_control
from motehelm.scenario.fault_checks import check_faults
from motehelm.scenario.key_usage import Variant, check_key_usage
from motehelm.scenario.learned_tables import convert_q_tables, read_learned_table
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.mote_resolution import ResolvedMotes, resolve_motes
from motehelm.scenario.schema import Scenario
from motehelm.scenario.validation import validate_scenario
from netmodel.key_usage import reset_inapplicable_keys


@dataclass(frozen=True)
class ResolvedScenario:
    """It holds only data and classes, and reads no file, so it can be sent to any node."""

    name: str
    scenario: Scenario
    motes: ResolvedMotes | None
    control: ControlJob | None
    custom_classes: tuple[type, ...]
    coupled_world: type[CoupledWorld] | None  # the world, if the supervisor acts through the motes

    @classmethod
    def from_raw(cls, raw_scenario: RawScenario) -> ResolvedScenario:
        """Resolve a scenario, and reject any key that the user set and nothing reads."""
        return cls.resolve_variants([raw_scenario])[0]

    @classmethod
    def resolve_variants(cls, raw_scenarios: Sequence[RawScenario]) -> list[ResolvedScenario]:
        """Resolve the variants of a study. A key is accepted if any of them reads it."""
        resolved_scenarios = [cls.resolve_unchecked(raw_scenario) for raw_scenario in raw_scenarios]
        for scenario in (resolved.scenario for resolved in resolved_scenarios):
            control = scenario.control
            if control and control.system == "corridor" and control.objective != "reward":
                scenario.corridor.check_target(control.target)
        pairs = zip(raw_scenarios, resolved_scenarios, strict=True)
        check_key_usage(
            [Variant(raw, resolved.scenario, resolved.motes) for raw, resolved in pairs]
        )
        return resolved_scenarios

    @classmethod
    def resolve_unchecked(cls, raw_scenario: RawScenario) -> ResolvedScenario:
        """Resolve a stored or derived scenario, without checking its keys and its target."""
        scenario = validate_scenario(raw_scenario.merge_settings())
        resolver = ComponentResolver(raw_scenario.classes)
        motes = control = coupled_world = None
        if scenario.motes:
            scenario, motes = resolve_motes(raw_scenario, scenario, resolver)
        if scenario.control:
            if motes and issubclass(motes.world_class, CoupledWorld):
                coupled_world = motes.world_class
            scenario, control = resolve_control(scenario, resolver, coupled_world)
        check_faults(scenario, coupled_world)
        faults = tuple(map(resolver.resolve_fault, scenario.faults))
        scenario = scenario.model_copy(update={"faults": faults})
        custom_classes = tuple(resolver.custom_classes)
        resolved = cls(raw_scenario.name, scenario, motes, control, custom_classes, coupled_world)
        if motes and (path := motes.settings.tables) is not None:
            q_tables = read_learned_table("motes.tables", path)
            tables = convert_q_tables(q_tables, path, resolved.build_mote_job([scenario.seed]))
            resolved = replace(resolved, motes=replace(motes, initial_tables=tables))
        return resolved

    @property
    def stages(self) -> list[list[str]]:
        return self.scenario.stages

    def build_mote_job(self, seeds: list[int], records_details: bool = True) -> MoteJob:
        assert self.motes is not None
        motes, scenario, inputs = self.motes, self.scenario, self.motes.topology_inputs
        return MoteJob(
            motes=motes.settings,
            learner_class=motes.learner_class,
            world=scenario.world,
            world_class=motes.world_class,
            network=reset_inapplicable_keys(scenario.network, inputs.measured_links),
            seeds=seeds,
            sites=[
                inputs.get_site(motes.settings, scenario.world, motes.world_class, seed)
                for seed in seeds
            ],
            measured_links=inputs.measured_links,
            harvest=motes.harvest,
            faults=tuple(
                fault for fault in scenario.faults if isinstance(fault, MoteFaultSettings)
            ),
            initial_tables=motes.initial_tables,
            record=scenario.record,
            records_details=records_details,
        )

    def build_trained_mote_job(self, seed: int, read_table: TableReader) -> MoteJob:
        """The mote job, starting from the Q-tables that it learned in an earlier stage."""
        job = self.build_mote_job([seed], records_details=False)
        return replace(job, initial_tables=convert_q_tables(read_table("q_tables"), self.name, job))

    def build_control_job(self, seed: int) -> ControlJob:
        """The control job of a scenario in which it does not depend on the motes."""
        assert self.control is not None
        assert self.coupled_world is None
        return replace(self.control, seed=seed)

    def build_stage_job(self, name: str, seed: int, read_table: TableReader) -> Job:
        """Any job of `stages` except "motes". `read_table` gives the tables of earlier stages."""
        if self.coupled_world is None:
            return self.build_control_job(seed)
        assert self.control is not None
        motes = self.build_trained_mote_job(seed, read_table)
        inputs = StageInputs(motes, self.scenario.crowd_faults, read_table)
        return self.coupled_world.build_stage_job(name, replace(self.control, seed=seed), inputs)
