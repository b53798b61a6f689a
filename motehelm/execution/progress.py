"""Report progress: as bars on a terminal, as plain lines without one, and in a file for `status`."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rich import progress as rich_progress
from rich.console import Console

from actors.job import Progress
from motehelm.storage.progress_file import (
    PROGRESS_FILE,
    StageProgress,
    format_duration,
    write_progress,
)

FILE_INTERVAL_S = 1.0
LINE_INTERVAL_S = 30.0


class RateEstimator:
    """The mean rate of one stage between the first and the latest report of its current phase."""

    def __init__(self) -> None:
        self._first_report: tuple[Progress, float] | None = None
        self._latest_report: tuple[Progress, float, float | None] | None = None

    def add_report(self, progress: Progress, time_s: float) -> None:
        if self._first_report is None or self._first_report[0].phase != progress.phase:
            self._first_report = progress, time_s
        first, start_s = self._first_report
        count = progress.completed_count - first.completed_count
        rate = count / (time_s - start_s) if count > 0 and time_s > start_s else None
        self._latest_report = progress, time_s, rate

    def estimate_progress(self, time_s: float) -> StageProgress | None:
        """None before the first report. The time left counts down between reports."""
        if self._latest_report is None:
            return None
        (phase, completed, total, _), report_time_s, rate = self._latest_report
        if rate is None or completed >= total:
            return StageProgress(phase, completed, total)
        time_left_s = max(0.0, (total - completed) / rate - (time_s - report_time_s))
        return StageProgress(phase, completed, total, rate, time_left_s)


class ProgressDisplay:
    """If `is_enabled`, it writes to standard error. With a `directory`, it writes progress.json."""

    def __init__(self, is_enabled: bool, directory: Path | None = None) -> None:
        console = Console(stderr=True)
        can_redraw = console.is_interactive or console.is_jupyter
        self._bars = rich_progress.Progress(
            rich_progress.TextColumn("{task.description}", markup=False),
            rich_progress.BarColumn(),
            rich_progress.MofNCompleteColumn(),
            rich_progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not (is_enabled and can_redraw),
        )
        self._prints_lines, self._directory = is_enabled and not can_redraw, directory
        self._estimators: dict[str, RateEstimator] = {}
        self._stop_event = threading.Event()
        # A thread, because one batch of a sweep can run for hours without a report.
        self._thread = threading.Thread(target=self._publish_periodically, daemon=True)

    def __enter__(self) -> ProgressDisplay:
        self._remove_file()  # left by a command that was killed
        if not self._bars.disable:
            self._bars.start()
        self._thread.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._stop_event.set()
        if not self._bars.disable:
            self._bars.stop()
        self._thread.join()
        self._remove_file()

    def add_bar(self, name: str) -> Callable[[Progress], None]:
        """Add a stage labelled `name`, and return the function that updates it."""
        task_id = self._bars.add_task(f"{name}: starting", total=None)
        estimator = self._estimators[name] = RateEstimator()

        def update_bar(progress: Progress) -> None:
            estimator.add_report(progress, time.monotonic())
            phase = "finishing" if progress.is_finished else progress.phase
            self._bars.update(
                task_id,
                description=f"{name}: {phase}",
                completed=progress.completed_count,
                total=progress.total_count,
            )

        return update_bar

    def _publish_periodically(self) -> None:
        start_s = line_time_s = time.monotonic()
        while not self._stop_event.wait(FILE_INTERVAL_S):
            time_s = time.monotonic()
            stages = {
                name: progress
                for name, estimator in list(self._estimators.items())
                if (progress := estimator.estimate_progress(time_s))
            }
            if self._directory is not None:
                with contextlib.suppress(OSError):  # the next checkpoint reports a full disk
                    write_progress(self._directory, stages)
            if self._prints_lines and time_s - line_time_s >= LINE_INTERVAL_S:
                line_time_s = time_s
                text = "; ".join(f"{name}: {stage.format_text()}" for name, stage in stages.items())
                with contextlib.suppress(OSError):  # a closed pipe must not stop the file
                    sys.stderr.write(
                        f"[{format_duration(time_s - start_s)}] {text or 'starting'}\n"
                    )
                    sys.stderr.flush()

    def _remove_file(self) -> None:
        if self._directory is not None:
            (self._directory / PROGRESS_FILE).unlink(missing_ok=True)
