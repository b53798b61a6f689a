"""The summary section `logs`: statistics of each name in the table `logs`."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa


class _LogAccumulator:
    """Sums in row order, so that the result does not depend on how the rows are batched."""

    def __init__(self) -> None:
        self._count, self._total = 0, 0.0
        self._minimum, self._maximum = math.inf, -math.inf
        self._last_round, self._last_values = -1, np.zeros(0)

    def add_rows(self, rounds: np.ndarray, values: np.ndarray) -> None:
        self._count += len(values)
        self._total = np.append(self._total, values).cumsum()[-1]
        self._minimum = values.min(initial=self._minimum)
        self._maximum = values.max(initial=self._maximum)
        if rounds[-1] != self._last_round:
            self._last_round, self._last_values = rounds[-1], np.zeros(0)
        self._last_values = np.append(self._last_values, values[rounds == self._last_round])

    def compute_fields(self) -> dict[str, Any]:
        fields = {
            "mean": self._total / self._count,
            "last": self._last_values.mean(),
            "min": self._minimum,
            "max": self._maximum,
        }
        return {"count": self._count} | {
            name: float(value) if math.isfinite(value) else None for name, value in fields.items()
        }


def summarise_logs(batches: Iterable[pa.RecordBatch]) -> dict[str, dict[str, Any]]:
    """The fields of each logged name. `batches` have the rows in ascending order of `round`."""
    accumulators: dict[str, _LogAccumulator] = defaultdict(_LogAccumulator)
    with np.errstate(invalid="ignore", over="ignore"):
        for batch in batches:
            names = batch["name"].dictionary_encode()
            name_indices = names.indices.to_numpy()
            rounds, values = batch["round"].to_numpy(), batch["value"].to_numpy()
            groups = np.split(
                name_indices.argsort(kind="stable"), np.bincount(name_indices).cumsum()[:-1]
            )
            for name, rows in zip(names.dictionary.to_pylist(), groups, strict=True):
                accumulators[name].add_rows(rounds[rows], values[rows])
        return {name: accumulators[name].compute_fields() for name in sorted(accumulators)}
