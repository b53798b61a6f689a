"""A key that nothing reads is rejected, unless a variant reads it or the user did not set it."""

import shutil
import tomllib
from pathlib import Path

import pytest

import motehelm

STORED_DIRECTORY = Path(__file__).parents[2] / "golden" / "stored" / "format-1"
SHORT = {"motes.rounds": 20, "motes.greedy_rounds": 2}
INDEPENDENT = {"motes.learner": "independent"}


class SettingsLearner(motehelm.Learner):
    offset = 0

    def act(self, mote):
        return (mote.settings.iterations + self.offset) % mote.actions


def run_short(scenario, settings=None):
    return motehelm.run(scenario, set=SHORT | (settings or {}), placement="inline")


def sweep_short(vary, settings):
    return motehelm.sweep("room", seeds=1, vary=vary, set=SHORT | settings, placement="inline")


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("room", {"corridor.walkers": 40}, r"has no \[control\]: corridor.walkers is set"),
        ("demo", {"motes": None, "world.gain": 0.3}, r"has no \[motes\]: world.gain is set"),
        (
            "room",
            {"motes.reconsider": 0.2},
            'reconsider .* needs motes.learner = "coverage" or "robust-coverage"$',
        ),
        ("room", {"motes.reward_per_j": 5}, 'reward_per_j .* needs motes.send = "gain"$'),
        ("room", {"world.penalty": -1}, 'penalty .* needs world.kind = "penalty"$'),
        ("room", {"sensing.sink": 2}, 'sink .* needs world.kind = "corridor"$'),
        ("room", {"motes.options.x": 1}, "options .* needs a custom class"),
        ("room", {"network.retries": 1, "network.hops": 2}, "addresses .* and network.hops = 1"),
        ("room", {"network.burst_leave": 0.5}, "needs network.burst_enter above 0"),
        ("room", {"network.channel": 11}, "needs a k7 trace"),
        ("room", INDEPENDENT | {"record.trace": True}, "needs a learner that sends"),
        ("room", {"motes.iterations": 3, "motes.spacing_m": 2}, "iterations has .*; motes.spacing"),
        ("building", {"motes.watch_state": 0}, 'needs motes.learner = "independent" or'),
        ("room", {"motes.learner": SettingsLearner, "motes.send": "gain"}, "motes.send has no"),
        ("room", {"motes.learner": SettingsLearner, "motes.silenced": True}, "that sends"),
        ("room", {"faults": [{"kind": "crash", "keep_tables": False}]}, "needs a crash that ends"),
        (
            "room",
            {"faults": [{"kind": "noisy-sensor", "probability": 0, "reward_sigma": 0}]},
            "reward_sigma has no effect",
        ),
        ("corridor-1", {"control.trials_per_action": 2}, 'needs control.method = "static"$'),
        ("corridor-1", {"control.temperature": 1}, 'needs control.policy = "boltzmann"$'),
        ({"base": "room", "format": 1, "motes": {"reconsider": 0.2}}, {}, "reconsider has no"),
        ({"base": "room", "optional_keys": "motes"}, {}, "must be a list of dotted keys"),
    ],
)
def test_error_names_the_key_and_its_requirement(scenario, settings, message):
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.run(scenario, set=settings, placement="inline")
    assert not Path("runs").exists()


def test_default_values_are_accepted():
    defaults = {"motes.reconsider": 0.4, "motes.send_threshold": 0.002, "world.penalty": -100}
    settings = {"motes.learner": "max-plus"}
    assert run_short("room", settings | defaults).digest == run_short("room", settings).digest


def test_custom_learner_can_read_another_learners_key():
    run = run_short("room", {"motes.learner": SettingsLearner, "motes.iterations": 4})
    assert run["motes"]["greedy_actions"] == [1] * 5


def test_corridor_keys_apply_to_motes_without_control():
    settings = {"control": None, "corridor.width_m": 2.5}
    run = run_short("sensed-corridor", settings)
    assert (run["motes"]["count"], "control" in run) == (7, False)
    assert run_short(run.folder / "scenario.toml").digest == run.digest


def test_sweep_accepts_a_key_that_any_variant_reads():
    settings = {"motes.reconsider": 0.9}
    study = sweep_short({"motes.learner": ["dvf", "coverage"]}, settings)
    digests = study.table("runs")["digest"].to_pylist()
    assert [run_short(study.folder / f"variant-{i}.toml").digest for i in (0, 1)] == digests
    with pytest.raises(motehelm.InputError, match="reconsider has no effect"):
        sweep_short({"motes.learner": ["dvf", "optdrl"]}, settings)


def test_sweep_variant_ignores_the_keys_of_another_link_model():
    study = sweep_short({"network.model": ["shadowing", "disc"]}, {"network.tx_success": 0.5})
    expected = run_short("room", {"network.model": "shadowing"})
    assert study.table("runs")["digest"][0].as_py() == expected.digest


@pytest.mark.parametrize("is_printed", [False, True])
def test_built_in_scenario_runs_with_a_learner_that_ignores_its_keys(is_printed):
    Path("printed.toml").write_text(motehelm.scenarios("field"))
    run = run_short("printed.toml" if is_printed else "field", INDEPENDENT | {"motes.count": 4})
    assert run["network"]["frames_sent"] == 0


def test_written_scenario_runs_with_another_learner_but_new_values_are_checked():
    settings = {"motes.learner": SettingsLearner, "motes.options.offset": 1, "motes.iterations": 4}
    path = run_short("room", settings).folder / "scenario.toml"
    assert run_short(path, INDEPENDENT).digest == run_short("room", INDEPENDENT).digest
    with pytest.raises(motehelm.InputError, match="iterations has no effect"):
        run_short(path, INDEPENDENT | {"motes.iterations": 5})
    path.write_text(path.read_text().replace("reconsider = 0.4", "reconsider = 0.5"))
    with pytest.raises(motehelm.InputError, match="reconsider has no effect"):
        run_short(path, INDEPENDENT)


def test_format_1_scenario_with_unread_keys_runs():
    directory = shutil.copytree(
        STORED_DIRECTORY / "interrupted" / "learner-dvf-options", Path("old")
    )
    path = directory / "scenario.toml"
    assert tomllib.loads(path.read_text())["network"]["loss"] > 0
    assert run_short(path, INDEPENDENT)["network"]["frames_sent"] == 0
    expected = run_short(path).digest
    path.write_text(path.read_text().replace("reconsider = 0.4", "reconsider = 0.5"))
    assert run_short(path).digest == expected
