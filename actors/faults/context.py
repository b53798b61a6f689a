"""What a `Fault` is given: the context of its active motes, and views of one mote or link."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from actors.motes.message_format import MessageFormat, find_format
from actors.worlds.base import Observations
from motehelm_core.arrays import State
from motehelm_core.rng import derive_keys, sample_uniform
from motehelm_core.serialization import restore_attributes, serialize_attributes
from netmodel.topology.layout import Layout

# The random substreams of a mote in a round. Exchange i has the index `FIRST_EXCHANGE_STREAM` + i.
ACTION_STREAM, READING_STREAM, LINK_STREAM, FIRST_EXCHANGE_STREAM = range(4)


class MoteTraits(NamedTuple):
    """The properties of a scenario's learner and world on which a fault can depend."""

    learner_name: str
    action_count: int
    state_bits: int
    sends_messages: bool
    forwards_packets: bool
    message_formats: tuple[MessageFormat, ...]
    max_message_bytes: float


@dataclass(slots=True)
class Reading:
    """What one mote senses in a round."""

    state: int
    reward: float
    share: float


@dataclass
class FaultyMoteState:
    """The state of one fault on one mote, as an object that `serialize_attributes` accepts."""

    memory: dict[Any, Any] = field(default_factory=dict)


@dataclass
class FaultContext:
    """One fault in one region. The injector updates it in place.

    A global index counts motes across all replicas. A row indexes the region's arrays.
    """

    name: str
    start_round: int  # of its window
    traits: MoteTraits
    layouts: Sequence[Layout]  # by replica
    stream_keys: np.ndarray  # uint64 by replica
    previous_actions: np.ndarray  # by row
    previous_observations: Observations  # by row
    motes: np.ndarray  # the ascending global indices of the region's motes where it is active
    rows: np.ndarray  # of `motes`
    round_index: int = 0
    memories: dict[int, FaultyMoteState] = field(default_factory=dict)  # by global index

    @property
    def motes_per_replica(self) -> int:
        return len(self.layouts[0].ids)

    def derive_round_keys(self, motes: np.ndarray) -> np.ndarray:
        """The key of this round's random samples, for each of the global indices `motes`."""
        replica, mote = np.divmod(motes, self.motes_per_replica)
        return derive_keys(derive_keys(self.stream_keys[replica], mote), self.round_index)

    def build_mote_views(self, motes: np.ndarray, stream_index: int) -> Iterator[FaultyMote]:
        keys = derive_keys(self.derive_round_keys(motes), stream_index).view(np.int64)
        for mote, key in zip(motes.tolist(), keys.tolist(), strict=True):
            yield FaultyMote(self, mote, key, stream_index)

    def get_mote_id(self, mote: int) -> str:
        return str(self.layouts[0].ids[mote % self.motes_per_replica])

    def get_position_m(self, mote: int) -> tuple[float, ...]:
        replica, index = divmod(mote, self.motes_per_replica)
        return tuple(self.layouts[replica].positions_m[index].tolist())


def get_memory_state(contexts: Mapping[int, FaultContext], owned_motes: np.ndarray) -> State:
    """A row for each mote and fault with a memory. `contexts` is keyed by fault index."""
    entries = sorted(
        (mote, fault_index)
        for fault_index, context in contexts.items()
        for mote, holder in context.memories.items()
        if holder.memory
    )
    if not entries:
        return {}
    motes, fault_indices = np.array(entries).T
    return {
        "counts": np.bincount(owned_motes.searchsorted(motes), minlength=len(owned_motes)),
        "fault": fault_indices,
        "json": serialize_attributes(contexts[index].memories[mote] for mote, index in entries),
    }


def set_memory_state(
    contexts: Mapping[int, FaultContext], owned_motes: np.ndarray, state: State
) -> None:
    if state:
        motes, holders = owned_motes.repeat(state["counts"]).tolist(), []
        for mote, fault_index in zip(motes, state["fault"].tolist(), strict=True):
            holders.append(contexts[fault_index].memories.setdefault(mote, FaultyMoteState()))
        restore_attributes(holders, state["json"])


class _FaultTarget:
    __slots__ = ("_context", "_rng_counter", "_rng_key")

    def __init__(self, context: FaultContext, rng_key: int) -> None:
        self._context, self._rng_key, self._rng_counter = context, rng_key, 0

    @property
    def round(self) -> int:
        return self._context.round_index

    @property
    def elapsed_rounds(self) -> int:
        """The rounds since the fault's `at`."""
        return self._context.round_index - self._context.start_round

    def random(self) -> float:
        """Return a seeded sample in [0, 1). All of a fault's randomness must come from it."""
        self._rng_counter += 1
        return sample_uniform(self._rng_key, self._rng_counter)


class FaultyMote(_FaultTarget):
    """A mote on which a fault is active. Its attributes are read-only."""

    __slots__ = ("_index", "_stream_index")

    def __init__(self, context: FaultContext, index: int, rng_key: int, stream_index: int) -> None:
        super().__init__(context, rng_key)
        self._index, self._stream_index = index, stream_index

    @property
    def id(self) -> str:
        return self._context.get_mote_id(self._index)

    @property
    def position_m(self) -> tuple[float, ...]:
        return self._context.get_position_m(self._index)

    @property
    def actions(self) -> int:
        """The number of actions."""
        return self._context.traits.action_count

    @property
    def memory(self) -> dict[Any, Any]:
        """The fault's state on this mote, which is saved in checkpoints."""
        memories = self._context.memories
        if self._index not in memories:
            memories[self._index] = FaultyMoteState()
        return memories[self._index].memory

    def find_format(self, message: Any) -> MessageFormat | None:
        """Return the format that the learner declares for `message`, if any."""
        exchange_index = self._stream_index - FIRST_EXCHANGE_STREAM
        return find_format(self._context.traits.message_formats, message, exchange_index)


class FaultyLink(_FaultTarget):
    """A directed link in one round. A fault assigns to any of the four public slots."""

    __slots__ = ("_receiver", "_sender", "corruption", "delay_rounds", "duplication", "loss")

    def __init__(self, context: FaultContext, sender: int, receiver: int, rng_key: int) -> None:
        super().__init__(context, rng_key)
        self._sender, self._receiver = sender, receiver
        self.loss = self.duplication = self.corruption = 0.0  # probabilities for each delivery
        self.delay_rounds = 0

    @property
    def sender(self) -> str:
        return self._context.get_mote_id(self._sender)

    @property
    def receiver(self) -> str:
        return self._context.get_mote_id(self._receiver)

    @property
    def distance_m(self) -> float:
        return math.dist(*map(self._context.get_position_m, (self._sender, self._receiver)))
