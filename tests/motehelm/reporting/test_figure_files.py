import re
from xml.etree import ElementTree

import platformdirs
import pytest
import vl_convert
from PIL import Image

import motehelm
from motehelm.reporting.charts.vega import load_vega_script
from motehelm.reporting.content import allocate_file_stem
from motehelm.reporting.field_labels import get_field_label


def read_texts(path):
    return [
        element.text for element in ElementTree.parse(path).iterfind(".//{*}text") if element.text
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("network.energy_j.bytes", "energy to send and receive (J)"),
        ("motes.spacing_m", "spacing (m)"),
        ("counters.route_changes", "route changes"),
        ("logs.delay_s.mean", "delay, mean (s)"),
        ("motes.options.bits_per_s", "bits per s"),
        ("energy per lux (J_e)", "energy per lux (J_e)"),
    ],
)
def test_axis_label_is_derived_from_the_field_name(name, expected):
    assert get_field_label(name).text == expected


def test_file_stems_are_portable_and_distinct():
    used_stems = set()
    stems = [allocate_file_stem(name, used_stems) for name in ("a/b", "A b", "../c", "a_b")]
    assert stems == ["a_b", "A_b-2", "_._c", "a_b-3"]


def test_figure_has_the_users_labels(metric_study, tmp_path):
    labels = {"dvf": "<DVF> & $x$", "sparse": "cost (J)", "optdrl, 0": "best\0"}
    path = motehelm.save_figure(
        metric_study, "sparse", tmp_path / "a.svg", y_label="method", labels=labels
    )
    assert {"<DVF> & $x$, 0.3", "best?", "optdrl, 0.3", "cost (J)", "method"} <= set(
        read_texts(path)
    )
    motehelm.save_figure(metric_study.folder, "is high", path, x_label="share")
    assert "share" in read_texts(path)


def test_fault_strip_can_be_relabelled(faulty_run, tmp_path):
    labels = {f"fault {next(iter(faulty_run['faults']))}": "power cut"}
    path = motehelm.save_figure(faulty_run, "learning", tmp_path / "a.svg", labels=labels)
    assert "power cut" in read_texts(path)


@pytest.mark.parametrize("name", ["learning", "measures", "floor"])
def test_figure_has_the_users_width(faulty_run, tmp_path, name):
    png_path = motehelm.save_figure(faulty_run, name, tmp_path / "a.png", width_in=3.3)
    assert Image.open(png_path).width == pytest.approx(660, abs=1)
    pdf = motehelm.save_figure(faulty_run, name, tmp_path / "a.pdf", width_in=3.3).read_bytes()
    assert float(re.search(rb"/MediaBox \[ ?0 0 ([\d.]+)", pdf)[1]) == pytest.approx(237.6)
    assert b"/FontFile2" in pdf


def test_report_applies_labels_to_the_files_only(metric_study):
    page = motehelm.report(metric_study.folder, figures="svg", width_in=4, labels={"dvf": "Z9-Z9"})
    assert "Z9-Z9, 0.6" in read_texts(metric_study.folder / "figures" / "learning.svg")
    assert "Z9-Z9" not in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "file_name", "options", "message"),
    [
        ("lerning", "a.pdf", {}, "has no figure 'lerning'; did you mean learning"),
        ("learning", "a.jpg", {}, "unknown format 'jpg'"),
        ("learning", "a.pdf", {"width_in": 84}, "must be 2.5 to 40 inches, got 84"),
        ("learning", "a.pdf", {"width_in": "3in"}, "got '3in'"),
        ("learning", "a.pdf", {"labels": {"optimun": "x"}}, "no label 'optimun'.*mean optimum"),
        ("learning", "a.pdf", {"labels": ["x"]}, "labels must be a dictionary"),
        ("floor", "a.pdf", {"x_label": "x"}, "floor, which has no axes"),
    ],
)
def test_invalid_input_is_rejected_before_writing(
    faulty_run, tmp_path, name, file_name, options, message
):
    with pytest.raises(motehelm.InputError, match=message):
        motehelm.save_figure(faulty_run, name, tmp_path / file_name, **options)
    assert not list(tmp_path.iterdir())


def test_width_without_figure_files_is_rejected(faulty_run):
    with pytest.raises(motehelm.InputError, match="they need --figures"):
        motehelm.report(faulty_run.folder, width_in=3.3)


def test_script_cache_is_reused_unless_damaged_or_unwritable(tmp_path, monkeypatch):
    scripts = iter(["first", "second", "third"])
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda *_: next(scripts))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
    load_script = load_vega_script.__wrapped__
    assert [load_script(), load_script()] == ["first", "first"]
    (path,) = tmp_path.iterdir()
    path.write_text(path.read_text()[:-1])
    assert load_script() == "second"
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: path)
    assert load_script() == "third"
