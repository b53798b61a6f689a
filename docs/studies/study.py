"""What the studies share: cached sweeps, and Markdown tables."""

import argparse
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import motehelm

Settings = dict[str, Any]
Estimates = dict[str, dict[str, Any]]  # each metric's row of a sweep's comparison

IMAGES = Path(__file__).parents[1] / "images"


class Study:
    """Sweeps that `--out` already holds are read, not run again."""

    def __init__(self, name: str, metrics: Sequence[str], *, on_intel_lab: bool = False) -> None:
        parser = argparse.ArgumentParser(description=f"Rerun the study of {name}.")
        if on_intel_lab:
            parser.add_argument("positions", type=Path, help="the Intel lab's mote_locs.txt")
        parser.add_argument("--placement", default="auto", choices=["auto", "inline"])
        parser.add_argument("--out", type=Path, default=Path("runs", name))
        self._options, self._metrics = parser.parse_args(), metrics

    @property
    def intel_lab_settings(self) -> Settings:
        return {"motes.positions": str(self._options.positions.absolute())}

    def load_or_run_sweep(self, scenario: str, settings: Settings, seeds: int) -> motehelm.Study:
        name = hashlib.sha256(repr((scenario, sorted(settings.items()), seeds)).encode())
        output_directory, placement = (
            self._options.out / name.hexdigest()[:12],
            self._options.placement,
        )
        if output_directory.exists():
            sweep = motehelm.load(output_directory)
            if not sweep.is_finished:
                code = [value for value in settings.values() if ".py:" in str(value)]
                sweep = motehelm.resume(output_directory, placement=placement, code=code)
        else:
            options = {"metrics": self._metrics, "out": output_directory, "placement": placement}
            sweep = motehelm.sweep(scenario, seeds=seeds, set=settings, **options)
        if sweep["failed"]:
            raise SystemExit(f"{output_directory}: {sweep['failed'][0]['error']}")
        return sweep

    def run_sweep(self, scenario: str, settings: Settings, seeds: int) -> Estimates:
        """The metrics that every seed has."""
        comparison = self.load_or_run_sweep(scenario, settings, seeds).statistics["comparison"]
        return {row["metric"]: row for row in comparison if row["runs"] == seeds}


def get_bounds(estimate: dict[str, Any]) -> list[float]:
    """The interval to plot: the mean alone, if every seed gave the same value."""
    return estimate["interval"] or [estimate["mean"]] * 2


def format_percent(estimate: dict[str, Any]) -> str:
    if estimate["interval"] is None:
        return f"{100 * estimate['mean']:.1f} (every seed)"
    low, high = estimate["interval"]
    return f"{100 * estimate['mean']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)
