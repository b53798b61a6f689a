"""A user's learner that addresses its messages, so that retries apply."""

import motehelm


class AddressingLearner(motehelm.Learner):
    def act(self, mote):
        return len(mote.heard) % mote.actions

    def talk(self, mote):
        mote.send({"rewards": [mote.reward] * 12}, to=str(int(mote.id) % 5 + 1))
