"""The paper's second detector: hierarchical clustering that selects the number of clusters."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

_VELOCITY_WEIGHT_M = 3.0  # the distance equivalent to a velocity difference of the maximum speed


def label_hierarchical_clusters(
    positions_m: np.ndarray, velocities: np.ndarray, length_m: float, field_m: float
) -> np.ndarray:
    """Label the walkers of one corridor. `velocities` is along x, relative to the maximum speed.

    Single linkage joins a line of any length. Among the cuts with no link longer than `field_m`, it
    selects the highest ratio of the shortest inter-cluster distance to the longest link.
    """
    if len(positions_m) < 2:
        return np.zeros(1, np.int64)
    x_distances = pdist(positions_m[:, :1])
    x_distances = np.minimum(x_distances, length_m - x_distances)
    other_distances = pdist(np.column_stack([positions_m[:, 1], _VELOCITY_WEIGHT_M * velocities]))
    tree = linkage(np.hypot(x_distances, other_distances), "single")
    link_lengths = tree[:, 2]
    if link_lengths[0] > field_m:
        return np.arange(len(positions_m))
    next_link_lengths = np.append(link_lengths[1:], field_m)
    ratios = np.where(link_lengths <= field_m, next_link_lengths / link_lengths, 0)
    return fcluster(tree, link_lengths[ratios.argmax()], "distance").astype(np.int64) - 1
