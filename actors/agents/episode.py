"""One episode of a mote job, which pauses in each round until the agents have decided."""

from typing import Any

import numpy as np

from actors.agents.base import AgentLearner, Decisions, Readings
from actors.motes.mote_group import MoteGroup
from actors.simulation.mote_job import MoteJob
from actors.simulation.summary import summarise_rounds
from actors.worlds.base import Observations


class _AgentMoteGroup(MoteGroup):
    def get_agents(self) -> AgentLearner:
        """A world may wrap the learner in its own protocol, which holds it as `inner_learner`."""
        agents = getattr(self._learner, "inner_learner", self._learner)
        assert isinstance(agents, AgentLearner)
        return agents


class AgentEpisode:
    """It calls the phases of `MoteSimulation.run_round`. Arrays span the motes of all replicas.

    The next round has always begun, so that the agents know which motes are down in it.
    """

    def __init__(self, job: MoteJob) -> None:
        self.job = job
        motes = _AgentMoteGroup(job.learner_class, job.motes)
        self.simulation = job.build_simulation(motes)
        self.environment, self.agents = self.simulation.environment, motes.get_agents()
        states = self.environment.world.get_initial_states()
        self.observations = Observations(states, np.zeros(len(states)), np.zeros(len(states)))
        self._true_states = states
        self.team_rewards = np.zeros(len(job.seeds))  # of the last round
        self._measure_totals = np.zeros_like(self.environment.measures)
        self._begin_round()

    def _begin_round(self) -> None:
        self.is_active = self.simulation.begin_round(is_learning=True)
        self.environment.faults.drain_events()  # discarded, so that they do not accumulate
        if self.agents.decides_after_sensing:
            self._apply_actions()

    def _apply_actions(self) -> None:
        self.observations = self.simulation.apply_actions()
        self._true_states = self.environment.true_observations.state

    def step(self, decisions: Decisions, is_last: bool) -> None:
        """Complete the round. After the last one, check that everything is conserved."""
        self.agents.decisions = decisions
        if not self.agents.decides_after_sensing:
            self._apply_actions()
        self.simulation.finish_round()
        measures, world = self.environment.measures, self.environment.world
        self.team_rewards = measures[:, 0].astype(float)
        self._measure_totals += measures
        if is_last:
            self.simulation.network.finish_run()
            if world.scores_reports:
                world.check_mote_state(self.simulation.motes.get_state())
        self._begin_round()

    def build_observations(self, has_sensor_faults: bool = True) -> np.ndarray:
        """Return a new array with a row for each mote."""
        states = self.observations.state if has_sensor_faults else self._true_states
        battery_j = self.simulation.network.battery_j
        readings = Readings(self.environment.round_index, states, self.is_active, battery_j)
        return self.agents.build_observations(readings)

    def compute_summary(self, replica: int) -> dict[str, Any]:
        """The sections of a run's summary for the rounds so far, without the learner's fields."""
        totals = self._measure_totals[replica]
        summary = summarise_rounds(self.simulation, replica, totals, self.job.motes, (0, 0), 1.0)
        for name in ("learner", "table_rows", "table_bytes", "mote_rounds_per_s"):
            del summary["motes"][name]
        return summary
