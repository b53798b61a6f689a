"""In Chromium, the report of a sweep or a run that has not finished."""

import shutil

import pytest
from playwright.sync_api import expect

import motehelm
from actors.runtime import driver
from motehelm.storage.checkpoint_store import CheckpointStore

pytestmark = pytest.mark.browser


def test_variants_that_have_not_run_are_missing(open_report, metric_study, tmp_path):
    directory = shutil.copytree(metric_study.folder, tmp_path / "copy")
    (directory / "summary.json").unlink()
    log_path = directory / "checkpoint" / "runs.jsonl"
    log_path.write_text("".join(log_path.read_text().splitlines(keepends=True)[:6]))
    page = open_report(motehelm.load(directory, allow_unfinished=True))
    expect(page.locator("#progress")).to_contain_text("runs 6 of 24")
    page.get_by_role("radio").nth(1).check()
    rows = page.locator("[data-comparison]").first.locator("tbody tr")
    expect(rows.nth(0)).to_contain_text("4, 2 paired")
    expect(rows.nth(5)).to_contain_text("missing")


def test_floor_ends_at_the_last_checkpoint(open_report, tmp_path, monkeypatch):
    save_checkpoint, saved_count = CheckpointStore.save_checkpoint, 0

    def save_and_interrupt(*arguments):
        nonlocal saved_count
        save_checkpoint(*arguments)
        if (saved_count := saved_count + 1) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(driver, "TIME_SLICE_S", 0)
    monkeypatch.setattr(driver, "MAX_UNSAVED_BYTES", -1)
    monkeypatch.setattr(CheckpointStore, "save_checkpoint", save_and_interrupt)
    settings = {
        "motes.rounds": 20,
        "faults": [{"kind": "crash", "motes": [2], "at": 1, "until": 9}],
    }
    with pytest.raises(KeyboardInterrupt):
        motehelm.run("room", set=settings, placement="inline", out=tmp_path / "run")
    run = motehelm.load(tmp_path / "run", allow_unfinished=True)
    page = open_report(run)
    caption = page.locator("#floor output").text_content()
    assert caption.startswith(f"Round {run['motes']['rounds'] - 1} · ")
    assert caption.endswith("down: 1")
    expect(page.locator("[data-chart=learning]")).not_to_contain_text("greedy")
