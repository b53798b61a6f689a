import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motehelm_core.delimited import text
from netmodel.files import read_links, read_positions

CLEAN = "1 21.5 23\n2 -4.25 20\n10 19.5 0.5\n"
EQUIVALENT_TABLES = {
    "rows in another order": "10 19.5 0.5\n1 21.5 23\n2 -4.25 20",
    "commas": CLEAN.replace(" ", ","),
    "commas and spaces": CLEAN.replace(" ", ", "),
    "tabs": CLEAN.replace(" ", "\t"),
    "bars": CLEAN.replace(" ", "|"),
    "mixed whitespace": "  1\t21.5   23\n2 -4.25\t20  \n\t10 19.5 0.5\n",
    "decimal commas and semicolons": CLEAN.replace(" ", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(".", ","),
    "quoted decimal commas": 'id,x,y\n1,"21,5",23\n2,"-4,25",20\n10,"19,5","0,5"\n',
    "a BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "empty rows": "\n,,\n" + CLEAN.replace(" ", ",").replace("\n", "\n,,\n\n"),
    "a spreadsheet's margins": ",1,21.5,23,,\n,2,-4.25,20,,\n,10,19.5,0.5,,\n",
    "a separator hint": "sep=;\n" + CLEAN.replace(" ", ";"),
    "a title": "Motes of the lab, March 2004\n\n" + CLEAN,
    "a title with dates": "Positions, March 3, 2004 (dd/mm/yyyy)\n" + CLEAN,
    "a title as wide as the rows": "Sensor node positions\n" + CLEAN,
    "a padded title": "Survey 2004,,\n" + CLEAN.replace(" ", ","),
    "a count above a header": "Lab\n3\nid x y\n" + CLEAN,
    "a title with a number above a header": "Intel Lab 2004\nMote ID X (m) Y (m)\n" + CLEAN,
    "comments": "# lab\n1 21.5 23 # by the door, high\n  // moved\n2 -4.25 20\n10 19.5 0.5\n",
    "a header in a comment": "# id y x\n1\t23\t21.5\n2\t20\t-4.25\n10\t0.5\t19.5\n",
    "other columns": 'Y;Note;NODE_ID;X\n23;"a;\nb";1;21.5\n20;;2;-4.25\n0.5;é;10;19.5\n',
    "a name beside the id": "name,id,x,y\nc,1,21.5,23\nb,2,-4.25,20\na,10,19.5,0.5\n",
    "an unnamed index": ",x,y\n" + CLEAN.replace(" ", ","),
    "an empty z": "id,x,y,z\n" + CLEAN.replace(" ", ",").replace("\n", ",\n"),
    "a repeated header": "id x y\n1 21.5 23\nid x y\n2 -4.25 20\n10 19.5 0.5\n",
    "centimetres": "id,x_cm,y [cm]\n1,2150,2300\n2,-425,2000\n10,1950,50\n",
    "ids saved as floats": "1.000e+00 21.5 23\n2.0 −4.25 +20\n1.000e+01 1.95E1 .5\n",
    "gzip": gzip.compress(CLEAN.encode()),
}
CELLS = ["1", "2", "0.5", "-60", "1,5", "id", "x", "y", "src", "dst", "p", "gain", "noise", "é"]
SEPARATORS = [" ", ",", ";", "\t", ":", "\n", "\n", '"', "#", "%"]


@pytest.mark.parametrize("content", EQUIVALENT_TABLES.values(), ids=EQUIVALENT_TABLES)
def test_equivalent_tables_parse_equally(write_file, content):
    layout, medium, skipped, _ = read_positions(write_file(content))
    assert layout.ids.tolist() == ["1", "2", "10"]
    assert np.allclose(layout.positions_m, [[21.5, 23, 0], [-4.25, 20, 0], [19.5, 0.5, 0]])
    assert medium == skipped == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "01 5 5\n", "line 4: id '01' repeats the id on line 1"),
        (CLEAN + "3 five 5\n", "line 4: x 'five' is not a number"),
        (CLEAN + "3 5 nan\n", "line 4: y 'nan' is not a number"),
        (CLEAN + "3 5 1e999\n", "line 4: y '1e999' is too large"),
        (CLEAN + "3 5\n", "line 4: y '' is not a number"),
        (CLEAN + "3 5 5 5\n", "line 4: this row has more than the 3 cells"),
        (CLEAN + "Total 36.75 43.5\n", "line 4: id 'Total' is not an id"),
        ("3 2x.5 7\n" + CLEAN, "line 1: x '2x.5' is not a number"),
        ("3 7\n" + CLEAN, "line 1: y '' is not a number"),
        ("3;7;8\n" + CLEAN, "line 1: x '' is not a number"),
        ("3 not yet measured\n" + CLEAN, "line 1: this row has more"),
        ("sink n/a n/a\n" + CLEAN, "line 1: x 'n/a' is not a number"),
        ("m0 lost lost\nm1 1 2\nm2 3 4\n", "line 1: x 'lost' is not a number"),
        ("sink,,\nhall,1,2\nlab,3,4\n", "line 1: x '' is not a number"),
        ("id x y floor\n1 2 3 1\n2 3 1\n3 4 5 1\n", "line 3: this row has fewer cells"),
        ("id,x,y\n1,21,5,23\n", "line 2: this row has more cells than the header's 3"),
        ('id,x,y,note\n1,2,3,"open\n2,3,4,\n', "line 2: a quoted cell does not end"),
        ("id;x;y\n1;1,234;5\n", "line 2: x '1,234' could be a decimal or a number of thousands"),
        ("id;x;y\n1;1.234;5,5\n", "line 2: x '1.234' could be a decimal or"),
        ("id,x,x,y\n1,2,3,4\n", "line 1: two columns could be the x"),
        ("Knoten;Hoch;Rechts\n1;2;3\n", "line 1: no column is named x"),
        ("n b a\n" + CLEAN, "line 1: no column is named x"),
        ("id x(px) y(px)\n" + CLEAN, "line 1: the unit 'px' is not one of"),
        ("id x_cm y\n" + CLEAN, "line 1: give a unit for every coordinate"),
        ("Positions of motes in cm\n" + CLEAN, "line 2: a title or comment mentions cm"),
        ("Heights (m), positions in inches\n" + CLEAN, "line 2: a title or comment mentions inch"),
        ("id,x,y,unit\n1,2,3,cm\n", "line 2: unit 'cm' is not read from a column"),
        ("base station 0 0\n" + CLEAN, "line 1: this row has more"),
        ("sink,0,0,mains powered\n" + CLEAN.replace(" ", ","), "line 1: this row has more"),
        ("id,lat,lon\n1,45.2,5.8\n", "line 1: latitude and longitude must be projected"),
        ("1 45.2181 5.8071\n2 45.2183 5.8075\n", "line 1: these look like latitude and longitude"),
        ("1 2 0.9\n1 3 0.8\n2 1 0.5\n2 3 0.1\n", "line 1: these rows look like links"),
        ("1 2 0.9\n2 3 0.8\n3 1 0.5\n", "line 1: these rows look like links"),
        ("1 0 -60\n2 0 -71\n3 0 -65\n", "line 1: these rows look like links"),
        ("src,dst,pdr\n1,2,0.9\n", "line 1: these rows look like links"),
        ("gain 0 1 -60\ngain 1 0 -61\n", "line 1: these rows look like links"),
        ("1 1 30 0\n1 2 31 5\n1 3 32 9\n", "line 1: these rows look like trajectories"),
        ("1.5 2 3\n4 5 6\n", "line 1: id '1.5' looks like a coordinate"),
        ("1 2\n4 5\n", "line 1: a row needs an id, x and y"),
        ("x" * 101 + " 1 2\n", "line 1: id 'x+' is longer than 100"),
        ("x" * 200_000, "line 1: this line exceeds 20,000 bytes"),
        ("", "the file has no data rows"),
        ("id,x,y\n", "the file has no numeric rows"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8 text"),
        (CLEAN.encode("utf-16-le"), "line 1: this is not text"),
        (CLEAN.encode() + b"caf\xe9 1 2\n", "line 4: this is not UTF-8 text"),
        (gzip.compress(CLEAN.encode())[:-6], "the gzip data is corrupt"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_input_error_names_file_line_and_cause(write_file, content, message):
    with pytest.raises(ValueError, match=f"table.txt[,:] {message}"):
        read_positions(write_file(content))


def test_missing_file_and_directory_are_rejected(tmp_path):
    with pytest.raises(ValueError, match=r"absent.*No such file"):
        read_positions(tmp_path / "absent")
    with pytest.raises(ValueError, match="is a directory"):
        read_positions(tmp_path)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_size_limit_applies_after_decompression(write_file, monkeypatch, compress):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    assert len(read_positions(write_file(compress(CLEAN.ljust(1000).encode()))).layout.ids) == 3
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_positions(write_file(compress(CLEAN.ljust(1001).encode())))


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "8", "256", "70000", "18446744073709551617"],
        ["a", "B", "m2", "M10", "m10b", "room 2.9", "room 2.10"],
        ["00:12:4B:09", "00:12:4b:0a", "00:12:4b:10", "00:12:4B:A0"],
        ["1.0", "1.1", "2.0"],
    ],
)
def test_ids_keep_spelling_and_sort_naturally(write_file, ids):
    rows = [f"{mote_id},{i},0,{2 * i}" for i, mote_id in enumerate(ids)]
    layout = read_positions(write_file("\n".join(["id,x,y,z", *reversed(rows)]))).layout
    assert layout.ids.tolist() == ids
    assert layout.positions_m.tolist() == [[i, 0, 2 * i] for i in range(len(ids))]


@pytest.mark.parametrize(
    "content",
    [
        "1 0 0\n2 1 0\n3 2 0\n",
        "1 1 1\n2 2 1\n3 3 1\n",
        "id x y\n1 2 0.9\n2 3 0.8\n3 1 0.5\n",
        "id x_m y_m\n1 45.21 5.8\n2 45.22 5.8\n3 45.23 5.8\n",
        "x,y\n5,5\n5,5\n1,2\n",
    ],
)
def test_ambiguous_layouts_parse_as_positions(write_file, content):
    assert read_positions(write_file(content)).layout.ids.tolist() == ["1", "2", "3"]


def test_commented_out_row_is_counted(write_file):
    assert read_positions(write_file("#3 5 5\n# see 4\n" + CLEAN)).skipped == {"commented out": 1}


@given(st.lists(st.tuples(st.sampled_from(CELLS), st.sampled_from(SEPARATORS)), max_size=16))
def test_arbitrary_text_parses_or_raises_error_with_path(tmp_path_factory, tokens):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("".join(cell + separator for cell, separator in tokens), encoding="utf-8")
    for read_file in (read_positions, read_links):
        try:
            read_file(path)
        except ValueError as error:
            if not str(error).startswith(str(path)):
                raise


def test_unknown_column_after_coordinates_is_not_id(write_file):
    layout = read_positions(write_file("x,y,battery\n5,6,3.1\n7,8,2.7\n")).layout
    assert layout.ids.tolist() == ["1", "2"]
    assert layout.positions_m[:, 0].tolist() == [5, 7]
