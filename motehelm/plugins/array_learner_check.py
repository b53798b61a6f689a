"""Check in a short trial that a user's `ArrayLearner` keeps to its declared, local rows."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from actors.learners.checked_learner import CheckedLearner
from actors.motes.mote_group import MoteGroup
from actors.rpc.client import RpcClient
from actors.rpc.server import Call
from actors.simulation.mote_job import MoteJob
from actors.simulation.remote_mote_group import RemoteMoteGroup
from actors.simulation.round_loop import MoteSimulation
from motehelm.plugins.trial import TRIAL_ROUNDS
from motehelm_core.arrays import State, select_prefix
from motehelm_core.custom_classes import format_user_error
from motehelm_core.errors import InputError

_GREEDY_ROUNDS = 4
_LOCALITY_ADVICE = (
    "A mote may read only its own rows and those of its incoming links: do not reduce over the "
    "first axis, index it with `neighbours.sender`, or share a random generator among motes"
)


class _InProcessClient:
    """The part of `RpcClient` that `RemoteMoteGroup` uses, with the workers in this process."""

    def __init__(self, workers: list[Any]) -> None:
        self._workers = workers

    def __len__(self) -> int:
        return len(self._workers)

    def call_workers(self, calls: Iterable[Call]) -> list[Any]:
        return [
            getattr(worker, method_name)(*arguments)
            for worker, (method_name, *arguments) in zip(self._workers, calls, strict=False)
        ]

    enqueue_calls = call_workers


class _InspectedGroup(MoteGroup):
    def get_undeclared_values(self) -> State:
        """Return the numbers and arrays among the attributes of the user's learner."""
        learner = getattr(self._learner, "inner_learner", self._learner)
        return {
            name: np.asarray(value)
            for name, value in vars(learner).items()
            if isinstance(value, np.ndarray | np.number | int | float)
            and np.asarray(value).dtype.kind in "biuf"
            and not learner.arrays.is_declared(value)
        }


def check_array_learner(trial: MoteJob, class_name: str) -> None:
    """Raise `InputError` if the learner fails. One seed must be known to give one result."""
    if not issubclass(getattr(trial.learner_class, "inner", trial.learner_class), CheckedLearner):
        return
    group = _InspectedGroup(trial.learner_class, trial.motes)
    whole = _run_rounds(trial.build_simulation(group), TRIAL_ROUNDS)
    _check_declarations(trial, group.get_undeclared_values(), class_name)
    learned_state = _copy_state(whole)
    try:
        greedy_state = _copy_state(_run_rounds(whole, _GREEDY_ROUNDS, is_learning=False))
    except Exception as error:
        reason = format_user_error(error)
        raise InputError(f"{class_name} failed in a greedy round: {reason}") from error
    tables = (select_prefix(state, "motes/table") for state in (learned_state, greedy_state))
    if (name := _find_difference(*tables)) is not None:
        raise InputError(
            f"{class_name} changes its learned array {name!r} in a greedy round; "
            "update it only if context.is_learning"
        )
    if trial.mote_count > 1:
        _check_two_groups(trial, learned_state, greedy_state, class_name)


def _check_declarations(trial: MoteJob, expected_values: State, class_name: str) -> None:
    """An attribute that differs after a checkpoint is state, even if no action shows it yet."""
    first_half = _run_rounds(trial.build_simulation(), TRIAL_ROUNDS // 2)
    group = _InspectedGroup(trial.learner_class, trial.motes)
    resumed = trial.build_simulation(group)
    resumed.set_state(first_half.get_state())
    _run_rounds(resumed, TRIAL_ROUNDS - TRIAL_ROUNDS // 2)
    if (name := _find_difference(expected_values, group.get_undeclared_values())) is not None:
        raise InputError(
            f"{class_name} has another self.{name} after a checkpoint: declare all that it keeps "
            "between rounds, with self.arrays.add_mote_array or add_link_array"
        )


def _check_two_groups(
    trial: MoteJob,
    learned_state: State,
    greedy_state: State,
    class_name: str,
) -> None:
    client = cast(RpcClient, _InProcessClient([trial.build_worker(), trial.build_worker()]))
    try:
        split = _run_rounds(trial.build_simulation(RemoteMoteGroup(client)), TRIAL_ROUNDS)
        name = _find_difference(learned_state, split.get_state())
        _run_rounds(split, _GREEDY_ROUNDS, is_learning=False)
        name = name or _find_difference(greedy_state, split.get_state())
    except Exception as error:
        raise InputError(
            f"{class_name} fails when its motes are split into two groups: "
            f"{format_user_error(error)}. {_LOCALITY_ADVICE}"
        ) from error
    if name is not None:
        is_learner_array = name.startswith("motes/")
        difference = f"the array {name.rpartition('/')[2]!r}" if is_learner_array else "the result"
        raise InputError(
            f"{class_name} reads another mote's rows: {difference} differs when its motes are "
            f"split into two groups. {_LOCALITY_ADVICE}"
        )


def _run_rounds(
    simulation: MoteSimulation, round_count: int, is_learning: bool = True
) -> MoteSimulation:
    for _ in range(round_count):
        simulation.run_round(is_learning)
    return simulation


def _copy_state(simulation: MoteSimulation) -> State:
    """The learner's arrays come first, because they name the cause of a difference."""
    state = simulation.get_state()
    names = sorted(state, key=lambda name: not name.startswith("motes/"))
    return {name: state[name].copy() for name in names}


def _find_difference(expected: State, actual: State) -> str | None:
    """Return the name of the first array that both have, with other values."""
    return next(
        (
            name
            for name, array in expected.items()
            if name in actual
            and not np.array_equal(array, actual[name], equal_nan=array.dtype.kind == "f")
        ),
        None,
    )
