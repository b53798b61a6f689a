"""Hand-written controllers for `station`. They observe what Sarsa does, and learn nothing."""

import motehelm


class QueueRule(motehelm.Method):
    """Guide everyone east while the north exit has the longer queue."""

    min_band = 1

    def get_learning_schedule(self, settings):
        return 0, 1

    def act(self, turn):
        north_band, east_band = turn.behaviour
        is_congested = north_band >= self.min_band and north_band > east_band
        guidance = "east" if is_congested else "off"
        return self.task.actions.index({"guidance": guidance, "meter_stairs": "off"})


class FixedSetting(motehelm.Method):
    """Apply one action throughout."""

    action = 0

    def get_learning_schedule(self, settings):
        return 0, 1

    def act(self, turn):
        return self.action
