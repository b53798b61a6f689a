"""The supervisor's state of the open episodes: named arrays with one row per episode."""

from functools import partial
from itertools import repeat

import numpy as np

from controller.methods.base import Turn
from controller.system import UNSETTLED, Outcome
from motehelm_core.arrays import Columns, State
from motehelm_core.rng import derive_episode_subkey, sample_episode_uniforms

# Each array, and its name in checkpoints.
_STORED_NAMES = {
    "index": "episode",  # within the phase
    "key": "key",
    "behaviour": "behaviour",  # as given to the method
    "true_behaviour": "true",
    "last_action": "last_action",
    "random_samples": "chance",  # for selecting the next action
    "is_success": "success",
    "action_count": "actions",
    "walker_steps": "walker_steps",
    "total_reward": "reward",
    "action": "action",  # selected, but not yet applied
}
_METHOD_SUBKEY_OFFSET = 2**40  # Separates a method's random stream from those of the system.
_MEASURE_PREFIX = "measure/"  # the arrays of the last action's measures
_create_turn = partial(tuple.__new__, Turn)  # `Turn._make` without a Python call


def create_episodes(
    indices: np.ndarray, keys: np.ndarray, feature_count: int, open_episodes: Columns
) -> Columns:
    """Return episodes in s0, to append to `open_episodes`. The caller adds the array `action`."""
    count = len(keys)
    return {
        **{name: np.zeros(count) for name in _select_measure_arrays(open_episodes)},
        "index": indices,
        "key": keys,
        "behaviour": np.full((count, feature_count), UNSETTLED),
        "true_behaviour": np.full((count, feature_count), UNSETTLED),
        "last_action": np.full(count, -1),
        "random_samples": _sample_uniform_pairs(keys, np.zeros(count, np.int64)),
        "is_success": np.zeros(count, bool),
        "action_count": np.zeros(count, np.int64),
        "walker_steps": np.zeros(count, np.int64),
        "total_reward": np.zeros(count),
    }


def advance_episodes(
    episodes: Columns,
    outcome: Outcome,
    behaviours: np.ndarray,
    rewards: np.ndarray,
    is_on_target: np.ndarray,
) -> Columns:
    """Return `episodes` after `outcome`. The caller then overwrites the array `action`."""
    action_counts = episodes["action_count"] + 1
    return episodes | {
        **{
            _MEASURE_PREFIX + name: np.array(values, np.float64)
            for name, values in outcome.measures.items()
        },
        "behaviour": np.array(behaviours, np.int64),
        "true_behaviour": np.array(outcome.true, np.int64),
        "last_action": episodes["action"],
        "action": episodes["action"].copy(),
        "random_samples": _sample_uniform_pairs(episodes["key"], action_counts),
        "is_success": episodes["is_success"] | is_on_target,
        "action_count": action_counts,
        "walker_steps": episodes["walker_steps"] + outcome.steps,
        "total_reward": episodes["total_reward"] + rewards,
    }


def build_turns(episodes: Columns, is_learning: bool) -> list[Turn]:
    columns = (
        episodes["index"].tolist(),
        episodes["action_count"].tolist(),
        map(tuple, episodes["behaviour"].tolist()),
        episodes["last_action"].tolist(),
        repeat(is_learning),
        map(tuple, episodes["random_samples"].tolist()),
        _build_measure_rows(episodes),
    )
    return list(map(_create_turn, zip(*columns, strict=False)))


def _select_measure_arrays(episodes: Columns) -> Columns:
    return {name: values for name, values in episodes.items() if name.startswith(_MEASURE_PREFIX)}


def _build_measure_rows(episodes: Columns) -> list[dict[str, float]]:
    """The measures of each episode's last action; empty before its first."""
    columns = {
        name.removeprefix(_MEASURE_PREFIX): values.tolist()
        for name, values in sorted(_select_measure_arrays(episodes).items())
    }
    return [
        {name: values[row] for name, values in columns.items()} if action_count else {}
        for row, action_count in enumerate(episodes["action_count"].tolist())
    ]


def encode_episodes(episodes: Columns) -> State:
    """Return the arrays under their checkpoint names."""
    return {_STORED_NAMES.get(name, name): values for name, values in episodes.items()}


def decode_episodes(state: State) -> Columns:
    """Invert `encode_episodes`."""
    if not state:
        return {}
    episodes = {name: state[stored_name] for name, stored_name in _STORED_NAMES.items()}
    return episodes | _select_measure_arrays(state)


def _sample_uniform_pairs(keys: np.ndarray, action_counts: np.ndarray) -> np.ndarray:
    subkeys = derive_episode_subkey(keys, _METHOD_SUBKEY_OFFSET + action_counts)
    return sample_episode_uniforms(subkeys, 2)
