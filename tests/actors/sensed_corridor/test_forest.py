import numpy as np

from actors.sensed_corridor.forest import fit_forest, predict_labels


def test_forest_learns_a_rule_among_irrelevant_features():
    features = np.random.default_rng(0).integers(0, 10, (1500, 8), np.int32)
    labels = (features[:, 2] > 4) + 2 * (features[:, 5] > 6)
    forest = fit_forest(features[:1000], labels[:1000], np.uint64(0))
    assert (predict_labels(forest, features[1000:]) == labels[1000:]).mean() > 0.98
