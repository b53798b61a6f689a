from pathlib import Path

import pytest

import motehelm
from netmodel.files import read_links

PAIRS_BY_ROUND = [[(0, 1)], [(0, 1), (1, 0)], [(1, 0)], [(0, 1), (1, 0)], [(0, 1), (1, 0)]]


def write_history(column, good, bad):
    rows = [(0, 1, 2, good), (0.1, 2, 1, good), (0.15, 1, 2, good), (0.18, 1, 2, bad)]
    rows += [(0.3, 1, 2, good)]
    lines = [f"time,src,dst,{column}", *(",".join(map(str, row)) for row in rows)]
    Path("links.csv").write_text("\n".join(lines))


@pytest.mark.parametrize("values", [("pdr", 1, 0), ("gain", -50, -120), ("ber", 0, 0.4)])
def test_link_has_its_latest_value_at_the_start_of_each_round(make_harness, values):
    write_history(*values)
    links = read_links("links.csv", with_history=True).links
    harness = make_harness(2, seeds=(0, 1), links=links, round_s=0.1)
    for round_index in (0, 1, 2, 3, 4, 2, 0):  # a rollback returns to an earlier round
        harness.round_index, pairs = round_index, PAIRS_BY_ROUND[round_index]
        expected = pairs + [(sender + 2, receiver + 2) for sender, receiver in pairs]
        assert harness.deliver_pairs(harness.make_broadcasts()) == expected


def test_run_replays_the_file_instead_of_its_average():
    write_history("pdr", 1, 0)
    settings = {"network.links": "links.csv", "network.round_s": 0.1, "motes.rounds": 40}
    averaged, replayed = (
        motehelm.run("room", set=settings | {"network.replay_links": replay}, placement="inline")
        for replay in (False, True)
    )
    assert replayed["network"]["dropped"]["weak_link"] == 2
    assert averaged["network"]["dropped"]["weak_link"] > 4
