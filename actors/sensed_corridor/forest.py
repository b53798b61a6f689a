"""Extremely randomised trees (Geurts, Ernst and Wehenkel) over integer features.

They use no linear algebra and count votes as integers, so the result is machine-independent.
"""

from typing import Any, NamedTuple

import numpy as np

from motehelm_core.jit import jit
from motehelm_core.rng import derive_key, sample_uniform

TREE_COUNT = 40
_CANDIDATE_SPLIT_COUNT = 24
_MIN_SAMPLES_TO_SPLIT = 6
_LEAF = -1


class Forest(NamedTuple):
    """One entry per node. The first `TREE_COUNT` nodes are the roots."""

    feature_index: np.ndarray  # the column that the node tests, or _LEAF
    threshold: np.ndarray
    left_child: np.ndarray  # for values <= threshold; the right child is the next node
    label: np.ndarray  # the most frequent among the node's samples


@jit
def fit_forest(features: np.ndarray, labels: np.ndarray, key: np.uint64) -> Forest:
    """Fit `labels`, which start at 0, to the rows of `features`."""
    sample_count, class_count = len(labels), labels.max() + 1
    columns = np.ascontiguousarray(features.T)
    nodes = np.full((4, 2 * sample_count * TREE_COUNT), _LEAF, np.int32)  # the fields of `Forest`
    node_count = TREE_COUNT
    for root in range(TREE_COUNT):
        stack = [(root, np.arange(sample_count))]
        while stack:
            node, rows = stack.pop()
            class_sizes = np.bincount(labels[rows], minlength=class_count)
            nodes[3, node] = class_sizes.argmax()
            if len(rows) < _MIN_SAMPLES_TO_SPLIT or class_sizes.max() == len(rows):
                continue
            feature_index, threshold = _find_best_split(
                columns, labels, rows, class_sizes, derive_key(key, node)
            )
            if feature_index != _LEAF:
                nodes[0, node], nodes[1, node] = feature_index, threshold
                nodes[2, node] = node_count
                is_left = columns[feature_index][rows] <= threshold
                stack += [(node_count, rows[is_left]), (node_count + 1, rows[~is_left])]
                node_count += 2
    nodes = nodes[:, :node_count].copy()
    return Forest(nodes[0], nodes[1], nodes[2], nodes[3])


@jit
def _find_best_split(
    columns: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    class_sizes: np.ndarray,
    key: np.uint64,
) -> tuple[int, int]:
    """The (feature index, threshold) with the lowest Gini impurity among random candidates.

    A candidate is a random feature, with its value in a random row as the threshold.
    """
    best_split, best_purity = (_LEAF, 0), 0.0
    left_sizes = np.empty_like(class_sizes)
    for candidate in range(_CANDIDATE_SPLIT_COUNT):
        feature_index = int(sample_uniform(key, 2 * candidate) * len(columns))
        threshold_row = rows[int(sample_uniform(key, 2 * candidate + 1) * len(rows))]
        threshold: Any = np.int64(columns[feature_index, threshold_row])
        left_sizes[:] = 0
        for row in rows:
            left_sizes[labels[row]] += columns[feature_index, row] <= threshold
        left_count, left_squares, right_squares = left_sizes.sum(), 0, 0
        for label in range(len(class_sizes)):
            left_squares += left_sizes[label] ** 2
            right_squares += (class_sizes[label] - left_sizes[label]) ** 2
        if left_count < len(rows):
            purity = left_squares / left_count + right_squares / (len(rows) - left_count)
            if purity > best_purity:
                best_split, best_purity = (feature_index, threshold), purity
    return best_split


@jit
def predict_labels(forest: Forest, features: np.ndarray) -> np.ndarray:
    """For each row of `features`, the label with the most votes among the trees."""
    labels, votes = np.empty(len(features), np.int64), np.empty(TREE_COUNT, np.int64)
    for row in range(len(features)):
        for root in range(TREE_COUNT):
            node = root
            while forest.feature_index[node] != _LEAF:
                is_right = features[row, forest.feature_index[node]] > forest.threshold[node]
                node = forest.left_child[node] + is_right
            votes[root] = forest.label[node]
        labels[row] = np.bincount(votes).argmax()
    return labels
