"""Progress without a terminal, and the estimate of the time left."""

import threading

from actors.job import Progress
from motehelm.execution import progress
from motehelm.storage.progress_file import read_progress


def test_rate_excludes_earlier_work_and_restarts_with_each_phase():
    estimator = progress.RateEstimator()
    estimator.add_report(Progress("learning", 400, 1000, False), 50.0)
    assert estimator.estimate_progress(55.0).format_text() == "learning 400 of 1,000 (40%)"
    estimator.add_report(Progress("learning", 500, 1000, False), 250.0)
    expected = "learning 500 of 1,000 (50%), 30 a minute, 0:16:30 left"
    assert estimator.estimate_progress(260.0).format_text() == expected
    estimator.add_report(Progress("evaluation", 0, 10, False), 300.0)
    assert estimator.estimate_progress(301.0).rate_per_s is None


def test_plain_line_and_file_appear_while_no_report_arrives(monkeypatch, tmp_path):
    lines, has_line = [], threading.Event()

    def record_line(text):
        lines.append(text)
        if "runs" in text:
            has_line.set()

    monkeypatch.setattr(progress, "FILE_INTERVAL_S", 0.001)
    monkeypatch.setattr(progress, "LINE_INTERVAL_S", 0)
    monkeypatch.setattr("sys.stderr.write", record_line)
    with progress.ProgressDisplay(True, tmp_path) as display:
        display.add_bar("sweep")(Progress("runs", 1, 4, False))
        assert has_line.wait(60)
        assert read_progress(tmp_path)["sweep"].completed == 1
    assert lines[-1].endswith("] sweep: runs 1 of 4 (25%)\n")
    assert not list(tmp_path.iterdir())
