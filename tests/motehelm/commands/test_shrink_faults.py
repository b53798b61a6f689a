"""`shrink`: minimisation, random search and the failure condition."""

import pytest

import motehelm
from motehelm.cli import output
from motehelm.results.failure_predicate import FailurePredicate
from motehelm.scenario.loader import parse_value

SHORT_RUN = {"motes.rounds": 120, "motes.greedy_rounds": 4, "network.loss": 0.2}
CRASH_SCENARIO = {
    "base": "room",
    "faults": [{"kind": "crash", "name": "c", "share": 0.4, "at": 60, "until": 70}],
}


@pytest.mark.usefixtures("ray_running")
def test_shrink_writes_a_scenario_with_only_the_required_faults():
    irrelevant_faults = [
        {"kind": "pause", "motes": [mote], "at": 10 * mote, "until": 60} for mote in (1, 2, 3)
    ]
    required_faults = [
        {"kind": "crash", "name": f"end-{mote}", "motes": [mote], "at": 100} for mote in (2, 5)
    ]
    scenario = {
        "base": "room",
        "faults": [
            irrelevant_faults[0],
            required_faults[0],
            *irrelevant_faults[1:],
            required_faults[1],
        ],
    }
    result = motehelm.shrink(
        scenario, set={"motes.rounds": 600}, fails="motes.greedy_reward < 3.5", narrow=0
    )
    assert [fault["name"] for fault in result["faults"]] == ["end-2", "end-5"]
    assert (
        motehelm.run(result["scenario"], placement="inline")["motes"]["greedy_reward"]
        == result["value"]
    )


def test_search_finds_a_failing_schedule():
    result = motehelm.shrink(
        "room",
        set={"motes.rounds": 600},
        fails="motes.greedy_reward<4.5",
        search=20,
        narrow=0,
        placement="inline",
    )
    assert 1 <= len(result["faults"]) <= result["faults_before"]
    assert result["value"] < 4.5


@pytest.mark.parametrize(
    ("fails", "expected_message"),
    [
        ("open('x', 'w') < 1", "expected one comparison"),
        ("motes.greedy_rewrd < 1", "did you mean motes.greedy_reward"),
        ("motes.greedy_reward > motes.optimum_reward", "does not fail"),
    ],
)
def test_shrink_rejects_an_invalid_or_false_condition(fails, expected_message):
    with pytest.raises(motehelm.InputError, match=expected_message):
        motehelm.shrink(CRASH_SCENARIO, set=SHORT_RUN, fails=fails, placement="inline")


def test_comparison_with_a_missing_field_is_not_a_failure():
    predicate = FailurePredicate.from_string("faults.a.fired != faults.b.fired")
    assert predicate.is_failure({"faults": {"a": {"fired": 1}, "b": {"fired": 2}}})
    assert not predicate.is_failure({"faults": {"a": {"fired": 1}}})


def test_shrink_explains_a_null_field_and_accepts_a_null_comparison(capsys):
    options = {"set": SHORT_RUN, "placement": "inline"}
    with pytest.raises(motehelm.InputError, match=r"'network\.lifetime_rounds == null'"):
        motehelm.shrink(CRASH_SCENARIO, fails="network.lifetime_rounds > 5", **options)
    output.print_result(
        motehelm.shrink(CRASH_SCENARIO, fails="network.lifetime_rounds == null", **options)
    )
    assert "the scenario fails without any" in capsys.readouterr().out


def test_shrink_narrows_the_motes_and_the_window():
    scenario = {"base": "room", "faults": [{"kind": "crash", "name": "c", "share": 0.8, "at": 5}]}
    options = {"set": {"motes.rounds": 30, "motes.greedy_rounds": 2}, "placement": "inline"}
    result = motehelm.shrink(scenario, fails="network.dropped.receiver_down >= 12", **options)
    (fault,) = result["faults"]
    assert (len(fault["motes"]), fault["until"] - fault["at"]) == (1, 3)  # 4 senders in a round
    assert result["minimal"]
    assert (
        motehelm.run(result["scenario"], placement="inline")["network"]["dropped"]["receiver_down"]
        == result["value"]
    )
    limited = motehelm.shrink(
        scenario, fails="network.dropped.receiver_down >= 12", narrow=1, **options
    )
    assert not limited["minimal"]
    assert len(limited["faults"][0]["motes"]) == 2


def test_search_without_a_failure_returns_its_trials(capsys):
    result = motehelm.shrink(
        "room", set=SHORT_RUN, fails="motes.greedy_reward > 99", search=3, placement="inline"
    )
    assert (result["found"], result["faults"], result["runs"]) == (False, None, 4)
    trials = result.table("trials").to_pydict()
    assert trials["phase"] == ["initial", "search", "search", "search"]
    overrides = SHORT_RUN | {"faults": parse_value(trials["faults"][2])}
    assert motehelm.run("room", set=overrides, placement="inline").digest == trials["digest"][2]
    output.print_result(result)
    assert "No failure found" in capsys.readouterr().out
