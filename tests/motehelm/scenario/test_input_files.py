"""`inspect` and a run must agree on the content of a file."""

from pathlib import Path

import pytest

import motehelm

TRACK_ROWS = "1 0 0 1\n1 1 0.1 1\n1 2 0.2 1\n1 3 1.3 1\n2 7 4 2\n2 8 3.9 2\n2 9 3.8 2\n"


def write_file(content, name="input.txt"):
    Path(name).write_text(content)
    return name


def write_simulation(medium, content=""):
    """Writes motes 1, 2 and 3 on a line, 25 m apart."""
    motes = "".join(
        f"<mote><interface_config>Position<x>{25 * mote_id}</x><y>0</y></interface_config>"
        f"<interface_config>MoteID<id>{mote_id}</id></interface_config></mote>"
        for mote_id in (1, 2, 3)
    )
    medium = f"<radiomedium>org.contikios.cooja.radiomediums.{medium}{content}</radiomedium>"
    return write_file(f"<simconf><simulation>{medium}{motes}</simulation></simconf>", "net.csc")


def format_edge(sender, receiver, content=""):
    return (
        f"\n<edge><source>{sender}</source><dest><radio>{receiver}</radio>{content}</dest></edge>"
    )


def run_room(settings):
    rounds = {"motes.rounds": 4, "motes.greedy_rounds": 2}
    return motehelm.run("room", set=rounds | settings, placement="inline")


@pytest.mark.parametrize(
    ("content", "link_count"),
    [
        ("", 6),
        ("<interference_range>51</interference_range>", 6),
        ("<interference_range>50</interference_range>", 4),
        ("<interference_range>0</interference_range>", 4),
    ],
)
def test_cooja_default_range_includes_bound_only_inside_interference_range(content, link_count):
    path = write_simulation("UDGM", content)
    assert motehelm.inspect(path)["links"] == link_count
    assert run_room({"motes.positions": path})["network"]["links"] == link_count


def test_cooja_legacy_success_ratio_sets_tx_success():
    path = write_simulation("UDGM", "<success_ratio>0.6</success_ratio>")
    network = run_room({"motes.positions": path}).scenario["network"]
    assert (network["range_m"], network["tx_success"], network["rx_success"]) == (50, 0.6, 1)


def test_cooja_directed_graph_gives_links():
    edges = format_edge(1, 3, "<ratio>0.4</ratio>") + format_edge(3, 1)
    path = write_simulation("DirectedGraphMedium", edges)
    description = motehelm.inspect(path)
    assert (description["motes"], description["links"], description["motes_reaching_nobody"]) == (
        3,
        2,
        1,
    )
    assert (description["values"]["min"], description["values"]["max"]) == (0.4, 1)
    explicit = run_room({"motes.positions": path, "network.links": path})
    assert explicit["network"]["links"] == 2
    assert run_room({"motes.positions": path}).digest == explicit.digest
    assert run_room({"motes.positions": path, "network.range_m": 30})["network"]["links"] == 4


def test_cooja_edges_on_several_channels_require_a_channel():
    edges = [format_edge(1, 2, f"<channel>{channel}</channel>") for channel in (11, 12)]
    path = write_simulation("DirectedGraphMedium", "".join(edges) + format_edge(2, 3))
    assert [motehelm.inspect(path, channel=channel)["links"] for channel in (11, 13)] == [2, 1]
    with pytest.raises(motehelm.InputError, match="channels 11, 12; pass --channel"):
        motehelm.inspect(path)


def test_inspect_names_unsupported_cooja_medium():
    assert motehelm.inspect(write_simulation("MRM"))["unsupported_medium"] == "MRM"


def test_bit_error_links_match_run():
    path = write_file("5:6:0.001\n6:5:0\n5:7:0.5\n7:5:1\n")
    description = motehelm.inspect(path)
    assert description["links"] == run_room({"network.links": path})["network"]["links"] == 2
    assert (description["motes_reaching_nobody"], description["values"]["max"]) == (1, 0.001)
    assert description["skipped"] == {"bit error rate too high": 2}


def test_default_radio_links_match_run():
    path = write_file("gain 5 6 -60\ngain 6 5 -130\n")
    description = motehelm.inspect(path)
    assert description["links"] == 2
    assert description["default_radio"] == {
        "links": 1,
        "one_way_links": 1,
        "motes_reaching_nobody": 1,
    }
    assert run_room({"network.links": path})["network"]["links"] == 1


def test_run_reports_outlier_line():
    path = write_file("1 712000 5010000\n2 0 0\n3 712004 5010000\n")
    with pytest.raises(motehelm.InputError, match=r"input.txt, line 2: the position \(0, 0\)"):
        run_room({"motes.positions": path})


@pytest.mark.parametrize(
    "header",
    [
        "# project: gate_100fps.pet\n# framerate: 16 fps\n# id frame x/m y/m\n",
        "# video: gate 100 fps\n# framerate of the tracks is 16\n# x, y in m\n",
        "# description: door width in cm\n# framerate: 16.00\n# X,Y: coordinates (in metres)\n",
    ],
)
def test_trajectory_scales_match_pedpy(header):
    import pedpy

    path = write_file(header + TRACK_ROWS)
    description, expected = (
        motehelm.inspect(path),
        pedpy.load_trajectory(trajectory_file=Path(path)),
    )
    assert description["fps"] == expected.frame_rate == 16
    assert description["extent_m"]["x"][1] == expected.data.x.max() == 4


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("# project: gate_100fps.pet\n# x, y in m\n", "pass --fps"),
        ("# description: door width in cm\n# framerate: 16\n", "pass --unit"),
        ("# framerate: 16\n# framerate: 25\n# x, y in m\n", "both 16.0 and 25.0; pass --fps"),
        ("# framerate: 16\n# x, y in m, z in cm\n", "both cm and m; pass --unit"),
    ],
)
def test_ambiguous_trajectory_scale_requires_option(header, message):
    path = write_file(header + TRACK_ROWS)
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.inspect(path)
    assert motehelm.inspect(path, fps=16, unit="m")["extent_m"]["x"] == [0, 4]


def test_frame_first_trajectories_require_header():
    rows = "".join(f"{10 * k}.0 1.0 {k / 2} 1\n{10 * k}.0 2.0 {9 - k / 2} 3\n" for k in range(5))
    with pytest.raises(motehelm.InputError, match="add the header `frame id x y`"):
        motehelm.inspect(write_file(rows), fps=25, unit="m")
    description = motehelm.inspect(write_file("frame id x y\n" + rows), fps=25, unit="m")
    assert (description["walkers"], description["frames"]) == (2, 5)
