"""Estimates the numbers of lines and blocks from the reports at the sink."""

import numpy as np

from actors.sensed_corridor.forest import Forest, fit_forest, predict_labels
from actors.worlds.corridor.sensor_encoding import MAX_SPEED_LEVEL
from controller.corridor.system import Corridor
from controller.system import UNSETTLED
from motehelm_core.arrays import Columns

_JAMMED_SPEED_LEVEL, _FREE_SPEED_LEVEL = 4, 12
_NODE_COLUMNS = ("clue", "threshold", "low", "label")  # the stored names of `Forest`'s fields


def extract_features(readings: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """One row of features per episode, invariant to the order of the motes.

    `readings` has shape (episodes, motes, history, 4), and `is_valid` masks its first three axes.
    """
    valid_readings = readings.astype(np.int32) * is_valid[..., None]
    counts, speeds = valid_readings[..., :2], valid_readings[..., 2:]  # last axis: direction
    flow, delay = counts * speeds, counts * (MAX_SPEED_LEVEL - speeds)
    jammed_counts = counts * (speeds <= _JAMMED_SPEED_LEVEL)
    free_counts = counts * (speeds >= _FREE_SPEED_LEVEL)
    mote_features = np.stack(
        [
            *np.moveaxis(counts, -1, 0),
            *np.moveaxis(flow, -1, 0),
            *(values.sum(axis=-1) for values in (counts, delay, jammed_counts, free_counts)),
            counts.min(axis=-1),
            delay.min(axis=-1),
            is_valid,
        ],
        axis=-1,
    )
    sums = [values.sum(axis=1) for values in (mote_features, mote_features**2, mote_features > 0)]
    return np.hstack([*sums, mote_features.max(axis=1)]).reshape(len(readings), -1)


def fit_estimator(
    readings: np.ndarray, is_valid: np.ndarray, true_behaviours: np.ndarray, key: np.uint64
) -> Columns:
    """The table `estimator`, which has one row per node of the forest."""
    behaviours, labels = np.unique(true_behaviours, axis=0, return_inverse=True)
    forest = fit_forest(extract_features(readings, is_valid), labels.ravel(), key)
    behaviour_columns = dict(zip(Corridor.features, behaviours[forest.label].T, strict=True))
    return dict(zip(_NODE_COLUMNS, forest, strict=True)) | behaviour_columns


class BehaviourEstimator:
    """`table` is the result of `fit_estimator`."""

    def __init__(self, table: Columns) -> None:
        self._forest = Forest(*(table[name].copy() for name in _NODE_COLUMNS))
        labels, names = self._forest.label, Corridor.features
        self._behaviour_by_label = np.zeros((labels.max() + 1, len(names)), np.int64)
        self._behaviour_by_label[labels] = np.column_stack([table[name] for name in names])

    def estimate_behaviours(self, readings: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
        """Each episode's behaviour, which is `UNSETTLED` (s0) if it has no valid report."""
        labels = predict_labels(self._forest, extract_features(readings, is_valid))
        behaviours = self._behaviour_by_label[labels]
        behaviours[~is_valid.any(axis=(1, 2))] = UNSETTLED
        return behaviours
