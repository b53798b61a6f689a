from pathlib import Path

import pytest

import motehelm


def test_shortest_paths_have_the_simulators_time_at_a_low_load():
    settings = {"motes.rounds": 160, "motes.greedy_rounds": 2}
    result = motehelm.reproduce("routing", seeds=2, set=settings, placement="inline")
    (table,) = result["tables"]
    router, load, published, measured, *_ = table["rows"][1]
    assert (router, load) == ("shortest path", 1)
    assert measured == pytest.approx(published, rel=0.15)
    assert all(Path(figure).is_file() for figure in result["figures"])
