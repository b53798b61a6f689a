import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from motehelm.commands.inspect_file import inspect
from motehelm.trajectories.pedpy_export import write_pedpy
from netmodel.files import read_links, read_positions

TRAJECTORIES = "1 0 0 50 170\n1 1 10 50 170\n2 1 300 150 180\n2 0 310 150 180\n"


@pytest.fixture
def inspect_content(tmp_path):
    def write_and_inspect(content, **options):
        (tmp_path / "file.txt").write_text(content)
        return json.loads(json.dumps(inspect(tmp_path / "file.txt", **options), allow_nan=False))

    return write_and_inspect


def test_positions_summary_has_the_extent(inspect_content):
    assert inspect_content("a 1 2 3\nb -4 5 6\n") == {
        "kind": "positions",
        "motes": 2,
        "links": 0,
        "extent_m": {"x": [-4, 1], "y": [2, 5], "z": [3, 6]},
        "skipped": {},
    }


def test_links_summary_counts_one_way_and_skipped_links(inspect_content):
    summary = inspect_content("1 2 0.9\n2 1 0.5\n2 3 0.1\n3 3 0\n")
    assert (summary["kind"], summary["motes"], summary["links"]) == ("links", 3, 3)
    assert (summary["one_way_links"], summary["motes_reaching_nobody"]) == (1, 1)
    assert summary["values"] == {"min": 0.1, "median": 0.5, "max": 0.9}
    assert summary["skipped"] == {"self link": 1}


def test_path_loss_is_fitted_to_gains_with_positions(inspect_content, tmp_path):
    positions_path = tmp_path / "positions.txt"
    positions_path.write_text("0 0 0\n1 1 0\n2 10 0\n3 0 100\n4 0 0\n")
    gains = "gain 0 1 -40\ngain 0 2 -65\ngain 0 3 -90\ngain 0 4 -10\n"
    fit = inspect_content(gains, positions=positions_path)["path_loss"]
    assert fit == {"pl0_db": 40, "exponent": 2.5, "sigma_db": 0}
    assert inspect_content("gain 0 1 -40\n", positions=positions_path)["path_loss"] is None


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TRAJECTORIES, {"fps": 16, "unit": "CM"}),
        ("# framerate: 16 fps\n# id frame x/cm y/cm z/cm\n" + TRAJECTORIES.replace(" ", "\t"), {}),
        (
            "#framerate: 16.00\n#X,Y,Z: coordinates (in centimetres)\n#ID FR X Y Z\n"
            + TRAJECTORIES,
            {},
        ),
        ("ID;Frame;X (cm);Y (cm);Z (cm)\n" + TRAJECTORIES.replace(" ", ";"), {"fps": 16}),
    ],
)
def test_trajectories_take_their_scale_from_the_header_or_the_options(
    inspect_content, content, options
):
    summary = inspect_content(content, **options)
    assert (summary["kind"], summary["walkers"], summary["fps"]) == ("trajectories", 2, 16)
    assert summary["extent_m"] == {"x": [0, 3.1], "y": [0.5, 1.5]}
    assert (summary["lane_order"], summary["detector"]["windows"]) == (None, 0)


def test_exported_trajectories_can_be_inspected(tmp_path):
    x = np.array([0, 1, 2, 1, 2, 3]) + np.repeat([0.01, -0.01], 3) * np.arange(20)[:, None]
    y = np.broadcast_to(np.repeat([1.0, 4.0], 3), x.shape)
    write_pedpy(tmp_path / "walk.txt", np.stack([x, y], axis=-1), 14, 10)
    summary = inspect(tmp_path / "walk.txt")
    assert (summary["walkers"], summary["lane_order"], summary["detector"]["mean_lines"]) == (
        6,
        1,
        2,
    )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TRAJECTORIES, {}, "pass --fps .* and --unit"),
        (TRAJECTORIES, {"fps": 16}, r"pass --unit \(m, cm"),
        (TRAJECTORIES, {"fps": 0, "unit": "m"}, "must be above 0"),
        (TRAJECTORIES, {"fps": 16, "unit": "yards"}, "--unit must be one of"),
        ("# framerate: 25\n" + TRAJECTORIES, {"fps": 16}, "--fps is 16, but the header says 25"),
        (
            TRAJECTORIES + "1 1 5 5 5\n",
            {"fps": 1, "unit": "m"},
            "line 5: id '1' is in the same frame on",
        ),
        (
            TRAJECTORIES + "1 2 50 170\n",
            {"fps": 1, "unit": "m"},
            "line 5: this row has fewer cells",
        ),
        (
            TRAJECTORIES + "1 2.5 5 5 5\n",
            {"fps": 1, "unit": "m"},
            "line 5: frame '2.5' is not a frame",
        ),
        (
            "1 5 5\n2 6 6\n",
            {"channel": 11},
            "the file contains positions, so --channel does not apply",
        ),
        ("1 5 5\n2 6 6\n1 7 7\n", {}, "line 3: id '1' repeats the id on line 1"),
    ],
)
def test_invalid_input_error_names_the_cause(inspect_content, content, options, message):
    with pytest.raises(ValueError, match=message):
        inspect_content(content, **options)


def test_reading_network_files_does_not_load_numba():
    code = "import sys, netmodel.files; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "motes", "links"),
    [
        ("intel/mote_locs.txt", 54, 0),
        ("iotlab/grenoble.csv", 250, 0),
        ("iotlab/euratech.csv", 221, 0),
        ("tossim/topology.out", 101, 0),
        ("tossim/15-15-medium-mica2-grid.txt", 225, 50_400),
        ("tossim/linkgain_small.out", 7, 12),
        ("tossim/lossy-20x20-20.nss", 400, 2756),
        ("k7/grenoble.k7.gz", 50, 477),
        ("cooja/rpl-udp-cooja.csc", 16, 76),
        ("cooja/collect-tree-sparse-lossy.csc", 25, 124),
    ],
)
def test_real_network_files_open(real_data, name, motes, links):
    summary = inspect(real_data / name)
    assert (summary["motes"], summary["links"]) == (motes, links)


def test_intel_lab_anomalies_are_preserved_and_counted(real_data):
    layout = read_positions(real_data / "intel/mote_locs.txt").layout
    assert [2 * (pdist(layout.positions_m) <= range_m).sum() for range_m in (6, 8)] == [182, 306]
    ids, links, skipped = read_links(real_data / "intel/connectivity.txt", layout.ids)
    assert set(ids) - set(ids[links.sender]) == {"5"}
    assert (skipped["no probability"], skipped["self link"]) == (1, 54)
    assert len(links.value) + sum(skipped.values()) == 2971


def test_fit_recovers_the_model_of_real_gains(real_data):
    summary = inspect(
        real_data / "tossim/linkgain.out", positions=real_data / "tossim/topology.out"
    )
    assert summary["path_loss"]["pl0_db"] == pytest.approx(55, abs=0.5)
    assert summary["path_loss"]["exponent"] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    ("name", "options", "walkers", "order"),
    [
        ("bi_corr_400_b_03.txt", {}, 480, 0.94),
        ("bo-360-050-050.txt", {"fps": 16, "unit": "cm"}, 118, 1.0),
        ("bot-360-120-120.txt", {"fps": 16, "unit": "cm"}, 221, 0.82),
    ],
)
def test_real_crowds_form_lanes(real_data, name, options, walkers, order):
    summary = inspect(real_data / "walkers" / name, **options)
    assert summary["walkers"] == walkers
    assert summary["lane_order"] == pytest.approx(order, abs=0.03)
    assert summary["lane_order_shuffled"] < order - 0.4
    assert summary["detector"]["windows_with_lines"] > 0
