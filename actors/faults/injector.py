"""Activates, deactivates and applies the faults of a mote network in each round.

A fault is open only between its `at` and `until`, and holds arrays only for the motes that it
selects. Arrays have a row for each mote that the world's region owns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from actors.faults.context import FaultContext, MoteTraits, get_memory_state, set_memory_state
from actors.faults.fault import Fault
from actors.faults.impact import ActivityChange
from actors.faults.message_counts import MessageCounter
from actors.faults.message_editor import MessageEditor
from actors.faults.schedule import compute_activity, find_motes, select_motes
from actors.faults.settings import MoteFaultSettings
from actors.worlds.base import ArrayWorld, Observations
from motehelm_core.arrays import Columns, State, add_prefixes, concatenate_rows, select_prefix
from motehelm_core.rng import derive_keys, derive_stream_key
from netmodel.link_fault_selection import LinkFault
from netmodel.messages import Inbox, MessageBatch, NeighbourGraph
from netmodel.topology.layout import Layout

# The checkpoint names of the fields of `Observations`.
_OBSERVATION_ARRAY_NAMES = ("readings/state", "readings/reward", "readings/share")


class RoundConditions(NamedTuple):
    is_active: np.ndarray  # the motes that run in this round
    reset_mask: np.ndarray | None  # the motes that lose their tables in this round, if any
    link_faults: list[LinkFault]


class _OpenFault(NamedTuple):
    """A fault whose window has started and not ended."""

    implementation: Fault
    context: FaultContext
    link_faults: list[LinkFault]
    selected_motes: np.ndarray  # ascending rows
    schedule_keys: np.ndarray  # for each selected mote
    is_active: np.ndarray  # for each selected mote


class FaultInjector:
    """Applies the faults to the motes' actions, observations and messages, and to the network."""

    def __init__(
        self,
        faults: Sequence[MoteFaultSettings],
        layouts: Sequence[Layout],
        seeds: list[int],
        world: ArrayWorld,
        traits: MoteTraits,
        learning_round_count: int,
    ) -> None:
        self.seeds = seeds  # read when a fault's window starts, and by `set_state`
        self._faults, self._layouts = faults, layouts
        self._motes_per_replica = len(layouts[0].ids)
        self._traits, self._region = traits, world.region
        self._implementations = [fault.get_implementation() for fault in faults]
        self._observer_indices = {
            index
            for index, implementation in enumerate(self._implementations)
            if implementation.observes_messages(traits)
        }
        self._message_counter = MessageCounter(
            (len(faults), len(seeds)),
            self._region,
            traits.message_formats,
            sum(fault.get_queue_load().delay_rounds for fault in faults),
        )
        self._learning_round_count = learning_round_count  # later messages are not counted
        states = world.get_initial_states()
        self._previous_actions = np.zeros(len(states), np.uint8)
        self._previous_observations = Observations(
            states, np.zeros(len(states)), np.zeros(len(states))
        )
        self._events: list[Columns] = []
        # For each mote, the round in which a fault stopped it permanently, or infinity.
        self.stop_rounds = np.full(len(states), np.inf)
        # Of the current round. Every region lists the same faults, even if none of its motes changed.
        self.activity_changes: list[ActivityChange] = []
        # The motes that discard the packets that they should forward; None if no fault can cause it.
        can_discard = any(fault.discards_packets for fault in self._implementations)
        self.is_discarding = np.zeros(len(states), bool) if can_discard else None
        self._reset_schedule()

    def _reset_schedule(self) -> None:
        indices = range(len(self._faults))
        self._pending_indices = sorted(indices, key=self._get_opening_round, reverse=True)
        self._open_faults: dict[int, _OpenFault] = {}
        self._collect_active_faults()

    def _get_opening_round(self, index: int) -> int:
        return 0 if index in self._observer_indices else self._faults[index].at

    def begin_round(self, round_index: int, has_charge: np.ndarray) -> RoundConditions:
        self._round_index = round_index
        self._reset_mask: np.ndarray | None = None
        self.activity_changes = []
        if self._pending_indices or self._open_faults:
            self._update_activity()
        for fault in self._open_faults.values():
            fault.context.round_index = round_index
            fault.context.previous_actions = self._previous_actions
            fault.context.previous_observations = self._previous_observations
        if not self._active_faults:
            self._is_powered = has_charge
            return RoundConditions(has_charge, None, self._link_faults)
        self._is_powered = has_charge & self._is_lamp_enabled
        return RoundConditions(has_charge & self._is_running, self._reset_mask, self._link_faults)

    def _update_activity(self) -> None:
        """Open the faults whose window starts, switch those that can change, and close the rest."""
        due_indices = {
            index
            for index in self._open_faults
            if self._faults[index].fail_rate is not None
            or self._faults[index].at == self._round_index
            or self._has_ended(index)
        }
        open_count = len(self._open_faults)
        while (
            self._pending_indices
            and self._get_opening_round(self._pending_indices[-1]) <= self._round_index
        ):
            index = self._pending_indices.pop()
            if index not in self._open_faults and not self._has_ended(index):
                self._open_fault(index)
                due_indices.add(index)
        has_changed = False
        for index in sorted(due_indices):
            has_changed |= self._switch_fault(index)
            if self._has_ended(index):
                del self._open_faults[index]
                has_changed = True
        if has_changed or len(self._open_faults) > open_count:
            self._collect_active_faults()

    def _has_ended(self, index: int) -> bool:
        until = self._faults[index].until
        return until is not None and until <= self._round_index

    def _open_fault(self, index: int) -> _OpenFault:
        fault, mote_count = self._faults[index], self._motes_per_replica
        effect_keys, replica_schedule_keys = (
            np.array(
                [derive_stream_key(seed, f"fault/{fault.name}/{purpose}") for seed in self.seeds]
            )
            for purpose in ("effect", "clock")
        )
        implementation, no_motes = self._implementations[index], np.zeros(0, np.int64)
        context = FaultContext(
            str(fault.name),
            fault.at,
            self._traits,
            self._layouts,
            effect_keys,
            self._previous_actions,
            self._previous_observations,
            motes=no_motes,
            rows=no_motes,
        )
        link_faults = [
            fault.restrict_link_fault(link_fault, find_motes(fault.exclude, self._layouts[0]))
            for link_fault in implementation.build_link_faults(context)
        ]
        replicas = zip(self._layouts, self.seeds, strict=True)
        is_selected = np.concatenate([select_motes(fault, *replica) for replica in replicas])
        selected_motes = np.flatnonzero(self._region.select_values(is_selected))
        replica, mote = np.divmod(self._region.motes[selected_motes].astype(np.int64), mote_count)
        schedule_keys = derive_keys(
            replica_schedule_keys[replica], mote * fault.fails_independently
        )
        is_active = np.zeros(len(selected_motes), bool)
        self._open_faults[index] = _OpenFault(
            implementation, context, link_faults, selected_motes, schedule_keys, is_active
        )
        return self._open_faults[index]

    def _switch_fault(self, index: int) -> bool:
        """Update the motes on which one fault is active, and return whether any changed."""
        fault = self._faults[index]
        implementation, context, _, selected_motes, schedule_keys, was_active = self._open_faults[
            index
        ]
        is_active = compute_activity(fault, schedule_keys, self._round_index, was_active)
        (changed_rows,) = (is_active != was_active).nonzero()
        changed_motes = selected_motes[changed_rows]
        started_motes = changed_motes[is_active[changed_rows]]
        if len(changed_rows):
            was_active[:] = is_active
            self._set_active_rows(context, selected_motes[is_active])
        counts = map(self._count_by_replica, (changed_motes, started_motes, context.rows))
        self.activity_changes.append(ActivityChange(index, *counts))
        if not len(changed_rows):
            return False
        self._events.append(
            {
                "round": np.full(len(changed_rows), self._round_index),
                "mote": self._region.motes[changed_motes].astype(np.int64),
                "fault": np.full(len(changed_rows), fault.name),
                "kind": np.full(len(changed_rows), fault.kind),
                "on": is_active[changed_rows],
            }
        )
        if implementation.stops_mote and fault.is_permanent:
            self.stop_rounds[started_motes] = np.minimum(
                self.stop_rounds[started_motes], self._round_index
            )
        if implementation.resets_tables():
            if self._reset_mask is None:
                self._reset_mask = np.zeros(len(self._previous_actions), bool)
            self._reset_mask[started_motes] = True
        return True

    def _set_active_rows(self, context: FaultContext, rows: np.ndarray) -> None:
        context.rows, context.motes = rows, self._region.motes[rows].astype(np.int64)

    def _count_by_replica(self, motes: np.ndarray) -> np.ndarray:
        return np.bincount(motes // self._motes_per_replica, minlength=len(self.seeds))

    def _collect_active_faults(self) -> None:
        """Overlapping faults apply in the scenario's order."""
        faults = dict(sorted(self._open_faults.items()))
        self._active_faults = [fault for fault in faults.values() if len(fault.context.rows)]
        # These include the inactive faults, which may be active in another region.
        self._link_faults = [
            link_fault._replace(motes=fault.context.rows)
            for fault in faults.values()
            for link_fault in fault.link_faults
        ]
        self._message_faults = {
            index: fault
            for index, fault in faults.items()
            if fault.implementation.has_method("alter_message")
        }
        self._is_running, self._is_lamp_enabled = np.ones((2, len(self._previous_actions)), bool)
        if self.is_discarding is not None:
            self.is_discarding = np.zeros_like(self.is_discarding)
        for implementation, context, *_ in self._active_faults:
            if implementation.discards_packets and self.is_discarding is not None:
                self.is_discarding[context.rows] = True
            if implementation.stops_mote:
                self._is_running[context.rows] = False
            if implementation.stops_lamp:
                self._is_lamp_enabled[context.rows] = False

    def list_active_names(self, mote: int) -> list[str]:
        """The names of the faults that are active on the mote with the global index `mote`."""
        return [fault.context.name for fault in self._active_faults if mote in fault.context.motes]

    def apply_action_faults(self, actions: np.ndarray) -> np.ndarray:
        if self._active_faults:
            actions = actions.copy()
            for fault in self._active_faults:
                fault.implementation.apply_to_actions(fault.context, actions)
        self._previous_actions = actions * self._is_powered.view(np.uint8)
        return self._previous_actions

    def apply_sensor_faults(self, observations: Observations) -> Observations:
        if self._active_faults:
            observations = Observations(*(column.copy() for column in observations))
            for fault in self._active_faults:
                fault.implementation.apply_to_readings(fault.context, observations)
        self._previous_observations = observations
        return observations

    def apply_payload_faults(self, messages: MessageBatch, exchange_index: int) -> MessageBatch:
        if not self._message_faults:
            return messages
        editor, indices_by_fault = MessageEditor(messages, exchange_index), {}
        for index, fault in self._message_faults.items():
            if index in self._observer_indices:
                honest_motes = self._region.motes[fault.selected_motes[~fault.is_active]]
                editor.observe_messages(fault.implementation, fault.context, honest_motes)
            indices_by_fault[index] = editor.alter_messages(fault.implementation, fault.context)
        if self._round_index < self._learning_round_count:
            self._message_counter.add_alterations(editor, indices_by_fault, self._round_index)
        return editor.build_batch()

    def count_messages(self, inbox: Inbox, neighbours: NeighbourGraph, exchange_index: int) -> None:
        """Count the altered messages of the exchange that delivered `inbox`. This is collective."""
        counter, round_index = self._message_counter, self._round_index
        if (
            self._message_faults or counter.has_pending
        ) and round_index < self._learning_round_count:
            counter.count_exchange(inbox, neighbours, round_index, exchange_index)

    def summarise_messages(self, index: int, replica: int) -> dict[str, Any]:
        """The summary fields of a fault that can alter messages, and none for any other."""
        if not self._implementations[index].has_method("alter_message"):
            return {}
        return {
            "messages_altered": int(self._message_counter.altered_counts[index, replica]),
            "messages_accepted": int(self._message_counter.accepted_counts[index, replica]),
        }

    def drain_events(self) -> Columns:
        events, self._events = self._events, []
        return concatenate_rows(events)

    def _get_contexts(self) -> dict[int, FaultContext]:
        return {index: fault.context for index, fault in self._open_faults.items()}

    def get_state(self) -> State:
        if not self._faults:
            return {}
        active_motes = [fault.context.rows for fault in self._open_faults.values()]
        motes = np.concatenate([np.zeros(0, np.int64), *active_motes])
        open_indices = np.array(list(self._open_faults), np.int32)
        fault_indices = open_indices.repeat(list(map(len, active_motes)))
        return {
            **add_prefixes(memory=get_memory_state(self._get_contexts(), self._region.motes)),
            **add_prefixes(shared=add_prefixes(messages=self._message_counter.get_state())),
            "shared/open": open_indices,
            "active/counts": np.bincount(motes, minlength=len(self.stop_rounds)),
            "active/fault": fault_indices[motes.argsort(stable=True)],
            "actions": self._previous_actions,
            "stop_rounds": self.stop_rounds.copy(),
            **dict(zip(_OBSERVATION_ARRAY_NAMES, self._previous_observations, strict=True)),
        }

    def set_state(self, state: State) -> None:
        if not self._faults:
            return
        self._reset_schedule()
        motes = np.arange(len(self.stop_rounds)).repeat(state["active/counts"])
        for index in state["shared/open"].tolist():
            fault = self._open_fault(index)
            self._set_active_rows(fault.context, motes[state["active/fault"] == index])
            fault.is_active[fault.selected_motes.searchsorted(fault.context.rows)] = True
        set_memory_state(self._get_contexts(), self._region.motes, select_prefix(state, "memory"))
        self._message_counter.set_state(select_prefix(state, "shared/messages"))
        self._collect_active_faults()
        self._previous_actions = state["actions"].copy()
        self.stop_rounds = state["stop_rounds"].copy()
        self._previous_observations = Observations(
            *(state[name].copy() for name in _OBSERVATION_ARRAY_NAMES)
        )
