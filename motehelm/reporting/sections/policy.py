"""The control policy: the actions chosen in each behaviour, and the action values if stored."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from controller.metrics import EVALUATION
from controller.records import REWARD_COLUMN
from controller.system import UNSETTLED, format_action
from motehelm.reporting.charts.heatmap import build_heatmap_panel
from motehelm.reporting.content import Chart, Item, Table
from motehelm.results.formatting import format_percent, format_value
from motehelm.results.result_types import Run
from motehelm.trajectories.evaluation_episodes import read_phase_rows

_MAX_HEATMAP_BEHAVIOURS = 16


def format_behaviour(features: Sequence[str], values: Sequence[int]) -> str:
    if values[0] == UNSETTLED:
        return "unsettled"
    return format_action(dict(zip(features, values, strict=True)))


def format_actions(actions: Sequence[dict[str, Any]]) -> list[str]:
    """A label for each action. It omits the coefficients that are equal in all actions."""
    varied_names = [
        name
        for name, value in actions[0].items()
        if any(action[name] != value for action in actions)
    ]
    return [
        format_action({name: action[name] for name in varied_names or action}) for action in actions
    ]


def build_policy_items(run: Run, system_actions: Sequence[dict[str, Any]] | None) -> Iterator[Item]:
    """If `system_actions` is None, the action labels are read from the table `policy`."""
    steps, policy = read_phase_rows(run, "steps", EVALUATION), run.table("policy")
    features = [
        name.removeprefix("from_")
        for name in steps.column_names
        if name.startswith("from_") and name.replace("from_", "to_", 1) in steps.column_names
    ]
    if system_actions:
        action_labels = dict(enumerate(format_actions(system_actions)))
    else:
        action_labels = _read_action_labels(policy)
    behaviours, behaviour_indices, visit_counts = np.unique(
        np.column_stack([steps[f"from_{feature}"] for feature in features]),
        axis=0,
        return_inverse=True,
        return_counts=True,
    )
    frequency_order = np.argsort(-visit_counts, kind="stable")
    behaviours = behaviours[frequency_order]
    behaviour_indices = np.argsort(frequency_order)[behaviour_indices.ravel()]
    behaviour_labels = [format_behaviour(features, values) for values in behaviours.tolist()]
    yield _build_policy_table(steps, behaviour_indices, behaviour_labels, action_labels)
    if {*features, "action", "value"} <= set(policy.column_names) and len(policy):
        values = _build_value_matrix(policy, features, behaviours[:_MAX_HEATMAP_BEHAVIOURS])
        column_labels = [
            action_labels.get(action, f"action {action}") for action in range(values.shape[1])
        ]
        yield Chart(
            "policy",
            "Learned values",
            "The value of each action in the most frequent behaviours. "
            "A dot marks a unique maximum, and grey an unvisited action.",
            [
                build_heatmap_panel(
                    values, behaviour_labels[: len(values)], column_labels, "action", "value"
                )
            ],
        )


def _read_action_labels(policy: pa.Table) -> dict[int, str]:
    if "label" not in policy.column_names or "action" not in policy.column_names:
        return {}
    return dict(zip(policy["action"].to_pylist(), policy["label"].to_pylist(), strict=True))


def _build_policy_table(
    steps: pa.Table,
    behaviour_indices: np.ndarray,
    behaviour_labels: list[str],
    action_labels: dict[int, str],
) -> Table:
    """`behaviour_indices` has an index into `behaviour_labels` for each row of `steps`."""
    step_order = np.argsort(behaviour_indices, kind="stable")
    split_indices = np.bincount(behaviour_indices).cumsum()[:-1]
    format_result: Callable[[float], str]
    result_column, result_label, format_result = "on_target", "then on target", format_percent
    if REWARD_COLUMN in steps.column_names:
        result_column, result_label, format_result = REWARD_COLUMN, "its mean reward", format_value
    action_groups, result_groups = (
        np.split(steps[column].to_numpy()[step_order], split_indices)
        for column in ("action", result_column)
    )
    rows = []
    for label, actions, results in zip(behaviour_labels, action_groups, result_groups, strict=True):
        modal_action = int(np.bincount(actions).argmax())
        is_modal = actions == modal_action
        rows.append(
            [
                label,
                action_labels.get(modal_action, f"action {modal_action}"),
                len(actions),
                format_percent(is_modal.mean()),
                format_result(float(results[is_modal].mean())),
            ]
        )
    return Table(
        "Policy",
        "The controller's most frequent action in each observed behaviour, during evaluation.",
        ["behaviour", "most frequent action", "visits", "action chosen", result_label],
        rows,
        label_column_count=2,
    )


def _build_value_matrix(
    policy: pa.Table, features: list[str], behaviours: np.ndarray
) -> np.ndarray:
    """The action values, of shape (behaviours, actions). An unvisited action has NaN."""
    policy_behaviours = np.column_stack([policy[feature] for feature in features])
    actions, values = policy["action"].to_numpy(), policy["value"].to_numpy()
    is_visited = policy["visits"].to_numpy() > 0 if "visits" in policy.column_names else True
    matrix = np.full((len(behaviours), actions.max() + 1), np.nan)
    for index, behaviour in enumerate(behaviours):
        row_mask = (policy_behaviours == behaviour).all(axis=1) & is_visited
        matrix[index, actions[row_mask]] = values[row_mask]
    return matrix
