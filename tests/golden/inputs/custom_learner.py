"""A user's learner that keeps memory, reads its inbox and logs a value."""

import motehelm


class InboxLearner(motehelm.Learner):
    neighbour_weight = 0.25

    def start(self, mote):
        self.values = {}
        self.message_count = 0

    def act(self, mote):
        return mote.choose(self.values.setdefault(mote.state, [0.0] * mote.actions))

    def talk(self, mote):
        mote.send((mote.action, mote.reward))

    def learn(self, mote):
        self.message_count += len(mote.inbox)
        neighbour_reward = sum(reward for _, reward in mote.heard.values())
        target = mote.reward + self.neighbour_weight * neighbour_reward
        row = self.values[mote.previous_state]
        row[mote.action] += 0.1 * (target - row[mote.action])
        if mote.round % 20 == 0:
            mote.log("message_count", self.message_count)
