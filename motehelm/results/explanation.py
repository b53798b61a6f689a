"""The result of `explain`, and its text."""

import html
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from motehelm.results.formatting import format_value
from motehelm.results.result_types import Result

type Record = dict[str, Any]

_LABEL_WIDTH = 10


class Explanation(Result):
    """`explanation["rounds"]` has a dictionary for each round, and `str` formats them."""

    @property
    def tables(self) -> list[str]:
        return []

    def __str__(self) -> str:
        title = (
            f"Mote {self['mote']} of {self.folder}, learner {self['learner']}, seed {self['seed']}"
        )
        blocks = (_format_round(record, self["action_labels"]) for record in self["rounds"])
        return "\n\n".join([title, *blocks, *self["notes"]])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def _format_round(record: Record, action_labels: list[str]) -> str:
    heading = f"Round {record['round']}{'' if record['learning'] else ' (greedy)'}"
    lines, previous_label = [heading], ""
    for label, text in _iter_round_lines(record, action_labels):
        lines.append(f"  {'' if label == previous_label else label:{_LABEL_WIDTH}}{text}")
        previous_label = label
    return "\n".join(lines)


def _iter_round_lines(record: Record, action_labels: list[str]) -> Iterator[tuple[str, str]]:
    def format_action(action: int) -> str:
        return f"{action} ({action_labels[action]})" if action_labels else str(action)

    battery_j = record["battery_j"]
    yield "faults", ", ".join(record["faults"]) or "none"
    yield "battery", "unlimited" if battery_j is None else f"{battery_j:.6g} J"
    if not record["active"]:
        yield "action", f"{format_action(record['applied_action'])}, as the mote is not running"
    else:
        if record["action_values"] is not None:
            yield "values", _format_action_values(record["action_values"])
        text = format_action(record["action"]) + _describe_choice(record)
        if record["applied_action"] != record["action"]:
            text += f"; a fault applied {format_action(record['applied_action'])}"
        yield "action", text
        yield "sensed", _format_fields(record["sensed"])
        if record["actual"] != record["sensed"]:
            yield "actual", _format_fields(record["actual"])
    yield from (("sent", _format_sent(message)) for message in record["sent"])
    for message in sorted(record["received"], key=lambda message: message["fate"] != "delivered"):
        yield "received" if message["fate"] == "delivered" else "lost", _format_received(message)
    yield from (
        ("learner", _format_fields({name: value})) for name, value in record["learner"].items()
    )
    yield from (("log", _format_fields({log["name"]: log["value"]})) for log in record["logs"])


def _format_action_values(values: list[float | None]) -> str:
    return ", ".join(
        f"{action}: {'untried' if value is None else format_value(value)}"
        for action, value in enumerate(values)
    )


def _describe_choice(record: Record) -> str:
    if record["explored"] is None:
        return ""
    if not record["reselected"]:
        return ", kept without reconsidering"
    return ", explored" if record["explored"] else ", greedy"


def _format_sent(message: Record) -> str:
    status_counts = Counter(delivery["fate"] for delivery in message["deliveries"])
    outcome = ", ".join(f"{count} {status}" for status, count in sorted(status_counts.items()))
    text = (
        f"exchange {message['exchange']}, to {message['to'] or 'all'}: {_format_content(message)}"
    )
    return f"{text} ({outcome})" if outcome else text


def _format_received(message: Record) -> str:
    notes = [] if message["fate"] == "delivered" else [f"cause: {message['fate']}"]
    if message["age_rounds"]:
        notes.append(f"delayed by {message['age_rounds']} rounds")
    if message["corrupted"]:
        notes.append("corrupted in transit")
    if message["sender_faults"]:
        notes.append(f"sender's faults: {', '.join(message['sender_faults'])}")
    text = f"exchange {message['exchange']}, from {message['sender']}: {_format_content(message)}"
    return f"{text} ({'; '.join(notes)})" if notes else text


def _format_content(message: Record) -> str:
    text = (
        _format_fields(message["fields"]) if message["fields"] else _format_data(message["payload"])
    )
    if message["altered"]:
        text += f", altered from {_format_data(message['original'])}"
    return text


def _format_fields(fields: Record) -> str:
    return ", ".join(f"{name} = {_format_data(value)}" for name, value in fields.items())


def _format_data(value: Any) -> str:
    """Strings are quoted and escaped, because a payload can hold control characters."""
    if isinstance(value, dict):
        items = (f"{_format_data(key)}: {_format_data(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_data, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else json.dumps(value)
