"""A controlled system: a Mesa opinion model, controlled through its confidence bound.

It needs Mesa: pip install mesa networkx
"""

import mesa
import numpy as np

import motehelm


class Person(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.opinion = self.random.random()

    def step(self):
        """Move towards a random agent's opinion if it is within `openness`, and add noise."""
        difference = self.random.choice(self.model.people).opinion - self.opinion
        shift = difference / 2 if abs(difference) < self.model.openness else 0.0
        self.opinion = min(1.0, max(0.0, self.opinion + shift + self.random.gauss(0, 0.005)))


class Town(mesa.Model):
    def __init__(self, people, seed):
        super().__init__(rng=seed)
        self.openness = 0.0
        self.people = [Person(self) for _ in range(people)]

    def step(self):
        self.agents.shuffle_do("step")


class Opinions(motehelm.System):
    features = ("camps",)
    actions = tuple({"openness": openness} for openness in (0.05, 0.1, 0.2, 0.3, 0.6))
    people = 30  # a setting: control.system_options.people

    def start(self, seed):
        self.town = Town(self.people, seed)

    def step(self, action):
        self.town.openness = action["openness"]
        for _ in range(15):
            self.town.step()
        opinions = sorted(person.opinion for person in self.town.people)
        return [1 + int((np.diff(opinions) > 0.15).sum())]
