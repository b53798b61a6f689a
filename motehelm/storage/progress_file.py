"""`progress.json`: how far each stage of a running command is. It exists only while that runs."""

import json
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from motehelm.storage.atomic_files import write_json

PROGRESS_FILE = "progress.json"


class StageProgress(NamedTuple):
    """The field names are stored in the file, and are those of `status --json`."""

    phase: str
    completed: int
    total: int
    rate_per_s: float | None = None  # since the phase, or the command, started
    time_left_s: float | None = None  # of this phase

    def format_text(self) -> str:
        percent = 100 * self.completed // max(1, self.total)
        text = f"{self.phase} {self.completed:,} of {self.total:,} ({percent}%)"
        if self.rate_per_s is None or self.time_left_s is None:
            return text
        rate, unit = self.rate_per_s, "a second"
        for next_unit in ("a minute", "an hour"):
            if rate < 1:
                rate, unit = rate * 60, next_unit
        rate_text = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
        return f"{text}, {rate_text} {unit}, {format_duration(self.time_left_s)} left"


def format_duration(duration_s: float) -> str:
    return str(timedelta(seconds=round(duration_s)))


def write_progress(directory: Path, stages: Mapping[str, StageProgress]) -> None:
    content = {name: progress._asdict() for name, progress in stages.items()}
    write_json(directory / PROGRESS_FILE, content)


def read_progress(directory: Path) -> dict[str, StageProgress]:
    """The progress of each stage that has started. Empty if there is no readable file."""
    try:
        content = json.loads((directory / PROGRESS_FILE).read_bytes())
        return {name: StageProgress(**fields) for name, fields in content.items()}
    except OSError, ValueError, TypeError, AttributeError:
        return {}
