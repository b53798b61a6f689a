"""Distributed value functions in plain NumPy. A mote's state is its number of bright cells."""

import numpy as np

import motehelm
from motehelm.learners import Outbox


class ArrayDvf(motehelm.ArrayLearner):
    trust = 0.8  # the weight of the neighbours' values in the update's target

    def __init__(self, settings, group_spec):
        super().__init__(settings, group_spec)
        arrays, initial_counts = self.arrays, np.bitwise_count(group_spec.initial_states)
        self.q = arrays.add_mote_array("q", np.float32(0), 32, self.action_count, is_learned=True)
        self.bright_counts = arrays.add_mote_array("bright_count", initial_counts)
        self.neighbour_values = arrays.add_link_array("value", 0.0)
        self.motes = np.arange(self.mote_count)
        self.link_counts = np.bincount(self.link_mote, minlength=self.mote_count).clip(1)

    def get_q_rows(self):
        return self.q.reshape(-1, self.action_count).take(32 * self.motes + self.bright_counts, 0)

    def select_actions(self, context):
        self.actions = self.sample_actions(context, self.get_q_rows())
        self.entries = (32 * self.motes + self.bright_counts) * self.action_count + self.actions
        return self.actions

    def set_observations(self, context, observations):
        self.rewards = observations.reward
        self.bright_counts[:] = np.bitwise_count(observations.state)
        self.values = (
            self.get_q_rows().T.copy().max(axis=0)
        )  # NumPy is slow along a short last axis

    def build_outbox(self, context, exchange_index):
        return Outbox(self.motes, self.values)

    def receive_messages(self, context, exchange_index, inbox):
        values = inbox.messages.to_rows(1).take(inbox.message_index)
        self.neighbour_values.put(inbox.link_index, values)

    def update_policy(self, context):
        if context.is_learning:
            sums = np.bincount(self.link_mote, self.neighbour_values, self.mote_count)
            next_values = (1 - self.trust) * self.values + self.trust * sums / self.link_counts
            targets = self.rewards + self.settings.discount * next_values
            q = self.q.take(self.entries)
            self.q.put(self.entries, q + self.settings.step_size * (targets - q))
