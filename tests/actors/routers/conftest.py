from pathlib import Path

import pytest

import motehelm


@pytest.fixture
def run_on_links():
    """Runs `collection` on two-way links, given as "1-2 2-3:0.5", with mote 1 as the sink."""

    def run(links, learner, settings=None, one_way=""):
        rows = ["sender,receiver,prr"]
        for text, is_two_way in ((links, True), (one_way, False)):
            for link in text.split():
                pair, _, probability = link.partition(":")
                sender, receiver = pair.split("-")
                rows.append(f"{sender},{receiver},{probability or 1}")
                if is_two_way:
                    rows.append(f"{receiver},{sender},{probability or 1}")
        Path("links.csv").write_text("\n".join(rows))
        defaults = {
            "network.links": "links.csv",
            "world.sinks": [1],
            "motes.rounds": 300,
            "motes.greedy_rounds": 2,
        }
        settings = defaults | (settings or {})
        return motehelm.run("collection", set=settings, learner=learner, placement="inline")

    return run


@pytest.fixture(scope="session")
def get_column():
    """Returns one column of a run's table `motes`, by mote id."""

    def read_column(run, name):
        table = run.table("motes")
        return dict(zip(table["mote"].to_pylist(), table[name].to_pylist(), strict=True))

    return read_column
