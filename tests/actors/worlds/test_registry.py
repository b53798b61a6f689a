"""One class and one registry entry add a world to runs, the terminal and the report."""

from typing import ClassVar

import numpy as np

import motehelm
from actors.worlds import layouts
from actors.worlds.base import ArrayWorld, Observations
from actors.worlds.custom import CustomWorldAdapter
from actors.worlds.floor_plan import FloorPlan
from actors.worlds.registry import WORLDS, get_world_class
from motehelm.cli.output import print_result


class ValveWorld(ArrayWorld):
    action_count, state_bits = 2, 0
    action_colours: ClassVar = {"valve shut": "#000000", "valve open": "#0000ff"}
    reference_labels: ClassVar = {"all_shut_reward": "all shut"}

    @classmethod
    def build_default_site(cls, mote_count, spacing_m, link_ids):
        return layouts.build_lattice(3, 1.0)

    @classmethod
    def build_floor_plan(cls, settings, layout, is_generated):
        positions = layout.positions_m[:, :2]
        return FloorPlan(np.array([2, 2]), positions, np.array([0, 1]), ("--", "<>"), "valves")

    def step(self, round_index, actions):
        reward = actions.astype(float)
        return Observations(self.get_initial_states(), reward, reward), reward.sum()[None, None]

    def get_reference_rewards(self, replica):
        return {"optimum_reward": 3.0, "all_shut_reward": 0.0}


def test_registered_world_supplies_its_layout_labels_and_picture(monkeypatch, capsys):
    monkeypatch.setitem(WORLDS, "valves", ValveWorld)
    settings = {"world.kind": "valves", "motes.learner": "independent", "motes.rounds": 200}
    run = motehelm.run("room", set=settings, placement="inline")
    assert run["motes"]["greedy_actions"] == [1, 1, 1]

    print_result(run)
    output = capsys.readouterr().out
    assert "all shut 0" in output
    assert "<> ·\n<><>\n██ bright   · dark   valves" in output
    assert "valve open" in motehelm.report(run.folder).read_text()


def test_hooks_of_a_custom_world_do_not_need_its_file():
    assert get_world_class("missing.py:World") is CustomWorldAdapter
