"""Rounding and comparison of team rewards, independent of the unit of reward."""

import math
from typing import Any

_DECIMAL_PLACES = 9  # at a reward scale of 1
_RELATIVE_TOLERANCE = 1e-6


def round_reward(reward: float, reward_scale: float | None) -> float:
    """Remove floating-point noise. If `reward_scale` is None, keep 9 or more significant digits."""
    scale = reward_scale or min(1.0, 10 * abs(reward)) or 1.0
    return round(reward, _DECIMAL_PLACES - math.floor(math.log10(scale)))


def score_greedy_reward(
    reward: float,
    references: dict[str, float | None],
    reward_scale: float | None,
    mean_learning_reward: float,
) -> dict[str, Any]:
    """The summary fields that compare `reward` with `references["optimum_reward"]`.

    If `reward_scale` is None, the tolerance is relative to the optimum or, if that is 0, to
    `mean_learning_reward`.
    """
    optimum = references["optimum_reward"]
    is_optimal = None
    if optimum is not None:
        tolerance = _RELATIVE_TOLERANCE * abs(reward_scale or optimum or mean_learning_reward)
        is_optimal = reward >= optimum - tolerance or math.isclose(reward, optimum, rel_tol=1e-12)
    return {
        "greedy_reward": round_reward(reward, reward_scale),
        **references,
        "optimum_share": round(reward / optimum, 9) if optimum and optimum > 0 else None,
        "optimal": is_optimal,
    }
