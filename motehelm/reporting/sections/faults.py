"""The fault section: what each fault cost, and how often it fired in each stage."""

import pyarrow as pa
import pyarrow.compute as pc

from actors.faults.settings import MoteFaultSettings
from controller.metrics import EVALUATION
from motehelm.reporting.content import Section, Table
from motehelm.results.fault_metrics import build_fault_tables
from motehelm.results.result_types import Run
from motehelm.scenario.schema import Scenario


def build_fault_section(run: Run, scenario: Scenario) -> Section:
    tables = [Table(*table) for table in build_fault_tables(run.summary)]
    if scenario.controls_through_motes:
        tables.insert(0, _build_stage_table(run, scenario))
    return Section("Faults", [], tables)


def _build_stage_table(run: Run, scenario: Scenario) -> Table:
    """The faults of a sensed corridor's motes also fire in the episodes of its controller."""
    steps = run.table("steps")
    steps_by_stage = {
        "evaluation episodes" if phase == EVALUATION else "continuous control": steps.filter(
            pc.equal(steps["phase"], phase)
        )
        for phase in pc.unique(steps["phase"]).to_pylist()
    }
    rows = [
        [
            fault.name,
            run["faults"][fault.name]["fired"] if isinstance(fault, MoteFaultSettings) else None,
            *(_count_activations(rows, str(fault.name)) for rows in steps_by_stage.values()),
        ]
        for fault in scenario.faults
    ]
    return Table(
        "Activations by stage",
        "Counted for each mote, or for a crowd fault each action. A fault that outlasts the learning "
        "rounds starts again in each episode. Calibration and learning episodes record no counts.",
        ["fault", "learning rounds", *steps_by_stage],
        rows,
    )


def _count_activations(steps: pa.Table, fault_name: str) -> int:
    column = f"fault_{fault_name}"  # absent for a fault that ends within the learning rounds
    return int(pc.sum(steps[column]).as_py()) if column in steps.column_names else 0
