"""An assignment that would have no effect is rejected."""

import pytest

import motehelm

CONTROL = {"control.episodes": 2, "control.eval_episodes": 1}


def assert_rejected(pattern, scenario, settings):
    with pytest.raises(motehelm.InputError, match=pattern):
        motehelm.run(scenario, set=settings, placement="inline")


@pytest.mark.parametrize(
    "name",
    ["duty_cycle", "id", "actions", "settings", "state", "previous_state", "action", "reward",
     "share", "round", "heard", "send"],
)  # fmt: skip
def test_mote_attribute_cannot_be_assigned(name):
    class Assigning(motehelm.Learner):
        def act(self, mote):
            setattr(mote, name, 1)
            return 0

    assert_rejected(f"AttributeError.*'{name}'.*line", "room", {"motes.learner": Assigning})


@pytest.mark.parametrize("name", ["range_m", "ids", "positions_m", "round", "random"])
def test_scene_attribute_cannot_be_assigned(name):
    class Assigning(motehelm.World):
        def step(self, scene, actions):
            setattr(scene, name, 1)
            return [0] * 5, [0.0] * 5

    assert_rejected(f"AttributeError.*'{name}'.*line", "room", {"world.kind": Assigning})


@pytest.mark.parametrize("name", ["epsilon", "learning", "behaviour"])
def test_turn_attribute_cannot_be_assigned(name):
    class Assigning(motehelm.Method):
        def act(self, turn):
            setattr(turn, name, 1)
            return 0

    assert_rejected("AttributeError.*line", "corridor-1", CONTROL | {"control.method": Assigning})


def test_class_attribute_cannot_be_overridden_on_an_instance():
    class TwoExchanges(motehelm.Learner):
        def start(self, mote):
            self.exchanges = 2

        def act(self, mote):
            return 0

    class FourActions(motehelm.World):
        def start(self, scene):
            self.actions = 4

        def step(self, scene, actions):
            return [0] * 5, [0.0] * 5

    assert_rejected(r"self\.exchanges = 2, which has no", "room", {"motes.learner": TwoExchanges})
    assert_rejected(r"self\.actions = 4, which has no", "room", {"world.kind": FourActions})
