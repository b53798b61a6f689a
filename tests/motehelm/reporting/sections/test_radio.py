from motehelm.reporting.sections import rankings
from motehelm.reporting.sections.radio import build_radio_section
from motehelm.scenario.validation import validate_scenario


def test_rankings_name_the_top_motes_and_links(run_inline, monkeypatch):
    monkeypatch.setattr(rankings, "MAX_RANKED_ROWS", 3)
    run = run_inline(base="field", motes={"count": 81, "rounds": 10}, network={"loss": 0.2})
    section = build_radio_section(run, validate_scenario(run.scenario))
    items = {item.title: item for item in section.items}
    motes, links = run.table("motes").to_pylist(), run.table("links").to_pylist()

    energies = [[row["mote"], row["radio_j"] + row["cpu_j"]] for row in motes]
    energies.sort(key=lambda row: -row[1])
    assert [row[:2] for row in items["Motes by energy"].rows] == energies[:3]
    assert "The first 3 of 81 motes" in items["Motes by energy"].caption
    first_bar = items["Energy by mote"].panels[0].marks[0].rows[0]
    assert first_bar["tooltip"].startswith(f"mote {energies[0][0]}, rank 1\n")

    losses = [[row["sender"], row["receiver"], row["offered"] - row["delivered"]] for row in links]
    losses.sort(key=lambda row: -row[2])
    assert [row[:3] for row in items["Links by lost frames"].rows] == losses[:3]
    most_dropped = max(row["offered"] - row["delivered"] for row in motes)
    assert items["Motes by dropped deliveries"].rows[0][1] == most_dropped
