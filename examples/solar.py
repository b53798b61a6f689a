"""Solar-powered motes choose a duty cycle each hour: by a fixed rule, or by Q-learning."""

import motehelm


class Proportional(motehelm.Learner):
    """The duty cycle equals the battery's share of its capacity."""

    def act(self, mote):
        return 0

    def talk(self, mote):
        charge = min(mote.battery_j / mote.battery_capacity_j, 1)  # infinite on the mains
        duty_cycle = self.choose_duty_cycle(mote, charge)
        mote.set_duty_cycle(duty_cycle)
        mote.send(0)
        mote.increment_counter("utility", duty_cycle**0.5)

    def choose_duty_cycle(self, mote, charge):
        return charge


class Learned(Proportional):
    """Q-learning over eight charge levels and eight duty cycles. An hour without charge earns 0."""

    def start(self, mote):
        self.q, self.last = [[20.0] * 8 for _ in range(8)], None

    def choose_duty_cycle(self, mote, charge):
        level = min(int(8 * charge), 7)
        if self.last:
            last_round, last_level, choice = self.last
            future = 0.95 ** (mote.round - last_round) * max(self.q[level])
            row = self.q[last_level]
            row[choice] += 0.1 * (((choice + 1) / 8) ** 0.5 + future - row[choice])
        self.last = mote.round, level, mote.choose(self.q[level])
        return (self.last[2] + 1) / 8
