import gzip

import numpy as np
import pytest

from netmodel.files import read_links

CLEAN = "1 2 0.9\n2 1 0.25\n2 10 1\n"
K7 = """{"channels": [11, 12], "node_count": 3}
datetime,src,dst,channel,mean_rssi,pdr,tx_count
2020-01-01T10:00:00.0,0,1,11,-60,1.0,100
2020-01-01T10:00:01.0,0,2,11,-88,0.5,100
2020-01-01T10:05:00.0,0,1,12,-60,0.4,100
2020-01-01T11:00:00.0,0,1,11,-61,0.7,100
"""


def get_values_by_ids(file):
    ids, links = file.ids.tolist(), file.links
    return {
        (ids[sender], ids[receiver]): value
        for sender, receiver, value in zip(*links[:3], strict=True)
    }


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "2 10 1\n2 1 0.25\n1 2 0.9",
        "Measured links\n\n1;2;0,9\r\n2;1;0,25\r\n2;10;1\r\n",
        "PDR,Note,To,From\n0.9,,2,1\n0.25,weak,1,2\n1,,10,2\n",
        "src dst pdr (%)\n1 2 90\n2 1 25\n2 10 100\n",
        "1,2,90%\n2,1,25 %\n2,10,100%\n",
        "1.0 2.0 0.9\n2E+00 1.0 0.25\n２ 1E+01 1\n",
    ],
)
def test_equivalent_probability_tables_parse_equally(write_file, content):
    file = read_links(write_file(content))
    assert file.ids.tolist() == ["1", "2", "10"]
    assert [column.tolist() for column in file.links[:3]] == [[0, 1, 1], [1, 0, 2], [0.9, 0.25, 1]]
    assert file.links.sender.dtype == file.links.receiver.dtype == np.int32
    assert (file.links.quantity, file.links.noise_dbm, file.skipped) == ("probability", None, {})


def test_skipped_rows_are_counted_by_reason(write_file):
    rows = "1 10\n" + CLEAN + "1 1 0\n7 1 0.5\n1 7 0.5\n10 1 0\n10 2 n/a\n1 2 0.90\n"
    file = read_links(write_file(rows), np.array(["1", "2", "10", "11"]))
    assert get_values_by_ids(file) == {("1", "2"): 0.9, ("2", "1"): 0.25, ("2", "10"): 1}
    assert file.skipped == {
        "no probability": 2,
        "id with no position": 2,
        "self link": 1,
        "repeated": 1,
        "zero probability": 1,
    }


def test_id_matching_ignores_zeros_case_and_mac_separators(write_file):
    ids = np.array(["01", "Sink", "14-15-92-00-AB-0c"])
    file = read_links(write_file("1 SINK 0.5\n14:15:92:00:ab:0C 001 0.25\n"), ids)
    assert get_values_by_ids(file) == {("01", "Sink"): 0.5, ("14-15-92-00-AB-0c", "01"): 0.25}


def test_id_spellings_merge_independently_of_row_order(write_file):
    rows = ["a B 0.5", "b A 0.25"]
    for order in (rows, rows[::-1]):
        assert get_values_by_ids(read_links(write_file("\n".join(order)))) == {
            ("A", "B"): 0.5,
            ("B", "A"): 0.25,
        }


@pytest.mark.parametrize("keyword", ["gain\t", "GAIN ", ""])
def test_tossim_gains_parse_in_both_dialects(write_file, keyword):
    file = read_links(write_file(f"{keyword}0\t1\t-54.0\n{keyword}1\t0\t-110.5\n"))
    assert get_values_by_ids(file) == {("0", "1"): -54, ("1", "0"): -110.5}
    assert file.links.quantity == "gain_db"


def test_noise_floors_are_indexed_by_given_ids(write_file):
    rows = "noise 1 -105 4\nnoise 9 -99 4\ngain 0 1 -60\n"
    file = read_links(write_file(rows), np.array(["1", "0"]))
    np.testing.assert_array_equal(file.links.noise_dbm, [-105, np.nan])
    assert file.skipped == {"noise of an id with no position": 1}


def test_nss_values_are_bit_error_rates_and_zero_is_kept(write_file):
    file = read_links(write_file("0:0:0.000 \n0:1:0.015 \n1:0:0.000 \n"))
    assert get_values_by_ids(file) == {("0", "1"): 0.015, ("1", "0"): 0}
    assert (file.links.quantity, file.skipped) == ("bit_error_rate", {"self link": 1})


@pytest.mark.parametrize(
    ("channel", "to_1", "to_2"), [(11, 1.7 / 2, 0.5 / 2), (12, 0.4, None), (None, 2.1 / 3, 0.5 / 3)]
)
def test_k7_missing_burst_counts_as_lost(write_file, channel, to_1, to_2):
    links = get_values_by_ids(read_links(write_file(gzip.compress(K7.encode())), channel=channel))
    assert (links["0", "1"], links.get(("0", "2"))) == pytest.approx((to_1, to_2))


def test_k7_mean_is_independent_of_selected_ids(write_file):
    file = read_links(write_file(K7), np.array(["0", "2"]), channel=11)
    assert (get_values_by_ids(file), file.skipped) == (
        {("0", "2"): 0.25},
        {"id with no position": 2},
    )


def test_non_k7_trace_averages_present_rows(write_file):
    file = read_links(write_file("time,src,dst,prr\n0,a,b,1\n0,a,c,0.5\n1,a,b,0.5\n"))
    assert get_values_by_ids(file) == {("a", "b"): 0.75, ("a", "c"): 0.5}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "10 1 1.5\n", {}, "line 4: probability '1.5' is above 1"),
        (CLEAN + "10 1 -0.5\n", {}, "line 4: probability '-0.5' is below 0"),
        (CLEAN + "10 1 good\n", {}, "line 4: probability 'good' is not a number"),
        (CLEAN + "1 2 0.8\n", {}, "line 4: this link has a different value on line 1"),
        (CLEAN + "10 0.5\n", {}, "line 4: receiver '0.5' looks like a coordinate"),
        ("1 2 O.5\n" + CLEAN, {}, "line 1: probability 'O.5' is not a number"),
        ("0 1 -60\n1 0 -61\n1 2 62\n", {}, "line 3: gain_db '62' is above 0"),
        ("gain 0 1 -60\ngian 1 0 -60\n", {}, "line 2: this row starts with neither"),
        ("gain 0 1 -60\nnoise 1 4.0\n", {}, "line 2: noise '4.0' is not a noise floor"),
        ("src,dst,rssi\n1,2,-60\n", {}, "line 1: no column is named probability"),
        ("first second loss\n" + CLEAN, {}, "line 1: no column is named sender"),
        ("id,x,y\n1,2,0.5\n", {}, "line 1: these are positions"),
        ("1 0.5 0.25\n2 0.75 0.5\n", {}, "line 1: receiver '0.5' looks like a coordinate"),
        ("1 2\n2 1\n", {}, "line 1: a row needs a sender, a receiver, and"),
        (CLEAN, {"ids": np.array(["a", "b"])}, "line 1: sender '1' has no position, and no row"),
        (CLEAN, {"channel": 11}, "the file has no channel column"),
        (K7, {"channel": 26}, "the file has no channel 26, only 11, 12"),
    ],
)
def test_invalid_links_error_names_line_and_cause(write_file, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_links(write_file(content), **options)


@pytest.mark.parametrize(
    ("channel", "expected", "skipped"),
    [
        (None, {"1": 2.1 / 3, "2": 0.9 / 3, "3": 0.8}, {}),
        (11, {"1": 1.7 / 2, "2": 0.5 / 2}, {"unknown channel": 2}),
    ],
)
def test_k7_unknown_channel_adds_no_burst(write_file, channel, expected, skipped):
    rows = "t,0,2,,-80,0.4,100\nt,0,3,,-70,0.8,\nt,,,11,-70,0.6,100\nt,0,,11,-70,0.6,100\n"
    file = read_links(write_file(K7 + rows), channel=channel)
    assert {pair[1]: value for pair, value in get_values_by_ids(file).items()} == pytest.approx(
        expected
    )
    assert file.skipped == skipped | {"no sender or receiver": 2}


def test_k7_with_only_unknown_channels_counts_lost_bursts(write_file):
    path = write_file(K7.replace(",11,", ",,").replace(",12,", ",,"))
    assert get_values_by_ids(read_links(path)) == pytest.approx(
        {("0", "1"): 2.1 / 3, ("0", "2"): 0.5 / 3}
    )
    with pytest.raises(ValueError, match="no channel 11, only empty cells"):
        read_links(path, channel=11)


def test_k7_is_detected_by_any_spelling_of_tx_count(write_file):
    content = K7.partition("\n")[2].replace("tx_count", "Tx Count")
    assert get_values_by_ids(read_links(write_file(content)))["0", "2"] == pytest.approx(0.5 / 3)
