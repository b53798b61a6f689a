"""Agents that sense the world's state and select its actions."""

import numpy as np
from numba import uint32, uint64

from actors.agents.base import AgentLearner, ObservationField, Readings
from actors.learners.base import GroupSpec, RoundContext
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from motehelm_core.arrays import State
from motehelm_core.jit import jit_in_place


class WorldAgents(AgentLearner):
    exchanges = 0  # beside that of the agents' messages
    addresses_messages = False

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        if not self.spec.message_size:
            self.observation_dtype = np.int8

    @classmethod
    def get_sensed_fields(cls, settings: MoteSettings) -> set[str]:
        return set(Observations._fields)

    @property
    def action_count(self) -> int:
        return self.group_spec.action_count

    def list_fields(self) -> list[ObservationField]:
        fields = [ObservationField("state", self.spec.state_bits), ObservationField("down")]
        return [*fields, ObservationField("battery")] if self.spec.message_size else fields

    def write_fields(self, rows: np.ndarray, readings: Readings) -> None:
        if (max_state := int(readings.state.max())) >> self.spec.state_bits:
            raise ValueError(
                f"the world returned the state {max_state}, "
                f"but its state_bits is {self.spec.state_bits}"
            )
        _write_bits(rows, readings.state, self.spec.state_bits)

    def select_actions(self, context: RoundContext) -> np.ndarray:
        return self.decisions.action.astype(np.uint8)

    def set_observations(self, context: RoundContext, observations: Observations) -> None:
        """The caller reads them from the simulation."""

    def update_policy(self, context: RoundContext) -> None:
        """The policy is the caller's."""

    def reset_motes(self, mote_mask: np.ndarray) -> None:
        self.reset_inbox(mote_mask)

    def get_state(self) -> State:
        """An episode has no checkpoints. Only the trial of a custom world calls this."""
        return {}

    def set_state(self, state: State) -> None:
        """See `get_state`."""


@jit_in_place
def _write_bits(rows: np.ndarray, states: np.ndarray, bit_count: int) -> None:
    for mote in range(uint64(len(rows))):
        state = uint32(states[mote])
        for bit in range(uint32(bit_count)):
            rows[mote, bit] = (state & uint32(1 << bit)) != 0
