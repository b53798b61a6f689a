"""A learner: each mote finds the lowest power at which its nearest neighbour acknowledges."""

import motehelm


class TransmitPower(motehelm.Learner):
    powers_dbm = (0.0, -5.0, -10.0, -15.0, -20.0, -25.0)
    cost_per_db = 0.02  # in units of one acknowledgement

    def start(self, mote):
        self.nearest, self.values = None, [1.0] * len(self.powers_dbm)

    def act(self, mote):
        return 0

    def talk(self, mote):
        self.level = mote.choose(self.values) if self.nearest else 0
        mote.send(mote.state, to=self.nearest, power_dbm=self.powers_dbm[self.level])

    def learn(self, mote):
        if self.nearest:
            power_dbm, (result,) = self.powers_dbm[self.level], mote.send_results
            reward = result.acknowledged - self.cost_per_db * (power_dbm - min(self.powers_dbm))
            self.values[self.level] += 0.1 * (reward - self.values[self.level])
            mote.log("power_dbm", power_dbm)
            mote.log("acknowledged", result.acknowledged)
        elif mote.inbox:  # until now it has broadcast at full power
            self.nearest = max(mote.inbox, key=lambda message: message.rssi_dbm).sender
