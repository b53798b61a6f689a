import numpy as np
import pytest

from motehelm_core.errors import InputError
from netmodel.energy.harvest import HarvestSettings
from netmodel.files.harvest import read_harvest_trace


@pytest.fixture
def read_trace(write_file):
    def read_content(content, **settings):
        return read_harvest_trace(HarvestSettings(trace=str(write_file(content)), **settings))

    return read_content


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("1\n2.5\n4\n", {"step_s": 60}),
        ("lux\r\n1\r\n2.5\r\n4\r\n", {"step_s": 60}),
        (",irrad\n0,1\n1,2.5\n2,4\n", {"step_s": 60, "column": "irrad"}),
        ("Roof panel\ntime_s;Lux;temp\n10;1;-3\n70;2,5;-3\n130;4;-3\n", {"column": "lux"}),
        ("time (min)\tlux\n0\t1\n1\t2.5\n2\t4\n", {}),
        ("2020-03-08T23:59:00Z,1\n2020-03-09T01:00:00+01:00,2.5\n2020-03-09 00:01,4\n", {}),
        ("date,time,lux\n31/03/2020,23:59,1\n01/04/2020,00:00,2.5\n01/04/2020,00:01,4\n", {}),
        (
            "timestamp,lux\n08-Mar-2020 05:01:00,2.5\n08-Mar-2020 05:02:00,4\n"
            "08-Mar-2020 05:00:00,1\n",
            {},
        ),
        ("time,lux\n0,1\n5,2.5\n10,4\n", {"step_s": 60}),
    ],
)
def test_formats_give_the_same_trace(read_trace, content, settings):
    trace = read_trace(content, scale_w=2, **settings)
    assert trace.time_s.tolist() == [0, 60, 120, 180]
    assert trace.cumulative_j.tolist() == [0, 120, 420, 900]


def test_value_holds_over_one_skipped_sample_of_a_jittering_clock(read_trace):
    trace = read_trace("time,lux\n0,1\n299,1\n599,2\n1190,1\n1489,1\n")
    assert np.diff(trace.cumulative_j)[2] == 2 * 591


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("time,lux\n0,1\n60,-2\n", {}, "line 3: lux '-2' is negative"),
        ("time,lux\n0,1\n60,\n120,1\n", {}, "line 3: the trace has a gap"),
        ("time,lux\n0,1\n60,NaN\n", {}, "line 3: the trace has a gap"),
        ("lux\n1\n\n2\n", {"step_s": 1}, "line 3: the trace has a gap"),
        ("lux\n#N/A\n2\n", {"step_s": 1}, "line 2: the trace has a gap"),
        (",irrad\n0,1\n1,1\n3,1\n4,1\n", {"step_s": 1}, "line 4: time '3' follows a gap"),
        ("time,lux\n0,1\n61,1\n120,1\n400,1\n", {}, "line 5: .* gap: it is 280 after line 4"),
        ("time,lux\n0,1\n60,1\n0,2\n", {}, "line 4: time '0' repeats that of line 2"),
        ("time,lux\n2020-01-01,1\n2020-13-45,1\n", {}, "line 3: .* is not a date and time"),
        ("time,lux\n01/03/2020,1\n02/03/2020,1\n", {}, "with the day or with the month"),
        ("time,lux\n43891.5,1\n43892.5,1\n", {}, "seconds or a spreadsheet's days"),
        (",irrad\n0,1\n1,1\n", {}, "set harvest.step_s"),
        ("time,lux,temp\n0,1,20\n", {}, "line 1: set harvest.column"),
        ("time,lux,temp\n0,1,20\n", {"column": "luxx"}, "did you mean lux"),
        ("1\n2\n", {"column": "lux"}, "no header"),
    ],
)
def test_invalid_trace_is_named(read_trace, content, settings, message):
    with pytest.raises(InputError, match=message):
        read_trace(content, **settings)


def test_energy_is_the_integral_of_a_periodic_power(read_trace):
    trace = read_trace("1\n0\n3\n", step_s=10)
    assert trace.compute_energy_j(5, 25) == 5 + 15
    assert trace.compute_energy_j(25, 95) == 15 + 2 * 40 + 5


@pytest.mark.parametrize(
    ("name", "settings", "row_count", "duration_h"),
    [
        ("loc1.csv", {"column": "lux"}, 288, 24.8),
        ("loc5.csv", {"column": "isc_a"}, 288, 23.8),
        ("724125_rad_only_full_no_gaps.csv", {"step_s": 3600}, 43_824, 43_824),
    ],
)
def test_real_traces_open(real_data, name, settings, row_count, duration_h):
    trace = read_harvest_trace(HarvestSettings(trace=str(real_data / "harvest" / name), **settings))
    assert len(trace.time_s) == row_count + 1
    assert trace.time_s[-1] / 3600 == pytest.approx(duration_h, abs=0.05)
