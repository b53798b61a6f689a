import numpy as np
import pytest

from actors.learners.base import GroupSpec
from netmodel.messages import NeighbourGraph


@pytest.fixture(scope="session")
def group_spec():
    """One mote with two neighbours. A float takes 5 bytes, so its frame costs 1 mJ."""
    return GroupSpec(
        mote_indices=np.zeros(1, np.int32),
        mote_ids=np.array(["1", "2", "3"]),
        rng_keys=np.ones(1, np.uint64),
        neighbours=NeighbourGraph(np.array([0, 2]), np.array([1, 2], np.int32)),
        initial_states=np.zeros(1, np.uint32),
        action_count=1,
        frame_energy_j=0.0006,
        byte_energy_j=0.0001,
    )
