"""`run`: custom learners' errors, and edge cases of recording."""

from pathlib import Path

import pytest

import motehelm

SHORT_RUN = {"motes.rounds": 30, "motes.greedy_rounds": 2}
LEARNER_TEMPLATE = (
    "import motehelm\nclass Rule(motehelm.Learner):\n    def act(self, mote):\n        return {}"
)


def run_inline(overrides, scenario="room", **options):
    return motehelm.run(scenario, set=SHORT_RUN | overrides, placement="inline", **options)


class UnicastLearner(motehelm.Learner):
    def act(self, mote):
        return 0

    def talk(self, mote):
        mote.send(0.5, to="400")


def test_learner_may_address_a_mote_outside_the_determinism_check():
    assert (
        run_inline({"motes.count": 400}, "field", learner=UnicastLearner)["network"]["delivered"]
        > 0
    )
    with pytest.raises(motehelm.InputError, match="there is no mote 400"):
        run_inline({"motes.count": 350}, "field", learner=UnicastLearner)


@pytest.mark.parametrize("expression", ["open('absent')", "__import__('sys').exit(0)"])
def test_exit_or_os_error_in_a_learner_is_reported_with_its_traceback(expression):
    Path("rule.py").write_text(LEARNER_TEMPLATE.format(f"0 if mote.round < 20 else {expression}"))
    with pytest.raises(motehelm.ActorError, match=r"rule\.py.*line 4"):
        run_inline({}, learner="rule.py:Rule")


def test_fault_is_counted_when_no_round_is_recorded():
    crash = {"kind": "crash", "name": "end", "motes": [1], "at": 5}
    assert run_inline({"record.every": 100, "faults": [crash]})["faults"]["end"]["fired"] == 1


def test_episodes_truncated_by_the_budget_are_marked():
    budget = {
        "control.budget_walker_steps": 1_000_000,
        "control.eval_episodes": 1,
        "corridor.ms": 0.1,
    }
    result = motehelm.run("corridor-1", set=budget, placement="inline")
    truncated = result.table("episodes").to_pandas().query("cut_short")
    assert len(truncated) > 20
    assert not truncated.success.any()
    assert set(truncated.phase) == {"learning"}
    assert "The budget ran out" in motehelm.report(result.folder).read_text()
