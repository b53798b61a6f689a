"""A world: each mote switches the heater of one office, whose temperature decays."""

import motehelm


class Heating(motehelm.World):
    actions = 2  # off, on
    state_bits = 2  # cold, cool, comfortable, hot
    price = 0.2  # a setting: world.options.price

    def start(self, scene):
        self.warmth = [0.0 for _ in scene.ids]

    def step(self, scene, actions):
        for office, heater in enumerate(actions):
            heat_loss = 0.2 * scene.random()
            self.warmth[office] = max(0.0, 0.8 * self.warmth[office] + 0.9 * heater - heat_loss)
        states = [min(int(warmth), 3) for warmth in self.warmth]
        rewards = [
            (state == 2) - self.price * heater
            for state, heater in zip(states, actions, strict=True)
        ]
        return states, rewards
