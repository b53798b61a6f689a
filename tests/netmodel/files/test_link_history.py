import numpy as np
import pytest

from motehelm_core.errors import InputError
from netmodel.files import read_links

K7 = """{"channels": [11, 12]}
datetime,src,dst,channel,mean_rssi,pdr,tx_count
2020-01-01T10:00:00.0,a,b,11,-60,1.0,100
2020-01-01T10:00:01.0,a,c,11,-88,0.5,100
2020-01-01T10:01:00.0,a,b,12,-60,0.2,100
2020-01-01T10:02:00.0,a,b,11,-60,0.8,100
"""


def read_changes(path, **options):
    """Return the changes as lists of (time, value), by the ids of the link."""
    ids, links, _ = read_links(path, with_history=True, **options)
    changes = {}
    for time_s, link, value in zip(*links.history, strict=True):
        key = f"{ids[links.sender[link]]}{ids[links.receiver[link]]}"
        changes.setdefault(key, []).append((time_s, round(value, 9)))
    return changes


def test_table_rows_are_sorted_by_time(write_file):
    rows = "110,a,b,0\n10,a,b,0.9\n60,b,a,0.4\n60,b,a,0.6\n10,a,a,1\n10,a,c,0\n"
    path = write_file(f"time,src,dst,pdr\n{rows}")
    assert read_changes(path) == {"ab": [(0, 0.9), (100, 0)], "ba": [(50, 0.5)]}
    assert read_links(path, with_history=True).links.value.tolist() == [0.9, 0.5]


def test_k7_burst_without_a_row_is_lost(write_file):
    expected = {"ab": [(0, 1), (120, 0.8)], "ac": [(0, 0.5), (120, 0)]}
    assert read_changes(write_file(K7), channel=11) == expected


def test_link_has_the_mean_of_its_channels(write_file):
    expected = {"ab": [(0, 0.6), (120, 0.5)], "ac": [(0, 0.25), (120, 0)]}
    assert read_changes(write_file(K7)) == expected


def test_table_without_times_is_rejected(write_file):
    with pytest.raises(InputError, match="replay_links needs a column named time"):
        read_changes(write_file("1 2 0.9\n2 1 0.5\n"))


@pytest.mark.parametrize("name", ["grenoble.k7.gz", "sample.k7.gz"])
def test_real_history_averages_to_the_mean_of_the_trace(real_data, name):
    path = real_data / "k7" / name
    time_s, link, value = read_links(path, channel=11, with_history=True).links.history
    means = [
        np.average(value[link == index], weights=np.diff(time_s[link == index], append=time_s[-1]))
        for index in np.unique(link)
    ]
    assert np.mean(means) == pytest.approx(
        read_links(path, channel=11).links.value.mean(), abs=0.02
    )
