import gzip
import io
import json
import sqlite3
import zipfile

import pytest

from motehelm_core.errors import InputError
from netmodel.files import read_links, read_positions

NODES = [
    {"network_address": "m3-10.lab", "site": "lab", "uid": "a1", "x": "20.3", "y": "25", "z": "2"},
    {"network_address": "m3-9.lab", "site": "lab", "uid": " ", "x": 20.1, "y": 25, "z": 0},
    {"network_address": "m3-11.lab", "site": "lab", "uid": " ", "x": " ", "y": " ", "z": " "},
]
UTM_ROWS = "1 712000 5010000\n2 712010 5010004\n3 712020 5010000\n"
parametrize_readers = pytest.mark.parametrize("read_file", [read_positions, read_links])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", [NODES, {"items": NODES}], ids=["list", "items"])
def test_iotlab_node_list_gives_positions(write_file, document, indent):
    file = read_positions(write_file(json.dumps(document, indent=indent)))
    assert file.layout.ids.tolist() == ["m3-9.lab", "m3-10.lab"]
    assert file.layout.positions_m.tolist() == [[20.1, 25, 0], [20.3, 25, 2]]
    assert file.skipped == {"no position": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(NODES, indent=1).replace("20.1", '"east"'), "line 11: x 'east' is not a"),
        (json.dumps([NODES[0], NODES[1] | {"site": "hall"}]), "export one of hall, lab"),
        (json.dumps(NODES)[:-1], "line 1: the JSON is invalid"),
        (json.dumps(NODES[2:]), "no node has x and y"),
        ("// nodes\n" + json.dumps(NODES), "JSON with comments or surrounding text is not read"),
    ],
    ids=["coordinate", "sites", "truncated", "no positions", "comment"],
)
def test_invalid_node_list_is_rejected(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_positions(write_file(content))


@parametrize_readers
@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        ("# setdest\n$node_(4) set X_ 1.5\n$node_(4) set Y_ 2.5\n", "an ns-2 mobility file"),
        ('$ns_ at 1.0 "$node_(0) setdest 4 5 1"\n', "an ns-2 mobility file"),
        ("timeStep pedestrianId x-PID1 y-PID1\n1 1 0.5 2\n", "Vadere output"),
        ("pedestrianId simTime startX-PID1\n1 0.4 2\n", "Vadere output"),
        ("digraph net {\n 1 -> 2;\n}\n", "Graphviz DOT"),
        ("graph [\n node [\n id 1\n ]\n]\n", "GML"),
        ('{"id": 1, "x": 2}\n{"id": 2, "x": 3}\n', "JSON Lines"),
        ('{"nodes": [1, 2]}', "JSON"),
        ("<graphml><graph/></graphml>", "other XML"),
    ],
)
def test_unsupported_text_format_is_named(write_file, read_file, content, format_name):
    with pytest.raises(InputError, match=f"{format_name} is not read.* convert it to"):
        read_file(write_file(content))


@parametrize_readers
def test_unsupported_binary_format_is_named(write_file, read_file):
    database = sqlite3.connect(":memory:")
    database.execute("create table motes (x, y)")
    with pytest.raises(InputError, match="an SQLite database is not read; convert it to CSV"):
        read_file(write_file(gzip.compress(database.serialize())))
    database.close()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(InputError, match=r"\.xlsx .* is not read; convert it to CSV"):
        read_file(write_file(buffer.getvalue()))


@parametrize_readers
@pytest.mark.parametrize(
    "content",
    [
        "0 1 1\n1 0 1\n1 1 0\n",
        "1,0.5,0,0\n0.4,1,0.9,0\n0,0.8,1,1\n0,0,1,1\n",
        "0 -60 -70\n-61 0 -80\n-72 -81 0\n",
        "0 3 4\n3 0 5\n4 5 0\n",
        ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n",
        ",1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0\n",
        "1 2 3\n1 0 1 0\n2 1 0 1\n3 0 1 0\n",
        "node 1 2 3\n1 0 1 0\n2 1 0 1\n3 0 1 0\n",
    ],
)
def test_adjacency_matrix_is_rejected(write_file, read_file, content):
    with pytest.raises(InputError, match="adjacency matrix"):
        read_file(write_file(content))


@pytest.mark.parametrize(
    "content",
    ["0 0 0\n1 0 5\n2 4 0\n", "x y z\n0 1 1\n1 0 1\n1 1 0\n", "[draft] Lab survey\n" + UTM_ROWS],
)
def test_positions_that_resemble_another_format_are_read(write_file, content):
    assert len(read_positions(write_file(content)).layout.ids) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 0 0\n2 5 -1e300\n", "line 2: y '-1e300' is an outlier"),
        ("id x_km y_km\n1 1e308 0\n", "line 2: x '1e308' is an outlier"),
        (UTM_ROWS + "4 0 0\n", r"line 4: the position \(0, 0\) is an outlier, 5,060 km from"),
        ("4 712000 501000\n" + UTM_ROWS, r"line 1: the position \(712000, 501000\) is an outlier"),
    ],
)
def test_outlier_is_rejected_with_its_line(write_file, content, message):
    with pytest.raises(InputError, match=f"table.txt, {message}"):
        read_positions(write_file(content))


@pytest.mark.parametrize("content", ["1 0 0\n2 5 0\n3 20000 0\n", "1 0 0\n2 2e5 0\n3 9e5 0\n"])
def test_distant_gateway_and_wide_network_have_no_outlier(write_file, content):
    assert len(read_positions(write_file(content)).layout.ids) == 3


@pytest.mark.parametrize("comment", ["# x, y in m", "x, y in metres", "# x y z coordinates"])
def test_comment_about_axes_is_not_a_header(write_file, comment):
    layout = read_positions(write_file(f"{comment}\n7 1.5 2.5 3\n8 4.5 5.5 6\n")).layout
    assert layout.ids.tolist() == ["7", "8"]
    assert layout.positions_m.tolist() == [[1.5, 2.5, 3], [4.5, 5.5, 6]]
