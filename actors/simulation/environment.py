"""A world, a network and the faults, stepped one phase at a time by the caller."""

import numpy as np

from actors.faults.injector import FaultInjector, RoundConditions
from actors.worlds.base import ArrayWorld, Observations
from motehelm_core.arrays import State, add_prefixes, select_prefix
from motehelm_core.digest import update_history_hashes
from netmodel.messages import Inbox, MessageBatch
from netmodel.network import Network


class MoteEnvironment:
    """Everything in a round except the motes' decisions.

    A round is `begin_round`, `apply_actions`, any number of calls to `exchange_messages`, and
    `end_round`. Arrays have one entry per mote of the world's region, across all replicas.
    If `network` is None, there are no messages and no batteries.
    """

    true_observations: Observations  # of the latest `apply_actions`, before any sensor fault
    transmitted_messages: MessageBatch  # of the latest exchange, after any fault has altered them

    def __init__(self, world: ArrayWorld, network: Network | None, faults: FaultInjector) -> None:
        self.world, self.faults = world, faults
        self.round_index = 0
        total_mote_count = len(world.region.motes)
        self.history_hashes = np.zeros(total_mote_count, np.uint64)
        # The results of the latest `apply_actions`.
        self.applied_actions = np.zeros(total_mote_count, np.uint8)
        self.measures = np.zeros((world.replica_count, len(world.measure_names)))  # of the region
        self._network = network
        self._round_network: Network | None = None  # None in a round that skips the network
        self._is_active = self._all_motes = np.ones(total_mote_count, bool)

    def begin_round(self, uses_network: bool = True) -> RoundConditions:
        """Switch the faults. Unless `uses_network`, the round has no exchange and uses no energy."""
        has_charge = self._all_motes if self._network is None else self._network.has_charge
        conditions = self.faults.begin_round(self.round_index, has_charge)
        self._is_active, self._exchange_index = conditions.is_active, 0
        self._round_network = network = self._network if uses_network else None
        if network is not None:
            network.begin_round(self.round_index, conditions.is_active, conditions.link_faults)
        return conditions

    def apply_actions(self, actions: np.ndarray) -> Observations:
        """Step the world and return the motes' observations, applying the faults to both."""
        self.applied_actions = self.faults.apply_action_faults(actions)
        observations, self.measures = self.world.step(self.round_index, self.applied_actions)
        update_history_hashes(self.history_hashes, self.applied_actions, observations.state)
        self.true_observations = observations
        return self.faults.apply_sensor_faults(observations)

    def exchange_messages(self, messages: MessageBatch) -> Inbox:
        """Transmit `messages`, and return the deliveries that arrive in this exchange."""
        if self._round_network is None:
            raise RuntimeError(f"round {self.round_index} does not use the network")
        self.transmitted_messages = self.faults.apply_payload_faults(messages, self._exchange_index)
        inbox = self._round_network.exchange_messages(self.transmitted_messages)
        self.faults.count_messages(inbox, self._round_network.neighbours, self._exchange_index)
        self._exchange_index += 1
        return inbox

    def end_round(self, update_count: int = 0) -> None:
        """Charge the round's energy, including `update_count` table updates per active mote."""
        if self._round_network is not None:
            self._round_network.end_round(self._is_active.view(np.uint8) * update_count)
        self.round_index += 1

    def score_reports(self, reports: np.ndarray) -> None:
        """After `end_round`, if the world `scores_reports`: set the round's `measures`."""
        self.measures = self.world.score_reports(self.round_index - 1, reports)

    def set_seeds(self, seeds: list[int]) -> None:
        """Reseed the network and the faults, but not the world. Call `set_state` next."""
        self.faults.seeds = seeds
        if self._network is not None:
            self._network.set_seeds(seeds)

    def get_state(self) -> State:
        """The checkpoint arrays. Call it between rounds."""
        return add_prefixes(
            clock={"shared/round": np.array([self.round_index]), "history": self.history_hashes},
            world=self.world.get_state(),
            network={} if self._network is None else self._network.get_state(),
            faults=self.faults.get_state(),
        )

    def set_state(self, state: State) -> None:
        self.round_index = int(state["clock/shared/round"][0])
        self.history_hashes[:] = state["clock/history"]
        self.world.set_state(select_prefix(state, "world"))
        if self._network is not None:
            self._network.set_state(select_prefix(state, "network"))
        self.faults.set_state(select_prefix(state, "faults"))
