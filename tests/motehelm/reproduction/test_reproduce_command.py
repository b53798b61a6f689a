"""`reproduce`: the papers' tables and figures."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import motehelm


def test_reproduce_room_is_close_to_the_published_table():
    result = motehelm.reproduce("room", seeds=3, placement="inline")
    costs, _, final_states = (
        {row[0]: row[1:] for row in table["rows"]} for table in result["tables"]
    )
    for name, tolerance in [("cells bright", 0.03), ("reward", 0.1), ("communication (J)", 0.05)]:
        assert costs[name][1::3] == pytest.approx(costs[name][0::3], rel=tolerance)
    assert all(costs[name][7] > costs[name][4] for name in ("communication (J)", "computation (J)"))
    assert 2 * final_states["OptDRL"][3] < final_states["DVF"][3]
    assert len(result["figures"]) == 3
    for figure in result["figures"]:
        red, green, blue = np.moveaxis(imread(figure)[..., :3], -1, 0)
        assert np.any((red != green) | (green != blue)), "axes and labels are grey, data is not"


def test_reproduce_corridor_has_every_row_of_the_published_table(command):
    overrides = ["control.episodes=4", "control.eval_episodes=4", "control.trials_per_action=1"]
    arguments = [argument for setting in overrides for argument in ("--set", setting)]
    stdout, stderr = command(
        "reproduce", "corridor", *arguments, "--placement", "inline", "--out", "out"
    ).communicate()
    assert "problem 2, sarsa, ε = 0.3" in stdout, stderr
    assert "differ from the paper's setup: control.episodes = 4" in stdout
    summary = json.loads(Path("out/summary.json").read_text())
    assert len(summary["tables"][0]["rows"]) == 11
    assert all(Path(figure).exists() for figure in summary["figures"])


def test_reproduce_rejects_an_override_of_a_key_that_defines_a_row():
    with pytest.raises(motehelm.InputError, match="the paper's rows set this"):
        motehelm.reproduce("room", set={"motes.rounds": 50}, placement="inline")
