"""The round loop: the motes' learners against their environment, in every placement."""

import numpy as np

from actors.learners.base import ArrayLearner
from actors.motes.mote_group import MoteGroup
from actors.simulation.environment import MoteEnvironment
from actors.simulation.remote_mote_group import RemoteMoteGroup
from actors.worlds.base import Observations
from motehelm_core.arrays import State, add_prefixes, select_prefix
from netmodel.network import Network


class MoteSimulation:
    """Runs in the network-model actor; `motes` are in that process or in actors of their own."""

    def __init__(
        self,
        environment: MoteEnvironment,
        network: Network,
        motes: MoteGroup | RemoteMoteGroup,
        learner_class: type[ArrayLearner],
        exchange_count: int,
    ) -> None:
        self.environment, self.network, self.motes = environment, network, motes
        self.exchange_count = exchange_count  # per round that uses the network
        self._learner_class = learner_class
        self._predicted_context: tuple[int, bool, bytes] | None = None

    def run_round(self, is_learning: bool) -> None:
        """Run one round. Unless `is_learning`, the motes act greedily and update no table."""
        self.begin_round(is_learning)
        self.apply_actions()
        self.finish_round()

    def begin_round(self, is_learning: bool) -> np.ndarray:
        """Return a mask of the active motes. Outside agents decide between the three phases."""
        motes, self._is_learning = self.motes, is_learning
        self._uses_network = is_learning or self._learner_class.listens_when_greedy
        is_active, reset_mask, _ = self.environment.begin_round(self._uses_network)
        if reset_mask is not None:
            motes.reset_motes(reset_mask)
        self._update_round_context(is_learning, is_active)
        if (battery_j := self.network.battery_j) is not None:
            motes.set_battery_levels(battery_j)
        if (is_discarding := self.environment.faults.is_discarding) is not None:
            motes.set_discarding_motes(is_discarding)
        return is_active

    def apply_actions(self) -> Observations:
        observations = self.environment.apply_actions(self.motes.select_actions())
        self.motes.set_observations(observations)
        return observations

    def finish_round(self) -> None:
        environment, motes = self.environment, self.motes
        for exchange_index in range(self.exchange_count if self._uses_network else 0):
            messages = motes.collect_messages(exchange_index)
            if exchange_index == 0 and (controls := motes.drain_controls()):
                self.network.set_controls(controls)
            motes.receive_messages(exchange_index, environment.exchange_messages(messages))

        motes.update_policy()
        environment.end_round(self._learner_class.updates_per_round if self._is_learning else 0)
        if environment.world.scores_reports:
            environment.score_reports(motes.drain_reports())

    def _update_round_context(self, is_learning: bool, is_active: np.ndarray) -> None:
        """The motes increment the round index themselves, so send only other changes."""
        round_index, active_bytes = self.environment.round_index, is_active.tobytes()
        if self._predicted_context != (round_index, is_learning, active_bytes):
            self.motes.set_round_context(round_index, is_learning, is_active.copy())
        self._predicted_context = round_index + 1, is_learning, active_bytes

    def get_state(self) -> State:
        return self.environment.get_state() | add_prefixes(motes=self.motes.get_state())

    def set_state(self, state: State) -> None:
        self.motes.set_state(select_prefix(state, "motes"))
        self.environment.set_state(state)
