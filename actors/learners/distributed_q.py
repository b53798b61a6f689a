"""Learners that keep their local state, and share values or rewards (Tham and Renaud, 2-C)."""

import numpy as np

from actors.learners.base import GroupSpec, RoundContext
from actors.learners.q_learning import BroadcastingLearner
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.settings import MoteSettings
from motehelm_core.key_usage import Condition, KeyUse, declare_keys

_QUALITY_STEP_SIZE = 0.05  # of the moving average of a link's delivery ratio


class DistributedValueLearner(BroadcastingLearner):
    """DVF: a mote bootstraps from the mean of its neighbourhood's state values."""

    def __init__(self, settings: MoteSettings, group_spec: GroupSpec) -> None:
        super().__init__(settings, group_spec)
        self._link_quality: np.ndarray | None = None
        if settings.weights == "link-quality":
            self._link_quality = self.arrays.add_link_array("heard/quality", 1.0)

    @classmethod
    def declare_keys(cls, settings: MoteSettings) -> list[KeyUse]:
        discounts = Condition(settings.discount > 0, "motes.discount above 0")
        key_uses = declare_keys("motes", ["count_self", "weights"], discounts)
        return super().declare_keys(settings) + key_uses

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        minimum, maximum = (reward / (1 - settings.discount) for reward in limits.reward_range)
        return (MessageFormat("value", (MessageField("state_value", minimum, maximum),)),)

    def build_payload(self) -> np.ndarray:
        return self.next_values

    def get_bootstrap_values(self, context: RoundContext) -> np.ndarray:
        table, link_quality = self.neighbour_table, self._link_quality
        if link_quality is not None:
            is_delivered = table.sent_round == context.round_index
            is_active = table.get_link_mask(context.is_active)
            link_quality += _QUALITY_STEP_SIZE * is_active * (is_delivered - link_quality)
        return table.compute_means(
            context.round_index, self.next_values, self.settings.count_self, link_quality
        )


class DistributedRewardLearner(BroadcastingLearner):
    """A mote learns from the mean of its reward and its neighbours' rewards."""

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        return (MessageFormat("reward", (MessageField("reward", *limits.reward_range),)),)

    def build_payload(self) -> np.ndarray:
        return self.observations.reward

    def get_rewards(self, context: RoundContext) -> np.ndarray:
        rewards = self.observations.reward
        return self.neighbour_table.compute_means(context.round_index, rewards, count_self=True)


class GlobalRewardLearner(BroadcastingLearner):
    """A mote learns from the team's reward, which it computes as the sum of all motes' shares."""

    needs_everyone = True
    reward_field = "share"

    @classmethod
    def get_message_formats(
        cls, settings: MoteSettings, limits: WorldLimits
    ) -> tuple[MessageFormat, ...]:
        return (MessageFormat("share", (MessageField("share", *limits.reward_range),)),)

    def build_payload(self) -> np.ndarray:
        return self.observations.share

    def get_rewards(self, context: RoundContext) -> np.ndarray:
        return self.observations.share + self.neighbour_table.compute_sums(context.round_index)
