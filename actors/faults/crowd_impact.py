"""Statistics of a crowd fault over the recorded actions. They are not compared with a baseline."""

from typing import Any

import numpy as np

from controller.records import REWARD_COLUMN
from motehelm_core.arrays import Columns


def summarise_crowd_fault(name: str, steps: Columns) -> dict[str, Any]:
    """Count the episodes in which the fault `name` fired, and those that then reached the target.

    The `reward_` fields are the fractions of actions that ended on the target, split at the
    fault's first firing in each episode. Later actions reach it more often, with or without
    a fault. Under the objective `reward` they are mean rewards, and recovery is undefined.
    """
    has_fired, on_target = steps[f"fault_{name}"] > 0, steps["on_target"]
    rewards = steps.get(REWARD_COLUMN, on_target)
    _, episode = np.unique(
        np.char.add(steps["phase"].astype(str), steps["episode"].astype(str)), return_inverse=True
    )
    first_step = np.full(episode.max() + 1, np.inf)
    np.minimum.at(first_step, episode[has_fired], steps["step"][has_fired])
    elapsed_actions = steps["step"] - first_step[episode]
    is_recovery = on_target & (elapsed_actions >= 0)
    recovery_actions = np.full(len(first_step), np.inf)
    np.minimum.at(recovery_actions, episode[is_recovery], elapsed_actions[is_recovery] + 1)
    has_recovered = np.isfinite(recovery_actions)
    return {
        "fired": int(has_fired.sum()),
        "reward_before": _compute_mean(rewards[elapsed_actions < 0]),
        "reward_during": _compute_mean(rewards[has_fired]),
        "reward_after": _compute_mean(rewards[(elapsed_actions > 0) & ~has_fired]),
        "affected_episodes": int(np.isfinite(first_step).sum()),
        "recovered_episodes": None if REWARD_COLUMN in steps else int(has_recovered.sum()),
        "actions_to_recover": _compute_mean(recovery_actions[has_recovered]),
    }


def _compute_mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
