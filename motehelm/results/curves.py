"""Learning curves: a run's tables thinned to bin means, and their mean over a sweep's seeds."""

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from controller.metrics import LEARNING
from controller.records import get_episode_metrics
from controller.settings import ControlSettings
from motehelm.results.intervals import compute_t_radii
from motehelm.scenario.schema import Scenario
from motehelm_core.arrays import Columns, select_rows

MAX_CURVE_POINTS = 100
MAX_LOG_CURVES = 12
_RATE_CURVES = ("episodes.success",)

_KEY_FIELDS = [("curve", pa.string()), ("x_unit", pa.string()), ("x", pa.int64())]
CURVE_SCHEMA = pa.schema(
    [("variant", pa.int64()), ("seed", pa.int64()), *_KEY_FIELDS, ("value", pa.float64())]
)
MEAN_CURVE_SCHEMA = pa.schema(
    [
        *(("variant", pa.int64()), *_KEY_FIELDS, ("runs", pa.int64())),
        *((name, pa.float64()) for name in ("mean", "low", "high")),
    ]
)

type EncodedCurves = dict[str, list[Any]]  # JSON values, by the name of the curve


class Curve(NamedTuple):
    """The means of equal bins of x, which runs from 0 to `length`. An empty bin is NaN."""

    x_unit: str
    length: int
    values: np.ndarray

    @classmethod
    def from_samples(cls, x_unit: str, length: int, x: np.ndarray, values: np.ndarray) -> Curve:
        bin_width = _get_bin_width(length)
        bin_indices, bin_count = np.minimum(x, length - 1) // bin_width, -(-length // bin_width)
        totals = np.bincount(bin_indices, values, bin_count)
        with np.errstate(invalid="ignore"):
            return cls(x_unit, length, totals / np.bincount(bin_indices, minlength=bin_count))

    def build_columns(self, name: str, rows: np.ndarray) -> dict[str, Any]:
        """The columns `curve`, `x_unit` and `x` of the bins at `rows`. `x` is the end of a bin."""
        bin_ends = np.minimum((rows + 1) * _get_bin_width(self.length), self.length)
        names, units = (pa.repeat(text, len(rows)) for text in (name, self.x_unit))
        return {"curve": names, "x_unit": units, "x": bin_ends}


def _get_bin_width(length: int) -> int:
    return -(-length // MAX_CURVE_POINTS)


def compute_curves(scenario: Scenario, read_table: Callable[[str], Columns]) -> dict[str, Curve]:
    """One run's curves, named TABLE.COLUMN. Their bins are the same for every seed."""
    curves: dict[str, Curve] = {}
    if scenario.motes:
        curves |= _compute_mote_curves(scenario.motes.rounds, read_table)
    if scenario.control:
        curves |= _compute_control_curves(scenario.control, read_table)
    return curves


def _compute_mote_curves(
    round_count: int, read_table: Callable[[str], Columns]
) -> Iterator[tuple[str, Curve]]:
    rounds = read_table("rounds")
    for name, values in rounds.items():
        if name != "round":
            yield (
                f"rounds.{name}",
                Curve.from_samples("round", round_count, rounds["round"], values),
            )
    if round_count and (logs := read_table("logs")):
        for name in np.unique(logs["name"])[:MAX_LOG_CURVES]:
            rows = logs["name"] == name
            x, values = logs["round"][rows], logs["value"][rows]
            yield f"logs.{name}", Curve.from_samples("round", round_count, x, values)


def _compute_control_curves(
    settings: ControlSettings, read_table: Callable[[str], Columns]
) -> Iterator[tuple[str, Curve]]:
    """With a budget the number of episodes differs by seed, so x counts walker-steps."""
    episodes, budget_walker_steps = read_table("episodes"), settings.budget_walker_steps
    if not episodes or not (is_learning := episodes["phase"] == LEARNING).any():
        return
    episodes = select_rows(episodes, is_learning)
    x_unit, length, x = "episode", len(episodes["episode"]), episodes["episode"]
    if budget_walker_steps is not None:
        x_unit, length, x = "walker-step", budget_walker_steps, episodes["walker_steps"].cumsum()
    is_complete = ~episodes["cut_short"]
    for name in get_episode_metrics(settings.objective):
        values = episodes[name][is_complete]
        yield f"episodes.{name}", Curve.from_samples(x_unit, length, x[is_complete], values)


def encode_curves(curves: Mapping[str, Curve]) -> EncodedCurves:
    """The values are base64 of little-endian doubles, which is exact and faster than decimals."""
    return {
        name: [x_unit, length, base64.b64encode(values.astype("<f8").tobytes()).decode()]
        for name, (x_unit, length, values) in curves.items()
    }


def decode_curves(encoded_curves: EncodedCurves) -> dict[str, Curve]:
    return {
        name: Curve(x_unit, length, np.frombuffer(base64.b64decode(text), "<f8"))
        for name, (x_unit, length, text) in encoded_curves.items()
    }


def build_curve_rows(variant: int, seed: int, name: str, curve: Curve) -> pa.RecordBatch:
    """The rows of the table `curves` for one curve of one run."""
    rows = np.flatnonzero(np.isfinite(curve.values))
    columns = {
        "variant": np.full(len(rows), variant),
        "seed": np.full(len(rows), seed),
        **curve.build_columns(name, rows),
        "value": curve.values[rows],
    }
    return pa.record_batch(columns, CURVE_SCHEMA)


class MeanCurve:
    """The running mean and variance of each bin over seeds, by Welford's algorithm."""

    def __init__(self, first_curve: Curve) -> None:
        self._axis = first_curve
        self._counts = np.zeros(len(first_curve.values), np.int64)
        self._means, self._squared_deviations = np.zeros((2, len(self._counts)))

    def add_curve(self, curve: Curve) -> None:
        rows = np.flatnonzero(np.isfinite(curve.values))
        values = curve.values[rows]
        deviations = values - self._means[rows]
        self._counts[rows] += 1
        self._means[rows] += deviations / self._counts[rows]
        self._squared_deviations[rows] += deviations * (values - self._means[rows])

    def build_rows(self, variant: int, name: str) -> pa.RecordBatch:
        """The rows of the table `mean_curves`."""
        rows = np.flatnonzero(self._counts)
        counts, means = self._counts[rows], self._means[rows]
        radii = compute_t_radii(means, self._squared_deviations[rows], counts)
        limits = (0, 1) if name in _RATE_CURVES else (-np.inf, np.inf)
        low, high = (
            pa.array(bounds.clip(*limits), from_pandas=True)
            for bounds in (means - radii, means + radii)
        )
        columns = {
            "variant": np.full(len(rows), variant),
            **self._axis.build_columns(name, rows),
            **{"runs": counts, "mean": means, "low": low, "high": high},
        }
        return pa.record_batch(columns, MEAN_CURVE_SCHEMA)
