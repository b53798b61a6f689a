"""Runs a mote job in this process, and records one mote's rounds."""

import math
from dataclasses import replace

import numpy as np

from actors.explanation.message_log import MessageLog, Record, convert_to_json
from actors.learners.decision import Decision
from actors.motes.mote_group import MoteGroup
from actors.simulation.mote_job import MoteJob
from actors.worlds.base import Observations
from netmodel.delay_queue import MessageDeliveries
from netmodel.deliveries import LogicalTime
from netmodel.messages import MessageBatch


class _ObservedGroup(MoteGroup):
    """Keeps what one mote selects and senses, and the whole group's latest messages."""

    def __init__(self, job: MoteJob, mote: int) -> None:
        super().__init__(job.learner_class, job.motes)
        self.is_recording = False
        self.record: Record = {}
        self._mote = mote

    def select_actions(self) -> np.ndarray:
        actions, context, mote = super().select_actions(), self._context, self._mote
        if self.is_recording:
            is_active, battery_j = bool(context.is_active[mote]), float(context.battery_j[mote])
            action = int(actions[mote]) if is_active else None
            decision = self._learner.get_decision(context, mote) if is_active else None
            self.record = {
                "active": is_active,
                "battery_j": battery_j if math.isfinite(battery_j) else None,
                "action": action,
                **_describe_decision(decision, int(actions[mote])),
            }
        return actions

    def set_observations(self, observations: Observations) -> None:
        if self.is_recording:
            is_active = self.record["active"]
            self.record["sensed"] = _get_reading(observations, self._mote) if is_active else None
        super().set_observations(observations)

    def collect_messages(self, exchange_index: int) -> MessageBatch:
        self.messages = super().collect_messages(exchange_index)
        return self.messages

    def describe_mote(self) -> Record:
        return convert_to_json(self._learner.describe_mote(self._mote))


class MoteObserver:
    """`records` has each round from `first_round` that has been run. `job` has one replica."""

    def __init__(self, job: MoteJob, mote: int, first_round: int) -> None:
        self.records: list[Record] = []
        self._job, self._mote, self._first_round = job, mote, first_round
        self._motes = _ObservedGroup(job, mote)
        self._simulation = replace(job, records_details=False).build_simulation(self._motes)
        self._environment = environment = self._simulation.environment
        offsets, senders = self._simulation.network.neighbours
        self._log = MessageLog(
            mote,
            senders[offsets[mote] : offsets[mote + 1]],
            job.sites[0].layout.ids,
            job.traits.message_formats,
            environment.faults.list_active_names,
        )
        self._max_delay_rounds = sum(fault.get_queue_load().delay_rounds for fault in job.faults)

    def run_round(self) -> float:
        """Run the next learning or greedy round, and return the team's reward."""
        simulation, environment, motes = self._simulation, self._environment, self._motes
        round_index, network = environment.round_index, simulation.network
        if round_index == self._job.motes.rounds:
            network.delivery_observer = None
            network.finish_run()
            network.freeze_batteries()
        if round_index >= self._first_round - self._max_delay_rounds:
            network.delivery_observer = self._add_deliveries
        motes.is_recording = round_index >= self._first_round
        simulation.run_round(is_learning := round_index < self._job.motes.rounds)
        logs = motes.drain_logs()
        environment.faults.drain_events()  # discarded, so that they do not accumulate
        if motes.is_recording:
            rows = np.flatnonzero(logs["mote"] == self._mote).tolist() if logs else []
            self.records.append(
                {
                    "round": round_index,
                    "learning": is_learning,
                    "faults": environment.faults.list_active_names(self._mote),
                    **motes.record,
                    "applied_action": int(environment.applied_actions[self._mote]),
                    "actual": _get_reading(environment.true_observations, self._mote),
                    "sent": self._log.sent[round_index],
                    "received": self._log.received[round_index],
                    "learner": motes.describe_mote(),
                    "logs": [
                        convert_to_json({"name": logs["name"][row], "value": logs["value"][row]})
                        for row in rows
                    ],
                }
            )
        return float(environment.world.reduce_measures(environment.measures[None])[0, 0, 0])

    def _add_deliveries(self, batch: MessageDeliveries, time: LogicalTime) -> None:
        self._log.add_exchange(time, self._motes.messages, self._environment.transmitted_messages)
        self._log.add_deliveries(batch, time)


def _get_reading(observations: Observations, mote: int) -> Record:
    state, reward, share = (column[mote] for column in observations)
    return convert_to_json({"state": state, "reward": reward, "share": share})


def _describe_decision(decision: Decision | None, action: int) -> Record:
    if decision is None:
        return {"action_values": None, "reselected": None, "explored": None}
    values = [None if math.isnan(value) else value for value in decision.values.tolist()]
    return {
        "action_values": convert_to_json(values),
        "reselected": bool(decision.is_reselected),
        "explored": decision.is_exploratory(action),
    }
