"""The `[record]` table of a scenario."""

from pydantic import Field

from motehelm_core.key_usage import Condition, KeyUse, declare_keys
from motehelm_core.settings import Settings


class RecordSettings(Settings):
    every: int | None = Field(
        None,
        ge=1,
        description="Rounds between rows of the rounds table; by default at most 100,000 rows.",
    )
    actions_every: int | None = Field(
        None,
        ge=1,
        description="Rounds between snapshots of every mote's action; by default at most"
        " 200 snapshots and 2,000,000 rows.",
    )
    trace: bool = Field(False, description="Record every delivery and its status (`fate`).")
    fault_baseline: bool = Field(
        True,
        description="Also run the seed without faults, to measure their cost and the recovery.",
    )

    @staticmethod
    def declare_keys(sends_messages: bool, has_mote_faults: bool) -> list[KeyUse]:
        has_messages = Condition(sends_messages, "a learner that sends messages")
        has_faults = Condition(has_mote_faults, "a fault of the motes or their links")
        return [
            *declare_keys("record", ["every", "actions_every"]),
            *declare_keys("record", ["trace"], has_messages),
            *declare_keys("record", ["fault_baseline"], has_faults),
        ]

    def resolve_intervals(self, mote_count: int, round_count: int) -> RecordSettings:
        """These settings, with each unset interval chosen to bound the size of its table."""
        snapshot_count, round_count = max(1, min(200, 2_000_000 // mote_count)), max(1, round_count)
        return RecordSettings(
            every=self.every or -(-round_count // 100_000),
            actions_every=self.actions_every or -(-round_count // snapshot_count),
            trace=self.trace,
            fault_baseline=self.fault_baseline,
        )
