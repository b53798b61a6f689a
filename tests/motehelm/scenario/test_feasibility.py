"""Scenarios that cannot do what they appear to do are rejected before they run."""

from pathlib import Path

import pytest

import motehelm
from motehelm.cli.output import print_result

SPARSE_LATTICE = {
    "motes.layout": "lattice",
    "motes.count": 4,
    "motes.spacing_m": 15,
    "motes.rounds": 5,
}


def run_room(settings):
    return motehelm.run("room", set=settings, placement="inline")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"lines": 10, "blocks": [4, 5]}, "unreachable.* 42 walkers.* corridor.walkers is 40"),
        ({"speed": 0.5}, "names 'speed', but the features are lines, blocks"),
        ({"lines": 1.5}, "lines is a count, so it cannot be 1.5"),
    ],
)
def test_invalid_target_is_rejected(target, message):
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.run("corridor-1", set={"control.target": target}, placement="inline")


def test_target_with_one_reachable_value_is_accepted():
    settings = {
        "control.target": {"lines": [2.0, 50]},
        "control.method": "random",
        "control.eval_episodes": 1,
        "control.max_actions": 1,
    }
    run = motehelm.run("corridor-1", set=settings, placement="inline")
    assert run["control"]["target"] == "lines=2,50"


def test_links_file_without_positions_defines_the_motes():
    Path("links.csv").write_text("sender,receiver,prr\n2,4,0.9\n4,2,0.8\n")
    run = run_room({"network.links": "links.csv", "motes.rounds": 5})
    assert run.table("motes")["mote"].to_pylist() == ["2", "4"]


def test_default_range_that_gives_no_links_is_rejected():
    with pytest.raises(motehelm.InputError, match=r"network\.range_m: .* 8 m .* 15 m apart"):
        run_room(SPARSE_LATTICE)


def test_sweep_rejects_a_variant_whose_default_range_gives_no_links():
    with pytest.raises(motehelm.InputError, match="15 m apart"):
        motehelm.sweep(
            "room",
            set=SPARSE_LATTICE,
            vary={"motes.spacing_m": [4, 15]},
            seeds=1,
            placement="inline",
        )


@pytest.mark.parametrize(
    "settings", [{"network.range_m": 8.0}, {"motes.learner": "independent"}], ids=str
)
def test_network_without_links_runs_if_range_is_set_or_unused(settings):
    assert run_room(SPARSE_LATTICE | settings)["network"]["links"] == 0


def test_links_file_keeps_its_motes_when_the_stored_scenario_runs_again():
    Path("links.csv").write_text("sender,receiver,prr\n2,4,0.9\n4,2,0.8\n")
    run = motehelm.run(
        "room", set={"network.links": "links.csv", "motes.rounds": 5}, placement="inline"
    )
    assert motehelm.run(run.folder / "scenario.toml", placement="inline").digest == run.digest


def test_explicit_room_is_kept_and_its_unlinked_motes_are_named(capsys):
    Path("links.csv").write_text("sender,receiver,prr\n2,4,0.9\n4,2,0.8\n")
    settings = {"network.links": "links.csv", "motes.rounds": 5, "motes.layout": "room"}
    run = motehelm.run("room", set=settings, placement="inline")
    assert (run["motes"]["count"], run["motes"]["optimum_reward"]) == (5, 6.0)
    assert run["unlinked_motes"] == ["1", "3", "5"]
    print_result(run)
    assert "not in network.links: 1, 3, 5" in capsys.readouterr().out
