"""A user's `ArrayLearner`, which writes no code for checkpoints, resets, replicas or regions."""

from pathlib import Path

import numpy as np
import pytest

import motehelm
from actors.learners.registry import BUILT_IN_LEARNERS, ROUTER_CLASSES
from actors.runtime.job_runner import run_to_completion
from motehelm.learners import Outbox
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.storage.parquet import read_columns

EXAMPLE = f"{Path(__file__).parents[3]}/examples/array_dvf.py:ArrayDvf"
SHORT_RUN = {"motes.rounds": 40, "motes.greedy_rounds": 4}
CRASH = {"kind": "crash", "motes": [2, 3], "at": 10, "until": 20, "keep_tables": False}


class Tally(motehelm.ArrayLearner):
    """Counts its actions, and each neighbour's pairs of a previous and a current action."""

    increment = 1

    def __init__(self, settings, group_spec):
        super().__init__(settings, group_spec)
        arrays, action_count = self.arrays, self.action_count
        self.bias = arrays.add_mote_array("bias", self.sample_uniforms(-1), is_learned=True)
        self.totals = arrays.add_mote_array("totals", 0, action_count, is_learned=True)
        self.pairs = arrays.add_link_array("pairs", 0, action_count, action_count, is_learned=True)
        self.reported = arrays.add_link_array("reported", np.uint8(0))

    def select_actions(self, context):
        samples = self.sample_uniforms(context.round_index) * (1 + self.bias) / 2
        self.actions = (samples * self.action_count).astype(int)
        return self.actions

    def build_outbox(self, context, exchange_index):
        destinations = self.group_spec.neighbours.sender
        return Outbox(self.link_mote, self.actions[self.link_mote], destinations)

    def receive_messages(self, context, exchange_index, inbox):
        links = inbox.link_index
        actions = inbox.messages.to_rows(1)[inbox.message_index, 0].astype(int)
        self.pairs[links, self.reported[links], actions] += 1
        self.reported[links] = actions

    def update_policy(self, context):
        if context.is_learning:
            self.totals[np.arange(self.mote_count), self.actions] += self.increment
            self.bias *= 0.99


def run_learner(learner, settings=None, scenario="room", **options):
    settings = SHORT_RUN | {"motes.learner": learner} | (settings or {})
    return motehelm.run(scenario, set=settings, **{"placement": "inline"} | options)


def read_local_rows(run):
    table = read_columns(run.folder / "q_tables.parquet")
    is_local = table["source"] == table["mote"].astype(int) - 1
    return {name: column[is_local] for name, column in table.items()}


def test_learned_arrays_are_the_columns_of_q_tables_and_options_apply():
    run = run_learner(Tally, {"motes.options.increment": 2})
    table = read_columns(run.folder / "q_tables.parquet")
    assert list(table) == ["mote", "source", "bias", "totals", "pairs"]
    assert read_local_rows(run)["totals"].sum(axis=1).tolist() == [80] * 5
    assert table["pairs"].sum() == run["network"]["delivered"] > 0


@pytest.mark.parametrize("learner", [Tally, EXAMPLE])
def test_warm_start_loads_the_learned_arrays(learner):
    first_run = run_learner(learner)
    second_run = run_learner(learner, {"motes.tables": first_run.folder, "motes.rounds": 0})
    assert second_run.table("q_tables").equals(first_run.table("q_tables"))


@pytest.mark.parametrize(("keep_tables", "update_count"), [(True, 30), (False, 20)])
def test_inactive_mote_keeps_its_rows_and_a_reset_restores_the_initial_values(
    keep_tables, update_count
):
    rows = read_local_rows(run_learner(Tally, {"faults": [CRASH | {"keep_tables": keep_tables}]}))
    update_counts = np.array([40, update_count, update_count, 40, 40])
    assert rows["totals"].sum(axis=1).tolist() == update_counts.tolist()
    initial_bias = read_local_rows(run_learner(Tally, {"motes.rounds": 0}))["bias"]
    assert rows["bias"] == pytest.approx(initial_bias * 0.99**update_counts)


@pytest.mark.parametrize("learner", [Tally, EXAMPLE])
def test_regions_replicas_and_checkpoints_give_one_digest(learner, use_regions):
    settings = SHORT_RUN | {"motes.learner": learner, "motes.count": 30, "faults": [CRASH]}
    with use_regions(3):
        digest = run_learner(learner, settings, "field", seed=1).digest
    assert run_learner(learner, settings, "field", seed=1).digest == digest

    resolved = ResolvedScenario.from_raw(RawScenario.load("field").apply_overrides(settings))
    job = resolved.build_mote_job([1])
    _, replica = run_to_completion(resolved.build_mote_job([0, 1]))
    coordinator = job.build_coordinator(None)
    while not coordinator.is_done:
        coordinator.step()
        state, coordinator = coordinator.get_state(), job.build_coordinator(None)
        coordinator.set_state(state)
    assert coordinator.finalise_results(1.0)[0].digest == replica.digest


@pytest.mark.usefixtures("ray_running")
def test_class_runs_in_ray_actors():
    assert run_learner(EXAMPLE, placement="process").digest == run_learner(EXAMPLE).digest


def test_class_without_arrays_or_messages_runs_with_its_radio_off():
    class AlwaysLow(motehelm.ArrayLearner):
        def select_actions(self, context):
            return [1] * self.mote_count

        def update_policy(self, context):
            pass

    run = run_learner(AlwaysLow)
    assert run["motes"]["greedy_actions"] == [1] * 5
    assert run.table("q_tables").num_rows == run["network"]["delivered"] == 0


def test_example_runs_inside_the_sensed_corridor():
    settings = {"control.episodes": 1, "control.eval_episodes": 1, "control.max_actions": 2}
    assert run_learner(EXAMPLE, settings, "sensed-corridor").table("q_tables").num_rows > 0


@pytest.mark.parametrize("name", BUILT_IN_LEARNERS)
def test_built_in_learner_passes_the_checks_as_a_users_class(name):
    scenario = "slots" if name in ROUTER_CLASSES else "room"
    custom_run = run_learner(type("Copy", (BUILT_IN_LEARNERS[name],), {}), scenario=scenario)
    assert custom_run.digest == run_learner(name, scenario=scenario).digest


class Mistaken(Tally):
    """Tally, with the mistake that its option names."""

    mistake = ""

    def __init__(self, settings, group_spec):
        super().__init__(settings, group_spec)
        self.visits, self.rng = np.zeros(self.mote_count), None
        if self.mistake.startswith("name "):
            self.arrays.add_mote_array(self.mistake[5:], 0.0, is_learned=True)
        elif self.mistake == "initial shape":
            self.arrays.add_link_array("weights", np.zeros(3))
        elif self.mistake == "exchanges":
            self.exchanges = 2

    def select_actions(self, context):
        actions = super().select_actions(context)
        match self.mistake:
            case "action range":
                return actions + 3
            case "action type":
                return actions / 2
            case "action shape":
                return actions[:, None]
            case "values shape":
                return self.sample_actions(context, np.zeros(3))
            case "greedy mean" if not context.is_learning:
                return (self.bias > self.bias.mean()).astype(int)
        return actions

    def build_outbox(self, context, exchange_index):
        outbox = super().build_outbox(context, exchange_index)
        match self.mistake:
            case "sender order":
                outbox.sender_index = outbox.sender_index[::-1]
            case "sender range":
                outbox.sender_index = outbox.sender_index + 1
            case "message count":
                outbox.messages = outbox.messages[1:]
            case "message type":
                outbox.messages = outbox.messages.astype(str)
            case "destination":
                outbox.destination = outbox.destination + 5
            case "no outbox":
                return None
        return outbox

    def update_policy(self, context):
        super().update_policy(context)
        match self.mistake:
            case "mean" if context.is_learning:
                self.bias[:] = (self.bias + self.bias.mean()) / 2
            case "neighbour rows":
                self.reported[:] = self.actions[self.group_spec.neighbours.sender]
            case "group generator" if context.is_learning:
                self.bias[:] = np.random.default_rng(context.round_index).random(self.mote_count)
            case "undeclared":
                self.visits += 1
            case "rebound":
                self.bias = self.bias / 2
            case "greedy update":
                self.totals += 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("mean", "reads another mote's rows: the array .* differs"),
        ("greedy mean", "reads another mote's rows"),
        ("group generator", "reads another mote's rows"),
        ("neighbour rows", r"split into two groups: IndexError.*test_array_learner.py, line"),
        ("undeclared", "another self.visits after a checkpoint"),
        ("rebound", r"assign to it in place: self.bias\[:\] = .*test_array_learner.py, line"),
        ("greedy update", "changes its learned array 'totals' in a greedy round"),
        ("action range", r"Mistaken.select_actions has the value \d, expected 0 to 2"),
        ("action type", "select_actions has dtype float64"),
        ("action shape", r"select_actions has dtype int64 and shape \(5, 1\)"),
        ("values shape", r"values has shape \(3,\), expected \(5, 3\)"),
        ("sender order", "sender_index must be in ascending order"),
        ("sender range", "sender_index has the value 5, expected 0 to 4"),
        ("message count", "sender_index has dtype int32 and shape"),
        ("message type", "messages has dtype <U"),
        ("destination", "destination is 6 for mote 1"),
        ("no outbox", "returned NoneType, expected an Outbox"),
        ("name counts", "'counts' is reserved"),
        ("name sender", "'sender' is reserved"),
        ("name totals", "conflicts with the array 'totals'"),
        ("name pairs", "conflicts with the array 'pairs'"),
        ("name a b", "must consist of letters"),
        ("initial shape", r"'weights' has shape \(3,\)"),
        ("exchanges", "sets self.exchanges = 2, which has no effect"),
    ],
)
def test_mistake_is_rejected_before_the_run(mistake, message):
    with pytest.raises(motehelm.InputError, match=message):
        run_learner(Mistaken, {"motes.options.mistake": mistake})


def test_class_without_a_required_method_is_rejected():
    with pytest.raises(motehelm.InputError, match="ArrayLearner that overrides select_actions"):
        run_learner(type("Empty", (motehelm.ArrayLearner,), {}))
