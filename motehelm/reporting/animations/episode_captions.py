"""The text of a replayed control episode."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from controller.records import REWARD_COLUMN
from controller.system import System
from motehelm.reporting.sections.policy import format_actions, format_behaviour
from motehelm.results.formatting import format_count, format_value
from motehelm.results.result_types import Run
from motehelm.trajectories.evaluation_episodes import RecordedEpisodes


def describe_episode(
    run: Run, episodes: RecordedEpisodes, system: System, episode: int, replayed_count: int
) -> dict[str, Any]:
    """The title of an episode, and the label and outcome of each replayed action."""
    features, action_labels = system.features, format_actions(system.actions)
    steps = episodes.get_steps(episode)
    actions = []
    for step in steps[:replayed_count].to_pylist():
        true_behaviour, observed_behaviour = (
            format_behaviour(features, [step[f"{prefix}_{feature}"] for feature in features])
            for prefix in ("true", "to")
        )
        outcome_parts = [true_behaviour]
        if observed_behaviour != true_behaviour:
            outcome_parts.append(f"observed as {observed_behaviour}")
        outcome_parts += [
            f"fault {column.removeprefix('fault_')}"
            for column, value in step.items()
            if column.startswith("fault_") and value
        ]
        actions.append(
            {
                "label": action_labels[step["action"]],
                "outcome": ", ".join(outcome_parts),
                "isOnTarget": step["on_target"],
            }
        )
    status = _describe_result(run["control"].get("objective", "reach"), steps)
    title = f"Episode {episode}: {status} {format_count(len(steps), 'action')}"
    if replayed_count < len(steps):
        title += f" (the first {replayed_count:,} shown)"
    return {"title": title, "actions": actions}


def _describe_result(objective: str, steps: pa.Table) -> str:
    if objective == "reward":
        return f"reward {format_value(pc.sum(steps[REWARD_COLUMN]).as_py())} in"
    if objective == "hold":
        return f"on target after {pc.sum(steps['on_target']).as_py():,} of"
    return "reached the target in" if steps["on_target"][-1].as_py() else "failed after"
