"""The sensed corridor as a `System`: the controller observes and commands it only through motes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from actors.faults.crowd import apply_crowd_faults
from actors.faults.schedule import select_motes
from actors.faults.settings import CrowdFaultSettings, MoteFaultSettings
from actors.motes.neighbour_table import NEVER, get_oldest_valid_round, should_replace
from actors.rpc.client import RpcClient
from actors.rpc.codec import MessageCodec
from actors.sensed_corridor.estimator import BehaviourEstimator
from actors.sensed_corridor.sink_mote_group import RemoteSinkMoteGroup, SinkMoteGroup
from actors.sensed_corridor.sink_protocol import (
    NO_COMMAND,
    REPORT_HISTORY_LENGTH,
    Commands,
    SinkProtocol,
)
from actors.simulation.mote_job import MoteJob
from actors.worlds.corridor.sensor_encoding import FIELD_COUNT
from actors.worlds.corridor.world import CrowdWorld, RandomControlCrowdWorld, add_sensed_distance
from controller.corridor.dynamics import VisibilityCounts
from controller.corridor.settings import CorridorSettings
from controller.corridor.system import Corridor
from controller.system import UNSETTLED, Batch, Outcome, System, concatenate_outcomes
from motehelm_core.arrays import Columns, select_rows
from motehelm_core.jit import jit
from motehelm_core.key_usage import KeyUse, declare_keys

# NumPy strips trailing zero bytes from a byte string, so each encoded state ends with this one.
_STATE_TERMINATOR = b"\x01"


class _InterleavedCorridor(Corridor):
    """Calls `run_round` before each advance, so that a command applies from the first step."""

    def __init__(self, settings: CorridorSettings, run_round: Callable[[Batch], None]) -> None:
        super().__init__(settings)
        self._run_round = run_round

    def advance_walkers(
        self,
        batch: Batch,
        step_count: int,
        rows: np.ndarray | None = None,
        visibility: VisibilityCounts | None = None,
    ) -> None:
        self._run_round(batch)
        super().advance_walkers(batch, step_count, rows, visibility)


class SensedCorridor:
    """One simulation of `job`, which has the learned tables, runs greedy rounds for every episode.

    Besides the corridor's arrays, a batch has these for each episode:

    - `simulation_state`: the state of its motes, network and faults, as one byte string;
    - `readings` and `is_valid`: the sink's reports, and which are within `motes.memory_rounds`;
    - `energy_j`: the energy used so far;
    - `command_round`: for each walker, the round in which its command was sent.

    If `estimator_table` is None, every observed behaviour is `UNSETTLED`. With a `client`, the
    motes run in its workers.
    """

    def __init__(
        self, job: MoteJob, estimator_table: Columns | None, client: RpcClient | None = None
    ) -> None:
        learner_class, world_class = job.learner_class, job.world_class
        assert issubclass(learner_class, SinkProtocol)
        assert issubclass(world_class, RandomControlCrowdWorld)
        self._constructor_arguments = job, estimator_table
        self._job = replace(job, faults=_shift_faults(job), records_details=False)
        self._world = CrowdWorld(
            job.world, job.sites, job.seeds, world_class.corridor, world_class.sensing
        )
        self._motes = (
            SinkMoteGroup(learner_class, job.motes)
            if client is None
            else RemoteSinkMoteGroup(client)
        )
        self._simulation = self._job.build_simulation(self._motes, self._world)
        self._simulation.exchange_count = learner_class.get_greedy_exchange_count(job.motes)
        self._environment = self._simulation.environment
        self.corridor = _InterleavedCorridor(self._world.corridor, self._run_round)
        self.features, self.actions = self.corridor.features, self.corridor.actions
        self._estimator = None if estimator_table is None else BehaviourEstimator(estimator_table)
        self._light_reward = 0.0  # of the current action
        self._codec = MessageCodec()
        self._initial_state = self._encode_state()

    @staticmethod
    def declare_keys() -> list[KeyUse]:
        """The keys on which the sink's reports and their estimator depend, with any learner."""
        report_keys = declare_keys("motes", ["silenced", "memory_rounds"])
        return report_keys + declare_keys("sensing", ["calibration_actions"])

    def __reduce__(self) -> tuple[type, tuple[MoteJob, Columns | None]]:
        """Unpickling builds a new instance, because the arrays that Ray delivers are read-only."""
        return type(self), self._constructor_arguments

    def reset(self, keys: np.ndarray) -> Batch:
        report_shape = len(keys), self._world.mote_count, REPORT_HISTORY_LENGTH
        return add_sensed_distance(self.corridor.reset(keys)) | {
            "simulation_state": np.array([self._initial_state] * len(keys)),
            "readings": np.zeros((*report_shape, FIELD_COUNT), np.uint8),
            "is_valid": np.zeros(report_shape, bool),
            "energy_j": np.zeros(len(keys)),
            "command_round": np.full((len(keys), self.corridor.settings.walkers), NEVER),
        }

    def step(self, batch: Batch, actions: np.ndarray) -> tuple[Batch, Outcome]:
        batch = {name: values.copy() for name, values in batch.items()}
        next_states, outcomes = [], []
        for row, encoded_state in enumerate(batch.pop("simulation_state").tolist()):
            episode = select_rows(batch, slice(row, row + 1))  # views, which update `batch`
            self._restore_episode(episode, encoded_state)
            outcomes.append(self._run_action(episode, int(actions[row])))
            next_states.append(self._encode_state())
        outcome = concatenate_outcomes(outcomes)
        if self._estimator is None:
            observed = np.full_like(outcome.true, UNSETTLED)
        else:
            observed = self._estimator.estimate_behaviours(batch["readings"], batch["is_valid"])
        return batch | {"simulation_state": np.array(next_states)}, outcome._replace(seen=observed)

    def _encode_state(self) -> bytes:
        return self._codec.encode_message(self._simulation.get_state()) + _STATE_TERMINATOR

    def _restore_episode(self, episode: Batch, encoded_state: bytes) -> None:
        self._environment.set_seeds(episode["key"].tolist())
        state = self._codec.decode_message(encoded_state.removesuffix(_STATE_TERMINATOR))
        self._simulation.set_state(state)
        self._world.crowds = episode

    def _run_action(self, episode: Batch, action: int) -> Outcome:
        """Give `action` to the sink, run until the crowd settles, and update `episode`."""
        start_round, start_energy_j = self._environment.round_index, episode["energy_j"].copy()
        self._light_reward = 0.0
        self._motes.set_sink_command(action)
        outcome = self.corridor.run_until_settled(episode, self._world.sensing.round_steps)
        self._motes.drain_logs()  # discarded, so that they do not accumulate
        self._read_sink(episode)
        energy_j = self._simulation.network.compute_totals()["energy_j"]
        episode["energy_j"][:] = energy_j["radio"] + energy_j["cpu"]
        measures = {
            "energy_j": episode["energy_j"] - start_energy_j,
            "light_reward": np.array([self._light_reward]),
            "walkers_told": (episode["command_round"] >= start_round).mean(axis=1),
        }
        return outcome._replace(measures=outcome.measures | measures | self._drain_fault_counts())

    def _run_round(self, episode: Batch) -> None:
        self._simulation.run_round(is_learning=False)
        self._light_reward += self._environment.measures[0, 0]
        walker_actions = _select_walker_actions(
            self._motes.get_commands(),
            self._world.is_in_range[0],
            len(self.actions),
            episode["command_round"][0],
        )
        self.corridor.apply_actions(episode, walker_actions[None], walker_actions != NO_COMMAND)

    def _read_sink(self, episode: Batch) -> None:
        reports = self._motes.get_reports()
        oldest_valid_round = get_oldest_valid_round(
            self._environment.round_index - 1, self._job.motes.memory_rounds
        )
        episode["readings"][0] = reports.readings
        episode["is_valid"][0] = reports.sent_round >= oldest_valid_round

    def _drain_fault_counts(self) -> Columns:
        """The measures `fault_NAME`: how often each fault started on a mote since the last call."""
        events = self._environment.faults.drain_events()
        started_names = events["fault"][events["on"]].tolist() if events else []
        return {
            f"fault_{fault.name}": np.array([float(started_names.count(fault.name))])
            for fault in self._job.faults
        }


@jit
def _select_walker_actions(
    commands: Commands, is_in_range: np.ndarray, action_count: int, command_round: np.ndarray
) -> np.ndarray:
    """For each walker, the latest command among the motes in range, or `NO_COMMAND`.

    A command counts only if it was sent after the walker's `command_round`, which is updated.
    """
    walker_actions = np.full(len(command_round), NO_COMMAND)
    for mote, action in enumerate(commands.action):
        if 0 <= action < action_count:  # excludes NO_COMMAND and corrupted values
            sent_round = commands.sent_round[mote]
            for walker in range(len(command_round)):
                if is_in_range[mote, walker] and should_replace(
                    sent_round, command_round[walker], False
                ):
                    walker_actions[walker], command_round[walker] = action, sent_round
    return walker_actions


def build_sensed_corridor(
    job: MoteJob,
    estimator_table: Columns | None,
    faults: tuple[CrowdFaultSettings, ...],
    client: RpcClient | None = None,
) -> System:
    system = SensedCorridor(job, estimator_table, client)
    return apply_crowd_faults(system, system.corridor, faults)


def _shift_faults(job: MoteJob) -> tuple[MoteFaultSettings, ...]:
    """The faults that outlast learning, with windows relative to the start of an episode.

    Each lists the motes that it selected during learning, since an episode has its own seed.
    """
    layout, learning_rounds = job.sites[0].layout, job.motes.rounds
    return tuple(
        fault.model_copy(
            update={
                "motes": layout.ids[select_motes(fault, layout, job.seeds[0])].tolist(),
                "area_m": None,
                "share": 0 if fault.share == 0 else None,
                "at": max(0, fault.at - learning_rounds),
                "until": fault.until and fault.until - learning_rounds,
            }
        )
        for fault in job.faults
        if fault.until is None or fault.until > learning_rounds
    )
