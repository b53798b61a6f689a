import numpy as np

from actors.faults.crowd_impact import summarise_crowd_fault


def test_crowd_summary_counts_the_episodes_that_did_not_recover():
    steps = {
        "phase": np.full(8, "evaluation"),
        "episode": np.array([0, 0, 0, 1, 1, 1, 1, 2]),
        "step": np.array([0, 1, 2, 0, 1, 2, 3, 0]),
        "fault_push": np.array([0, 1, 0, 0, 1, 0, 0, 0]),
        "on_target": np.array([0, 0, 1, 0, 0, 0, 0, 1], bool),
    }
    summary = summarise_crowd_fault("push", steps)
    fields = "affected_episodes", "recovered_episodes", "actions_to_recover"
    assert [summary[field] for field in fields] == [2, 1, 2]
