"""The rows of the output tables `steps` and `episodes`."""

from collections import defaultdict

import numpy as np

from controller.methods.base import build_behaviour_columns
from controller.system import Outcome
from motehelm_core.arrays import Columns, Tables, concatenate_rows

REWARD_COLUMN = "objective_reward"  # in `steps`, if `control.objective` is `reward`


def get_episode_metrics(objective: str) -> list[str]:
    """The columns of `episodes` that show progress towards `objective`."""
    return ["success", "actions"] if objective == "reach" else ["reward"]


class RecordBuffer:
    """Buffers rows until `drain_tables`. `episodes` arguments are as in `controller.episodes`."""

    def __init__(self, features: tuple[str, ...]) -> None:
        self._features = features
        self._chunks: dict[str, list[Columns]] = defaultdict(list)

    def add_steps(
        self,
        phase: str,
        episodes: Columns,
        outcome: Outcome,
        is_on_target: np.ndarray,
        rewards: np.ndarray | None,
    ) -> None:
        """Append a row for each of `episodes`, given in their state before the action."""
        columns = {
            "episode": episodes["index"],
            "step": episodes["action_count"],
            "action": episodes["action"],
            **build_behaviour_columns(self._features, episodes["behaviour"], "from_"),
            **build_behaviour_columns(self._features, outcome.seen, "to_"),
            **build_behaviour_columns(self._features, outcome.true, "true_"),
            "on_target": is_on_target,
            "walker_steps": np.array(outcome.steps),
        }
        if rewards is not None:
            columns[REWARD_COLUMN] = np.array(rewards, np.float64)
        measures = {name: np.array(values) for name, values in outcome.measures.items()}
        # The fixed columns come first, and a measure of the same name cannot replace one.
        self._add_rows("steps", phase, columns | measures | columns)

    def add_episodes(self, phase: str, episodes: Columns, is_over_budget: np.ndarray) -> None:
        """Append a row for each of `episodes`, which have ended."""
        columns = {
            "episode": episodes["index"],
            "key": episodes["key"],
            "success": episodes["is_success"],
            "actions": episodes["action_count"],
            "walker_steps": episodes["walker_steps"],
            "reward": episodes["total_reward"],
            "cut_short": is_over_budget,
        }
        self._add_rows("episodes", phase, columns)

    def _add_rows(self, table_name: str, phase: str, columns: Columns) -> None:
        phases = np.full(len(columns["episode"]), phase)
        self._chunks[table_name].append({"phase": phases} | columns)

    def drain_tables(self) -> Tables:
        """Return every table that has buffered rows, and clear the buffer."""
        tables = {name: concatenate_rows(chunks) for name, chunks in self._chunks.items()}
        self._chunks.clear()
        return tables
