"""Adapts a user's single-mote `Learner` to the `ArrayLearner` interface."""

from collections.abc import Callable
from functools import wraps
from itertools import compress
from numbers import Integral
from operator import attrgetter
from typing import ClassVar

import numpy as np

from actors.learners.base import ArrayLearner, DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.decision import Decision
from actors.learners.per_mote import GroupState, Learner, Mote
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from motehelm_core.arrays import Columns, State
from motehelm_core.custom_classes import check_class_attributes, find_used_names, format_user_error
from motehelm_core.errors import InputError
from motehelm_core.jit import jit_in_place
from motehelm_core.rng import derive_key
from motehelm_core.serialization import restore_attributes, serialize_attributes

_MOTE_ATTRIBUTES_BY_CHECKPOINT_NAME = {
    "state": "_state",
    "previous_state": "_previous_state",
    "action": "_action",
    "reward": "_reward",
    "share": "_share",
}
_LOG_COLUMNS = ("round", "mote", "name", "value")
_CLASS_FLAGS = ("needs_everyone", "listens_when_greedy", "reads_send_results", "reads_rssi")


def _locate_input_errors[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Add the user's file and line to an InputError that a call on `mote` raises."""

    @wraps(method)
    def call_method(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return method(*arguments, **keywords)
        except InputError as error:
            raise InputError(format_user_error(error)) from None

    return call_method


class PerMoteAdapter(ArrayLearner):
    """Holds an instance of `custom_class` and a `Mote` for each mote of the group."""

    custom_class: ClassVar[type[Learner]]

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self._group = GroupState(settings, group_spec, self.counters, self.controls)
        self._group.reads_send_results = self.reads_send_results
        self._mailbox = self._group.mailbox
        self._pending_resets: list[int] = []
        self._round_keys = np.empty(self.mote_count, np.int64)
        self._motes = [Mote(self._group, index) for index in range(self.mote_count)]
        initial_states = self._convert_states(group_spec.initial_states)
        for mote, state in zip(self._motes, initial_states, strict=True):
            mote._previous_state = mote._state = state
        self._instances = [self._create_instance(mote) for mote in self._motes]

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        return 0 if cls.custom_class.talk is Learner.talk else cls.custom_class.exchanges

    @_locate_input_errors
    def _create_instance(self, mote: Mote) -> Learner:
        instance = self.custom_class()
        mote._rng_key = int(self.group_spec.rng_keys.view(np.int64)[mote._index]) ^ 1
        mote._rng_counter = 0
        instance.start(mote)
        check_class_attributes(instance, ("exchanges", *_CLASS_FLAGS))
        return instance

    def _convert_states(self, states: np.ndarray) -> list[int]:
        return states.tolist() if self.settings.use_state else [0] * self.mote_count

    @_locate_input_errors
    def select_actions(self, context: RoundContext) -> np.ndarray:
        group = self._group
        group.context, group.exchange_index = context, 0
        group.exploration_rate = self.exploration_policy.get_rate(context)
        self._mailbox.begin_round(context.round_index)
        while self._pending_resets:
            index = self._pending_resets.pop()
            self._instances[index] = self._create_instance(self._motes[index])
        _derive_round_keys(self.group_spec.rng_keys, context.round_index, self._round_keys)
        round_keys, is_active = self._round_keys.tolist(), context.is_active.tolist()
        action_count = self.group_spec.action_count
        self._active_instances = list(compress(self._instances, is_active))
        self._active_motes = list(compress(self._motes, is_active))
        for instance, mote in zip(self._active_instances, self._active_motes, strict=True):
            mote._rng_key, mote._rng_counter = round_keys[mote._index], 0
            mote._action_values = None
            action = instance.act(mote)
            if type(action) is not int or not 0 <= action < action_count:
                action = self._validate_action(action)
            mote._action = action
        return np.array([mote._action for mote in self._motes], np.uint8)

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        values = self._motes[mote_index]._action_values
        if values is None or len(values) != self.group_spec.action_count:
            return None
        return Decision(values)

    def _validate_action(self, action: object) -> int:
        action_count = self.group_spec.action_count
        if isinstance(action, Integral | np.bool_) and 0 <= int(action) < action_count:
            return int(action)
        raise ValueError(
            f"{self.custom_class.__name__}.act returned {action!r}, "
            f"but an action is an integer from 0 to {action_count - 1}"
        )

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        states = self._convert_states(observations.state)
        rewards, shares = observations.reward.tolist(), observations.share.tolist()
        for mote, state, reward, share in zip(self._motes, states, rewards, shares, strict=True):
            mote._previous_state, mote._state = mote._state, state
            mote._reward, mote._share = reward, share

    @_locate_input_errors
    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        self._group.exchange_index = exchange_index
        self._mailbox.open_outbox()
        for instance, mote in zip(self._active_instances, self._active_motes, strict=True):
            instance.talk(mote)
        return self._mailbox.close_outbox()

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        self._mailbox.receive_messages(inbox)

    @_locate_input_errors
    def update_policy(self, context: RoundContext) -> None:
        if context.is_learning:
            for instance, mote in zip(self._active_instances, self._active_motes, strict=True):
                instance.learn(mote)

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        """The next `select_actions` replaces the instances, so that `start` sees its round."""
        self._mailbox.neighbour_table.reset_motes(mote_mask)
        self._pending_resets += mote_mask.nonzero()[0].tolist()

    def get_state(self) -> State:
        mote_arrays = {
            name: np.array(list(map(attrgetter(attribute), self._motes)))
            for name, attribute in _MOTE_ATTRIBUTES_BY_CHECKPOINT_NAME.items()
        }
        return {
            **mote_arrays,
            **self._mailbox.neighbour_table.get_state(),
            "table/counts": np.ones(self.mote_count, np.int32),
            "table/memory": serialize_attributes(self._instances, (Mote, MoteSettings)),
        }

    def set_state(self, state: State) -> None:
        for name, attribute in _MOTE_ATTRIBUTES_BY_CHECKPOINT_NAME.items():
            for mote, value in zip(self._motes, state[name].tolist(), strict=True):
                setattr(mote, attribute, value)
        self._mailbox.neighbour_table.set_state(state)
        # Another run's tables may have no row for some of these motes.
        stored_instances = list(compress(self._instances, state["table/counts"]))
        restore_attributes(stored_instances, state["table/memory"])
        self._group.log_rows.clear()  # the rows from `start` were recorded before the checkpoint

    def drain_logs(self) -> Columns:
        rows, self._group.log_rows = self._group.log_rows, []
        return dict(zip(_LOG_COLUMNS, map(np.array, zip(*rows, strict=True)), strict=False))


@jit_in_place
def _derive_round_keys(rng_keys: np.ndarray, round_index: int, round_keys: np.ndarray) -> None:
    for mote in range(len(rng_keys)):
        round_keys[mote] = derive_key(rng_keys[mote], round_index)


def create_adapter_class(custom_class: type[Learner]) -> type[PerMoteAdapter]:
    """A job names its learner by a class, whose attributes it reads before any instance exists."""
    flags = {name: getattr(custom_class, name) for name in _CLASS_FLAGS}
    used_names = find_used_names(custom_class)
    flags["reads_send_results"] |= "send_results" in used_names
    flags["reads_rssi"] |= "rssi_dbm" in used_names
    attributes = {"custom_class": custom_class, **flags}
    return type(f"{custom_class.__name__}Adapter", (PerMoteAdapter,), attributes)
