"""Delta debugging of a list, and the narrowing of a fault schedule."""

from hypothesis import given
from hypothesis import strategies as st

from motehelm.execution.fault_minimisation import FaultExtent, ScheduleMinimiser, minimise_list

MOTE_IDS, END_TIME = list("abcdefgh"), 100


@given(st.sets(st.integers(0, 19), min_size=1))
def test_ddmin_returns_exactly_the_failure_inducing_items(required_items):
    def find_first_failing(candidates):
        return next((items for items in candidates if required_items <= set(items)), None)

    assert set(minimise_list(list(range(20)), find_first_failing)) == required_items


@given(
    st.sets(st.sampled_from(MOTE_IDS), min_size=1),
    st.sets(st.integers(0, END_TIME - 1), min_size=1, max_size=2),
)
def test_minimiser_keeps_exactly_the_required_motes_and_rounds(required_ids, required_rounds):
    def is_cause(fault):
        window = range(fault.get("at", 0), fault.get("until", END_TIME))
        has_motes = required_ids <= set(fault.get("motes", MOTE_IDS))
        return fault["name"] == "cause" and has_motes and required_rounds <= set(window)

    def find_first_failing(phase, schedules):
        return next((faults for faults in schedules if any(map(is_cause, faults))), None)

    minimiser = ScheduleMinimiser(
        [{"name": "other"}, {"name": "cause"}],
        find_first_failing,
        lambda fault: FaultExtent(fault.get("motes", MOTE_IDS), END_TIME),
    )
    minimiser.remove_faults()
    minimiser.narrow_faults()
    (fault,) = minimiser.faults
    assert set(fault.get("motes", MOTE_IDS)) == required_ids
    assert (fault.get("at", 0), fault["until"]) == (min(required_rounds), max(required_rounds) + 1)
