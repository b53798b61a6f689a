"""What a learner knows of its group, and what it receives and returns in a round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from actors.motes.message_codec import Payloads
from actors.motes.radio_limits import RadioLimits
from netmodel.messages import NeighbourGraph, SendOptions, SendResults


class GroupSpec(NamedTuple):
    """What a group of motes knows before the first round."""

    mote_indices: np.ndarray  # int32, ascending: each mote's global index, across all replicas
    mote_ids: np.ndarray  # the ids of all motes of one replica
    rng_keys: np.ndarray  # uint64, the key of each mote's random stream
    neighbours: NeighbourGraph  # link indices start at 0 in each group
    initial_states: np.ndarray  # uint32, the state that each mote senses before round 0
    action_count: int
    frame_energy_j: float  # the energy to send a message of one byte
    byte_energy_j: float  # the energy of each further byte
    max_message_bytes: float = math.inf
    battery_capacity_j: float = math.inf
    initial_battery_j: np.ndarray | None = None  # as `RoundContext.battery_j`; None: no batteries
    radio: RadioLimits = RadioLimits()

    def build_context(self, round_index: int) -> RoundContext:
        """Return the context of a learning round in which every mote is active and fully charged."""
        mote_count, battery_j = len(self.rng_keys), self.initial_battery_j
        if battery_j is None:
            battery_j = np.broadcast_to(math.inf, mote_count)
        is_active, is_discarding = np.ones(mote_count, bool), np.zeros(mote_count, bool)
        return RoundContext(round_index, True, is_active, battery_j, is_discarding)

    def get_mote_id(self, mote_index: int) -> str:
        """Return the id of the mote at `mote_index` in this group."""
        return str(self.mote_ids[self.mote_indices[mote_index] % len(self.mote_ids)])


@dataclass(slots=True)
class RoundContext:
    """The current round. The mote group updates one instance in place."""

    round_index: int
    is_learning: bool  # false in greedy rounds, which have no exploration and no updates
    is_active: np.ndarray  # bool by mote; an inactive mote's actions and messages are ignored
    # By mote: the charge at the start of the round, which is infinite without a battery.
    battery_j: np.ndarray = field(default_factory=lambda: np.empty(0))
    # By mote: whether a fault makes it discard the packets that it should forward.
    is_discarding: np.ndarray = field(default_factory=lambda: np.empty(0, bool))


@dataclass(slots=True)
class Outbox:
    """The messages that a group sends in one exchange."""

    sender_index: np.ndarray  # by message: the sender's index in the group, ascending
    messages: Sequence[Any] | np.ndarray  # an array has one row of numbers for each message
    destination: np.ndarray | None = None  # as in `MessageBatch`; None broadcasts every message
    is_encoded: bool = False  # `messages` holds msgpack bytes
    options: SendOptions | None = None  # each message's power, slot and channel


@dataclass(slots=True)
class DecodedInbox:
    """An `Inbox` with decoded payloads."""

    link_index: np.ndarray  # by delivery
    message_index: np.ndarray  # by delivery: an index into the fields below
    age_rounds: np.ndarray
    messages: Payloads
    rssi_dbm: np.ndarray | None = None  # by delivery, if the learner has `reads_rssi`
    send_results: SendResults | None = None  # by row of the outbox, with `reads_send_results`
