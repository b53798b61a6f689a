"""`compare`: differing settings, pooling, pairing and the choice of baseline."""

import json
import shutil
from pathlib import Path

import pytest

import motehelm
from motehelm.cli.app import app

SHORT_RUN = {"motes.rounds": 40, "motes.greedy_rounds": 2}
METRIC = "network.delivered"
LEARNER_SOURCE = """import motehelm
class Fixed(motehelm.Learner):
    def act(self, mote):
        return {action}
"""


def run_room(out, seed=0, **settings):
    overrides = SHORT_RUN | {key.replace("__", "."): value for key, value in settings.items()}
    return motehelm.run("room", set=overrides, seed=seed, out=out, placement="inline")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    vary, out = {"network.loss": [0, 0.3, 0.6]}, tmp_path_factory.mktemp("sweep")
    return motehelm.sweep(
        "room", set=SHORT_RUN, vary=vary, seeds=3, metrics=METRIC, out=out, placement="inline"
    )


def test_runs_of_equal_settings_are_pooled_and_paired_like_a_sweep(study):
    runs = [
        run_room(f"{loss}-{seed}", seed, network__loss=loss)
        for seed in range(3)
        for loss in (0, 0.3)
    ]
    comparison = motehelm.compare(*runs, "0-0", metrics=METRIC)
    assert [variant["runs"] for variant in comparison["variants"]] == [3, 3]
    assert comparison["comparison"] == [
        {"variant": index} | entry for index, entry in enumerate(study["comparison"][:2])
    ]


@pytest.mark.parametrize("baseline", [2, "2", "network.loss=0.6"])
def test_any_variant_can_be_the_baseline(study, baseline):
    first, _, last = motehelm.compare(study, baseline=baseline).table().to_pylist()
    assert (first["baseline"], last["baseline"], first["metric"]) == (False, True, METRIC)
    assert first["difference"] == -study["comparison"][2]["difference"]
    assert first["difference_low"] == -study["comparison"][2]["difference_interval"][1]


def test_run_is_paired_with_the_same_seed_of_a_sweep(study, capsys):
    run = run_room("one", 1, network__loss=0.3)
    run_room("other", 9, network__loss=0.9)
    app(
        ["compare", str(study.folder), "one", "other", "--baseline", "one", "--json"],
        standalone_mode=False,
    )
    summary = json.loads(capsys.readouterr().out)
    lossless_count = study.table()[METRIC][1].as_py()
    differences = [entry.get("difference") for entry in summary["comparison"]]
    assert differences[:2] == [lossless_count - run["network"]["delivered"], 0]
    assert differences[3:] == [None, None]
    assert "no difference: variant 4" in summary["notes"][0]


def test_edited_code_is_a_differing_setting_and_is_not_pooled(capsys):
    for action in (1, 2):
        Path("fixed.py").write_text(LEARNER_SOURCE.format(action=action))
        run_room(f"v{action}", action, motes__learner="fixed.py:Fixed")
    app(["compare", "v1", "v2"], standalone_mode=False)
    assert "code of motes.learner" in capsys.readouterr().out
    comparison = motehelm.compare(
        "v1", "v2", metrics={"a": lambda run: run["motes"]["greedy_actions"][0]}
    )
    assert [entry["mean"] for entry in comparison["comparison"]] == [1, 2]
    assert list(comparison["variants"][0]["settings"]) == ["code of motes.learner"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"baseline": 3}, "matches no variant"),
        ({"baseline": "motes.rounds=40"}, "matches variants 0, 1, 2"),
        ({"baseline": "network.los=0"}, "did you mean network.loss"),
        ({"metrics": "network.deliverd"}, "did you mean network.delivered"),
        ({"metrics": len}, "keeps no tables of single runs"),
    ],
)
def test_invalid_option_is_rejected(study, options, expected_message):
    with pytest.raises(motehelm.InputError, match=expected_message):
        motehelm.compare(study, **options)


def test_sweep_of_format_1_is_extended_and_compared():
    stored = Path(__file__).parents[2] / "golden" / "stored" / "format-1" / "finished" / "sweep"
    shutil.copytree(stored, "old")
    shutil.copytree(stored, "extended")
    seed_count = motehelm.load("old")["seeds"]
    assert (
        motehelm.resume("extended", seeds=seed_count + 1, placement="inline")["seeds"]
        == seed_count + 1
    )
    assert (
        Path("extended/format-1/summary.json").read_bytes()
        == (stored / "summary.json").read_bytes()
    )
    variants = motehelm.compare("old", "extended")["variants"]
    assert [variant["runs"] for variant in variants] == [seed_count] * 2 + [seed_count + 1] * 2
