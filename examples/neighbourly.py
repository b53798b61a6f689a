"""A learner: Q-learning on a weighted mean of a mote's state value and its neighbours'."""

from collections import defaultdict

import motehelm


class Neighbourly(motehelm.Learner):
    trust = 0.5  # a setting: motes.options.trust

    def start(self, mote):
        self.q = defaultdict(lambda: [0.0] * mote.actions)

    def act(self, mote):
        return mote.choose(self.q[mote.state])

    def talk(self, mote):
        mote.send(max(self.q[mote.state]))

    def learn(self, mote):
        next_value = max(self.q[mote.state])
        if neighbour_values := list(mote.heard.values()):
            next_value += self.trust * (sum(neighbour_values) / len(neighbour_values) - next_value)
        row = self.q[mote.previous_state]
        error = mote.reward + mote.settings.discount * next_value - row[mote.action]
        row[mote.action] += mote.settings.step_size * error
        if mote.round % 100 == 0:
            mote.log("error", error)
