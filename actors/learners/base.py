"""The interface of a learner: one object for many motes, each of which reads only its own rows."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from actors.counters import Counters
from actors.learners.decision import Decision
from actors.learners.exploration import SAMPLES_PER_ROUND, ExplorationPolicy
from actors.learners.round_data import DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.state_arrays import StateArrays
from actors.motes.message_format import MessageFormat, WorldLimits
from actors.motes.radio_controls import RadioControls
from actors.motes.settings import LEARNING_KEYS, MoteSettings
from actors.worlds.base import Observations
from actors.worlds.settings import WorldSettings
from motehelm_core.arrays import Columns, State, select_prefix
from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.mote_state import MoteReader, select_motes
from motehelm_core.rng import sample_uniforms
from netmodel.messages import RadioUsage
from netmodel.settings import NetworkSettings
from netmodel.topology.graph import get_link_receivers

__all__ = ["ArrayLearner", "DecodedInbox", "GroupSpec", "Outbox", "RoundContext"]

_FIRST_FREE_SAMPLE = 2  # of a round; `sample_actions` uses samples 0 and 1


class ArrayLearner(ABC):
    """The learning rule of a group of motes.

    A round calls `select_actions` and `set_observations`, then `build_outbox` and
    `receive_messages` for each exchange, then `update_policy`. Observations and inboxes are valid
    until the round ends. All that lasts longer is declared in `arrays`.
    """

    default_settings: ClassVar[dict[str, Any]] = {}
    exchanges: ClassVar[int] = 1  # in a round, if it overrides `build_outbox`
    needs_everyone: ClassVar[bool] = False  # each mote must receive from all others of its replica
    addresses_messages: ClassVar[bool] = True  # may unicast as well as broadcast
    forwards_packets: ClassVar[bool] = False  # it is a router
    updates_per_round: ClassVar[int] = 1  # table updates, for the CPU's energy
    listens_when_greedy: ClassVar[bool] = False  # action selection depends on messages
    reads_send_results: ClassVar[bool] = False  # its unicasts are acknowledged even without retries
    reads_rssi: ClassVar[bool] = False
    silences_messages: ClassVar[bool] = False  # it applies `motes.silenced` itself

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        self.settings = settings
        self.group_spec = group_spec
        self.mote_count = len(group_spec.rng_keys)
        self.arrays = StateArrays(group_spec)
        self.exploration_policy = ExplorationPolicy(settings, group_spec.rng_keys)
        self.counters = Counters(self.mote_count)  # the mote group checkpoints them
        self.controls = RadioControls(
            self.mote_count, self.get_exchange_count(settings) > 0, group_spec.radio
        )

    @cached_property
    def action_count(self) -> int:
        return self.group_spec.action_count

    @cached_property
    def link_mote(self) -> np.ndarray:
        """By incoming link: the index in this group of the mote that it belongs to."""
        return get_link_receivers(self.group_spec.neighbours)

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        """The scenario keys that it reads. A user's learner can read any in `mote.settings`.

        `send` is excluded, because a user's learner decides for itself when to send.
        """
        sends = Condition(cls.get_exchange_count(settings) > 0, "a learner that sends messages")
        return [
            *declare_keys("motes", ["options", *LEARNING_KEYS, "watch_state"]),
            *declare_keys("motes", ["send_threshold", "reward_per_j", "count_self", "weights"]),
            *declare_keys("motes", ["step_size_down", "reconsider", "iterations"]),
            *declare_keys("motes", ["silenced"], sends),
        ]

    @classmethod
    def check_settings(
        cls, motes: MoteSettings, world: WorldSettings, network: NetworkSettings
    ) -> None:
        """Raise `InputError` if this learner cannot run with these settings."""

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        """The fields of `Observations` on which its behaviour can depend."""
        return {"reward", "share", "state"} if settings.use_state else {"reward", "share"}

    @classmethod
    def get_exchange_count(cls, settings: MoteSettings) -> int:
        """The number of message exchanges in a round. With 0, the radio is off."""
        return 0 if cls.build_outbox is ArrayLearner.build_outbox else cls.exchanges

    @classmethod
    def get_radio_usage(cls, settings: MoteSettings) -> RadioUsage:
        return RadioUsage(cls.get_exchange_count(settings), cls.reads_send_results, cls.reads_rssi)

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        """The fields of its messages, from which faults forge valid ones."""
        return ()

    @abstractmethod
    def select_actions(self, context: RoundContext) -> np.ndarray:
        """Return each mote's action, as uint8."""

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        self.observations = observations

    def build_outbox(self, context: RoundContext, exchange_index: int) -> Outbox:
        raise NotImplementedError(f"{type(self).__name__} has exchanges but no build_outbox method")

    def receive_messages(
        self, context: RoundContext, exchange_index: int, inbox: DecodedInbox
    ) -> None:
        raise NotImplementedError(
            f"{type(self).__name__} has exchanges but no receive_messages method"
        )

    @abstractmethod
    def update_policy(self, context: RoundContext) -> None:
        """End the round. It is called in greedy rounds too, where the tables must not change."""

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        """Clear the learned tables and the received messages of the motes in `mote_mask`."""
        self.arrays.reset_motes(mote_mask)

    def get_state(self) -> State:
        """Return the complete state between rounds, in a form that `select_motes` can split.

        The learned tables have the prefix `table/`, and each mote's row count is `table/counts`.
        """
        return self.arrays.get_state()

    def set_state(self, state: State) -> None:
        self.arrays.set_state(state)

    def sample_actions(self, context: RoundContext, values: np.ndarray) -> np.ndarray:
        """Return a column of `values` for each mote, selected by the scenario's exploration."""
        values = np.asarray(values, float)
        if values.ndim != 2 or len(values) != self.mote_count or not 0 < values.shape[1] <= 256:
            raise ValueError(
                f"sample_actions: values has shape {values.shape}, "
                f"expected ({self.mote_count}, {self.action_count})"
            )
        return self.exploration_policy.select_actions(
            values, context, np.empty(self.mote_count, np.uint8)
        )

    def sample_uniforms(self, round_index: int, sample_index: int = 0) -> np.ndarray:
        """Return a sample in [0, 1) for each mote, which only the seed and the arguments determine."""
        if not 0 <= sample_index < (sample_count := SAMPLES_PER_ROUND - _FIRST_FREE_SAMPLE):
            raise ValueError(f"sample_index is {sample_index}, expected 0 to {sample_count - 1}")
        counter = round_index * SAMPLES_PER_ROUND + _FIRST_FREE_SAMPLE + sample_index
        return sample_uniforms(self.group_spec.rng_keys, counter)

    def increment_counter(self, name: str, amounts: np.ndarray | float = 1) -> None:
        """Add each mote's entry of `amounts` to the summary field `counters.NAME`.

        Greedy rounds are not counted. A built-in learner calls this in every learning round, with
        zeros if need be, so that a sweep knows the name after one round.
        """
        self.counters.add_amounts(name, amounts)

    def build_table_reader(self) -> MoteReader:
        """Return a reader of the arrays under `table/`, which is valid until the next round."""
        return partial(select_motes, select_prefix(self.get_state(), "table"))

    def get_decision(self, context: RoundContext, mote_index: int) -> Decision | None:
        """For `explain`, after `select_actions`: the values from which one mote selected, if any."""
        return None

    def describe_mote(self, mote_index: int) -> dict[str, Any]:
        """For `explain`, after `update_policy`: named parts of one mote's state, as plain values."""
        return {}

    def drain_reports(self) -> np.ndarray:
        """For a world that `scores_reports`: return and clear the round's rows, by global index."""
        raise NotImplementedError(f"{type(self).__name__} has no drain_reports method")

    def drain_logs(self) -> Columns:
        """Return and clear the log: `round`, `mote` (an index in the group), `name` and `value`."""
        return {}
