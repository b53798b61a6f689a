"""A controller: an ε-greedy bandit over the actions, which ignores the behaviour."""

import numpy as np

import motehelm


class Bandit(motehelm.Method):
    curiosity = 0.2  # a setting: control.options.curiosity

    def __init__(self, task):
        super().__init__(task)
        self.tries = np.ones(len(task.actions))
        self.wins = np.ones(len(task.actions))

    def act(self, turn):
        if turn.chance[0] < self.curiosity:
            return turn.pick(len(self.tries))
        return turn.best(self.wins / self.tries)

    def learn(self, transition):
        self.tries[transition.action] += 1
        self.wins[transition.action] += transition.reward
