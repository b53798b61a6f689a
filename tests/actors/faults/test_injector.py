import numpy as np

from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario


def test_injector_holds_state_only_for_the_selected_motes_of_open_faults():
    faults = [
        {"kind": "crash", "motes": [1 + at % 5], "at": at, "until": at + 3} for at in range(50)
    ]
    resolved = ResolvedScenario.from_raw(RawScenario.load({"base": "room", "faults": faults}))
    injector = resolved.build_mote_job([0]).build_environment(network=None).faults
    inactive_counts, row_counts = [], []
    for round_index in range(100):
        conditions = injector.begin_round(round_index, np.ones(5, bool))
        inactive_counts.append((~conditions.is_active).sum())
        state = injector.get_state()
        row_counts.append((len(state["shared/open"]), len(state["active/fault"])))
    assert inactive_counts == [1, 2, *[3] * 48, 2, 1, *[0] * 48]
    assert row_counts == [(count, count) for count in inactive_counts]
    assert len(injector.drain_events()["round"]) == 2 * len(faults)
