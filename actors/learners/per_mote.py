"""The public interface of a user's learner, which is written for a single mote."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from actors.counters import Counters
from actors.learners.base import GroupSpec
from actors.learners.exploration import sample_action
from actors.motes.mailbox import (
    Mailbox,
    MeasuredMessage,
    Message,
    SendResult,
    create_undeclared_error,
)
from actors.motes.radio_controls import RadioControls
from actors.motes.settings import MoteSettings
from motehelm_core.rng import sample_uniform

# A stored learner can hold the named tuples in the scope of this module.
__all__ = ["GroupState", "Learner", "MeasuredMessage", "Message", "Mote", "SendResult"]


class GroupState:
    """The state that the `Mote` objects of one group share. Their adapter updates it."""

    def __init__(
        self, settings: MoteSettings, spec: GroupSpec, counters: Counters, controls: RadioControls
    ) -> None:
        self.settings, self.spec, self.counters = settings, spec, counters
        self.controls = controls
        self.mailbox = Mailbox(settings, spec)
        self.context = spec.build_context(0)
        self.exchange_index = 0
        self.reads_send_results = False
        self.is_boltzmann = settings.exploration == "boltzmann"
        self.exploration_rate = 0.0
        self.log_rows: list[tuple[int, int, str, float]] = []  # round, mote, name and value


class Mote:
    """One mote's observations and operations. Assigning to an attribute raises AttributeError."""

    __slots__ = (
        "_action", "_action_values", "_group", "_id", "_index", "_previous_state", "_reward", "_rng_counter",
        "_rng_key", "_share", "_state",
    )  # fmt: skip

    def __init__(self, group: GroupState, index: int) -> None:
        self._group, self._index = group, index
        self._rng_key = self._rng_counter = 0
        self._id = group.spec.get_mote_id(index)
        self._state = self._previous_state = self._action = 0
        self._reward = self._share = 0.0
        self._action_values: np.ndarray | None = None  # the last argument of `choose` in this round

    @property
    def id(self) -> str:
        return self._id

    @property
    def actions(self) -> int:
        """The number of actions."""
        return self._group.spec.action_count

    @property
    def settings(self) -> MoteSettings:
        return self._group.settings

    @property
    def state(self) -> int:
        """The current sensed state."""
        return self._state

    @property
    def previous_state(self) -> int:
        """The state sensed before the last action."""
        return self._previous_state

    @property
    def action(self) -> int:
        """The last action."""
        return self._action

    @property
    def reward(self) -> float:
        """The reward for the last action."""
        return self._reward

    @property
    def share(self) -> float:
        """This mote's part of the team's reward."""
        return self._share

    @property
    def round(self) -> int:
        return self._group.context.round_index

    @property
    def learning(self) -> bool:
        """False in the greedy rounds that score the result."""
        return self._group.context.is_learning

    @property
    def exchange(self) -> int:
        """The index of the exchange, within this round, that `talk` is called for."""
        return self._group.exchange_index

    @property
    def inbox(self) -> list[Message]:
        """The messages received in this round."""
        index, inbox = self._index, []
        for offsets, messages in self._group.mailbox.get_deliveries():
            inbox += messages[offsets[index] : offsets[index + 1]]
        return inbox

    @property
    def heard(self) -> dict[str, Any]:
        """Each neighbour's last message by its id, if it was sent within `memory_rounds`."""
        offsets, pairs = self._group.mailbox.get_latest_messages()
        return dict(pairs[offsets[self._index] : offsets[self._index + 1]])

    @property
    def neighbours(self) -> tuple[str, ...]:
        """The ids of the motes from which it has ever received a message."""
        return self._group.mailbox.list_neighbours(self._index)

    @property
    def battery_j(self) -> float:
        """The charge at the start of the round; infinite for a mote that has no battery."""
        return self._group.context.battery_j.item(self._index)

    @property
    def battery_capacity_j(self) -> float:
        """`network.battery_j`, or infinity if it is unset."""
        return self._group.spec.battery_capacity_j

    def set_duty_cycle(self, fraction: float) -> None:
        """Listen for `fraction` of the wake window, until the next call.

        After the first `talk` of a round, it takes effect in the next round.
        """
        self._group.controls.set_duty_cycle(fraction, self._index)

    @property
    def slot_count(self) -> int:
        """`network.slots`, or 0 unless access is slotted."""
        return self._group.spec.radio.slot_count

    @property
    def channel_count(self) -> int:
        """`network.channels`."""
        return self._group.spec.radio.channel_count

    @property
    def power_range_dbm(self) -> tuple[float, float] | None:
        """The lowest and highest `power_dbm` of `send`; None if the links have no powers."""
        radio = self._group.spec.radio
        if radio.max_power_dbm is None:
            return None
        return radio.min_power_dbm, radio.max_power_dbm.item(self._index)

    def set_listen_slots(self, slots: Iterable[int], channel: int | Sequence[int] = 0) -> None:
        """Listen only in `slots`, on one `channel` or on one for each slot, until the next call.

        After the first `talk` of a round, it takes effect in the next round.
        """
        self._group.controls.set_listen_slots(slots, channel, self._index)

    def send(
        self,
        message: Any,
        to: str | None = None,
        *,
        power_dbm: float | None = None,
        slot: int | None = None,
        channel: int | None = None,
    ) -> None:
        """In `talk`: broadcast any value that msgpack can encode, or unicast it to mote `to`.

        The defaults are the power `network.tx_power_dbm`, a random slot and channel 0.
        """
        mailbox = self._group.mailbox
        mailbox.send_message(self._index, message, to)
        if power_dbm is not None or slot is not None or channel is not None:
            mailbox.set_options(self._index, power_dbm, slot, channel)

    @property
    def send_results(self) -> list[SendResult]:
        """The result of each `send` in the completed exchanges of this round, in order."""
        if not self._group.reads_send_results:
            raise create_undeclared_error("mote.send_results", "reads_send_results")
        return self._group.mailbox.get_send_results(self._index)

    def random(self) -> float:
        """Return a seeded sample in [0, 1). All of a learner's randomness must come from it."""
        self._rng_counter += 1
        return sample_uniform(self._rng_key, self._rng_counter)

    def choose(self, values: Sequence[float]) -> int:
        """Return an index into `values` by the scenario's exploration; in greedy rounds, the best."""
        group = self._group
        self._rng_counter += 2
        self._action_values = array = np.array(values, float)
        if array.ndim != 1 or not len(array):
            raise ValueError("mote.choose takes one number for each action")
        return sample_action(
            array, self._rng_key, self._rng_counter - 1, group.is_boltzmann, group.exploration_rate
        )

    def increment_counter(self, name: str, amount: float = 1) -> None:
        """Add `amount` to the summary field `counters.NAME`, unless this is a greedy round."""
        if self.learning:
            self._group.counters.add_amount(name, self._index, amount)

    def log(self, name: str, value: float) -> None:
        """Add a row to the run's `logs` table, unless this is a greedy round."""
        if self.learning:
            self._group.log_rows.append((self.round, self._index, str(name), float(value)))


class Learner:
    """The base class of a user's learner. Each mote has an instance, whose attributes are its state.

    Class attributes that are numbers or strings are its settings.
    """

    exchanges: int = 1  # calls of `talk` in a round
    needs_everyone: bool = False  # reject a network in which some mote cannot receive from another
    listens_when_greedy: bool = False  # `act` depends on messages, so call `talk` in greedy rounds
    # Needed only if `send_results` or `rssi_dbm` is read in code that the class does not refer to.
    reads_send_results: bool = False
    reads_rssi: bool = False

    def start(self, mote: Mote) -> None:
        """Initialise the instance. A mote that loses its tables gets a new instance."""

    def act(self, mote: Mote) -> int:
        """Return the action for `mote.state`."""
        raise NotImplementedError

    def talk(self, mote: Mote) -> None:
        """Call `mote.send`, after sensing. Defining this method turns the radio on."""

    def learn(self, mote: Mote) -> None:
        """Update the instance, at the end of a round of learning."""
