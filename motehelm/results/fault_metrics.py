"""The tables of a summary's `faults`, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from motehelm.results.formatting import format_value

type FaultSummaries = dict[str, dict[str, Any]]

_MOTE_COLUMNS = {
    "fired while learning": "fired",
    "reward during": "reward_during",
    "baseline during": "baseline_during",
    "reward lost": "reward_lost",
}
_CROWD_COLUMNS = {
    "fired": "fired",
    "affected episodes": "affected_episodes",
    "recovered episodes": "recovered_episodes",
    "mean actions to recover": "actions_to_recover",
}


class FaultTable(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[Any]]


def build_fault_tables(summary: dict[str, Any]) -> Iterator[FaultTable]:
    """Yield the tables of mote faults, altered messages and crowd faults that have rows."""
    faults: FaultSummaries = summary.get("faults", {})
    crowd_faults = {name: fault for name, fault in faults.items() if "actions_to_recover" in fault}
    if mote_faults := {name: fault for name, fault in faults.items() if name not in crowd_faults}:
        yield FaultTable(
            "Mote faults",
            _describe_loss(mote_faults, summary["motes"].get("reward_lost")),
            ["fault", *_MOTE_COLUMNS, "recovered in"],
            [
                [name, *map(fault.get, _MOTE_COLUMNS.values()), _format_recovery(fault)]
                for name, fault in mote_faults.items()
            ],
        )
    if message_faults := {
        name: fault for name, fault in faults.items() if "messages_altered" in fault
    }:
        yield FaultTable(
            "Altered messages",
            _describe_acceptance(message_faults),
            ["fault", "altered", "accepted"],
            [
                [name, fault["messages_altered"], fault["messages_accepted"]]
                for name, fault in message_faults.items()
            ],
        )
    if crowd_faults:
        yield FaultTable(
            "Crowd faults",
            "These have no baseline. To measure a fault's cost, compare with a run without it.",
            ["fault", *_CROWD_COLUMNS],
            [
                [name, *map(fault.get, _CROWD_COLUMNS.values())]
                for name, fault in crowd_faults.items()
            ],
        )


def _describe_loss(faults: FaultSummaries, total_loss: float | None) -> str:
    if total_loss is None:
        return "This run has no baseline (record.fault_baseline), so no cost was measured."
    caption = (
        "The baseline is the same seed without faults. "
        "Rewards during a fault are means per round; reward lost is a total."
    )
    if sum(fault["fired"] > 0 for fault in faults.values()) > 1:
        caption += (
            f" Together the faults lost {format_value(total_loss)}. Each round's loss is split equally"
            " among the faults that were active last, so a row is not that fault's cost alone."
        )
    return caption


def _describe_acceptance(faults: FaultSummaries) -> str:
    caption = "An accepted message passed the receivers' range checks, and reached at least one."
    if any(
        fault["messages_altered"] and not fault["messages_accepted"] for fault in faults.values()
    ):
        caption += " A fault with none accepted only silenced its motes, so it did not test lying."
    return caption


def _format_recovery(fault: dict[str, Any]) -> str | None:
    if fault.get("recovered") is None:
        return None
    return (
        f"{format_value(fault['rounds_to_recover'])} rounds"
        if fault["recovered"]
        else "not observed"
    )
