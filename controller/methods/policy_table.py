"""Export a learned policy as a table, and validate and import it in another run."""

import numpy as np

from controller.methods.base import ControlTask, Method
from controller.methods.registry import get_method_name
from controller.system import format_action
from motehelm_core.arrays import Columns
from motehelm_core.errors import InputError


def export_policy(method: Method, task: ControlTask) -> Columns:
    """Return the method's table, with action labels and the task's metadata."""
    table = {name: np.array(column) for name, column in method.export_table().items()}
    row_count = len(next(iter(table.values())))
    if "action" in table:
        labels = np.array([format_action(action) for action in task.actions])
        table["label"] = labels[table["action"]]
    metadata = {"actions": len(task.actions)} | _get_metadata(method, task)
    return table | {name: np.full(row_count, value) for name, value in metadata.items()}


def import_policy(method: Method, task: ControlTask, policy: Columns) -> None:
    """Load `policy` into `method`. Raise InputError if it was learned for another task."""
    policy = {name: np.asarray(column) for name, column in policy.items()}
    for name, expected in _get_metadata(method, task).items():
        if name not in policy:
            raise InputError(f"this is not a saved policy: it has no column {name!r}")
        for saved in set(policy[name].tolist()) - {expected}:
            raise InputError(
                f"the policy was learned with {name} {saved}, but this run has {expected}"
            )
    if missing_names := sorted(set(export_policy(method, task)) - set(policy)):
        raise InputError(f"the policy lacks the columns {', '.join(missing_names)}")
    if "action" in policy:
        labels = dict(enumerate(map(format_action, task.actions)))
        saved_labels = zip(policy["action"].tolist(), policy["label"].tolist(), strict=True)
        for action, label in sorted(set(saved_labels)):
            if labels.get(action) != label:
                raise InputError(
                    f"the policy's action {action} is {label}, "
                    f"but this run's is {labels.get(action)}"
                )
    method.import_table(policy)


def _get_metadata(method: Method, task: ControlTask) -> dict[str, str | int]:
    """The constant columns that must match for a policy to be valid in another run."""
    return {
        "method": get_method_name(method),
        "features": " ".join(task.features),
        "target": "any" if method.is_target_independent else task.format_goal(),
        "actions": len(task.actions),
    }
